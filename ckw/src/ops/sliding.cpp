#include "ops/sliding.h"

#include <fmt/ranges.h>

#include "core/fail.h"

namespace ckw::ops {
namespace {

constexpr int most_spatial_axes = 3;
/// No size, stride, dilation or padding is beyond this, so that their products fit.
constexpr int largest_step = 1 << 15;

Tile is_inside(KernelWriter& w, const Domain& domain, const Position& at) {
  Tile inside = w.constant(boolean, true);
  for (int axis = leading_axes; axis < domain.rank(); ++axis)
    inside = inside && at[axis] >= 0 && at[axis] < domain.dims[axis];
  return inside;
}

}  // namespace

Windows checked_windows(std::string_view name, int rank, const std::vector<int>& size,
                        const WindowOptions& options, Where where) {
  const int spatial = rank - leading_axes;
  if (spatial < 1 || spatial > most_spatial_axes)
    fail(where, "{}: x must have a rank from 3 to 5, not {}.", name, rank);
  const auto entry = [&](const std::vector<int>& list, std::string_view what, int axis, int least,
                         int usual) {
    if (list.empty()) return usual;
    if (std::ssize(list) != spatial || list[axis] < least || list[axis] > largest_step) {
      fail(where, "{}: {} must be {} numbers from {} to {}, not [{}].", name, what, spatial, least,
           largest_step, fmt::join(list, ", "));
    }
    return list[axis];
  };
  Windows windows;
  for (int axis = 0; axis < spatial; ++axis) {
    windows.push_back({.size = entry(size, "the window's size", axis, 1, 1),
                       .stride = entry(options.strides, "the strides", axis, 1, 1),
                       .dilation = entry(options.dilations, "the dilations", axis, 1, 1),
                       .pad_before = entry(options.pad_before, "the padding", axis, -largest_step, 0),
                       .pad_after = entry(options.pad_after, "the padding", axis, -largest_step, 0)});
  }
  return windows;
}

Windows checked_windows(KernelWriter& w, std::string_view name, const Domain& x, const Domain& y,
                        const std::vector<int>& size, const WindowOptions& options) {
  if (y.rank() != x.rank())
    fail(x.where, "{}: x and y must have one rank, from 3 to 5, but have {} and {}.", name, x.rank(),
         y.rank());
  Windows windows = checked_windows(name, x.rank(), size, options, x.where);
  w.require({w.index(x.dims[0]) == y.dims[0], x.where},
            fmt::format("{}'s x and y have one batch size", name));
  for (int axis = 0; axis < std::ssize(windows); ++axis) {
    const AxisWindow& window = windows[axis];
    const int dim = axis + leading_axes;
    const Tile count = window.output_size(w.index(x.dims[dim]));
    const std::string known = count.as_constant() ? fmt::format(", {}", *count.as_constant()) : "";
    w.require({count == y.dims[dim], x.where},
              fmt::format("axis {} of {}'s y is the number of windows that fit in x{}", dim, name, known));
  }
  return windows;
}

Tiles spatial_dims(KernelWriter& w, const Domain& domain) {
  Tiles dims;
  for (int axis = leading_axes; axis < domain.rank(); ++axis) dims.push_back(w.index(domain.dims[axis]));
  return dims;
}

Tile product_of(KernelWriter& w, const Tiles& factors) {
  Tile product = w.index(1);
  for (const Tile& factor : factors) product = product * factor;
  return product;
}

Position gathering(const Operand& first, const Operand& second, const Tiles& spatial) {
  Position at(Operands{first, second}, true);
  at.insert(at.end(), spatial.begin(), spatial.end());
  return at;
}

DType type_of(KernelWriter& w, const Input& input) {
  return read(w, input, Position(Operands(input.domain.dims.size(), w.index(0)), true)).dtype();
}

Tile read(KernelWriter& w, const Input& input, const Position& at, Number fill, bool inside) {
  if (input.tensor) {
    return w.load(*input.tensor, at, {.border = inside ? Border::unchecked : Border::checked, .fill = fill},
                  input.domain.where);
  }
  const Tile values = input.source(at);
  return inside ? values : select(is_inside(w, input.domain, at), values, w.constant(values.dtype(), fill));
}

Source source_of(KernelWriter& w, const Input& input) {
  return input.tensor ? from(w, *input.tensor, input.domain.where) : input.source;
}

Sink sink_of(KernelWriter& w, const Output& output, bool inside) {
  if (!output.tensor) return inside && output.inside ? output.inside : output.sink;
  return [&w, &output, inside](const Position& at, const Tile& values) {
    w.store(*output.tensor, at, {values, output.domain.where},
            {.border = inside ? Border::unchecked : Border::checked});
  };
}

}  // namespace ckw::ops
