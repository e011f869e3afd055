#include "ops/product.h"

#include <algorithm>
#include <utility>

#include "ckw/ops/movement.h"
#include "core/fail.h"
#include "core/rounding.h"
#include "ops/covering.h"
#include "ops/settings.h"
#include "ops/thin.h"

namespace ckw::ops {
namespace {

/// A GPU hands out joined matrices through shared memory, so it joins only those with fewer rows than this,
/// and in blocks of at most this size.
constexpr int gpu_joined_block = 64;
/// On a CPU, a matrix with this many rows hides the cost of packing b by itself.
constexpr int cpu_enough_rows = 256;

bool is_one(const Tile& dim) { return dim.as_constant() == 1; }

bool is_few(const Tile& dim) { return dim.as_constant().value_or(thin_side + 1) <= thin_side; }

/// Whether `axis` lies inside `other` in memory.
bool lies_inside(const Domain& domain, int axis, int other) {
  return other < 0 || std::ranges::find(domain.order, axis) > std::ranges::find(domain.order, other);
}

Tile read_factor(KernelWriter& w, const Input& factor, const Position& at) {
  if (factor.tensor) return w.load(*factor.tensor, at, {}, factor.domain.where);
  if (!factor.source) fail(factor.domain.where, "a factor's source is an empty function.");
  return factor.source(at);
}

}  // namespace

Product::Product(KernelWriter& w, std::string_view operation, Input a, const Input& b,
                 const MatmulOptions& options, Where where)
    : w_(w),
      operation_(operation),
      a_(std::move(a)),
      b_(b.domain),
      options_(options),
      where_(where),
      a_axes_(axes_of(a_.domain, options.transpose_a)),
      b_axes_(axes_of(b_, !options.transpose_b)),
      batch_rank_(std::max(a_axes_.batch, b_axes_.batch)) {
  if (a_.domain.rank() == 0 || b_.rank() == 0) {
    fail(where, "{}: a factor needs at least one axis, but the ranks are {} and {}.", operation,
         a_.domain.rank(), b_.rank());
  }
  depth_ = w.index(a_.domain.dims[a_axes_.depth]);
  w.require({depth_ == b_.dims[b_axes_.depth], where},
            fmt::format("the inner sizes of {}'s factors are equal", operation));
  columns_ = w.index(b_axes_.other < 0 ? Operand(1) : b_.dims[b_axes_.other]);
  b_packed_ = b.tensor && b_axes_.other >= 0 && is_packed(w.target(), b.tensor->spec(), b_axes_.other);
  choose_row_axes();
  rows_ = w.index(row_axes_.empty() ? Operand(1) : a_.domain.dims[row_axes_.back()]);
  for (int i = 0; i + 1 < std::ssize(row_axes_); ++i) rows_ = rows_ * a_.domain.dims[row_axes_[i]];
  declare_batch();
}

Product::Axes Product::axes_of(const Domain& domain, bool depth_first) {
  if (domain.rank() < 2) return {};
  const int batch = domain.rank() - 2;
  return {.batch = batch, .depth = batch + (depth_first ? 0 : 1), .other = batch + (depth_first ? 1 : 0)};
}

Tile Product::batch_dim(const Domain& domain, const Axes& axes, int axis) const {
  const int own = axis - (batch_rank_ - axes.batch);
  return w_.index(own < 0 ? Operand(1) : domain.dims[own]);
}

void Product::choose_row_axes() {
  if (a_axes_.other < 0) return;
  const auto dim = [&](int axis) { return w_.index(a_.domain.dims[axis]); };
  for (int axis = 0; axis < a_axes_.batch; ++axis) {
    if (!is_one(dim(axis)) && is_one(batch_dim(b_, b_axes_, result_axis(axis)))) row_axes_.push_back(axis);
  }
  if (row_axes_.empty() || !is_one(dim(a_axes_.other))) row_axes_.push_back(a_axes_.other);

  const std::optional<std::int64_t> run = dim(row_axes_.back()).as_constant();
  const bool pays = w_.target().cpu ? run.value_or(0) < cpu_enough_rows : run && run < gpu_joined_block;
  // A source takes a span along one axis at a time, so only a tensor can be read across several.
  if (!pays || !a_.tensor || options_.transpose_a) row_axes_ = {row_axes_.back()};
}

void Product::declare_batch() {
  for (int axis = 0; axis < batch_rank_; ++axis) {
    const Tile a = batch_dim(a_.domain, a_axes_, axis);
    const Tile b = batch_dim(b_, b_axes_, axis);
    w_.require(
        {a == b || a == 1 || b == 1, where_},
        fmt::format("{}'s factors have equal sizes along batch axis {}, or one has 1", operation_, axis));
    const bool in_rows = std::ranges::any_of(row_axes_, [&](int own) { return result_axis(own) == axis; });
    if (in_rows || (is_one(a) && is_one(b))) {
      batch_.emplace_back(0, where_);
      continue;
    }
    Tile extent = select(a == 1, b, a);
    if (is_one(a) || b.as_constant().value_or(1) != 1) extent = b;
    if (is_one(b) || a.as_constant().value_or(1) != 1) extent = a;
    const std::optional<std::int64_t> known = extent.as_constant();
    matrices_ = matrices_ && known ? std::optional(*matrices_ * *known) : std::nullopt;
    batch_.emplace_back(w_.grid_index({extent, where_}).named("batch"), where_);
  }
}

int Product::result_axis(int a_axis) const {
  return a_axis == a_axes_.other ? batch_rank_ : a_axis + batch_rank_ - a_axes_.batch;
}

Position Product::position_in(const Domain& domain, const Axes& axes) const {
  Position at(domain.dims.size(), Operand(0, where_));
  for (int axis = 0; axis < axes.batch; ++axis) {
    const Operand& place = batch_[axis + batch_rank_ - axes.batch];
    const Tile dim = w_.index(domain.dims[axis]);
    if (place.literal || is_one(dim)) continue;
    at[axis] = dim.as_constant() ? place : Operand(select(dim == 1, 0, place), where_);
  }
  return at;
}

Position Product::result_position(const Operand& columns) const {
  Position at = batch_;
  if (a_axes_.other >= 0) at.emplace_back(0, where_);
  if (b_axes_.other >= 0) at.push_back(columns);
  return at;
}

Tiles Product::digits(Tile number, int count) const {
  Tiles result(count);
  for (int i = count - 1; i > 0; --i) {
    const Operand& radix = a_.domain.dims[row_axes_[i]];
    result[i] = number % radix;
    number = number / radix;
  }
  result[0] = number;
  return result;
}

Source Product::left() const {
  return [this](const Position& block) {
    Position at = position_in(a_.domain, a_axes_);
    at[a_axes_.depth] = block[1];
    if (row_axes_.empty()) return expand(read_factor(w_, a_, at), 0);
    if (row_axes_.size() == 1) {
      at[row_axes_[0]] = block[0];
      const Tile values = read_factor(w_, a_, at);
      return row_axes_[0] < a_axes_.depth ? values : transpose(values);
    }
    const Tiles places = digits(column(block[0]), static_cast<int>(row_axes_.size()));
    for (std::size_t i = 0; i < places.size(); ++i) at[row_axes_[i]] = places[i];
    // The spans' limits come from this tensor's own dims.
    return w_.gather(*a_.tensor, at, {.border = Border::unchecked}, where_);
  };
}

Source Product::right(Input b) const {
  return [this, b = std::move(b)](const Position& block) {
    Position at = position_in(b_, b_axes_);
    at[b_axes_.depth] = block[0];
    if (b_axes_.other < 0) return column(read_factor(w_, b, at));
    at[b_axes_.other] = block[1];
    const Tile values = read_factor(w_, b, at);
    return b_axes_.depth < b_axes_.other ? values : transpose(values);
  };
}

Sink Product::result(Sink out) const {
  return [this, out = std::move(out)](const Position& block, const Tile& sums) {
    const Tile values = b_axes_.other < 0 ? squeeze(sums, 1) : sums;
    Position at = result_position(block[1]);
    if (row_axes_.empty()) {
      out(at, squeeze(values, 0));
    } else if (row_axes_.size() == 1) {
      at[result_axis(row_axes_[0])] = block[0];
      out(at, values);
    } else {
      write_runs(out, std::move(at), block[0], values);
    }
  };
}

/// A block of rows may cross from one matrix into the next, and a sink takes one matrix's rows at a time.
void Product::write_runs(const Sink& out, Position at, const Operand& rows, const Tile& values) const {
  const int block = values.shape()[0];
  const Tile length = w_.index(a_.domain.dims[row_axes_.back()]);
  const auto size =
      static_cast<int>(std::clamp<std::int64_t>(length.as_constant().value_or(block), 1, block));
  const Tile first = ckw::at(rows, {0});
  const Tile end = min(first + block, rows_);
  Operands dims(at.size(), Operand(0));
  for (const int axis : row_axes_) dims[result_axis(axis)] = a_.domain.dims[axis];
  w_.for_(first / length, ceil_div(end, length), [&](const Tile& run) {
    const Tiles places = digits(run, static_cast<int>(row_axes_.size()) - 1);
    for (std::size_t i = 0; i < places.size(); ++i) at[result_axis(row_axes_[i])] = places[i];
    const Tile start = run * length;
    const Tile begin = max(first - start, 0);
    at[result_axis(row_axes_.back())] = w_.span(begin, size, min(end - start, length));
    covering(w_, out, dims)(at, slice(values, 0, start + begin - first, size));
  });
}

DType Product::type_of(const Source& matrix) const {
  // The tile is never used, so it is not printed.
  return matrix({w_.span(0, 1), w_.span(0, 1)}).dtype();
}

bool Product::is_thin() const { return is_few(rows_) || is_few(columns_); }

MatmulProblem Product::problem(const Source& a, const Source& b) const {
  const DType a_type = type_of(a);
  const DType b_type = type_of(b);
  return {.m = rows_.as_constant(),
          .n = columns_.as_constant(),
          .k = depth_.as_constant(),
          .dtype = size_of(a_type) >= size_of(b_type) ? a_type : b_type,
          .a_along_k = lies_inside(a_.domain, a_axes_.depth, row_axes_.empty() ? -1 : row_axes_.back()),
          .b_along_k = lies_inside(b_, b_axes_.depth, b_axes_.other),
          .dot = options_.dot,
          .b_packed = b_packed_};
}

MatmulTiling Product::default_tiling(MatmulProblem problem, int products) const {
  // Each matrix has its share of the machine.
  Target target = w_.target();
  if (matrices_ > 1) target.compute_units = static_cast<int>(divide_up(target.compute_units, *matrices_));
  problem.results = products;
  MatmulTiling tiling = matmul_tiling(target, problem);
  // On a GPU, the results share the registers.
  if (!target.cpu && tiling.n >= 16 * products) tiling.n /= products;
  if (!target.cpu && row_axes_.size() > 1) {
    tiling.m = std::min(tiling.m, gpu_joined_block);
    tiling.n = std::min(tiling.n, gpu_joined_block);
  }
  return chosen_tiling(options_.choose, target, problem, tiling);
}

MatmulTiling Product::tiling(const Source& a, const Source& b, int products) const {
  MatmulTiling tiling = options_.tiling ? *options_.tiling : default_tiling(problem(a, b), products);
  if (row_axes_.empty()) tiling.m = 1;
  if (b_axes_.other < 0) tiling.n = 1;
  return tiling;
}

void Product::multiply(const Source& a, const Source& b, const Sink& out) const {
  MatmulProblem swapped = problem(a, b);
  if (!w_.target().cpu || options_.tiling || swapped.a_along_k || !is_few(columns_) || is_few(rows_)) {
    matmul(w_, dims(), tiling(a, b), a, b, out, options_.dot);
    return;
  }
  // A CPU's vectors run along the columns or the depth, so it computes the transpose, and streams a as it
  // lies.
  std::swap(swapped.m, swapped.n);
  std::swap(swapped.a_along_k, swapped.b_along_k);
  swapped.b_packed = false;
  matmul(
      w_, {.m = columns_, .n = rows_, .k = depth_}, default_tiling(swapped, 1), transposed(b, {1, 0}),
      transposed(a, {1, 0}),
      [&](const Position& at, const Tile& sums) { out({at[1], at[0]}, transpose(sums)); }, options_.dot);
}

}  // namespace ckw::ops
