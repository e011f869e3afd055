// Normalisations.
#include "operators/common.h"

namespace ckw::onnx {
namespace {

using graph::call;

double epsilon(Call& node) { return node.real("epsilon", 1e-5f); }

struct Moments {
  Value mean;
  Value centred;
  Value variance;
};

/// In f32 at least.
Moments moments(const Value& input, const std::vector<int>& axes) {
  const Value x = as(input, compute_type(input.dtype()));
  const Value mean = reduce_mean(x, axes);
  const Value centred = x - mean;
  return {mean, centred, reduce_mean(centred * centred, axes)};
}

Results batch_norm(Call& node) {
  node.expect("spatial", 1);
  if (node.flag("training_mode") || node.wants(1)) unsupported("training");
  node.ignore("momentum");
  return node.graph().node("batch_norm", node.values(5), {{"epsilon", epsilon(node)}});
}

Results instance_norm(Call& node) {
  return node.graph().node("instance_norm", node.values(3), {{"epsilon", epsilon(node)}});
}

Results group_norm(Call& node) {
  node.expect("stash_type", 1);
  return node.graph().node("group_norm", node.values(3),
                           {{"groups", node.integer("num_groups")}, {"epsilon", epsilon(node)}});
}

std::vector<int> trailing_axes(Call& node) {
  node.expect("stash_type", 1);
  const int rank = node.operand(0).rank();
  return axes_between(axis_in(node.integer("axis", -1), rank), rank);
}

Results layer_norm(Call& node) {
  const std::vector<int> axes = trailing_axes(node);
  require_same_type(node.operand(0), node.operand(1));
  const Value y =
      node.graph().node("layer_norm", node.values(2, 2), {{"axes", axes}, {"epsilon", epsilon(node)}});
  if (node.output_count() == 1) return y;
  const Moments found = moments(node.value(0), axes);
  return {y, as(found.mean, f32), as(rsqrt(found.variance + epsilon(node)), f32)};
}

Results rms_norm(Call& node) {
  const Attributes attributes = {{"axes", trailing_axes(node)}, {"epsilon", epsilon(node)}};
  const DType dtype = node.operand(1).dtype();
  return as(node.graph().node("rms_norm", node.values(2), attributes), dtype);
}

Results mean_variance_norm(Call& node) {
  const Value x = node.value(0);
  const Integers axes = node.integers("axes", Integers{0, 2, 3});
  const Moments found = moments(x, axes_in({axes.begin(), axes.end()}, x.rank()));
  return as(found.centred / (sqrt(found.variance) + node.real("epsilon", 1e-9f)), x.dtype());
}

Results lp_norm(Call& node) {
  const Value x = node.value(0);
  const Value norm = call(norm_reduction(node), {x}, {{"axes", Dims{node.integer("axis", -1)}}});
  const Value scaled = x / norm;
  return select(equal(norm, 0), 0, scaled);
}

/// The window runs along the channels, so they become a spatial axis of a pooling.
Results local_response_norm(Call& node) {
  const Value input = node.value(0);
  require_rank(input, 2);
  const std::int64_t size = node.integer("size");
  if (size < 1) invalid("the size is {}", size);
  const Value x = as(input, compute_type(input.dtype()));
  const Dims planes = {x.dim(0), 1, x.dim(1), product(dims_between(x.shape(), 2, x.rank()))};
  const Value means = call("average_pool", {reshape(x * x, planes)},
                           {{"size", Dims{size, 1}},
                            {"pad_before", Dims{(size - 1) / 2, 0}},
                            {"pad_after", Dims{size / 2, 0}},
                            {"count_padding", true}});
  const Value base = reshape(means, x.shape()) * node.real("alpha", 1e-4f) + node.real("bias", 1);
  return as(x * call("pow", {base, -node.real("beta", 0.75)}), input.dtype());
}

}  // namespace

Table norm_operators() {
  return {
      {"BatchNormalization", {batch_norm, 7}},
      // Before opset 21, its scale and bias were defined by group, by mistake.
      {"GroupNormalization", {group_norm, 21}},
      {"InstanceNormalization", {instance_norm}},
      {"LRN", {local_response_norm}},
      {"LayerNormalization", {layer_norm}},
      {"LpNormalization", {lp_norm}},
      {"MeanVarianceNormalization", {mean_variance_norm}},
      {"RMSNormalization", {rms_norm}},
  };
}

}  // namespace ckw::onnx
