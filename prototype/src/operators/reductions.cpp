// Operators that reduce, search or accumulate along axes.
#include "operators/common.h"

namespace ckw::onnx {
namespace {

using graph::call;

/// As exporters count a shape's elements.
std::optional<Operand> known_product(const Operand& x, bool keep_axes) {
  if (x.known() == nullptr || x.dtype() != i64 || x.rank() != 1) return {};
  Dim total = 1;
  for (const Scalar& element : x.known()->elements) total = total * std::get<Dim>(element);
  return Operand(i64, {keep_axes ? Integers{1} : Integers{}, {total}});
}

Operand reduced(Call& node, std::string_view op) {
  const Operand& x = node.operand(0);
  const std::vector<int> axes =
      axes_in(node.list("axes", node.op() == "ReduceSum" ? 13 : 18, 1).value_or(Dims{}), x.rank());
  const bool keep_axes = node.flag("keepdims", true);
  if (node.flag("noop_with_empty_axes") && axes.empty()) {
    // What the operator does besides reducing, such as squaring, is still done.
    return call(op, {with_unit_axis(node.value(0), 0)}, {{"axes", Dims{0}}, {"keep_axes", false}});
  }
  const std::optional<Operand> known = op == "reduce_prod" ? known_product(x, keep_axes) : std::nullopt;
  if (known) return *known;
  return call(op, {node.value(0)}, {{"axes", axes}, {"keep_axes", keep_axes}});
}

Operator reduction(std::string_view op) {
  return {[=](Call& node) { return reduced(node, op); }, 1, {1}, op == "reduce_prod"};
}

Results reduce_log_sum(Call& node) {
  const Value sum = reduced(node, "reduce_sum").value(node.graph());
  return as(log(sum), sum.dtype());
}

Operator search(std::string_view op) {
  return {[=](Call& node) {
    const Value x = node.value(0);
    const int axis = axis_in(node.integer("axis", 0), x.rank());
    const Attributes attributes = {{"axis", axis}, {"keep_axes", node.flag("keepdims", true)}};
    if (!node.flag("select_last_index")) return call(op, {x}, attributes);
    const Value from_end = call(op, {reversed(x, axis)}, attributes);
    return scalar_of(node.graph(), x.dim(axis) - 1) - from_end;
  }};
}

Results top_k(Call& node) {
  // Sorted results are right whether or not they are asked for.
  node.ignore("sorted");
  const Dim count = node.opset() < 10 ? node.integer("k") : node.dim(1);
  return node.graph().apply(
      "top_k", {node.value(0)},
      {{"k", count}, {"axis", node.integer("axis", -1)}, {"largest", node.flag("largest", true)}});
}

Results cumsum(Call& node) {
  return call(
      "cumsum", {node.value(0)},
      {{"axis", node.integer(1)}, {"exclusive", node.flag("exclusive")}, {"reverse", node.flag("reverse")}});
}

/// Before opset 13, the axis and all after it count as one.
Operator over_rows(Value (*apply)(const Value& x, int axis)) {
  return {[=](Call& node) {
    const Value x = node.value(0);
    const bool flattens = node.opset() < 13;
    const int axis = axis_in(node.integer("axis", flattens ? 1 : -1), x.rank());
    if (!flattens || axis == x.rank() - 1) return apply(x, axis);
    return reshape(apply(flattened(node.graph(), x, axis).value(node.graph()), 1), x.shape());
  }};
}

Value softmax_along(const Value& x, int axis) { return softmax(x, axis); }

Value log_softmax(const Value& x, int axis) { return call("log_softmax", {x}, {{"axis", axis}}); }

Value hardmax(const Value& x, int axis) {
  const Value best = call("argmax", {x}, {{"axis", axis}});
  return as(equal(best, positions(x.graph(), x.dim(axis), axis, x.rank())), x.dtype());
}

Results over_space(Call& node, std::string_view op) {
  const Value x = node.value(0);
  require_rank(x, 3);
  return call(op, {x}, {{"axes", axes_between(2, x.rank())}});
}

}  // namespace

std::string_view norm_reduction(Call& node) {
  const std::int64_t order = node.integer("p", 2);
  if (order != 1 && order != 2) unsupported("p = {}", order);
  return order == 1 ? "reduce_l1" : "reduce_l2";
}

Table reduction_operators() {
  return {
      {"ArgMax", search("argmax")},
      {"ArgMin", search("argmin")},
      {"CumSum", {cumsum, 1, {1}}},
      {"GlobalAveragePool", {[](Call& node) { return over_space(node, "reduce_mean"); }}},
      {"GlobalLpPool", {[](Call& node) { return over_space(node, norm_reduction(node)); }, 2}},
      {"GlobalMaxPool", {[](Call& node) { return over_space(node, "reduce_max"); }}},
      {"Hardmax", over_rows(hardmax)},
      {"LogSoftmax", over_rows(log_softmax)},
      {"ReduceL1", reduction("reduce_l1")},
      {"ReduceL2", reduction("reduce_l2")},
      {"ReduceLogSum", {reduce_log_sum, 1, {1}}},
      {"ReduceLogSumExp", reduction("reduce_log_sum_exp")},
      {"ReduceMax", reduction("reduce_max")},
      {"ReduceMean", reduction("reduce_mean")},
      {"ReduceMin", reduction("reduce_min")},
      {"ReduceProd", reduction("reduce_prod")},
      {"ReduceSum", reduction("reduce_sum")},
      {"ReduceSumSquare", reduction("reduce_sum_of_squares")},
      {"Softmax", over_rows(softmax_along)},
      {"TopK", {top_k, 1, {1}}},
  };
}

}  // namespace ckw::onnx
