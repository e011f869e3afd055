// Quantisation, and products of quantised numbers.
#include "operators/common.h"

namespace ckw::onnx {
namespace {

using graph::call;

/// Lays a scale or zero point out to broadcast over `x`: one for all, for each position along an axis, or as
/// it is.
Value spread(const Value& parameter, const Value& x, std::int64_t axis) {
  if (product(parameter.shape()) == 1) return reshape(parameter, {});
  return parameter.rank() == 1 ? along(parameter, axis_in(axis, x.rank()), x.rank()) : parameter;
}

/// Input 1 or 2 of QuantizeLinear and DequantizeLinear.
Value parameter(Call& node, int input, const Value& x) {
  const std::int64_t axis = node.integer("axis", 1);
  const std::int64_t block = node.integer("block_size", 0);
  const Value given = node.value(input);
  if (block <= 0) return spread(given, x, axis);
  require_rank(given, x.rank(), x.rank());
  const int blocked = axis_in(axis, x.rank());
  return gather(given, positions(node.graph(), x.dim(blocked)) / block, blocked);
}

DType result_type(Call& node, DType usual) {
  const std::int64_t code = node.integer("output_dtype", 0);
  return code == 0 ? usual : dtype_with_code(code);
}

Results quantize(Call& node) {
  node.expect("precision", 0);
  const Value x = node.value(0);
  const DType dtype = result_type(node, node.has_input(2) ? node.operand(2).dtype() : u8);
  if (bit_size(dtype) < 8) unsupported("4-bit results");
  if (!node.flag("saturate", true) && is_float(dtype)) unsupported("saturate = 0");
  const Value scale = parameter(node, 1, x);
  const Value zero = node.has_input(2) ? parameter(node, 2, x) : scalar_of(node.graph(), 0, dtype);
  if (!is_float(dtype)) return call("quantize", {as(x, scale.dtype()), scale, zero});
  const Value scaled = x / scale;
  return cast(scaled + as(zero, f32), dtype);
}

Results dequantize(Call& node) {
  const Value q = node.value(0);
  const Value scale = parameter(node, 1, q);
  const DType dtype = result_type(node, scale.dtype());
  Value y = cast(q, f32);
  if (node.has_input(2)) y = y - cast(parameter(node, 2, q), f32);
  return as(y * as(scale, f32), dtype);
}

Results dynamic_quantize(Call& node) {
  const Value x = node.value(0);
  const Value low = minimum(call("reduce_min", {x}, {{"keep_axes", false}}), 0);
  const Value width = maximum(call("reduce_max", {x}, {{"keep_axes", false}}), 0) - low;
  const Value step = width / 255;
  const Value scale = select(equal(width, 0), 1, step);
  const Value zero = call("cast", {-low / scale}, {{"dtype", u8}, {"rounding", "nearest_even"}});
  return {call("quantize", {x, scale, zero}), scale, zero};
}

/// An input less its zero point, if it has one. A zero point of rank 1 lies along `axis`.
Value centred(Call& node, int input, int zero_point, int axis) {
  const Value q = node.value(input);
  if (!is_integer(q.dtype())) unsupported("factors of {}", to_string(q.dtype()));
  const Value wide = cast(q, i16);
  return node.has_input(zero_point) ? wide - cast(spread(node.value(zero_point), q, axis), i16) : wide;
}

/// Where a product's factors and their zero points are among the inputs.
struct Places {
  int a;
  int a_zero;
  int b;
  int b_zero;
};

constexpr Places plain_places = {0, 2, 1, 3};
constexpr Places scaled_places = {0, 2, 3, 5};

Value integer_product(Call& node, const Places& places) {
  const Value a = centred(node, places.a, places.a_zero, -2);
  return matmul(a, centred(node, places.b, places.b_zero, -1));
}

Value integer_convolution(Call& node, const Places& places) {
  const Value x = centred(node, places.a, places.a_zero, 1);
  const Value weights = centred(node, places.b, places.b_zero, 0);
  return conv(x, weights, convolution_attributes(node, x, weights));
}

/// The scales of the factors lie along these axes of the sums.
Value requantized(Call& node, const Value& sums, int a_axis, int b_axis) {
  const auto scale = [&](int input, int axis) { return as(spread(node.value(input), sums, axis), f32); };
  Value factor = scale(1, a_axis);
  factor = factor * scale(4, b_axis);
  factor = factor / scale(6, a_axis);
  const Value scaled = cast(sums, f32) * factor;
  const Value zero = spread(node.value(7), sums, a_axis);
  if (!is_integer(zero.dtype())) unsupported("results of {}", to_string(zero.dtype()));
  return call("quantize", {scaled, scalar_of(node.graph(), 1, f32), zero});
}

Results quantized_convolution(Call& node) {
  Value sums = integer_convolution(node, scaled_places);
  if (node.has_input(8)) sums = sums + along(node.value(8), 1, sums.rank());
  return requantized(node, sums, 1, 1);
}

}  // namespace

Table quantized_operators() {
  return {
      {"ConvInteger", {[](Call& node) { return integer_convolution(node, plain_places); }}},
      {"DequantizeLinear", {dequantize}},
      {"DynamicQuantizeLinear", {dynamic_quantize}},
      {"MatMulInteger", {[](Call& node) { return integer_product(node, plain_places); }}},
      {"QLinearConv", {quantized_convolution}},
      {"QLinearMatMul",
       {[](Call& node) { return requantized(node, integer_product(node, scaled_places), -2, -1); }}},
      {"QuantizeLinear", {quantize}},
  };
}

}  // namespace ckw::onnx
