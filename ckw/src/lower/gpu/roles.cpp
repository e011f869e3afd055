// Splits a group into consumers, which run the program, and a producer, which fetches their operands by TMA.
//
// The producer is one thread of an extra warp. It repeats the program's control flow and scalars, and so
// meets the batches in the consumers' order. Each slot of a ring has two mbarriers: `full` ends a phase when
// the bytes have landed, and `empty` when every consumer warp is done with them.
#include <algorithm>

#include "lower/gpu/gpu.h"
#include "lower/gpu/gpu_plan.h"
#include "lower/gpu/ptx.h"

namespace ckw::lower {
namespace {

constexpr int registers_per_group = 65536;
constexpr int producer_registers = 40;

bool by_tma(const Lowering& l, const Batch& batch) { return l.plan[batch.stages[0]].feed == Feed::tma; }

std::int64_t stage_size(const Lowering& l, Id stage) {
  return l.plan[stage].arrangement.size(l.program[stage].type);
}

void declare_rings(Lowering& l) {
  l.rings.resize(l.plan.ring_slots.size());
  for (const Batch& batch : l.plan.batches) {
    Ring& ring = l.rings[batch.ring];
    if (!by_tma(l, batch) || !ring.arrays.empty()) continue;
    ring.name = name_of(l, batch.stages[0]);
    ring.slots = l.plan.ring_slots[batch.ring];
    for (const Id stage : batch.stages) {
      ring.arrays.push_back(l.b.shared_array(name_of(l, stage) + "s", l.program[stage].type.dtype,
                                             stage_size(l, stage) * ring.slots, pattern_bytes));
    }
  }
  if (l.rings.size() == 1) l.rings[0].name.clear();
  for (Ring& ring : l.rings) {
    if (ring.arrays.empty()) continue;
    if (!ring.name.empty()) ring.name += "_";
    ring.full = l.b.shared_array(ring.name + "full", u64, ring.slots, 8);
    ring.empty = l.b.shared_array(ring.name + "empty", u64, ring.slots, 8);
  }
  l.b.if_(eq(l.b.thread_id(), 0), [&] {
    for (const Ring& ring : l.rings) {
      unrolled(l, "slot", ring.slots, [&](Expr slot) {
        ptx::init_barrier(l.b.address(ring.full, slot), 1);
        ptx::init_barrier(l.b.address(ring.empty, slot), l.plan.threads / warp_size);
      });
    }
    ptx::fence_async(l.b);
  });
  l.shared.barrier(false);
}

/// A wait for parity 1 passes at once on a new barrier, which is how the producer finds every slot empty.
void start_rings(Lowering& l, int parity) {
  for (Ring& ring : l.rings) {
    if (ring.arrays.empty()) continue;
    ring.slot = l.b.variable(ring.name + "slot", l.b.index(0));
    ring.parity = l.b.variable(ring.name + "parity", l.b.constant(i32, parity));
  }
}

Expr current_slot(Lowering& l, const Ring& ring) {
  return ring.slots == 1 ? l.b.index(0) : l.b.read(ring.slot);
}

void advance(Lowering& l, const Ring& ring) {
  const Expr next = l.b.suggest_name(current_slot(l, ring) + 1, "next");
  const Expr wraps = l.b.suggest_name(eq(next, ring.slots), "wraps");
  l.b.assign(ring.slot, select(wraps, 0, next));
  l.b.assign(ring.parity, l.b.read(ring.parity) ^ l.b.cast(wraps, i32));
}

/// Waits for the ring's current slot, and points the batch's stages at it.
Expr take_slot(Lowering& l, const Batch& batch, kir::Buffer barriers) {
  const Ring& ring = l.rings[batch.ring];
  const Expr slot = current_slot(l, ring);
  const Expr barrier = l.b.address(barriers, slot);
  ptx::wait(barrier, l.b.read(ring.parity));
  for (std::size_t i = 0; i < batch.stages.size(); ++i) {
    const Id stage = batch.stages[i];
    l.slots[stage].buffer = l.b.pointer(name_of(l, stage), ring.arrays[i], slot * stage_size(l, stage));
  }
  return slot;
}

class Producer {
 public:
  explicit Producer(Lowering& l) : l_(l), needed_(l.program.ops.size()) {
    for (const Batch& batch : l.plan.batches) {
      if (!by_tma(l, batch)) continue;
      for (const Id stage : batch.stages) {
        needed_[stage] = true;
        for (const Id id : producer_needs(l.program, l.program[stage].operands[0])) needed_[id] = true;
      }
    }
  }

  void lower(int block) {
    for (const Id id : l_.program.blocks[block].ops) {
      if (!needed_[id]) continue;
      const tir::Op& op = l_.program[id];
      if (op.kind == Kind::loop) {
        lower_counted_loop(l_, id, [&](Expr) { lower(op.blocks[0]); });
      } else if (op.kind == Kind::if_) {
        lower_if(l_, op, [&](int inner) { lower(inner); });
      } else if (op.kind == Kind::stage) {
        const Batch& batch = l_.plan.batches[l_.plan[id].batch];
        if (id == batch.stages.back()) fetch(batch);
      } else if (l_.plan[id].home == Home::scalar) {
        lower_op(l_, id);
      }
    }
  }

 private:
  void fetch(const Batch& batch) {
    const Ring& ring = l_.rings[batch.ring];
    const Expr full = l_.b.address(ring.full, take_slot(l_, batch, ring.empty));
    std::int64_t bytes = 0;
    for (const Id stage : batch.stages)
      bytes += stage_size(l_, stage) * size_of(l_.program[stage].type.dtype);
    ptx::arrive_expecting(full, static_cast<int>(bytes));
    for (const Id stage : batch.stages) load_boxes(l_, stage, l_.slots[stage].buffer, full);
    advance(l_, ring);
  }

  Lowering& l_;
  std::vector<bool> needed_;
};

void release(Lowering& l, const Ring& ring, Expr slot, Expr condition) {
  l.b.if_(condition & eq(l.b.thread_id() % warp_size, 0),
          [&] { ptx::arrive(l.b.address(ring.empty, slot)); });
}

void release_previous(Lowering& l, const Ring& ring, Expr condition) {
  const Expr slot = current_slot(l, ring);
  release(l, ring, select(slot > 0, slot - 1, ring.slots - 1), condition);
}

}  // namespace

void lower_roles(Lowering& l) {
  // Where work differs from block to block, the hardware deals it out better than a fixed order can.
  const bool persistent = std::ranges::none_of(l.program.grid, &tir::GridAxis::backwards);
  const Grid grid = measure_grid(l, persistent);
  l.b.add_threads(l.plan.producers);
  declare_rings(l);
  l.shared.use_barrier(ptx::partial_barrier(l.plan.threads));
  const Expr warp = l.b.suggest_name(ptx::warp_number(l.b), "warp");
  const int consumer_warps = l.plan.threads / warp_size;
  const bool trades_registers = l.plan.producers == warpgroup_size;

  const std::vector<Slot> shared_slots = l.slots;
  const auto consume = [&] {
    l.b.comment("Consumers.");
    const int spare = registers_per_group - producer_registers * l.plan.producers;
    if (trades_registers) ptx::set_registers(l.b, spare / l.plan.threads / 8 * 8, true);
    l.warpgroup = l.b.let("warpgroup", warp / 4, {.min = 0, .max = consumer_warps / 4 - 1});
    start_rings(l, 0);
    for_each_block(l, grid, [&] { lower_block(l, 0); });
  };
  const auto produce = [&] {
    for (std::size_t id = 0; id < l.slots.size(); ++id)
      l.slots[id] = {.scalar = shared_slots[id].scalar, .access = l.slots[id].access};
    l.b.comment("The producer.");
    if (trades_registers) ptx::set_registers(l.b, producer_registers, false);
    l.b.if_(trades_registers ? eq(warp, consumer_warps) : l.b.constant(boolean, true), [&] {
      l.b.if_(l.b.suggest_name(ptx::elect(l.b), "elected"), [&] {
        start_rings(l, 1);
        for_each_block(l, grid, [&] { Producer(l).lower(0); });
      });
    });
  };
  l.b.if_(warp < consumer_warps, consume, produce);
}

void await_stage(Lowering& l, Id stage) {
  const Batch& batch = l.plan.batches[l.plan[stage].batch];
  // In a loop that only accumulates, a dot may come before the last stage.
  if (stage == (batch.overlapped != none ? batch.stages.front() : batch.stages.back()))
    take_slot(l, batch, l.rings[batch.ring].full);
}

Id overlapped_dot(const Lowering& l, Id loop) {
  for (const Batch& batch : l.plan.batches) {
    if (batch.overlapped != none && l.program.parent(batch.overlapped) == loop &&
        l.plan.ring_slots[batch.ring] > 1)
      return batch.overlapped;
  }
  return none;
}

void release_after(Lowering& l, Id id) {
  for (const Batch& batch : l.plan.batches) {
    if (batch.last_user == none) continue;
    const Ring& ring = l.rings[batch.ring];
    const Id loop = l.program.parent(batch.last_user);
    const bool late = overlapped_dot(l, loop) == batch.last_user;
    // An overlapped wgmma is known to be over only in the next iteration, or after the loop.
    const auto started = [&](Id position) {
      const Expr begin = scalar(l, l.program[loop].operands[0]);
      return scalar(l, position) > begin;
    };
    if (late && id == loop) release_previous(l, ring, started(l.program[loop].operands[1]));
    if (id != batch.last_user) continue;
    if (late) {
      release_previous(l, ring, started(l.program.blocks[l.program[loop].blocks[0]].parameters[0]));
    } else {
      release(l, ring, current_slot(l, ring), l.b.constant(boolean, true));
    }
    advance(l, ring);
  }
}

}  // namespace ckw::lower
