#include "ckw/ops/reorder.h"

#include <algorithm>
#include <numeric>

#include "core/blocks.h"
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

/// A CPU driver deals groups to whichever core is free. With few groups, each core keeps to one part of the
/// tensors and finds it in its own cache again; with more than one each, a busy core holds up little.
constexpr int groups_per_core = 4;

class Reorder {
 public:
  Reorder(KernelWriter& w, const Tensor& from, const Tensor& to, const ReorderOptions& options)
      : w_(w),
        from_(from),
        to_(to),
        options_(options),
        source_(with_known_dims(from, to)),
        destination_(with_known_dims(to, from)),
        position_(to.rank(), w.index(0)) {}

  void write() {
    if (std::ranges::count(destination_.dims, 0, &Extent::value) > 0) {
      (void)w_.grid_index(0);
      return;
    }
    tiling_ = reorder_tiling(w_.target(), source_, destination_);
    const auto is_constant = [](const Extent& dim) { return dim.value.has_value(); };
    if (w_.target().cpu && std::ranges::all_of(destination_.dims, is_constant)) {
      move_runs_of_tiles();
      return;
    }
    Tiles positions;
    for (const ReorderAxis& axis : tiling_.axes) {
      positions.push_back(axis.tile == 1 ? w_.grid_index(extent(axis))
                                         : index(w_.grid(extent(axis), axis.tile)));
    }
    move_tile(positions);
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

  [[nodiscard]] Tile extent(const ReorderAxis& axis) const {
    Tile product = w_.index(1);
    for (const ReorderDigit& digit : axis.digits) {
      product = digit.size ? product * *digit.size
                           : product * ((padded_dim(digit.axis) + (digit.unit - 1)) / digit.unit);
    }
    return product;
  }

  void move_runs_of_tiles() {
    std::vector<std::int64_t> counts;
    std::int64_t total = 1;
    for (const ReorderAxis& axis : tiling_.axes) {
      counts.push_back(divide_up(extent(axis).as_constant().value(), axis.tile));
      total *= counts.back();
    }
    const std::int64_t groups = std::min<std::int64_t>(total, groups_per_core * w_.target().compute_units);
    const Tile group = w_.grid_index(groups);
    const Tile begin = group * total / groups;
    w_.for_(begin, (group + 1) * total / groups, [&](Tile rest) {
      Tiles positions(counts.size());
      for (std::size_t i = counts.size(); i-- > 0;) {
        const ReorderAxis& axis = tiling_.axes[i];
        const Tile origin = rest % counts[i] * axis.tile;
        positions[i] = axis.tile == 1 ? origin : index(w_.span(origin, axis.tile, extent(axis)));
        rest = rest / counts[i];
      }
      move_tile(positions);
    });
  }

  /// `positions` has a scalar or a row for each axis of the tiling.
  void move_tile(const Tiles& positions) {
    int later = 0;
    for (std::size_t i = positions.size(); i-- > 0;) {
      Tile along = positions[i];
      for (int added = 0; positions[i].rank() > 0 && added < later; ++added) along = expand(along, -1);
      later += positions[i].rank();
      add_digits(tiling_.axes[i], along);
    }
    for (int axis = 0; axis < to_.rank(); ++axis) add_masks(axis, tiling_.top_units[axis]);

    Tile values = w_.gather(from_, position_, read_);
    if (from_.dtype() != to_.dtype()) values = cast(values, to_.dtype(), options_.cast);
    w_.scatter(to_, position_, values, written_);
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
  const ReorderOptions& options_;
  TensorSpec source_;
  TensorSpec destination_;
  ReorderTiling tiling_;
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
  Reorder(w, from, to, options).write();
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
