// Copies on a CPU from rows that run one way to rows that run the other, a square of vectors at a time.
#include <algorithm>

#include "lower/nest.h"

namespace ckw::lower {
namespace {

/// A vector whose lane i is lane `pick(i)` of `a` followed by `b`. It is held in a variable, or folding would
/// merge the rounds of a transposition into one shuffle that no instruction can do.
template <typename Pick>
Expr shuffled(kir::Builder& builder, Expr a, Expr b, const Pick& pick) {
  const int lanes = a.lanes();
  std::vector<Expr> picked;
  picked.reserve(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    const int source = pick(lane);
    picked.push_back(builder.extract(source < lanes ? a : b, source % lanes));
  }
  return builder.read(builder.variable("mixed", builder.pack(picked)));
}

/// Transposes each 4 x 4 block by two rounds of interleaving, and then swaps blocks across the diagonal:
/// these are the shuffles that x86 and Arm have.
void transpose(kir::Builder& b, std::vector<Expr>& rows) {
  const auto lanes = static_cast<int>(rows.size());
  for (int round = 0; round < 2; ++round) {
    const std::vector<Expr> from = rows;
    for (int row = 0; row < lanes; ++row) {
      const int first = (row / 4 * 4) + (row % 4 / 2);
      rows[row] = shuffled(b, from[first], from[first + 2], [&](int lane) {
        return (lane % 2 * lanes) + (lane / 4 * 4) + (row % 2 * 2) + (lane % 4 / 2);
      });
    }
  }
  for (int block = 4; block < lanes; block *= 2) {
    const std::vector<Expr> from = rows;
    for (int row = 0; row < lanes; ++row) {
      rows[row] = shuffled(b, from[row & ~block], from[row | block], [&](int lane) {
        return ((lane & block) != 0 ? lanes : 0) + (lane & ~block) + (row & block);
      });
    }
  }
}

}  // namespace

void copy(Lowering& l, const Nest& nest, int source_axis, const std::function<Expr(const Position&)>& produce,
          const std::function<void(const Position&, Expr)>& consume) {
  const int lanes = nest.lanes;
  const int target_axis = nest.lane_axis;
  if (!l.plan.rolled || lanes < 4 || source_axis < 0 || source_axis == target_axis ||
      nest.type.shape[source_axis] < lanes) {
    for_each(l, nest, [&](const Position& position) { consume(position, produce(position)); });
    return;
  }

  Nest others = nest;
  others.lane_axis = -1;
  for (const int axis : {source_axis, target_axis}) {
    others.type.shape[axis] = 1;
    others.type.bounds[axis] = none;
  }
  for_each(l, others, [&](const Position& base) {
    const auto at = [&](Expr along_source, Expr along_target) {
      Position position = base;
      position.coordinates[source_axis] = position.registers[source_axis] = along_source;
      position.coordinates[target_axis] = position.registers[target_axis] = along_target;
      position.visit = ++l.visits;
      return position;
    };
    const auto square = [&](Expr source, Expr target) {
      std::vector<Expr> rows;
      rows.reserve(lanes);
      for (int row = 0; row < lanes; ++row)
        rows.push_back(l.b.splat(produce(at(source, l.b.extract(target, row))), lanes));
      transpose(l.b, rows);
      for (int row = 0; row < lanes; ++row) consume(at(l.b.extract(source, row), target), rows[row]);
    };
    const Expr zero = l.b.index(0);
    vector_loop(l, "row", zero, count_along(l, nest.type, target_axis), lanes, [&](Expr target) {
      vector_loop(l, "col", zero, count_along(l, nest.type, source_axis), target.lanes(), [&](Expr source) {
        if (source.lanes() > 1) {
          square(source, target);
        } else {
          const Position position = at(source, target);
          consume(position, produce(position));
        }
      });
    });
  });
}

}  // namespace ckw::lower
