#include "ops/weights.h"

#include <utility>

#include "core/fail.h"

namespace ckw::ops {

Weights::Weights(KernelWriter& w, std::string_view operation, QuantizedWeights tensors, bool transposed,
                 Where where)
    : w_(w),
      operation_(operation),
      tensors_(std::move(tensors)),
      transposed_(transposed),
      depth_axis_(transposed ? 1 : 0),
      where_(where) {
  const Tensor& values = tensors_.values;
  if (values.rank() != 2 || !is_integer(values.dtype()) || size_of(values.dtype()) != 1) {
    fail(where, "{}: the weights must be a matrix of 4- or 8-bit integers, but are {}.", operation,
         to_string(values.spec()));
  }
  if (!is_float(tensors_.scales.dtype()))
    fail(where, "{}: the scales must be floats, not {}.", operation, to_string(tensors_.scales.dtype()));
  check_parameter("scales", tensors_.scales);
  if (tensors_.zero_points) check_parameter("zero points", *tensors_.zero_points);
  if (tensors_.group_size != 0 && !scaled_by_group() &&
      (!tensors_.zero_points || tensors_.zero_points->rank() < 2))
    fail(where, "{}: a group_size needs scales or zero points of rank 2.", operation);
}

void Weights::check_parameter(std::string_view name, const Tensor& tensor) const {
  if (tensor.rank() > 2)
    fail(where_, "{}: the {} have rank 0, 1 or 2, but are {}.", operation_, name, to_string(tensor.spec()));
  if (tensor.rank() == 0) return;
  const int column_axis = 1 - depth_axis_;
  w_.require({tensor.dim(tensor.rank() == 1 ? 0 : column_axis) == tensors_.values.dim(column_axis), where_},
             fmt::format("{}'s {} have an entry for each column of the product", operation_, name));
  if (tensor.rank() == 1) return;
  const int size = tensors_.group_size;
  if (size < 1) fail(where_, "{}: {} of rank 2 need a positive group_size, not {}.", operation_, name, size);
  w_.require(
      {tensor.dim(depth_axis_) == ceil_div(tensors_.values.dim(depth_axis_), size), where_},
      fmt::format("{}'s {} have an entry for each group of {} along the depth", operation_, name, size));
}

Tile Weights::parameter(const Tensor& tensor, const Operand& groups, const Operand& columns) const {
  if (tensor.rank() == 0) return cast(w_.load(tensor, {}, {}, where_), f32);
  if (tensor.rank() == 1) {
    Tile values = cast(w_.load(tensor, {columns}, {}, where_), f32);
    for (int axis = 0; transposed_ && !groups.literal && values.rank() > 0 && axis < groups.tile.rank();
         ++axis)
      values = expand(values, 1);
    return values;
  }
  // The launch checks that there is an entry for each group.
  const AccessOptions options{.border = transposed_ ? Borders{Border::checked, Border::unchecked}
                                                    : Borders{Border::unchecked, Border::checked}};
  const Position at = transposed_ ? Position{columns, groups} : Position{groups, columns};
  return cast(w_.load(tensor, at, options, where_), f32);
}

Tile Weights::read(const Position& at, bool scaled) const {
  const Operand& depth = at[depth_axis_];
  const Operand& columns = at[1 - depth_axis_];
  const Tile groups = (depth.literal ? w_.index(depth) : depth.tile) / std::max(tensors_.group_size, 1);
  Tile values = cast(w_.load(tensors_.values, at, {}, where_), f32);
  if (tensors_.zero_points) values = values - parameter(*tensors_.zero_points, groups, columns);
  return scaled ? parameter(tensors_.scales, groups, columns) * values : values;
}

Input Weights::factor(bool scaled, DType dtype) const {
  return {Domain(tensors_.values, where_), [weights = *this, scaled, dtype](const Position& at) {
            return cast(weights.read(at, scaled), dtype);
          }};
}

Input dequantized(KernelWriter& w, const QuantizedWeights& weights, bool transposed, DType dtype,
                  Where where) {
  if (!is_float(dtype)) fail(where, "dequantized: it gives floats, not {}.", to_string(dtype));
  return Weights(w, "dequantized", weights, transposed, where).factor(true, dtype);
}

}  // namespace ckw::ops
