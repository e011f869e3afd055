#include "lower/nest.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "lower/pixels.h"

namespace ckw::lower {
namespace {

/// Past this many elements a thread, registers run out anyway and unrolling would only slow the compiler.
constexpr int most_unrolled = 256;
/// The same for all their instructions, of which ptxas takes about 10,000 a second.
constexpr int most_unrolled_cost = 16384;
/// And for all of a kernel's nests.
constexpr int most_kernel_cost = 3 * most_unrolled_cost;
/// Towards that, a branch for each element counts as this much, and a nest that spills four times over.
constexpr int test_cost = 8;
constexpr int most_unspilled = 128;

std::string_view counter_name(int axis, int rank) {
  constexpr std::array<std::string_view, max_tile_rank> names{"col", "row", "plane", "batch"};
  return rank == 1 ? "e" : names[rank - 1 - axis];
}

/// The lane axis goes innermost.
std::vector<int> loop_order(const Nest& nest) {
  std::vector<int> order(nest.type.rank);
  std::iota(order.begin(), order.end(), 0);
  if (nest.lane_axis >= 0)
    std::rotate(order.begin() + nest.lane_axis, order.begin() + nest.lane_axis + 1, order.end());
  std::erase(order, nest.channel_axis);
  return order;
}

Point fresh(Lowering& l, Point position) {
  position.visit = ++l.visits;
  return position;
}

void visit_channels(Lowering& l, const Nest& nest, Point position, const Visit& visit) {
  const int axis = nest.channel_axis;
  for (int channel = 0; channel < (axis < 0 ? 1 : nest.type.shape[axis]); ++channel) {
    if (axis >= 0) position.coordinates[axis] = position.registers[axis] = l.b.index(channel);
    visit(position);
  }
}

void rolled_loops(Lowering& l, const Nest& nest, std::span<const int> axes, Point& position,
                  const Visit& visit) {
  if (axes.empty()) {
    visit_channels(l, nest, fresh(l, position), visit);
    return;
  }
  const int axis = axes.front();
  const Expr count = count_along(l, nest.type, axis);
  l.masked = l.masked || !count.constant();
  vector_loop(l, counter_name(axis, nest.type.rank), l.b.index(0), count,
              axis == nest.lane_axis ? nest.lanes : 1, [&](Expr at) {
                position.coordinates[axis] = position.registers[axis] = at;
                rolled_loops(l, nest, axes.subspan(1), position, visit);
              });
}

/// A test at each load of pixels would split the loop's body, so the rare tensor without room gets a scalar
/// nest.
void rolled_versions(Lowering& l, const Nest& nest, const Visit& visit) {
  Point position;
  const std::vector<int> order = loop_order(nest);
  if (nest.pixel_tensors.empty()) {
    rolled_loops(l, nest, order, position, visit);
    return;
  }
  Expr room = l.b.constant(boolean, true);
  for (const int tensor : std::set(nest.pixel_tensors.begin(), nest.pixel_tensors.end()))
    room = room & has_room_for_words(l, tensor);
  const auto by_words = [&] {
    l.word_tensors = nest.pixel_tensors;
    rolled_loops(l, nest, order, position, visit);
    l.word_tensors.clear();
  };
  Nest scalars = nest;
  scalars.lanes = 1;
  l.b.if_(room, by_words, [&] { rolled_loops(l, scalars, order, position, visit); });
}

/// One version of a GPU-shaped nest.
class UnrolledLoops {
 public:
  UnrolledLoops(Lowering& l, const Nest& nest, int lanes, const PerAxis<Expr>& limits, const Visit& visit)
      : l_(l), nest_(nest), lanes_(lanes), limits_(limits), visit_(visit), order_(loop_order(nest)) {
    std::int64_t elements = 1;
    for (const AxisLayout& axis : nest.layout) elements *= axis.registers();
    const std::int64_t cost = elements * nest.cost;
    if (elements > 1 && (cost > most_unrolled_cost || l.unrolled_cost + cost > most_kernel_cost)) {
      unroll_ = 1;
    } else if (elements > most_unrolled) {
      unroll_ = 0;
    } else {
      const bool tests = std::ranges::any_of(limits, [](Expr limit) { return static_cast<bool>(limit); });
      l.unrolled_cost += (cost + (tests ? elements * test_cost : 0)) * (elements > most_unspilled ? 4 : 1);
    }
  }

  void axis_loops(std::size_t depth) {
    if (depth == order_.size()) {
      visit_(fresh(l_, position_));
      return;
    }
    const AxisLayout& layout = nest_.layout[order_[depth]];
    digit_loops(depth, layout.digits(), l_.b.index(0), l_.b.index(0));
  }

 private:
  /// Counts through `digits` from the most significant, of which `coordinate` and `index` hold those above.
  void digit_loops(std::size_t depth, std::span<const Digit> digits, Expr coordinate, Expr index) {
    const int axis = order_[depth];
    const int lanes = axis == nest_.lane_axis ? lanes_ : 1;
    if (digits.empty()) {
      position_.coordinates[axis] = lanes_from(coordinate, lanes);
      position_.registers[axis] = lanes_from(index, lanes);
      l_.b.if_(limits_[axis] ? coordinate < limits_[axis] : l_.b.constant(boolean, true),
               [&] { axis_loops(depth + 1); });
      return;
    }
    const Digit digit = digits.back();
    const std::span<const Digit> lower = digits.first(digits.size() - 1);
    if (digit.counts_threads()) {
      digit_loops(depth, lower, coordinate * digit.size + thread_digit(l_.b, digit), index);
      return;
    }
    const auto loop = [&] {
      l_.b.for_(counter_name(axis, nest_.type.rank), l_.b.index(0), l_.b.index(digit.size),
                l_.b.index(lower.empty() ? lanes : 1), unroll_, [&](Expr counter) {
                  digit_loops(depth, lower, coordinate * digit.size + counter, index * digit.size + counter);
                });
    };
    if (!lower.empty() || digit.size == lanes || !limits_[axis] ||
        !limits_[axis].facts().multiple_of(digit.size)) {
      loop();
      return;
    }
    // A run exists wholly or not at all, so one test serves it.
    const Expr limit = std::exchange(limits_[axis], {});
    l_.b.if_(coordinate * digit.size < limit, loop);
    limits_[axis] = limit;
  }

  Lowering& l_;
  const Nest& nest_;
  int lanes_;
  PerAxis<Expr> limits_;
  const Visit& visit_;
  std::vector<int> order_;
  int unroll_ = -1;
  Point position_;
};

void masked_loops(Lowering& l, const Nest& nest, const Visit& visit) {
  PerAxis<Expr> limits{};
  Expr interior = l.b.constant(boolean, true);
  int steps = 1;
  for (int axis = 0; axis < nest.type.rank; ++axis) {
    steps *= nest.layout[axis].registers();
    if (!nest.guarded) continue;
    const Expr count = count_along(l, nest.type, axis);
    const Expr whole = count >= nest.layout[axis].capacity();
    if (!whole.is(1)) limits[axis] = count;
    interior = interior & whole;
  }
  l.masked = l.masked || !interior.is(1);
  const int lanes = nest.lane_axis < 0 ? 1 : nest.lanes;
  int edge_lanes = lanes;
  while (edge_lanes > 1 && limits[nest.lane_axis] && !limits[nest.lane_axis].facts().multiple_of(edge_lanes))
    edge_lanes /= 2;

  const auto edge = [&] { UnrolledLoops(l, nest, edge_lanes, limits, visit).axis_loops(0); };
  if (edge_lanes < lanes || (nest.fast_interior && steps > lanes)) {
    l.b.if_(interior, [&] { UnrolledLoops(l, nest, lanes, {}, visit).axis_loops(0); }, edge);
  } else {
    edge();
  }
}

}  // namespace

Nest row_starts(Nest nest, int axis) {
  nest.type.shape[axis] = 1;
  nest.type.bounds[axis] = none;
  nest.lane_axis = -1;
  return nest;
}

Point moved_to(Lowering& l, Point position, int axis, Expr place) {
  position.coordinates[axis] = position.registers[axis] = place;
  return fresh(l, position);
}

void for_each(Lowering& l, const Nest& nest, const Visit& visit) {
  const bool was_masked = l.masked;
  if (l.plan.rolled) {
    rolled_versions(l, nest, visit);
  } else {
    Expr owner = l.b.constant(boolean, true);
    if (nest.once && nest.type.scope == Scope::group) {
      for (const Digit digit : unused_threads(nest.layout, l.plan.threads).value_or(std::vector<Digit>())) {
        const bool highest = digit.size * digit.stride == l.plan.threads && digit.stride > 1;
        owner = owner & (highest ? l.b.thread_id() < digit.stride : eq(thread_digit(l.b, digit), 0));
      }
    }
    l.b.if_(owner, [&] { masked_loops(l, nest, visit); });
  }
  l.masked = was_masked;
}

void copy_rows(Lowering& l, const Nest& nest, const Produce& produce, const Consume& consume) {
  const Visit move = [&](const Point& position) { consume(position, produce(position)); };
  const int axis = nest.lane_axis;
  const Expr count = nest.overlaps ? count_along(l, nest.type, axis) : Expr();
  if (!count || count.facts().multiple_of(nest.lanes)) {
    for_each(l, nest, move);
    return;
  }
  const std::string_view name = counter_name(axis, nest.type.rank);
  for_each(l, row_starts(nest, axis), [&](const Point& row) {
    l.masked = true;
    const auto at = [&](Expr first, int lanes) { return moved_to(l, row, axis, lanes_from(first, lanes)); };
    const auto loop = [&](Expr end, int lanes) {
      l.b.for_(name, l.b.index(0), end, l.b.index(lanes), lanes == 1 ? 1 : 0,
               [&](Expr first) { move(at(first, lanes)); });
    };
    const auto by_vectors = [&] {
      // It is made first, as the others may overwrite what it is made from.
      const Expr start = l.b.let("last", count - nest.lanes, {.min = 0});
      const Point last = at(start, nest.lanes);
      const Expr value = produce(last);
      loop(start, nest.lanes);
      consume(last, value);
    };
    l.b.if_(count >= nest.lanes, by_vectors, [&] { loop(count, 1); });
  });
}

void for_each_at_edge(Lowering& l, Nest nest, const Visit& visit) {
  Expr edge = l.b.constant(boolean, false);
  for (int axis = 0; axis < nest.type.rank; ++axis)
    edge = edge | (count_along(l, nest.type, axis) < nest.type.shape[axis]);
  nest.type.bounds.fill(none);
  nest.fast_interior = false;
  l.b.if_(edge, [&] { for_each(l, nest, visit); });
}

void unrolled(Lowering& l, std::string_view name, int count, const std::function<void(Expr)>& body) {
  l.b.for_(name, l.b.index(0), l.b.index(count), l.b.index(1), -1, body);
}

Expr count_along(Lowering& l, const tir::Type& type, int axis) {
  return type.bounds[axis] == none ? l.b.index(type.shape[axis]) : scalar(l, type.bounds[axis]);
}

void vector_loop(Lowering& l, std::string_view name, Expr begin, Expr end, int lanes,
                 const std::function<void(Expr)>& body) {
  const Expr whole = end.facts().multiple_of(lanes) ? end : end / lanes * lanes;
  l.masked = l.masked || whole != end;
  l.b.for_(name, begin, whole, l.b.index(lanes), 0, [&](Expr at) { body(lanes_from(at, lanes)); });
  // Left to itself, the vendor's compiler would vectorise and unroll this tail of a few elements.
  if (whole != end) l.b.for_(name, whole, end, l.b.index(1), 1, body);
}

Expr lanes_from(Expr base, int lanes) {
  return lanes == 1 ? base : base.builder->ramp(base, base.builder->index(1), lanes);
}

}  // namespace ckw::lower
