// Fills a stage by cp.async, which goes from global to shared memory without registers and pads with zeros.
#include <algorithm>

#include "lower/access_patterns.h"
#include "lower/contract.h"
#include "lower/gpu/gpu.h"
#include "lower/gpu/ptx.h"

namespace ckw::lower {
namespace {

constexpr int narrowest_copy = 4;

/// The stage's nest, over the missing elements too.
Nest whole_nest(const Lowering& l, Id stage) {
  Nest nest = nest_of(l, stage);
  nest.type.bounds.fill(none);
  return nest;
}

Location source_location(Lowering& l, Id stage, Point position) {
  Id id = stage;
  do {
    position = operand_position(l, l.program[id], 0, position);
    id = l.program[id].operands[0];
  } while (l.program[id].kind == Kind::axes);
  return locate(l, id, position);
}

bool same_in_all_lanes(Expr value) {
  for (int lane = 1; lane < value.lanes(); ++lane) {
    if (value.builder->extract(value, lane) != value.builder->extract(value, 0)) return false;
  }
  return true;
}

/// Whether the stage is a copy of a tensor's elements along its own rows, which nothing else computes first.
bool is_plain_copy(const Lowering& l, Id stage) {
  const tir::Op& op = l.program[stage];
  const Source source = source_of(l.program, op.operands[0]);
  const tir::Op& load = l.program[source.id];
  return load.kind == Kind::load && source.unchanged && l.plan[source.id].home == Home::lazy &&
         load.type.dtype == op.type.dtype && moves_plain_elements(l.program, load) &&
         !l.program.tensor_of(load).shared() &&
         nest_of(l, stage).lane_axis == l.plan[stage].arrangement.inner_axis;
}

/// For a position whose alignment is not known in this iteration, though it was when the copy was planned.
void copy_by_elements(Lowering& l, const Location& from, kir::Buffer array, Expr to, Expr count,
                      DType dtype) {
  for (int lane = 0; lane < to.lanes(); ++lane) {
    const Expr target = l.b.extract(to, lane);
    l.b.if_(
        count > lane, [&] { l.b.store(array, target, l.b.load(from.buffer, l.b.extract(from.index, lane))); },
        [&] { l.b.store(array, target, l.b.constant(dtype, 0)); });
  }
}

}  // namespace

bool can_copy_async(Lowering& l, Id stage) {
  const tir::Op& op = l.program[stage];
  if (l.program.target.sm < 80 || op.get<tir::Staging>().dot == none || !is_plain_copy(l, stage))
    return false;
  const tir::Op& load = l.program[source_of(l.program, op.operands[0]).id];
  const bool zero_fill = is_zero(l.program, tir::AccessOperands(l.program, load).value);
  // Only the builder knows an address's alignment. Nothing uses what is built here, so it is not printed.
  bool can = true;
  for_each(l, whole_nest(l, stage), [&](const Point& position) {
    const Location from = source_location(l, stage, position);
    can = can && from.buffer &&
          l.b.access_width(from.buffer, from.index) * size_of(op.type.dtype) >= narrowest_copy &&
          (!from.mask || (zero_fill && same_in_all_lanes(from.mask)));
  });
  return can;
}

void copy_async(Lowering& l, Id stage, kir::Buffer array) {
  const tir::Type& type = l.program[stage].type;
  const Id load = source_of(l.program, l.program[stage].operands[0]).id;
  Nest nest = whole_nest(l, stage);
  const int bytes = size_of(type.dtype);
  const Expr length = count_along(l, type, nest.lane_axis);
  // A position that is itself loaded must not be computed for a missing element.
  bool indirect = false;
  for (const Reach& reach : l.plan[stage].reaches) {
    if (reach.value == load || l.plan[reach.value].home == Home::registers) continue;
    indirect = true;
    if (std::ranges::count(reach.axes, nest.lane_axis) > 0 && !length.facts().multiple_of(nest.lanes))
      nest.lanes = 1;
  }
  assume_aligned(l.program.tensor_of(l.program[load]), l.kernel);

  for_each(l, nest, [&](const Point& position) {
    const Expr to = l.plan[stage].arrangement.index(type, position.coordinates);
    const Expr left = length - l.b.extract(position.coordinates[nest.lane_axis], 0);
    const Expr row_exists =
        position.coordinates[1 - nest.lane_axis] < count_along(l, type, 1 - nest.lane_axis);
    const auto start = [&](Expr exists) {
      const Location from = source_location(l, stage, position);
      report(l, load, from, nest.lanes);
      if (from.mask) exists = exists & l.b.extract(from.mask, 0);
      const int width = std::min(l.b.access_width(from.buffer, from.index), l.b.access_width(array, to));
      if (width * bytes < narrowest_copy) {
        copy_by_elements(l, from, array, to, select(exists, left, 0), type.dtype);
        report_access(l, load, 1, true);
        return;
      }
      for (int first = 0; first < nest.lanes; first += width) {
        const Expr elements = length.facts().multiple_of(width) ? select(left > first, l.b.index(width), 0)
                                                                : min(max(left - first, 0), width);
        const Expr present = select(exists, elements * bytes, 0);
        const Expr target = l.b.address(array, l.b.extract(to, first));
        ptx::copy_async(target, l.b.address(from.buffer, l.b.extract(from.index, first)), width * bytes,
                        present);
        report_access(l, load, width, indirect || !present.constant());
      }
    };
    if (indirect) {
      l.b.if_(
          row_exists & (left > 0), [&] { start(l.b.constant(boolean, true)); },
          [&] { l.b.store(array, to, l.b.constant(type.dtype, 0)); });
    } else {
      start(row_exists);
    }
  });
}

}  // namespace ckw::lower
