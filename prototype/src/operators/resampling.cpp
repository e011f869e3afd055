// Resize and Upsample, one axis after the other.
//
// Source positions are exact fractions of integers. So a position that falls on a pixel, or halfway between
// two, picks the same pixel on every device.
#include <cmath>

#include "operators/common.h"

namespace ckw::onnx {
namespace {

using graph::call;

struct Fraction {
  Dim over;
  Dim under;
};

/// The simplest fraction that rounds to this float, as 7/10 does to 0.7f: ten pixels then give seven.
Fraction fraction_of(double scale) {
  constexpr std::int64_t most_simple = 4096;
  constexpr std::int64_t fine = std::int64_t{1} << 30;
  if (std::isnan(scale) || scale <= 0 || scale > most_simple) unsupported("a scale of {}", scale);
  for (std::int64_t under = 1; under <= most_simple; ++under) {
    const double over = std::round(scale * static_cast<double>(under));
    if (static_cast<float>(over / static_cast<double>(under)) == scale) return {std::llround(over), under};
  }
  return {std::llround(scale * fine), fine};
}

struct Axis {
  int axis;
  Dim from;
  Dim to;
  Fraction scale;
};

struct Method {
  std::string_view mode;
  std::string_view coordinates = "asymmetric";
  std::string_view rounding = "floor";
  double cubic_coefficient = 0;
  bool exclude_outside = false;
};

/// Position i of the result lies at `(i * step + offset) / under` in the source.
struct Line {
  Dim step;
  Dim offset;
  Dim under;
};

Line line_of(const Axis& axis, std::string_view coordinates) {
  const auto& [over, under] = axis.scale;
  if (coordinates == "asymmetric") return {under, 0, over};
  if (coordinates == "align_corners") {
    // ONNX's text and its older test data disagree on whether the size is rounded first.
    if (axis.from * over != axis.to * under)
      unsupported("align_corners with a scale that gives no whole size");
    return {axis.from - 1, 0, max(axis.to - 1, 1)};
  }
  Line line{under * 2, under - over, over * 2};
  if (coordinates == "tf_half_pixel_for_nn") line.offset = under;
  if (coordinates == "half_pixel_symmetric") line.offset = line.offset + axis.from * over - axis.to * under;
  if (coordinates == "pytorch_half_pixel") line.offset = line.offset * is_less(1, axis.to);
  return line;
}

Value nearest(const Value& position, const Value& under, std::string_view rounding) {
  if (rounding == "floor") return call("floor_div", {position, under});
  if (rounding == "ceil") return call("ceil_div", {position, under});
  const Value twice = position * 2;
  const Value whole = under * 2;
  return rounding == "round_prefer_ceil" ? call("floor_div", {twice + under, whole})
                                         : call("ceil_div", {twice - under, whole});
}

/// Of a pixel at this distance: at most 1 for the inner two taps, and from 1 to 2 for the outer.
Value weight_at(const Value& distance, int tap, const Method& method) {
  if (method.mode == "linear") return 1 - distance;
  const double a = method.cubic_coefficient;
  if (tap == 0 || tap == 1) return (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * a;
}

Value resized(const Value& x, const Axis& axis, const Method& method) {
  const Graph graph = x.graph();
  const Line line = line_of(axis, method.coordinates);
  const Value counted = positions(graph, axis.to);
  const Value stepped = counted * scalar_of(graph, line.step);
  const Value position = stepped + scalar_of(graph, line.offset);
  const Value under = scalar_of(graph, line.under);
  const Value last = scalar_of(graph, axis.from - 1);
  const auto inside = [&](const Value& index) { return call("clamp", {index, 0, last}); };
  if (method.mode == "nearest")
    return gather(x, inside(nearest(position, under, method.rounding)), axis.axis);

  const Value left = call("floor_div", {position, under});
  const Value rest = as(position - left * under, x.dtype());
  const Value fraction = rest / as(under, x.dtype());
  const int reach = method.mode == "linear" ? 1 : 2;
  Value sum;
  Value total;
  for (int tap = 1 - reach; tap <= reach; ++tap) {
    const Value index = left + tap;
    const Value source = inside(index);
    Value weight = weight_at(abs(fraction - tap), tap, method);
    if (method.exclude_outside) weight = select(equal(index, source), weight, 0);
    const Value pixels = gather(x, source, axis.axis);
    const Value term = pixels * along(weight, axis.axis, x.rank());
    sum = tap == 1 - reach ? term : sum + term;
    total = tap == 1 - reach ? weight : total + weight;
  }
  return method.exclude_outside ? sum / along(total, axis.axis, x.rank()) : sum;
}

Value resized(const Value& input, const std::vector<Axis>& axes, const Method& method) {
  const bool blends = method.mode != "nearest";
  if (blends && !is_float(input.dtype())) unsupported("mode = '{}' on integers", method.mode);
  Value x = blends ? as(input, compute_type(input.dtype())) : input;
  for (const Axis& axis : axes) {
    if (axis.scale.over != axis.scale.under) x = resized(x, axis, method);
  }
  return as(x, input.dtype());
}

std::vector<Axis> by_scales(const Value& x, const std::vector<int>& axes, const std::vector<double>& scales) {
  if (scales.size() != axes.size()) invalid("it needs a scale for each axis");
  std::vector<Axis> result;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Fraction scale = fraction_of(scales[i]);
    result.push_back({axes[i], x.dim(axes[i]), x.dim(axes[i]) * scale.over / scale.under, scale});
  }
  return result;
}

std::vector<Axis> by_sizes(const Value& x, const std::vector<int>& axes, const Dims& sizes) {
  if (sizes.size() != axes.size()) invalid("it needs a size for each axis");
  std::vector<Axis> result;
  result.reserve(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    result.push_back({axes[i], x.dim(axes[i]), sizes[i], {sizes[i], x.dim(axes[i])}});
  }
  return result;
}

Results upsample(Call& node) {
  const Value x = node.value(0);
  const Method method{node.choice("mode", {"nearest", "linear"})};
  const std::vector<double> scales =
      node.opset() < 9 ? node.get<std::vector<double>>("scales") : node.reals(1);
  for (const double scale : scales) {
    // These opsets do not say which pixel is the nearest, and engines differ.
    if (scale < 1 && method.mode == "nearest") unsupported("shrinking to the nearest pixel before opset 11");
  }
  return resized(x, by_scales(x, axes_between(0, x.rank()), scales), method);
}

Results resize(Call& node) {
  if (node.opset() < 11) return upsample(node);
  const Value x = node.value(0);
  const Method method{
      node.choice("mode", {"nearest", "linear", "cubic"}),
      node.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                   "tf_half_pixel_for_nn"}),
      node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      node.real("cubic_coeff_a", -0.75), node.flag("exclude_outside")};
  node.expect("antialias", 0);
  node.choice("keep_aspect_ratio_policy", {"stretch"});
  // These two are for tf_crop_and_resize alone.
  node.ignore("extrapolation_value");
  node.ignore(1);

  const std::vector<int> all = axes_between(0, x.rank());
  const Integers listed = node.integers("axes", Integers(all.begin(), all.end()));
  const std::vector<int> axes = axes_in({listed.begin(), listed.end()}, x.rank());
  const bool has_scales = node.has_input(2) && product(node.operand(2).shape()) != 0;
  if (has_scales && node.has_input(3) && product(node.operand(3).shape()) != 0)
    invalid("it has scales and sizes");
  return resized(x, has_scales ? by_scales(x, axes, node.reals(2)) : by_sizes(x, axes, node.dims(3)), method);
}

}  // namespace

Table resampling_operators() {
  return {
      {"Resize", {resize, 10, {1, 2, 3}}},
      {"Upsample", {upsample, 7, {1}}},
  };
}

}  // namespace ckw::onnx
