// Convolutions and pooling.
#include <algorithm>
#include <limits>

#include "operators/common.h"

namespace ckw::onnx {
namespace {

using graph::call;

constexpr int leading_axes = 2;
constexpr int most_spatial_axes = 3;

/// One entry for each spatial axis.
struct Windows {
  Integers size;
  Integers strides;
  Integers dilations;
  Integers before;
  Integers after;
  std::string_view auto_pad;

  int count() const { return static_cast<int>(size.size()); }
  std::int64_t reach(int axis) const { return (size[axis] - 1) * dilations[axis] + 1; }
  bool pads_to_same() const { return auto_pad.starts_with("SAME"); }

  void spread(int axis, std::int64_t total, bool more_after) {
    before[axis] = more_after ? total / 2 : total - total / 2;
    after[axis] = total - before[axis];
  }

  Attributes attributes(Attributes others) const {
    others.insert(
        {{"strides", strides}, {"dilations", dilations}, {"pad_before", before}, {"pad_after", after}});
    return others;
  }
};

void check_entries(std::string_view name, const Integers& given, std::size_t count, std::int64_t least) {
  const auto is_sound = [&](std::int64_t entry) { return entry >= least && Number(entry).fits(i32); };
  if (given.size() != count || !std::ranges::all_of(given, is_sound)) {
    invalid("'{}' needs {} entries of {} or more", name, count, least);
  }
}

/// Each is `least` if the attribute is left out.
Integers entries(Call& node, std::string_view name, std::size_t count, std::int64_t least) {
  Integers given = node.integers(name, Integers(count, least));
  check_entries(name, given, count, least);
  return given;
}

int spatial_axes(const Value& x) {
  require_rank(x, leading_axes + 1);
  if (x.rank() > leading_axes + most_spatial_axes) unsupported("{} spatial axes", x.rank() - leading_axes);
  return x.rank() - leading_axes;
}

Windows windows_of(Call& node, Integers size) {
  const std::size_t count = size.size();
  const Integers pads = entries(node, "pads", 2 * count, 0);
  return {std::move(size),
          entries(node, "strides", count, 1),
          entries(node, "dilations", count, 1),
          {pads.begin(), pads.begin() + count},
          {pads.begin() + count, pads.end()},
          node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})};
}

Windows padded(Windows windows, const Value& x) {
  for (int axis = 0; axis < windows.count() && windows.auto_pad != "NOTSET"; ++axis) {
    const Dim size = x.dim(leading_axes + axis);
    const Dim covered = (size + (windows.strides[axis] - 1)) / windows.strides[axis] * windows.strides[axis];
    const Dim total = max(covered - size + (windows.reach(axis) - windows.strides[axis]), 0);
    windows.spread(axis, windows.pads_to_same() ? fixed(total, "padding") : 0,
                   windows.auto_pad == "SAME_UPPER");
  }
  return windows;
}

Windows filter_windows(Call& node, const Value& x, const Value& weights) {
  const int count = spatial_axes(x);
  require_rank(weights, x.rank(), x.rank());
  const Integers size = fixed(dims_between(weights.shape(), leading_axes, leading_axes + count), "a window");
  if (node.integers("kernel_shape", size) != size) invalid("'kernel_shape' differs from the weights' shape");
  check_entries("kernel_shape", size, count, 1);
  return windows_of(node, size);
}

Results convolution(Call& node) {
  require_same_type(node.operand(0), node.operand(1));
  const Values inputs = node.values(2, 2);
  return node.graph().node("conv", inputs, convolution_attributes(node, inputs[0], inputs[1]));
}

/// Sets the pads that give a result of this size. A larger result than no pads give grows at its end.
void fit_result(Windows& windows, Integers& extra, int axis, const Dim& input, const Dim& result) {
  const Dim whole = (input - 1) * windows.strides[axis] + extra[axis] + windows.reach(axis);
  const std::int64_t total = fixed(whole - result, "padding");
  extra[axis] -= std::min<std::int64_t>(total, 0);
  windows.spread(axis, std::max<std::int64_t>(total, 0), windows.auto_pad == "SAME_UPPER");
}

Results transposed_convolution(Call& node) {
  require_same_type(node.operand(0), node.operand(1));
  const Values inputs = node.values(2, 2);
  const Value& x = inputs[0];
  Windows windows = filter_windows(node, x, inputs[1]);
  Integers extra = entries(node, "output_padding", windows.count(), 0);
  const Integers sizes = entries(node, "output_shape", windows.count(), 0);
  // Opsets before 11 put the odd pad at the other end than engines do.
  if (node.opset() < 11 && windows.pads_to_same()) unsupported("auto_pad before opset 11");
  for (int axis = 0; axis < windows.count(); ++axis) {
    const Dim size = x.dim(leading_axes + axis);
    if (node.has("output_shape")) {
      fit_result(windows, extra, axis, size, sizes[axis]);
    } else if (windows.pads_to_same()) {
      fit_result(windows, extra, axis, size, size * windows.strides[axis]);
    }
    if (extra[axis] >= windows.strides[axis]) unsupported("output padding of the stride or more");
  }
  return node.graph().node(
      "conv_transpose", inputs,
      windows.attributes({{"groups", node.integer("group", 1)}, {"output_padding", extra}}));
}

Windows pool_windows(Call& node, const Value& x) {
  if (!node.has("kernel_shape")) invalid("the attribute 'kernel_shape' is missing");
  return padded(windows_of(node, entries(node, "kernel_shape", spatial_axes(x), 1)), x);
}

/// Rounding the result's size up is the same as more padding, short of a window that would hold nothing else.
Windows rounded(Call& node, Windows windows) {
  if (!node.flag("ceil_mode") || windows.auto_pad != "NOTSET") return windows;
  for (int axis = 0; axis < windows.count(); ++axis) {
    windows.after[axis] = std::min(windows.after[axis] + windows.strides[axis], windows.reach(axis)) - 1;
  }
  return windows;
}

Value pooled(std::string_view op, const Value& x, const Windows& windows, Attributes others = {}) {
  others.emplace("size", windows.size);
  return call(op, {x}, windows.attributes(std::move(others)));
}

Results max_pool(Call& node) {
  // It says how output 1 counts, which is unsupported.
  node.ignore("storage_order");
  const Value x = node.value(0);
  return pooled("max_pool", x, rounded(node, pool_windows(node, x)));
}

Results average_pool(Call& node) {
  const Value x = node.value(0);
  const Windows given = pool_windows(node, x);
  Windows windows = rounded(node, given);
  const bool counts_padding = node.flag("count_include_pad");
  if (!counts_padding || windows.after == given.after) {
    return pooled("average_pool", x, windows, {{"count_padding", counts_padding}});
  }
  // The given padding counts, and that from rounding up does not.
  Dims before(leading_axes, 0);
  Dims after(leading_axes, 0);
  for (int axis = 0; axis < windows.count(); ++axis) {
    const std::int64_t counted = std::min(given.after[axis], windows.after[axis]);
    before.emplace_back(std::exchange(windows.before[axis], 0));
    after.emplace_back(counted);
    windows.after[axis] -= counted;
  }
  return pooled("average_pool", call("pad", {x}, {{"before", before}, {"after", after}}), windows);
}

Results lp_pool(Call& node) {
  node.expect("p", 2);
  const Value x = node.value(0);
  return pooled("l2_pool", x, rounded(node, pool_windows(node, x)));
}

}  // namespace

Attributes convolution_attributes(Call& node, const Value& x, const Value& weights) {
  return padded(filter_windows(node, x, weights), x).attributes({{"groups", node.integer("group", 1)}});
}

Table window_operators() {
  return {
      {"AveragePool", {average_pool}}, {"Conv", {convolution}}, {"ConvTranspose", {transposed_convolution}},
      {"LpPool", {lp_pool, 2}},        {"MaxPool", {max_pool}},
  };
}

}  // namespace ckw::onnx
