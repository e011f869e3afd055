#include "ckw/ops/reorder.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "ops/reorder_tiling.h"

namespace ckw::ops {
namespace {

bool is_multiple(const Extent& dim, std::int64_t n) { return dim.value.value_or(dim.multiple_of) % n == 0; }

/// The spec of `tensor`, with the constant dims of both.
TensorSpec with_known_dims(const Tensor& tensor, const Tensor& other) {
  TensorSpec spec = tensor.spec();
  const std::vector<Extent> dims = other.spec().dims;
  for (int axis = 0; axis < spec.rank(); ++axis) {
    if (!spec.dims[axis].value && dims[axis].value) spec.dims[axis] = dims[axis];
  }
  return spec;
}

class Reorder {
 public:
  Reorder(KernelWriter& w, const Tensor& from, const Tensor& to)
      : w_(w),
        from_(from),
        to_(to),
        source_(with_known_dims(from, to)),
        destination_(with_known_dims(to, from)),
        position_(to.rank(), w.index(0)) {}

  void write(const ReorderOptions& options) {
    if (std::ranges::count(destination_.dims, 0, &Extent::value) > 0) {
      (void)w_.grid_index(0);
      return;
    }
    const ReorderTiling tiling = reorder_tiling(w_.target(), source_, destination_);
    auto later = std::ranges::count_if(tiling.axes, [](const ReorderAxis& axis) { return axis.tile > 1; });
    for (const ReorderAxis& axis : tiling.axes) {
      later -= axis.tile > 1 ? 1 : 0;
      add_digits(axis, positions_along(axis, static_cast<int>(later)));
    }
    for (int axis = 0; axis < to_.rank(); ++axis) add_masks(axis, tiling.top_units[axis]);

    Tile values = w_.gather(from_, position_, read_);
    if (from_.dtype() != to_.dtype()) values = cast(values, to_.dtype(), options.cast);
    w_.scatter(to_, position_, values, written_);
  }

 private:
  [[nodiscard]] Tile dim(int axis) const {
    const std::optional<std::int64_t> known = destination_.dims[axis].value;
    return known ? w_.index(*known) : to_.dim(axis);
  }

  [[nodiscard]] Tile padded_dim(int axis) const {
    const std::int64_t brick = block_size(destination_.blocks, axis);
    return (dim(axis) + (brick - 1)) / brick * brick;
  }

  /// Declares an axis of the grid. `later` axes of the tile come after this one.
  Tile positions_along(const ReorderAxis& axis, int later) {
    Tile extent = w_.index(1);
    for (const ReorderDigit& digit : axis.digits) {
      extent = digit.size ? extent * *digit.size
                          : extent * ((padded_dim(digit.axis) + (digit.unit - 1)) / digit.unit);
    }
    if (axis.tile == 1) return w_.grid_index(extent);
    Tile positions = index(w_.grid(extent, axis.tile));
    for (int added = 0; added < later; ++added) positions = expand(positions, -1);
    return positions;
  }

  void add_digits(const ReorderAxis& axis, Tile rest) {
    for (const ReorderDigit& digit : axis.digits) {
      const bool last = &digit == &axis.digits.back();
      const Tile value = last ? rest : rest % *digit.size;
      if (!last) rest = rest / *digit.size;
      position_[digit.axis] = position_[digit.axis] + (value * digit.unit);
    }
  }

  /// The padding is written as elements that read as zero.
  void add_masks(int axis, std::int64_t top_unit) {
    const Extent& extent = destination_.dims[axis];
    const std::int64_t brick = block_size(destination_.blocks, axis);
    const std::int64_t covered = std::lcm(top_unit, brick);
    if (is_multiple(extent, covered)) return;
    const auto limit = [&](AccessOptions& access, const Tile& end) {
      const Tile inside = position_[axis] < end;
      access.mask = access.mask ? *access.mask && inside : inside;
    };
    if (covered != brick) limit(written_, padded_dim(axis));
    // What is read but never written may as well come from the source's padding.
    if (!is_multiple(extent, brick) || block_size(source_.blocks, axis) % covered != 0)
      limit(read_, dim(axis));
  }

  KernelWriter& w_;
  const Tensor& from_;
  const Tensor& to_;
  TensorSpec source_;
  TensorSpec destination_;
  Operands position_;
  AccessOptions read_{.border = Border::unchecked};
  AccessOptions written_{.border = Border::unchecked, .zero_padding = false};
};

}  // namespace

void reorder(KernelWriter& w, const Tensor& from, const Tensor& to, const ReorderOptions& options,
             Where where) {
  if (from.rank() != to.rank()) {
    fail(where, "reorder: {} and {} differ in rank.", to_string(from.spec()), to_string(to.spec()));
  }
  for (int axis = 0; axis < to.rank(); ++axis) {
    w.require({from.dim(axis) == to.dim(axis), where},
              fmt::format("reorder's tensors agree in dim {}", axis));
  }
  Reorder(w, from, to).write(options);
}

Kernel reorder(const Target& target, const TensorSpec& from, const TensorSpec& to,
               const ReorderOptions& options, Where where) {
  KernelWriter w("reorder", target, {}, where);
  const Tensor x = w.input("from", from, where);
  const Tensor y = w.output("to", to, where);
  reorder(w, x, y, options, where);
  return w.finish(where);
}

}  // namespace ckw::ops
