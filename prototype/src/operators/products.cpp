// Matrix products, and attention.
#include <limits>

#include "operators/common.h"

namespace ckw::onnx {
namespace {

using graph::call;

Results matrix_product(Call& node) {
  require_same_type(node.operand(0), node.operand(1));
  return node.graph().node("matmul", node.values(2));
}

Results gemm(Call& node) {
  require_same_type(node.operand(0), node.operand(1));
  require_rank(node.operand(1), 2, 2);
  Value y = node.graph().node("matmul", node.values(2),
                              {{"transpose_a", node.flag("transA")}, {"transpose_b", node.flag("transB")}});
  const DType dtype = y.dtype();
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  if (alpha != 1) y = y * alpha;
  node.ignore(2);
  if (node.has_input(2) && beta != 0) {
    const Dims shape = y.shape();
    y = y + (beta == 1 ? node.value(2) : node.value(2) * beta);
    if (y.shape() != shape) invalid("C does not broadcast to {}", to_string(shape));
  }
  return as(y, dtype);
}

/// From [batch, length, heads * size] to [batch, heads, length, size]. Rank 4 is that already.
Value with_heads(Call& node, const Value& x, std::string_view count) {
  require_rank(x, 3, 4);
  node.ignore(count);
  if (x.rank() == 4) return x;
  const std::int64_t heads = node.integer(count);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Value without_heads(const Value& y, int rank) {
  return rank == 4 ? y : reshape(transpose(y, {0, 2, 1, 3}), {y.dim(0), y.dim(2), y.dim(1) * y.dim(3)});
}

/// A mask that is short of the keys hides the rest.
Value mask_for(const Value& mask, const Dim& keys) {
  require_rank(mask, 1, 4);
  if (mask.dtype() != boolean && !is_float(mask.dtype())) unsupported("a mask of integers");
  if (mask.dim(-1) == 1 || is_less(mask.dim(-1), keys) != 1) return mask;
  Dims after(mask.rank(), 0);
  after.back() = keys - mask.dim(-1);
  const double hidden = mask.dtype() == boolean ? 0 : -std::numeric_limits<double>::infinity();
  return call("pad", {mask, hidden}, {{"before", Dims(mask.rank(), 0)}, {"after", after}});
}

Results attention(Call& node) {
  if (node.real("softcap", 0) != 0) unsupported("softcap");
  node.expect("left_window_size", -1);
  node.expect("right_window_size", -1);
  node.expect("softmax_precision", 1);
  // It says what output 3 is, which is unsupported.
  node.ignore("qk_matmul_output_mode");

  const Value q = with_heads(node, node.value(0), "q_num_heads");
  Value k = with_heads(node, node.value(1), "kv_num_heads");
  Value v = with_heads(node, node.value(2), "kv_num_heads");
  if (q.dtype() == f64 || q.dtype() != v.dtype())
    unsupported("f64, or values of another type than the queries");
  static_cast<void>(fixed({q.dim(3), v.dim(3)}, "a head size"));
  const bool has_past = node.has_input(4);
  const bool is_causal = node.flag("is_causal");
  if (has_past) {
    if (is_causal && q.dim(2) != k.dim(2)) unsupported("a causal mask with other new keys than queries");
    k = graph::concat({node.value(4), k}, 2);
    v = graph::concat({node.value(5), v}, 2);
  }
  Values inputs = {q, k, v};
  if (node.has_input(3)) inputs.push_back(mask_for(node.value(3), k.dim(2)));
  const double scale = node.real("scale", 0);
  if (node.has("scale") && scale <= 0) unsupported("scale = {}", scale);
  const char* causal = !is_causal ? "no" : has_past ? "to_last" : "from_first";
  const Value y = node.graph().node("attention", inputs, {{"causal", causal}, {"scale", scale}});
  return {without_heads(y, node.operand(0).rank()), k, v};
}

Results rotary_embedding(Call& node) {
  const Value x = with_heads(node, node.value(0), "num_heads");
  const std::int64_t given = node.integer("rotary_embedding_dim", 0);
  const Dim half = (given == 0 ? x.dim(3) : given) / 2;
  // The pairs that turn lie along an axis of their own.
  const int pair_axis = node.flag("interleaved") ? 4 : 3;
  const auto angles = [&](int input) {
    const Value table = node.value(input);
    const Value rows = node.has_input(3) ? gather(table, node.value(3)) : table;
    require_rank(rows, 3, 3);
    return with_unit_axis(with_unit_axis(slice(rows, 2, 0, half), 1), pair_axis);
  };
  const Value cosines = angles(1);
  const Value sines = angles(2);
  const Dims leading = dims_between(x.shape(), 0, 3);
  const Value pairs =
      reshape(slice(x, 3, 0, half * 2), joined(leading, pair_axis == 3 ? Dims{2, half} : Dims{half, 2}));
  const Value signs = as(positions(node.graph(), 2, pair_axis, 5) * 2 - 1, x.dtype());
  const Value crossed = reversed(pairs, pair_axis) * signs * sines;
  Value y = reshape(pairs * cosines + crossed, joined(leading, {half * 2}));
  if (half * 2 != x.dim(3)) y = graph::concat({y, slice(x, 3, half * 2, x.dim(3))}, 3);
  return without_heads(y, node.operand(0).rank());
}

}  // namespace

Table product_operators() {
  return {
      {"Attention", {attention}},
      {"Einsum", {einsum}},
      {"Gemm", {gemm, 7}},
      {"MatMul", {matrix_product}},
      {"RotaryEmbedding", {rotary_embedding}},
  };
}

}  // namespace ckw::onnx
