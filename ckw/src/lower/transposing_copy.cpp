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

bool has_few_whole_rows(Lowering& l, const Nest& nest) {
  const int rows = nest.type.shape[nest.lane_axis];
  return rows < 4 && count_along(l, nest.type, nest.lane_axis).is(rows);
}

/// The two axes of a copy, at one position on the others.
class Plane {
 public:
  Plane(Lowering& l, const Nest& nest, int source_axis, const Point& base, const Produce& produce,
        const Consume& consume)
      : l_(l), nest_(nest), source_axis_(source_axis), base_(base), produce_(produce), consume_(consume) {}

  void copy_squares() {
    const int lanes = nest_.lanes;
    const Expr zero = l_.b.index(0);
    const Expr rows = count_along(l_, nest_.type, nest_.lane_axis);
    const Expr columns = count_along(l_, nest_.type, source_axis_);
    // With the shorter axis inside, each of its cache lines is finished before the next is begun.
    if (nest_.type.shape[nest_.lane_axis] > nest_.type.shape[source_axis_]) {
      vector_loop(l_, "row", zero, rows, lanes, [&](Expr target) {
        vector_loop(l_, "col", zero, columns, target.lanes(), [&](Expr source) { move(source, target); });
      });
    } else {
      vector_loop(l_, "col", zero, columns, lanes, [&](Expr source) {
        vector_loop(l_, "row", zero, rows, lanes, [&](Expr target) { move(source, target); });
      });
    }
  }

  /// For a few rows, as the colours of an image are: their vectors are dealt out into as many again, each of
  /// which runs on from the end of one short row of the target into the next.
  void interleave(int lanes) {
    const int rows = nest_.type.shape[nest_.lane_axis];
    vector_loop(l_, "col", l_.b.index(0), count_along(l_, nest_.type, source_axis_), lanes, [&](Expr source) {
      std::vector<Expr> values;
      values.reserve(rows);
      for (int row = 0; row < rows; ++row) values.push_back(produce_(at(source, l_.b.index(row))));
      for (int first = 0; first < rows * source.lanes(); first += source.lanes()) {
        std::vector<Expr> columns;
        std::vector<Expr> targets;
        std::vector<Expr> picked;
        for (int place = first; place < first + source.lanes(); ++place) {
          columns.push_back(l_.b.extract(source, place / rows));
          targets.push_back(l_.b.index(place % rows));
          picked.push_back(l_.b.extract(values[place % rows], place / rows));
        }
        const Expr along_source = l_.b.pack(columns);
        const Point position = at(along_source, l_.b.pack(targets));
        consume_(position, l_.b.pack(picked));
      }
    });
  }

 private:
  Point at(Expr along_source, Expr along_target) {
    Point position = base_;
    position.coordinates[source_axis_] = position.registers[source_axis_] = along_source;
    return moved_to(l_, position, nest_.lane_axis, along_target);
  }

  /// A square, or at an edge a single vector or element.
  void move(Expr source, Expr target) {
    const int lanes = source.lanes();
    if (lanes == 1 || target.lanes() == 1) {
      const Point position = at(source, target);
      consume_(position, produce_(position));
      return;
    }
    std::vector<Expr> rows;
    rows.reserve(lanes);
    for (int row = 0; row < lanes; ++row)
      rows.push_back(l_.b.splat(produce_(at(source, l_.b.extract(target, row))), lanes));
    transpose(l_.b, rows);
    for (int row = 0; row < lanes; ++row) consume_(at(l_.b.extract(source, row), target), rows[row]);
  }

  Lowering& l_;
  const Nest& nest_;
  int source_axis_;
  const Point& base_;
  const Produce& produce_;
  const Consume& consume_;
};

}  // namespace

void copy(Lowering& l, const Nest& nest, int source_axis, const Produce& produce, const Consume& consume) {
  const int target_axis = nest.lane_axis;
  const bool narrow = nest.lanes < 4;
  const int lanes = narrow ? widest_lanes(l.program.target, 4) : nest.lanes;
  const bool crosses = l.plan.rolled && source_axis >= 0 && target_axis >= 0 && source_axis != target_axis;
  if (!crosses || nest.type.shape[source_axis] < lanes || (narrow && !has_few_whole_rows(l, nest))) {
    copy_rows(l, nest, produce, consume);
    return;
  }

  for_each(l, row_starts(row_starts(nest, source_axis), target_axis), [&](const Point& base) {
    Plane plane(l, nest, source_axis, base, produce, consume);
    if (narrow) {
      plane.interleave(lanes);
    } else {
      plane.copy_squares();
    }
  });
}

}  // namespace ckw::lower
