#include "ops/sweep.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <span>
#include <tuple>

#include "core/fail.h"
#include "writer/recorder.h"

namespace ckw::ops {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// A CPU's group takes this many rows if their run-time length is at most `short_row`. What is computed once
/// for each row then fills vectors too.
constexpr int short_rows = 32;
constexpr int short_row = 120;

/// Takes `axes` out of a position, and gives the axes of the tile that they made, ascending.
std::vector<int> remove_axes(Position& at, const std::vector<int>& axes) {
  std::vector<int> made;
  for (int axis : std::views::reverse(axes)) {
    if (tile_axes(at, axis + 1) > tile_axes(at, axis)) made.insert(made.begin(), tile_axes(at, axis));
    at.erase(at.begin() + axis);
  }
  return made;
}

}  // namespace

const Fold sum_fold{"total", reduce_sum, operator+, [](DType) { return Number(0); }};
const Fold product_fold{"product", reduce_prod, operator*, [](DType) { return Number(1); }};
const Fold max_fold{"peak", reduce_max, max,
                    [](DType type) { return is_float(type) ? -infinity : lowest(type); }};
const Fold min_fold{"least", reduce_min, min,
                    [](DType type) { return is_float(type) ? infinity : highest(type); }};

Sweep::Sweep(KernelWriter& w, const Domain& domain, const std::vector<int>& reduced, bool square)
    : w_(w), order_(domain.order), result_(domain.dims.size(), Operand(0, domain.where)) {
  std::vector<std::optional<std::int64_t>> known;
  for (const Operand& dim : domain.dims) known.push_back(dims_.emplace_back(w.index(dim)).as_constant());
  origins_.assign(dims_.size(), w.index(0));
  sizes_ = block_sizes(w.target(), known, order_, reduced, square);
  arrange_spans();
  Operands groups = domain.dims;
  if (w.target().cpu && reduced.size() == 1 && spanned_ == reduced && !known[reduced[0]])
    share_short_rows(reduced[0], groups);
  for (const int axis : order_) {
    const int size = sizes_[axis];
    if (std::ranges::count(reduced, axis) > 0) {
      reduced_.push_back(axis);
      if (size > 0) result_[axis] = {w.span(0, 1), domain.where};
    } else if (size > 0) {
      const Span span = w.grid(domain.dims[axis], size);
      origins_[axis] = span.origin();
      result_[axis] = {span, domain.where};
    } else if (known[axis] != 1) {
      origins_[axis] = w.grid_index(groups[axis]);
      result_[axis] = {origins_[axis], domain.where};
    }
  }
}

void Sweep::share_short_rows(int reduced, Operands& groups) {
  const auto inward = std::views::reverse(order_);
  const auto axis =
      std::ranges::find_if(inward, [&](int a) { return a != reduced && dims_[a].as_constant() != 1; });
  if (axis == inward.end()) return;
  short_rows_ = dims_[reduced] <= short_row;
  const Tile count = select(short_rows_, (dims_[*axis] + (short_rows - 1)) / short_rows, dims_[*axis]);
  if (!detail::host_can_compute(count)) return;
  row_axis_ = *axis;
  groups[*axis] = {count, groups[*axis].where};
}

void Sweep::arrange_spans() {
  spanned_ = order_;
  std::erase_if(spanned_, [&](int axis) { return sizes_[axis] == 0; });
  permutation_.clear();
  for (const int axis : spanned_) {
    permutation_.push_back(
        static_cast<int>(std::ranges::count_if(spanned_, [&](int other) { return other < axis; })));
  }
}

void Sweep::specialise(const Body& body) {
  Tile fits = w_.constant(boolean, true);
  for (const int axis : reduced_)
    fits = fits && (sizes_[axis] > 0 ? dims_[axis] <= sizes_[axis] : dims_[axis] == 1);
  const Body whole = [&] { in_one_block(body); };
  const std::optional<std::int64_t> known = fits.as_constant();
  if (row_axis_ >= 0) {
    w_.if_(short_rows_, [&] { in_short_rows(body); }).else_if(fits, whole).else_(body);
  } else if (!known) {
    w_.if_(fits, whole).else_(body);
  } else if (*known == 1) {
    whole();
  } else {
    body();
  }
}

void Sweep::in_one_block(const Body& body) {
  block_ = result_;
  for (const int axis : reduced_) {
    if (sizes_[axis] > 0) block_[axis] = w_.span(0, sizes_[axis], dims_[axis]);
  }
  whole_ = true;
  body();
  whole_ = false;
}

void Sweep::in_short_rows(const Body& body) {
  const auto usual = std::tuple(sizes_, origins_, result_);
  sizes_[row_axis_] = short_rows;
  sizes_[reduced_[0]] = short_row;
  origins_[row_axis_] = origins_[row_axis_] * short_rows;
  result_[row_axis_] = {w_.span(origins_[row_axis_], short_rows, dims_[row_axis_]), result_[row_axis_].where};
  arrange_spans();
  in_one_block(body);
  std::tie(sizes_, origins_, result_) = usual;
  arrange_spans();
}

void Sweep::walk(const std::function<void(const Position&)>& body) const {
  if (whole_) {
    body(block_);
    return;
  }
  walk_from(0, result_, w_.index(1), [&](const Position& at, const Tile&) { body(at); });
}

void Sweep::walk_from(std::size_t depth, Position at, const Tile& count, const CountingBody& body) const {
  if (depth == reduced_.size()) {
    body(at, count);
    return;
  }
  const int axis = reduced_[depth];
  const auto step = [&](const Operand& entry, const Tile& covered) {
    at[axis] = entry;
    walk_from(depth + 1, at, covered, body);
  };
  if (sizes_[axis] > 0) {
    w_.loop(dims_[axis], sizes_[axis], [&](const Span& span) { step(span, count * span.count()); });
  } else {
    w_.for_(0, dims_[axis], [&](const Tile& position) { step(position, count); });
  }
}

Operands Sweep::shape_of(const Position& at) const {
  Operands shape;
  for (const int axis : spanned_) shape.push_back(at[axis]);
  return shape;
}

Tile Sweep::fold(const Fold& fold, Tile block) const {
  for (int axis : std::views::reverse(reduced_)) {
    if (sizes_[axis] > 0) block = fold.reduce(block, tile_axis(axis));
  }
  return block;
}

Tile Sweep::fold(const Fold& fold, const Source& values) const {
  if (whole_) return this->fold(fold, values(block_));
  const DType type = fold.reduce(with_rank(values(result_), 1), 0).dtype();
  // A GPU's threads would have to meet for each block, so each keeps its own partial results until the end.
  const bool at_the_end = !w_.target().cpu;
  Position partial = result_;
  for (const int axis : reduced_) {
    if (at_the_end && sizes_[axis] > 0) partial[axis] = sizes_[axis];
  }
  const Var running = w_.var(fold.name, type, shape_of(partial), fold.identity(type));
  walk([&](const Position& at) {
    running.set(fold.combine(running, at_the_end ? values(at) : this->fold(fold, values(at))));
  });
  return at_the_end ? this->fold(fold, running.get()) : running.get();
}

std::pair<Tile, Tile> Sweep::moments(const Source& values, DType type) const {
  const Var total = state("total", type, 0);
  const Var squares = state("squares", type, 0);
  const Var seen = w_.var("seen", w_.constant(type, 0));
  walk_from(0, result_, w_.index(1), [&](const Position& at, const Tile& elements) {
    const Tile block = values(at);
    const Tile count = cast(elements, type);
    const Tile sum = fold(sum_fold, block);
    const Tile mean = (sum / count).named("block_mean");
    const Tile distance = block - mean;
    const Tile own_squares = fold(sum_fold, distance * distance);
    // Two parts' squares add up, with a term for the gap between their means.
    const Tile gap = (mean - total / max(seen, 1)).named("gap");
    const Tile weight = (seen * count / (seen + count)).named("weight");
    squares.set(fma(gap, gap * weight, squares + own_squares));
    total += sum;
    seen += count;
  });
  return {total.get(), squares.get()};
}

Var Sweep::state(std::string_view name, DType type, const Operand& initial) const {
  return w_.var(name, type, shape_of(result_), initial);
}

Source Sweep::kept(const Source& source) const {
  if (!whole_) return source;
  return [values = source(block_)](const Position&) { return values; };
}

Source Sweep::reading(const Source& source) const {
  return [this, source](const Position& at) {
    Tile values = permute(with_rank(source(at), permutation_.size()), permutation_);
    Shape wanted;
    for (const Operand& span : shape_of(at)) wanted.push_back(span.tile.shape()[0]);
    return values.shape() == wanted ? values : broadcast(values, shape_of(at));
  };
}

Sink Sweep::writing(const Sink& sink) const {
  return [this, sink](const Position& at, const Tile& values) {
    std::vector<int> inverse(permutation_.size());
    for (int axis = 0; axis < std::ssize(inverse); ++axis) inverse[permutation_[axis]] = axis;
    sink(at, permute(with_rank(values, inverse.size()), inverse));
  };
}

Tile Sweep::coordinates(const Position& at, int axis) const {
  return permute(with_rank(coordinate(w_, at, axis), permutation_.size()), permutation_);
}

Tile Sweep::count() const {
  Tile product = w_.index(1);
  for (const int axis : reduced_) product = product * dims_[axis];
  return product;
}

int Sweep::tile_axis(int axis) const {
  return static_cast<int>(std::ranges::find(spanned_, axis) - spanned_.begin());
}

Source without_axes(Source source, std::vector<int> axes) {
  return [source = std::move(source), axes = std::move(axes)](Position at) {
    const std::vector<int> made = remove_axes(at, axes);
    Tile values = with_rank(source(at), tile_axes(at, static_cast<int>(at.size())));
    for (const int axis : made) values = expand(values, axis);
    return values;
  };
}

Sink without_axes(Sink sink, std::vector<int> axes) {
  return [sink = std::move(sink), axes = std::move(axes)](Position at, Tile values) {
    const std::vector<int> made = remove_axes(at, axes);
    for (int axis : std::views::reverse(made)) values = squeeze(values, axis);
    sink(at, values);
  };
}

Tile with_rank(Tile tile, std::size_t rank) {
  while (static_cast<std::size_t>(tile.rank()) < rank) tile = expand(tile, 0);
  return tile;
}

int tile_axes(const Position& at, int end) {
  int count = 0;
  for (const Operand& entry : std::span(at).first(end)) count += entry.literal ? 0 : entry.tile.rank();
  return count;
}

std::vector<int> distinct_axes(const Domain& domain, std::vector<int> axes, std::string_view operation) {
  for (int& axis : axes) axis = domain.axis(axis, operation);
  std::ranges::sort(axes);
  if (const auto twice = std::ranges::adjacent_find(axes); twice != axes.end()) {
    fail(domain.where, "{}: axis {} is named twice.", operation, *twice);
  }
  return axes;
}

DType float_type(DType type, std::string_view operation, Where where) {
  if (!is_float(type)) fail(where, "{}: it takes floats, not {}.", operation, to_string(type));
  return compute_type(type);
}

}  // namespace ckw::ops
