#include "block.h"

#include <algorithm>
#include <bit>

emu::Indices ckw_emu_indices;

namespace emu {
namespace {

namespace context = boost::context;

// Lends a fiber a stack that outlives it.
struct LentStack {
  [[nodiscard]] context::stack_context allocate() const {
    context::stack_context stack;
    stack.size = range.size;
    stack.sp = to_pointer(range.begin + range.size);
    return stack;
  }
  void deallocate(context::stack_context& /*stack*/) const {}

  Range range;
};

}  // namespace

Thread* running = nullptr;

Block::Block(Launch& state, uint32_t index)
    : launch(state),
      index_(index),
      order_(index % state.orders.size()),
      agents_(static_cast<uint16_t>(state.request.threads)),
      threads_(state.request.threads) {
  for (int id = 0; id < size(); ++id) {
    Thread& thread = threads_[id];
    thread.block = this;
    thread.id = id;
    thread.clock.agent = static_cast<uint16_t>(id);
    thread.stack = launch.stacks.of(id);
    wake(thread);
  }
  for (Warpgroup& warpgroup : warpgroups) warpgroup.clock.agent = agents_++;
}

void Block::run() {
  launch.shared.reset();
  ckw_emu_indices = {.block = index_, .threads = launch.request.threads, .blocks = launch.request.blocks};
  try {
    while (Thread* thread = take_runnable()) {
      running = thread;
      ckw_emu_indices.thread = thread->id;
      if (!thread->fiber) start(*thread);
      thread->fiber = std::move(thread->fiber).resume();
      if (fault_) throw Fault(*fault_);
    }
    running = nullptr;
    check_end();
  } catch (const Fault& fault) {
    std::string text =
        fmt::format("{}\n  in block {} of kernel {}", fault.what(), index_, launch.request.function.name);
    if (running != nullptr)
      text += fmt::format(", thread {}{}", running->id, launch.sites.describe(running->site));
    if (fault.other) {
      text += fmt::format("\n  the other is {}{}", name_of(fault.other->agent),
                          launch.sites.describe(fault.other->site));
    }
    throw Fault(fault.code, text);
  }
  launch.warps.flush();
}

void Block::start(Thread& thread) {
  thread.fiber = context::fiber(std::allocator_arg, LentStack{thread.stack}, [&](context::fiber&& scheduler) {
    thread.scheduler = &scheduler;
    try {
      launch.request.function.entry->run(launch.request.arguments);
    } catch (const Fault& fault) {
      fault_ = fault;
    }
    thread.exited = true;
    return std::move(scheduler);
  });
}

void Block::check_end() {
  if (!std::ranges::all_of(threads_, &Thread::exited))
    fail(CUDA_ERROR_LAUNCH_TIMEOUT, "{}", describe_deadlock());
  const auto unfinished = [](const char* what) {
    fail(CUDA_ERROR_LAUNCH_FAILED, "race: the block ends before a wait covers {}", what);
  };
  for (const Warpgroup& warpgroup : warpgroups) {
    if (!warpgroup.wgmmas.empty()) unfinished("a wgmma");
  }
  for (const auto& [address, mbarrier] : mbarriers_) {
    if (mbarrier.has_copies()) unfinished("a TMA load");
  }
  for (Thread& thread : threads_) {
    if (!thread.bulk_reads.empty()) unfinished("a TMA store's read of shared memory");
    thread.bulk_writes.drain();
  }
}

std::string Block::name_of(uint16_t agent) const {
  if (agent < size()) return fmt::format("thread {}", agent);
  if (agent < size() + max_warpgroups) return fmt::format("a wgmma of warpgroup {}", agent - size());
  return "a TMA load";
}

std::string Block::describe_deadlock() const {
  std::map<int, std::vector<int>> by_site;
  for (const Thread& thread : threads_) by_site[thread.exited ? -1 : thread.site].push_back(thread.id);
  std::string text = "deadlock: no thread can run";
  for (const auto& [site, ids] : by_site) {
    const Thread& first = threads_[ids.front()];
    text += fmt::format("\n  {} of the threads from {} to {} ", ids.size(), ids.front(), ids.back());
    text +=
        first.exited ? "have exited" : "wait for " + (first.waiting_for + launch.sites.describe(first.site));
  }
  for (const auto& [address, mbarrier] : mbarriers_) {
    if (!mbarrier.has_waiters()) continue;
    text +=
        fmt::format("\n  the mbarrier at offset {} is {}", address - SharedMemory::base, mbarrier.describe());
  }
  return text;
}

void Block::set_runnable(const Thread& thread, bool runnable) {
  const int rank = launch.orders[order_].ranks[thread.id];
  const uint64_t bit = uint64_t{1} << (rank % 64);
  runnable_[rank / 64] = runnable ? runnable_[rank / 64] | bit : runnable_[rank / 64] & ~bit;
}

Thread* Block::take_runnable() {
  for (size_t i = 0; i < runnable_.size(); ++i) {
    if (runnable_[i] == 0) continue;
    const size_t rank = i * 64 + std::countr_zero(runnable_[i]);
    runnable_[i] &= runnable_[i] - 1;
    return &threads_[launch.orders[order_].threads[rank]];
  }
  return nullptr;
}

void Block::suspend(Thread& thread, const char* waiting_for) {
  thread.waiting_for = waiting_for;
  *thread.scheduler = std::move(*thread.scheduler).resume();
}

Team Block::lanes_of(const Thread& thread, uint32_t lanes) const {
  const int first = thread.id - thread.lane();
  const int count = std::min(warp_size, size() - first);
  const Team team{first, count, lanes & (~0U >> (warp_size - count))};
  if (!team.has(thread.id))
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the mask {:#x} leaves out the calling lane", lanes);
  return team;
}

Team Block::whole(const Thread& thread, int count) const {
  const Team team{thread.id / count * count, count};
  if (team.first + count > size()) {
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the instruction needs {} threads, but only {} are there", count,
         size() - team.first);
  }
  return team;
}

bool Block::arrive(Thread& thread, Team team, const char* what) {
  auto meeting = std::ranges::find(meetings_, team, &Meeting::team);
  if (meeting == meetings_.end()) {
    const int members = team.lanes == ~0U ? team.size : std::popcount(team.lanes);
    meeting = meetings_.insert(meeting, {team, members, thread.clock.stamp(thread.site)});
  }
  if (meeting->first.site != thread.site) {
    throw Fault(CUDA_ERROR_LAUNCH_FAILED,
                fmt::format("divergence: this thread reaches {} while one of its team waits elsewhere", what),
                meeting->first);
  }
  if (--meeting->missing != 0) return false;
  meetings_.erase(meeting);
  return true;
}

void Block::synchronise(Team team) {
  Exchange exchange;
  const std::span<Thread> members = std::span(threads_).subspan(team.first, team.size);
  for (Thread& member : members) {
    if (team.has(member.id)) exchange.release(member.clock);
  }
  exchange.publish();
  for (Thread& member : members) {
    if (team.has(member.id)) exchange.acquire_own(member.clock);
  }
}

void Block::sync_block(Thread& thread) {
  const Team everyone{0, size()};
  meet(thread, everyone, "__syncthreads", [&](std::span<Thread>) {
    synchronise(everyone);
    launch.warps.flush();
    // Every thread is runnable now, under any order.
    order_ = (order_ + 1) % launch.orders.size();
  });
}

void Block::sync_lanes(Thread& thread, uint32_t lanes) {
  const Team team = lanes_of(thread, lanes);
  meet(thread, team, "__syncwarp", [&](std::span<Thread>) { synchronise(team); });
}

void Block::init_mbarrier(Thread& thread, uint64_t address, uint32_t count) {
  launch.shared.write(thread.access("mbarrier.init"), address, sizeof(uint64_t),
                      SharedMemory::Content::mbarrier);
  mbarriers_.insert_or_assign(address, Mbarrier(agents_++, count));
}

Mbarrier& Block::mbarrier(Thread& thread, uint64_t address) {
  launch.shared.use_mbarrier(thread.access("mbarrier operation"), address);
  return mbarriers_.at(address);
}

}  // namespace emu
