// Scans: in order within a thread, and by doubling distances across lanes or threads.
#include <algorithm>
#include <bit>

#include "lower/nest.h"

namespace ckw::lower {
namespace {

using Mode = MemoryUse::Mode;

/// Folds into each element the one `distance` before it, which `earlier` gives.
void scan_step(Lowering& l, Id id, const Nest& nest, Expr distance,
               const std::function<Expr(const Point&)>& earlier) {
  const int axis = l.program[id].get<int>();
  const Piece& piece = l.slots[id].piece;
  for_each(l, nest, [&](const Point& position) {
    l.b.if_(position.coordinates[axis] >= distance, [&] {
      Point before = position;
      before.coordinates[axis] = before.registers[axis] = position.coordinates[axis] - distance;
      const Expr left = earlier(before);
      write_piece(l, piece, position.registers,
                  combine(l, id, {left}, {read_piece(l, piece, position.registers)})[0]);
    });
  });
}

/// The scan of one vector's lanes, by doubling distances.
Expr scan_lanes(Lowering& l, Id id, Expr values) {
  const int lanes = values.lanes();
  for (int distance = 1; distance < lanes; distance *= 2) {
    std::vector<Expr> earlier;
    std::vector<Expr> merged;
    earlier.reserve(lanes);
    for (int lane = 0; lane < lanes; ++lane)
      earlier.push_back(l.b.extract(values, std::max(lane - distance, 0)));
    const Expr combined =
        l.b.read(l.b.variable("combined", combine(l, id, {l.b.pack(earlier)}, {values})[0]));
    merged.reserve(lanes);
    for (int lane = 0; lane < lanes; ++lane)
      merged.push_back(l.b.extract(lane < distance ? values : combined, lane));
    values = l.b.read(l.b.variable("prefix", l.b.pack(merged)));
  }
  return values;
}

/// On a CPU: the first element, and then a vector at a time, with the last result carried in a register.
void scan_rows(Lowering& l, Id id, const Nest& nest) {
  const int axis = nest.lane_axis;
  const Expr count = count_along(l, nest.type, axis);
  Nest rows = nest;
  rows.type.shape[axis] = 1;
  rows.type.bounds[axis] = none;
  rows.lane_axis = -1;
  l.b.if_(count > 0, [&] {
    for_each(l, rows, [&](Point position) {
      const Expr first = evaluate_operand(l, id, 0, position);
      write_piece(l, l.slots[id].piece, position.registers, first);
      const kir::Variable carry = l.b.variable("carry", first);
      vector_loop(l, "col", l.b.index(0), max(count - 1, 0), nest.lanes, [&](Expr before) {
        position.coordinates[axis] = position.registers[axis] = before + 1;
        position.visit = ++l.visits;
        const Expr own = scan_lanes(l, id, l.b.splat(evaluate_operand(l, id, 0, position), before.lanes()));
        const Expr results = combine(l, id, {l.b.read(carry)}, {own})[0];
        write_piece(l, l.slots[id].piece, position.registers, results);
        l.b.assign(carry, l.b.extract(results, before.lanes() - 1));
      });
    });
  });
}

}  // namespace

void lower_scan(Lowering& l, Id id) {
  const tir::Type& type = l.program[id].type;
  const int axis = l.program[id].get<int>();
  Nest nest = nest_of(l, id);
  const Piece piece = l.slots[id].piece = declare_piece(l, "scanned", type, nest.layout);
  if (l.plan.rolled && nest.lane_axis == axis) {
    scan_rows(l, id, nest);
    return;
  }
  for_each(l, nest, [&](const Point& position) {
    write_piece(l, piece, position.registers, evaluate_operand(l, id, 0, position));
  });
  if (nest.lane_axis == axis) nest.lanes = 1;
  if (nest.layout[axis].run() == type.shape[axis]) {
    scan_step(l, id, nest, l.b.index(1),
              [&](const Point& before) { return read_piece(l, piece, before.registers); });
    return;
  }

  // Across threads, the distance doubles in each round.
  const kir::Buffer array = scratch(l, type.dtype, type.elements());
  const auto slot = [&](const Point& position) {
    return row_major(l, type.rank, type.shape, position.coordinates);
  };
  const int rounds = std::bit_width(static_cast<unsigned>(type.shape[axis] - 1));
  Nest writing = nest;
  writing.once = true;
  l.b.for_("round", l.b.index(0), l.b.index(rounds), l.b.index(1), 1, [&](Expr round) {
    l.shared.repeated([&] {
      l.shared.before({.buffer = array, .mode = Mode::write});
      for_each(l, writing, [&](const Point& position) {
        l.b.store(array, slot(position), read_piece(l, piece, position.registers));
      });
      l.shared.before({.buffer = array});
      scan_step(l, id, nest, l.b.let("distance", 1 << round, {.min = 1}),
                [&](const Point& before) { return l.b.load(array, slot(before)); });
    });
  });
}

}  // namespace ckw::lower
