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

/// On a CPU: a vector at a time, with the result so far carried in a register.
void scan_rows(Lowering& l, Id id, const Nest& nest) {
  const int axis = nest.lane_axis;
  const Expr count = count_along(l, nest.type, axis);
  for_each(l, row_starts(nest, axis), [&](const Point& row) {
    const Expr zero = l.b.constant(nest.type.dtype, 0);
    const kir::Variable carry = l.b.variable("carry", l.b.splat(zero, nest.lanes));
    vector_loop(l, "col", l.b.index(0), count, nest.lanes, [&](Expr column) {
      const int lanes = column.lanes();
      const Point position = moved_to(l, row, axis, column);
      const Expr own = scan_lanes(l, id, l.b.splat(evaluate_operand(l, id, 0, position), lanes));
      const Expr before = l.b.extract(l.b.read(carry), 0, lanes);
      // A scan has no identity to start from.
      const auto continued = [&](Expr values) {
        return select(l.b.extract(column, 0) > 0, combine(l, id, {before}, {values})[0], values);
      };
      write_piece(l, l.slots[id].piece, position.registers, continued(own));
      // The next vector then waits for one operation, and not for a shuffle too.
      l.b.assign(carry, l.b.splat(continued(l.b.splat(l.b.extract(own, lanes - 1), lanes)), nest.lanes));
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
