// Named barriers, mbarriers, fences, and the other instructions that coordinate threads.

#include <algorithm>
#include <bit>

#include "block.h"

namespace emu {
namespace {

void arrive_at_barrier(Block& block, std::span<Thread> warp, uint32_t id, uint32_t count, bool waits) {
  if (id >= block.barriers.size() || count == 0 || count % warp_size != 0) {
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "there is no barrier {} for {} threads", id, count);
  }
  NamedBarrier& barrier = block.barriers[id];
  if (barrier.arrived != 0 && barrier.expected != count) {
    fail(CUDA_ERROR_LAUNCH_FAILED, "barrier {} is in use for {} threads, not {}", id, barrier.expected,
         count);
  }
  barrier.expected = count;
  barrier.arrived += warp_size;
  for (Thread& member : warp) {
    barrier.exchange.release(member.clock);
    if (!waits) continue;
    block.hold(member);
    barrier.waiters.push_back(&member);
  }
  if (barrier.arrived < count) return;
  barrier.exchange.publish();
  for (Thread* waiter : barrier.waiters) {
    barrier.exchange.acquire_own(waiter->clock);
    block.wake(*waiter);
  }
  barrier = {};
}

Action decode_bar(Instruction& in) {
  in.has("cta");
  in.has("aligned");
  const bool waits = in.one_of({"sync", "arrive"}) == "sync";
  const Slot id = in.input(32);
  const std::optional<Slot> count = waits && in.peek() == nullptr ? std::optional<Slot>() : in.input(32);
  return [=](Thread& thread) {
    Block& block = *thread.block;
    if (!count && thread.u32(id) == 0) {
      block.sync_block(thread);
      return;
    }
    const uint32_t everyone = (block.size() + warp_size - 1) / warp_size * warp_size;
    block.meet(thread, block.lanes_of(thread, ~0U), "a named barrier", [&](std::span<Thread> warp) {
      arrive_at_barrier(block, warp, thread.u32(id), count ? thread.u32(*count) : everyone, waits);
    });
  };
}

Action decode_mbarrier_arrive(Instruction& in) {
  const bool expects = in.has("expect_tx");
  in.has("release");
  const Slot state = in.output(64);
  const Address address = in.address();
  const std::optional<Slot> amount = expects || in.peek() != nullptr ? in.input(32) : std::optional<Slot>();
  if (amount) in.needs(90);
  return [=](Thread& thread) {
    Mbarrier& mbarrier = thread.block->mbarrier(thread, thread.at(address));
    const uint32_t value = amount ? thread.u32(*amount) : 1;
    if (expects) mbarrier.expect_bytes(value);
    mbarrier.arrive(thread, expects ? 1 : value);
    thread[state] = 0;  // Opaque, and of use only to the waits that take no parity.
  };
}

Action decode_mbarrier(Instruction& in) {
  in.needs(80);
  const std::string_view operation = in.one_of({"init", "arrive", "expect_tx", "try_wait"});
  in.one_of({"shared", "shared::cta"});
  in.expect("b64");
  if (operation != "init") in.maybe({"cta", "cluster"});
  if (operation == "arrive") return decode_mbarrier_arrive(in);
  if (operation == "try_wait") {
    in.needs(90);
    in.expect("parity");
    in.has("acquire");
    const Slot done = in.output(1);
    const Address address = in.address();
    const Slot parity = in.input(32);
    if (in.peek() != nullptr) in.input(32);  // A hint of how long to wait.
    return [=](Thread& thread) {
      thread[done] =
          thread.block->mbarrier(thread, thread.at(address)).try_wait(thread, thread.u32(parity)) ? 1 : 0;
    };
  }
  const Address address = in.address();
  const Slot amount = in.input(32);
  if (operation == "init") {
    return
        [=](Thread& thread) { thread.block->init_mbarrier(thread, thread.at(address), thread.u32(amount)); };
  }
  in.needs(90);
  in.has("relaxed");
  return [=](Thread& thread) {
    thread.block->mbarrier(thread, thread.at(address)).expect_bytes(thread.u32(amount));
  };
}

Action decode_fence(Instruction& in) {
  in.needs(90);
  if (in.is("proxy.async") && !in.has("global")) {
    in.has("shared::cta");
    return [](Thread& thread) { thread.clock.fence_proxy(); };
  }
  // The other fences order what is not tracked here: global memory, and mbarriers for other blocks.
  in.is("mbarrier_init.release.cluster");
  return [](Thread&) {};
}

Action decode_elect(Instruction& in) {
  in.needs(90);
  const std::vector<Slot> results = in.outputs(2, 0);
  const Slot mask = in.input(32);
  return [=](Thread& thread) {
    const Team team = thread.block->lanes_of(thread, thread.u32(mask));
    thread.block->meet(thread, team, "elect.sync", [](std::span<Thread>) {});
    const int leader = std::countr_zero(team.lanes);
    thread[results[0]] = leader;
    thread[results[1]] = thread.lane() == leader ? 1 : 0;
  };
}

// Supposes that the compiler gave the block all the registers that it could have.
bool registers_suffice(const Block& block) {
  const int at_launch = std::min(registers_per_block / block.size() / 8 * 8, 256);
  int spare = 0;
  for (const Warpgroup& warpgroup : block.warpgroups) {
    if (warpgroup.registers != 0) spare += at_launch - static_cast<int>(warpgroup.registers);
  }
  return spare >= 0;
}

Action decode_setmaxnreg(Instruction& in) {
  in.needs_sm90a();
  const bool grows = in.one_of({"inc", "dec"}) == "inc";
  for (const char* modifier : {"sync", "aligned", "u32"}) in.expect(modifier);
  const Slot count = in.constant();
  return [=](Thread& thread) {
    const uint32_t wanted = thread.u32(count);
    if (wanted < 24 || wanted > 256 || wanted % 8 != 0) {
      fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "setmaxnreg cannot ask for {} registers", wanted);
    }
    Block& block = *thread.block;
    block.meet(thread, block.warpgroup_of(thread), "setmaxnreg", [&](std::span<Thread>) {
      block.warpgroups[thread.id / warpgroup_size].registers = wanted;
      for (const Thread* waiter : std::exchange(block.register_waiters, {})) block.wake(*waiter);
    });
    while (grows && !registers_suffice(block)) {
      block.register_waiters.push_back(&thread);
      Block::suspend(thread, "another warpgroup to give up registers");
    }
  };
}

}  // namespace

Action decode_barrier(Instruction& in) {
  if (in.is("bar") || in.is("barrier")) return decode_bar(in);
  if (in.is("mbarrier")) return decode_mbarrier(in);
  if (in.is("fence")) return decode_fence(in);
  if (in.is("elect.sync")) return decode_elect(in);
  if (in.is("setmaxnreg")) return decode_setmaxnreg(in);
  return {};
}

}  // namespace emu
