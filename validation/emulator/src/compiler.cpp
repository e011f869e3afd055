#include "compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "build_paths.h"
#include "rewrite.h"

namespace emu {
namespace {

namespace fs = std::filesystem;

// What the tool printed. Failure is a fault that carries it.
std::string run_tool(std::vector<std::string> command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(CUDA_ERROR_OPERATING_SYSTEM, "cannot make a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child = 0;
  int status = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  std::string output;
  std::array<char, 4096> buffer{};
  while (const ssize_t length = read(ends[0], buffer.data(), buffer.size())) {
    if (length > 0) output.append(buffer.data(), length);
    if (length < 0 && errno != EINTR) break;
  }
  close(ends[0]);
  if (status == 0) waitpid(child, &status, 0);
  if (status != 0) fail(CUDA_ERROR_INVALID_SOURCE, "{} failed:\n{}", command[0], output);
  return output;
}

// ThreadSanitizer's instrumentation reports every load and store. Its calls are redirected to hooks.cpp by
// name, so that they still get there in a process that has the real sanitizer.
// With DWARF 5, addr2line overlooks the file name of a #line.
std::vector<std::string> compile_command() {
  std::vector<std::string> command = {host_compiler,
                                      "-std=c++17",
                                      "-O0",
                                      "-gdwarf-4",
                                      "-g1",
                                      "-w",
                                      "-pipe",
                                      "-fPIC",
                                      "-shared",
                                      "-nostdlib",
                                      "-fvisibility=hidden",
                                      "-fno-exceptions",
                                      "-fasynchronous-unwind-tables",
                                      "-fno-omit-frame-pointer",
                                      "-fwrapv",
                                      "-fno-strict-aliasing",
                                      "-ffp-contract=off",
                                      "-fno-math-errno",
                                      "-fstack-clash-protection",
                                      "-fsanitize=thread,integer-divide-by-zero"};
  command.insert(command.end(), no_function_hooks.begin(), no_function_hooks.end());
  std::string wraps = "-Wl,--wrap=__ubsan_handle_divrem_overflow";
  for (const char* hook : {"init", "read_range", "write_range", "memcpy", "memset"}) {
    wraps += fmt::format(",--wrap=__tsan_{}", hook);
  }
  for (const char* access : {"read", "write"}) {
    for (const int bytes : {1, 2, 4, 8, 16}) wraps += fmt::format(",--wrap=__tsan_{}{}", access, bytes);
  }
  command.push_back(wraps);
  return command;
}

std::string own_library() {
  Dl_info info{};
  dladdr(reinterpret_cast<const void*>(&own_library), &info);
  return info.dli_fname;
}

fs::path cache_folder() {
  const char* chosen = std::getenv("CKW_EMULATOR_CACHE");
  return fs::absolute(chosen != nullptr ? chosen : default_cache);
}

}  // namespace

fs::path compile(const std::string& text) {
  const std::string whole = shim + text;
  std::vector<std::string> command = compile_command();
  std::string key = whole + host_compiler_version;
  for (const std::string& word : command) key += word;
  fs::path library = cache_folder() / fmt::format("{:016x}.so", std::hash<std::string>()(key));
  if (fs::exists(library)) return library;

  // Built under a name of this thread's own and then renamed, so that nobody sees half a file.
  fs::create_directories(library.parent_path());
  const std::string source = fmt::format("{}.{}.cpp", library.string(), gettid());
  const std::string output = source + ".so";
  std::ofstream(source) << whole;
  command.insert(command.end(), {source, own_library(), "-o", output});
  try {
    run_tool(command);
  } catch (const Fault&) {
    fs::remove(source);
    throw;
  }
  fs::remove(source);
  fs::rename(output, library);
  return library;
}

std::vector<int> kernel_lines(const fs::path& library, std::span<const uint32_t> offsets) {
  if (offsets.empty()) return {};
  std::vector<std::string> command = {addr2line, "--basenames", "-e", library.string()};
  for (const uint32_t offset : offsets) command.push_back(fmt::format("{:#x}", offset));
  std::istringstream output(run_tool(command));
  std::vector<int> lines;
  for (std::string place; std::getline(output, place);) {
    const bool in_kernel = place.starts_with(kernel_file) && !place.ends_with('?');
    lines.push_back(in_kernel ? std::stoi(place.substr(kernel_file.size() + 1)) : 0);
  }
  return lines;
}

}  // namespace emu
