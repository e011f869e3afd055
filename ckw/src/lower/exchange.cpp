// Moves values between threads: stages, shuffles, and the results of atomics.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "lower/arithmetic.h"
#include "lower/gpu/gpu.h"
#include "lower/gpu/ptx.h"

namespace ckw::lower {
namespace {

using Mode = MemoryUse::Mode;

bool feeds(const Lowering& l, Id stage, DotMethod method) {
  const Id dot = l.program[stage].get<tir::Staging>().dot;
  return dot != none && l.plan[dot].dot.method == method;
}

/// A CPU's stage is its one thread's own, so it can be on the stack when local memory is full.
kir::Buffer stage_array(Lowering& l, Id id) {
  const tir::Type& type = l.program[id].type;
  const std::int64_t size = l.plan[id].arrangement.size(type);
  if (feeds(l, id, DotMethod::wgmma))
    return l.b.shared_array(name_of(l, id), type.dtype, size, pattern_bytes);
  if (l.plan.rolled && !fits_local_memory(l, size * size_of(type.dtype)))
    return l.b.local_array(name_of(l, id), type.dtype, size);
  return l.shared.acquire(name_of(l, id), type.dtype, size, l.now, l.plan[id].last_use);
}

/// Whether a stage moves a tile that threads hold, and not one that comes from memory.
bool converts_layout(const Lowering& l, Id id) {
  return l.plan.threads > 1 && (l.program[id].get<tir::Staging>().dot == none ||
                                std::ranges::any_of(l.plan[id].reaches, [&](const Reach& reach) {
                                  return l.plan[reach.value].home == Home::registers ||
                                         l.program[reach.value].kind == Kind::read;
                                }));
}

void copy_through_registers(Lowering& l, Id id, kir::Buffer array) {
  const tir::Op& op = l.program[id];
  if (converts_layout(l, id)) {
    ++l.kernel.report.conversions;
    l.kernel.report.conversions_in_loops += static_cast<int>(l.loop_depth > 0);
  }
  const Nest nest = nest_of(l, id);
  const auto write = [&](const Point& position, Expr value) {
    l.b.store(array, l.plan[id].arrangement.index(op.type, position.coordinates), value);
  };
  // A GPU's dot and a slice read without masks.
  if (!l.plan.rolled)
    for_each_at_edge(l, nest,
                     [&](const Point& position) { write(position, l.b.constant(op.type.dtype, 0)); });
  copy(
      l, nest, l.plan[id].read_axis,
      [&](const Point& position) {
        return convert(l.b, evaluate_operand(l, id, 0, position), op.type.dtype);
      },
      write);
}

}  // namespace

kir::Buffer scratch(Lowering& l, DType dtype, std::int64_t size) {
  return l.shared.acquire("exchange", dtype, size, l.now, l.now);
}

bool shuffles_natively(const Lowering& l, int width) {
  const int subgroup = l.program.target.subgroup_size;
  return width <= subgroup && std::has_single_bit(static_cast<unsigned>(width)) &&
         l.plan.threads % subgroup == 0;
}

void lower_stage(Lowering& l, Id id) {
  if (l.slots[id].fetched) return;
  switch (l.plan[id].feed) {
    case Feed::tma: await_stage(l, id); return;
    case Feed::fragments: lower_fragments(l, id); return;
    case Feed::threads: break;
  }
  const kir::Buffer array = l.slots[id].buffer = stage_array(l, id);
  announce(l, id);
  if (can_copy_async(l, id)) {
    copy_async(l, id, array);
    ptx::commit_copies(l.b);
    ptx::wait_copies(l.b, 0);
  } else {
    if (l.loop_depth > 0) report_staging_by_threads(l, id);
    copy_through_registers(l, id, array);
  }
  if (feeds(l, id, DotMethod::wgmma)) ptx::fence_async(l.b);
}

void report_staging_by_threads(Lowering& l, Id stage) {
  if (!feeds(l, stage, DotMethod::mma) || l.program.target.sm < 80) return;
  l.kernel.report.slow_paths.push_back(
      fmt::format("'{}' reaches shared memory through registers: cp.async needs a plain load, aligned to 4 "
                  "bytes or more.",
                  name_of(l, stage)));
}

void lower_shuffle(Lowering& l, Id id) {
  const tir::Op& op = l.program[id];
  const int width = op.get<int>();
  const Nest nest{.type = op.type, .layout = l.plan[id].layout};
  const Piece piece = l.slots[id].piece = declare_piece(l, "shuffled", op.type, nest.layout);
  const Expr lane =
      arithmetic(l.b, Opcode::floor_mod, std::array{scalar(l, op.operands[1]), l.b.index(width)});
  if (shuffles_natively(l, width)) {
    for_each(l, nest, [&](const Point& position) {
      const Expr own = evaluate_operand(l, id, 0, position);
      write_piece(l, piece, position.registers, width == 1 ? own : l.b.shuffle(own, lane, width));
    });
    return;
  }
  const kir::Buffer array = scratch(l, op.type.dtype, op.type.elements() * l.plan.threads);
  const auto slot = [&](const Point& position, Expr thread) {
    return piece_index(l, piece, position.registers) * l.plan.threads + thread;
  };
  l.shared.before({.buffer = array, .mode = Mode::write});
  for_each(l, nest, [&](const Point& position) {
    const Expr own = evaluate_operand(l, id, 0, position);
    l.b.store(array, slot(position, l.b.thread_id()), own);
  });
  l.shared.before({.buffer = array});
  const Expr source = l.b.thread_id() / width * width + lane;
  for_each(l, nest, [&](const Point& position) {
    write_piece(l, piece, position.registers, l.b.load(array, slot(position, source)));
  });
}

void lower_atomic(Lowering& l, Id id) {
  const tir::Type& type = l.program[id].type;
  Nest nest = nest_of(l, id);
  if (l.plan[id].uses == 0) {
    for_each(l, nest, [&](const Point& position) { atomic(l, id, position); });
    return;
  }
  const Piece piece = l.slots[id].piece = declare_piece(l, name_of(l, id), type, nest.layout);
  if (type.scope == Scope::thread || unused_threads(nest.layout, l.plan.threads) == std::vector<Digit>()) {
    for_each(l, nest, [&](const Point& position) {
      write_piece(l, piece, position.registers, atomic(l, id, position));
    });
    return;
  }
  // One thread does each update, and all that hold a copy of the element need its result.
  const kir::Buffer array = scratch(l, type.dtype, type.elements());
  const auto slot = [&](const Point& position) {
    return row_major(l, type.rank, type.shape, position.coordinates);
  };
  l.shared.before({.buffer = array, .mode = Mode::write});
  for_each(l, nest,
           [&](const Point& position) { l.b.store(array, slot(position), atomic(l, id, position)); });
  l.shared.before({.buffer = array});
  nest.once = false;
  for_each(l, nest, [&](const Point& position) {
    write_piece(l, piece, position.registers, l.b.load(array, slot(position)));
  });
}

}  // namespace ckw::lower
