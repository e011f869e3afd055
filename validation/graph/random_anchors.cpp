// The moves of a random graph that reduce, multiply or slide a window.
#include <algorithm>
#include <cmath>

#include "graph/grower.h"

namespace ckw::graph::test {
namespace {

/// The most multiplications that the reference is given in one node.
constexpr std::int64_t most_work = 6'000'000;

/// For a factor that keeps a sum of `depth` products near 1.
Range factors(DType dtype, std::int64_t depth) {
  const Real reach = is_float(dtype) ? 2 / std::sqrt(static_cast<Real>(std::max<std::int64_t>(depth, 1))) : 3;
  return {-reach, reach};
}

}  // namespace

Value Grower::reduced(const Value& x) {
  const char* op = is_float(x.dtype()) ? one_of({"reduce_sum", "reduce_sum", "reduce_mean", "reduce_max",
                                                 "reduce_min", "reduce_l2", "reduce_log_sum_exp"})
                                       : one_of({"reduce_sum", "reduce_max", "reduce_min"});
  const bool keep = !one_in(3);
  Value y = node(op, {x}, {{"axes", some_axes(x)}, {"keep_axes", keep}});
  if (!keep || one_in(2)) return y;
  values_.push_back(y);
  return x - y;
}

Value Grower::row_chain(const Value& x) {
  const Value y = real(x);
  const int axis = one_in(4) ? pick(y.rank()) : -1;
  switch (pick(8)) {
    case 0: return spelled_softmax(y, axis);
    case 1: return spelled_layer_norm(y, axis);
    case 2: return y * rsqrt(reduce_mean(y * y, some_axes(y)) + 0.1);
    case 3: return softmax(y, axis);
    case 4: return node("log_softmax", {y}, {{"axis", axis}});
    case 5: return layer_norm(y, fresh(y.dtype(), {y.dim(-1)}), case_.graph.scalar(y.dtype(), 0.5), 0.01);
    case 6: return node("rms_norm", {y}, {{"axes", some_axes(y)}, {"epsilon", 0.01}});
    default: break;
  }
  if (y.rank() < 3 || y.dim(1).known_factor() % 2 != 0) return node("cumsum", {y}, {{"axis", axis}});
  return node("group_norm", {y}, {{"groups", 2}, {"epsilon", 0.01}});
}

Value Grower::ranked(const Value& x) {
  const int axis = pick(x.rank());
  if (x.dim(axis).as_constant() < 2 || one_in(3))
    return node("cumsum", {x}, {{"axis", axis}, {"exclusive", one_in(2)}, {"reverse", one_in(2)}});
  if (one_in(2)) return node(one_of({"argmax", "argmin"}), {x}, {{"axis", axis}});
  const Values found = case_.graph.apply("top_k", {x}, {{"axis", axis}, {"k", 2}, {"largest", one_in(2)}});
  values_.push_back(found[1]);
  return found[0];
}

Value Grower::multiplied(const Value& x) {
  const Value a = size_of(x.dtype()) == 1 ? x : real(x);
  const Dim depth = a.dim(-1);
  const std::int64_t size = elements(a.shape());
  const std::int64_t rows = size / std::max<std::int64_t>(elements({depth}), 1);
  if (a.rank() >= 2 && one_in(6) && rows < 100) return node("matmul", {a, a}, {{"transpose_b", true}});

  int width = large_ ? 144 : one_of({1, 5, 16, 16, 33});
  if (size * width > most_work || rows * width > 70'000) width = 5;
  const Range range = factors(a.dtype(), elements({depth}));
  Value y;
  if (one_in(5)) {
    y = node("matmul", {a, fresh(a.dtype(), {width, depth}, range)}, {{"transpose_b", true}});
  } else if (a.rank() >= 2 && one_in(5)) {
    // x as the second factor.
    y = node("matmul", {fresh(a.dtype(), {width, depth}, range), a}, {{"transpose_b", true}});
  } else if (a.rank() >= 3 && one_in(4) && elements({a.dim(-3)}) < 20) {
    y = matmul(a, fresh(a.dtype(), {a.dim(-3), depth, width}, range));
  } else {
    y = matmul(a, fresh(a.dtype(), width == 1 ? Dims{depth} : Dims{depth, width}, range));
  }
  return y.rank() > 0 && one_in(3) ? y + fresh(y.dtype(), {y.dim(-1)}) : y;
}

Value Grower::attended(const Value& x) {
  const int rank = one_of({2, 3, 4, 4});
  const Value q = with_rank(real(x), rank);
  const bool self = one_in(3);
  Dims shape = q.shape();
  if (!self) shape[rank - 2] = large_ ? 70 : one_of<Dim>({9, 16, "keys"});
  const std::int64_t keys = elements({shape[rank - 2]});
  const std::int64_t size = elements({q.dim(-1)});
  if (elements(q.shape()) * keys > most_work / 2 || size > 256 || elements(q.shape()) * keys > 100'000 * size)
    return row_chain(x);

  const Value k = self ? q : fresh(q.dtype(), shape);
  const Value v = fresh(q.dtype(), shape);
  if (rank == 4 && q.dim(3).as_constant() && one_in(3))
    return node("attention", {q, k, v}, {{"causal", one_of({"no", "from_first", "to_last"})}});
  Value scores = node("matmul", {q, k}, {{"transpose_b", true}}) * (0.5 / std::sqrt(size + 1));
  if (one_in(3)) {
    scores = scores + fresh(q.dtype(), {q.dim(-2), k.dim(-2)}, {.specials = {-HUGE_VALL}});
  } else if (one_in(2)) {
    scores = select(fresh(boolean, {k.dim(-2)}), scores, -1e4);
  }
  return matmul(one_in(3) ? spelled_softmax(scores) : softmax(scores), v);
}

/// The padding leaves a window for any size but 0.
Attributes Grower::window(const Value& x, Extents& size) {
  const int taps = one_of({1, 2, 3, 3});
  const int stride = one_of({1, 1, 2});
  const int dilation = one_of({1, 1, 1, 1, 2});
  const int reach = (taps - 1) * dilation;
  Extents before;
  Extents after;
  for (int axis = 2; axis < x.rank(); ++axis) {
    const bool bare = x.dim(axis).as_constant() > reach && one_in(4);
    size.push_back(taps);
    before.push_back(bare ? 0 : reach / 2);
    after.push_back(bare ? 0 : reach - (reach / 2));
  }
  return {{"strides", Extents(size.size(), stride)},
          {"dilations", Extents(size.size(), dilation)},
          {"pad_before", before},
          {"pad_after", after}};
}

Value Grower::convolved(const Value& x) {
  const Value image = with_rank(size_of(x.dtype()) == 1 ? x : real(x), std::clamp(x.rank(), 3, 5));
  const std::int64_t channels = image.dim(1).as_constant().value_or(0);
  if (channels == 0 || channels > 64) return multiplied(x);
  const DType dtype = image.dtype();
  const std::int64_t groups = one_in(4) ? channels : channels % 2 == 0 && one_in(4) ? 2 : 1;
  const std::int64_t filters = can_grow(x) && groups <= 2 && channels >= 3 ? one_of({6, 16}) : channels;
  Extents size;
  Attributes attributes = window(image, size);
  attributes.emplace("groups", groups);
  if (elements(image.shape()) * filters / groups * count_of(size) > most_work) return pooled(x);

  const bool backward = is_float(dtype) && can_grow(x) && !large_ && one_in(8);
  Dims shape = backward ? Dims{channels, filters / groups} : Dims{filters, channels / groups};
  shape.insert(shape.end(), size.begin(), size.end());
  const Range range = factors(dtype, channels / groups * count_of(size));
  Values inputs{image,
                one_in(3) ? fresh(dtype, shape, range) : case_.weights(dtype, evaluate(shape, {}), range)};
  if (one_in(3)) inputs.push_back(fresh(is_float(dtype) ? dtype : i32, {filters}));
  const Value y = node(backward ? "conv_transpose" : "conv", inputs, attributes);
  return is_float(dtype) && one_in(4) ? case_.batch_norm(y) : y;
}

Value Grower::pooled(const Value& x) {
  const char* op = one_of({"max_pool", "max_pool", "average_pool", "l2_pool"});
  const Value image = with_rank(real(x), std::clamp(x.rank(), 3, 5));
  Extents size;
  Attributes attributes = window(image, size);
  attributes.emplace("size", size);
  return node(op, {image}, attributes);
}

}  // namespace ckw::graph::test
