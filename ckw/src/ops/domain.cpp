#include "ckw/ops/domain.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "core/fail.h"
#include "ops/sweep.h"

namespace ckw::ops {
namespace {

Operands dims_of(const Tensor& tensor, Where where) {
  Operands dims;
  for (int axis = 0; axis < tensor.rank(); ++axis) dims.emplace_back(tensor.dim(axis), where);
  return dims;
}

/// Gives a tile made from some entries of a position a unit axis for each axis of the others.
Tile aligned(Tile tile, const Position& at, const std::vector<bool>& present) {
  if (at.broadcast) return tile;
  for (int entry = 0; entry < std::ssize(at) && tile.rank() > 0; ++entry) {
    for (int axis = tile_axes(at, entry); !present[entry] && axis < tile_axes(at, entry + 1); ++axis)
      tile = expand(tile, axis);
  }
  return tile;
}

}  // namespace

Domain::Domain(Operands extents, Where site) : dims(std::move(extents)), order(dims.size()), where(site) {
  std::iota(order.begin(), order.end(), 0);
}

Domain::Domain(const Tensor& tensor, Where site) : Domain(dims_of(tensor, site), site) {
  const TensorSpec spec = tensor.spec();
  if (spec.strides.empty()) return;
  std::ranges::stable_sort(order, std::greater(), [&](int axis) {
    const std::int64_t stride = spec.strides[axis].value.value_or(0);
    if (axis == spec.contiguous_axis()) return std::int64_t{0};
    return stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(stride);
  });
}

int Domain::axis(int axis, std::string_view operation) const {
  if (axis < -rank() || axis >= rank())
    fail(where, "{}: there is no axis {}: the rank is {}.", operation, axis, rank());
  return axis < 0 ? axis + rank() : axis;
}

void for_each_block(KernelWriter& w, const Domain& domain, const std::function<void(const Position&)>& body) {
  body(Sweep(w, domain, {}).result());
}

void map(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out) {
  for_each_block(w, domain, [&](const Position& at) { out(at, x(at)); });
}

Source along(KernelWriter& w, const Tensor& tensor, std::vector<int> axes, Where where) {
  return [&w, tensor, axes = std::move(axes), where](const Position& at) {
    const auto rank = static_cast<int>(at.size());
    const auto refuse = [&] {
      fail(where, "{} needs {} ascending axes of a position with {} to run along.", to_string(tensor.spec()),
           tensor.rank(), rank);
    };
    if (std::ssize(axes) != tensor.rank()) refuse();
    Position own(Operands(), at.broadcast);
    std::vector<bool> present(at.size());
    int previous = -1;
    for (const int given : axes) {
      const int axis = given < 0 ? given + rank : given;
      if (axis <= previous || axis >= rank) refuse();
      previous = axis;
      present[axis] = tensor.dim(static_cast<int>(own.size())).as_constant() != 1;
      own.push_back(present[axis] ? at[axis] : Operand(0));
    }
    return aligned(w.load(tensor, own, {}, where), at, present);
  };
}

Source broadcast_from(KernelWriter& w, const Tensor& tensor, Where where) {
  std::vector<int> axes(tensor.rank());
  std::iota(axes.begin(), axes.end(), -tensor.rank());
  return along(w, tensor, std::move(axes), where);
}

Tile coordinate(KernelWriter& w, const Position& at, int axis) {
  axis = Domain(at).axis(axis, "coordinate");
  if (at[axis].literal) return w.index(at[axis]);
  std::vector<bool> present(at.size());
  present[axis] = true;
  return aligned(at[axis].tile, at, present);
}

}  // namespace ckw::ops
