#include "faults.h"

#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <stdexcept>

namespace ckw::test {
namespace {

pid_t start_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  // An exception must not take the child back into the tests.
  try {
    _exit(work() ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

int wait_for(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

/// Whether a stopped child is about to make a system call, and not one of the frequent ones that write
/// nothing.
bool may_change_a_file(pid_t child) {
  constexpr auto harmless =
      std::to_array<std::uint64_t>({SYS_read, SYS_close, SYS_newfstatat, SYS_statx, SYS_getdents64, SYS_fcntl,
                                    SYS_brk, SYS_mmap, SYS_munmap});
  __ptrace_syscall_info call{};
  if (ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(call), &call) <= 0)
    throw std::runtime_error("ptrace cannot tell the system call");
  return call.op == PTRACE_SYSCALL_INFO_ENTRY && std::ranges::find(harmless, call.entry.nr) == harmless.end();
}

}  // namespace

int with_small_disk(bool kills, const std::function<bool()>& work) {
  return wait_for(start_child([&] {
    const rlimit small{20000, 20000}, no_core{0, 0};
    setrlimit(RLIMIT_FSIZE, &small);
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGXFSZ, kills ? SIG_DFL : SIG_IGN);
    return work();
  }));
}

bool kill_before_call(int number, const std::function<void()>& work) {
  const pid_t child = start_child([&] {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0 || raise(SIGSTOP) != 0) return false;
    work();
    return true;
  });
  int status = wait_for(child);
  ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
  for (int seen = 0; WIFSTOPPED(status); status = wait_for(child)) {
    if (may_change_a_file(child) && seen++ == number) {
      kill(child, SIGKILL);
      wait_for(child);
      return true;
    }
    // A signal, such as that of a crash, is passed on.
    const bool own_stop = WSTOPSIG(status) == SIGSTOP || WSTOPSIG(status) == (SIGTRAP | 0x80);
    ptrace(PTRACE_SYSCALL, child, nullptr, own_stop ? 0 : WSTOPSIG(status));
  }
  if (status != 0)
    throw std::runtime_error("the work failed, or this system does not let a process trace its child");
  return false;
}

bool as_plain_user(const std::function<bool()>& work) {
  constexpr uid_t nobody = 65534;
  return wait_for(start_child([&] { return (geteuid() != 0 || setuid(nobody) == 0) && work(); })) == 0;
}

}  // namespace ckw::test
