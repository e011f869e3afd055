#include "ckw/ops/sampling.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/filters.h"

namespace ckw::ops {
namespace {

bool is_real(const Operand& entry) {
  return is_float(entry.literal ? entry.literal->type() : entry.tile.dtype());
}

Tile as_real(KernelWriter& w, const Operand& entry) {
  if (entry.literal) return w.constant(f32, *entry.literal);
  return cast(entry, entry.tile.dtype() == f64 ? f64 : f32);
}

}  // namespace

Tile sample(KernelWriter& w, const Tensor& tensor, const Operands& position, const SampleOptions& options,
            Where where) {
  const bool area = options.interpolation == Interpolation::area;
  const auto interpolated = std::ranges::count_if(position, is_real);
  if (std::ssize(position) != tensor.rank()) {
    fail(where, "sample: {} needs {} positions, not {}.", to_string(tensor.spec()), tensor.rank(),
         position.size());
  }
  if (std::ssize(options.scales) != (area ? interpolated : 0)) {
    fail(where,
         "sample: area takes one scale for each of the {} float positions, and the other kinds none, but got "
         "{}.",
         interpolated, options.scales.size());
  }

  std::vector<Filter> filters;
  auto scale = options.scales.begin();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const Operand& entry = position[axis];
    if (!is_real(entry)) {
      filters.push_back({.first = entry.literal ? w.index(entry) : entry.tile});
    } else if (area) {
      filters.push_back(box_filter(as_real(w, entry), as_real(w, *scale++), tensor.dim(axis)));
    } else {
      filters.push_back(point_filter(as_real(w, entry), options.interpolation, options.cubic_slope));
    }
  }
  return blend(w, filters, [&](const Position& at) {
    return as_real(w, w.gather(tensor, at, {.border = options.border, .fill = options.fill}, where));
  });
}

}  // namespace ckw::ops
