// Reductions, and the operators that are chains of them.
#include <algorithm>

#include "core/fail.h"
#include "core/sum_type.h"
#include "graph/definitions.h"

namespace ckw::graph {
namespace {

using AttributeKind = AttributeInfo::Kind;
using Axes = std::vector<int>;

Value as_type(const Value& x, DType type) { return x.dtype() == type ? x : cast(x, type); }

/// In the type in which its sums are taken.
Value widened(const Value& x) { return as_type(x, sum_type(x.dtype())); }

Value reduced(const Use& use, std::string_view op, const Value& x, const Axes& axes) {
  Dims shape = x.shape();
  for (const int axis : axes) shape[axis] = 1;
  return use.add({.kind = Kind::reduce, .op = op, .dtype = x.dtype(), .shape = shape, .axes = axes}, {x});
}

Value mean(const Use& use, const Value& x, const Axes& axes) {
  Dim count = 1;
  for (const int axis : axes) count = count * x.dim(axis);
  return reduced(use, "sum", x, axes) / use.graph.node("dim", {}, {{"value", count}, {"dtype", x.dtype()}});
}

Value without_axes(const Use& use, const Value& x, const Axes& axes) {
  if (use.flag("keep_axes")) return x;
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.dim(axis));
  }
  return reshape(x, shape);
}

using Reduction = Value (*)(const Use&, const Value&, const Axes&);

Definition reduction(std::string_view name, std::string_view summary, Reduction reduce) {
  const OperatorInfo info{
      name,
      1,
      1,
      {{"axes", AttributeKind::integers, Dims()}, {"keep_axes", AttributeKind::boolean, true}},
      summary};
  return define(info, [=](const Use& use) {
    const Value& x = use.in[0];
    const Axes axes =
        use.dims("axes").empty() ? counting(x.rank()) : use.axes(use.integers("axes"), x.rank());
    // Extremes keep their type throughout, so that over no element they give its own limit.
    const bool extreme = name == "reduce_min" || name == "reduce_max";
    const Value result = reduce(use, extreme ? x : widened(x), axes);
    return without_axes(use, x.dtype() == boolean ? result : as_type(result, x.dtype()), axes);
  });
}

Value log_sum_exp(const Use& use, const Value& x, const Axes& axes) {
  use.check_float(x);
  const Value peak = reduced(use, "max", x, axes);
  return select(call("isinf", {peak}), peak, peak + log(reduced(use, "sum", exp(x - peak), axes)));
}

Value softmax_node(const Use& use, bool logarithm) {
  use.check_float(use.in[0]);
  const Value x = widened(use.in[0]);
  const Axes axes{use.axis(use.integer("axis"), x.rank())};
  const Value shifted = x - reduced(use, "max", x, axes);
  const Value powers = exp(shifted);
  const Value total = reduced(use, "sum", powers, axes);
  return as_type(logarithm ? shifted - log(total) : powers * call("reciprocal", {total}), use.in[0].dtype());
}

double epsilon(const Use& use) {
  if (!(use.real("epsilon") >= 0)) fail(use.where, "epsilon cannot be {}.", use.real("epsilon"));
  return use.real("epsilon");
}

Value normalised(const Use& use, const Value& input, const Axes& axes, bool centres) {
  use.check_float(input);
  const Value x = widened(input);
  // The mean is taken out before squaring: the mean of squares less the squared mean would cancel.
  const Value centred = centres ? x - mean(use, x, axes) : x;
  return centred * rsqrt(mean(use, centred * centred, axes) + epsilon(use));
}

/// With the scale and the bias that follow the first input, and in that one's type.
Value affine(const Use& use, const Value& x, bool by_channel) {
  Values inputs{x};
  for (const Value& factor : std::span(use.in).subspan(1)) {
    if (!by_channel) use.check_broadcast(factor.shape(), x.shape(), "a scale or bias");
    inputs.push_back(by_channel ? use.along_channels(factor, x) : factor);
  }
  return as_type(inputs.size() == 1 ? x : use.graph.node(inputs.size() == 2 ? "mul" : "fma", inputs),
                 use.in[0].dtype());
}

Value layer_norm_node(const Use& use, bool centres) {
  return affine(use, normalised(use, use.in[0], use.axes(use.integers("axes"), use.in[0].rank()), centres),
                false);
}

Axes axes_from(const Use& use, int first, const Value& x) {
  if (use.in[0].rank() < 2)
    fail(use.where, "it takes [batch, channels, ...], not rank {}.", use.in[0].rank());
  const Axes all = counting(x.rank());
  return {all.begin() + first, all.end()};
}

Value group_norm_node(const Use& use) {
  const Value& x = use.in[0];
  const int groups = use.integer("groups");
  if (groups < 1) fail(use.where, "there cannot be {} groups.", groups);
  static_cast<void>(axes_from(use, 2, x));
  Dims shape = x.shape();
  shape[1] = x.dim(1) / groups;
  static_cast<void>(use.same(shape[1] * groups, x.dim(1), "the groups divide the channels"));
  shape.insert(shape.begin() + 1, groups);
  const Value grouped = reshape(x, shape);
  return affine(use, reshape(normalised(use, grouped, axes_from(use, 2, grouped), true), x.shape()), true);
}

Value batch_norm_node(const Use& use) {
  const Value& x = use.in[0];
  use.check_float(x);
  const auto statistic = [&](int input) { return widened(use.along_channels(use.in[input], x)); };
  const Value deviation = sqrt(statistic(4) + epsilon(use));
  const Value scale = statistic(1) / deviation;
  const Value shifted_mean = statistic(3) * scale;
  const Value shift = statistic(2) - shifted_mean;
  return as_type(x * scale + shift, x.dtype());
}

Value best_indices(const Use& use, const Dim& count, bool largest) {
  const int axis = use.axis(use.integer("axis"), use.in[0].rank());
  Dims shape = use.in[0].shape();
  use.at_most(count, shape[axis], "the axis has as many elements as are asked for");
  shape[axis] = count;
  return use.add({.kind = Kind::top_k,
                  .dtype = i64,
                  .shape = shape,
                  .axes = {axis},
                  .attributes = {{"largest", largest}}},
                 use.in);
}

Definition search(std::string_view name, bool largest) {
  return define({name,
                 1,
                 1,
                 {{"axis", AttributeKind::integer, -1}, {"keep_axes", AttributeKind::boolean, true}},
                 "(x): as i64, the position of the first NaN, or else of the first extreme value."},
                [=](const Use& use) {
                  const Value indices = best_indices(use, 1, largest);
                  return without_axes(use, indices, {use.axis(use.integer("axis"), indices.rank())});
                });
}

Values top_k_node(const Use& use) {
  const Value indices = best_indices(use, use.dim("k"), use.flag("largest"));
  return {call("gather_elements", {use.in[0], indices}, {{"axis", use.integer("axis")}}), indices};
}

Value cumsum_node(const Use& use) {
  const Value& x = use.in[0];
  return use.add({.kind = Kind::cumsum,
                  .dtype = x.dtype() == boolean ? i32 : x.dtype(),
                  .shape = x.shape(),
                  .axes = {use.axis(use.integer("axis"), x.rank())},
                  .attributes = use.attributes},
                 use.in);
}

void define_reductions(Definitions& all) {
  all.insert(
      all.end(),
      {reduction(
           "reduce_sum", "(x): the sum over the axes, or with none named, over all. Booleans give i32.",
           [](const Use& use, const Value& x, const Axes& axes) { return reduced(use, "sum", x, axes); }),
       reduction(
           "reduce_prod", "(x): the product.",
           [](const Use& use, const Value& x, const Axes& axes) { return reduced(use, "product", x, axes); }),
       reduction(
           "reduce_min", "(x): the least value, or NaN if there is one.",
           [](const Use& use, const Value& x, const Axes& axes) { return reduced(use, "min", x, axes); }),
       reduction(
           "reduce_max", "(x): the greatest value, or NaN if there is one.",
           [](const Use& use, const Value& x, const Axes& axes) { return reduced(use, "max", x, axes); }),
       reduction("reduce_mean", "(x): the mean. That of integers is truncated.", mean),
       reduction("reduce_l1", "(x): the sum of magnitudes.",
                 [](const Use& use, const Value& x, const Axes& axes) {
                   return reduced(use, "sum", abs(x), axes);
                 }),
       reduction(
           "reduce_sum_of_squares", "(x): the sum of squares.",
           [](const Use& use, const Value& x, const Axes& axes) { return reduced(use, "sum", x * x, axes); }),
       reduction("reduce_l2", "(x): the root of the sum of squares.",
                 [](const Use& use, const Value& x, const Axes& axes) {
                   return sqrt(reduced(use, "sum", x * x, axes));
                 }),
       reduction("reduce_log_sum_exp", "(x): log(sum(exp(x))), without overflow.", log_sum_exp)});
}

}  // namespace

void define_rows(Definitions& all) {
  define_reductions(all);
  const AttributeInfo axis{"axis", AttributeKind::integer, -1};
  const AttributeInfo axes{"axes", AttributeKind::integers, Dims{-1}};
  const AttributeInfo epsilon{"epsilon", AttributeKind::real, 1e-5};
  all.insert(
      all.end(),
      {search("argmax", true),
       search("argmin", false),
       {{"top_k",
         1,
         1,
         {{"k", AttributeKind::dim}, axis, {"largest", AttributeKind::boolean, true}},
         "(x): the first k values in order, and their i64 positions. NaN comes first, and ties go by "
         "position.",
         true},
        top_k_node},
       define(
           {"cumsum",
            1,
            1,
            {axis, {"exclusive", AttributeKind::boolean, false}, {"reverse", AttributeKind::boolean, false}},
            "(x): running sums along the axis."},
           cumsum_node),
       define({"softmax",
               1,
               1,
               {axis},
               "(x): exp(x) over its sum along the axis. A row of only -inf gives NaN."},
              [](const Use& use) { return softmax_node(use, false); }),
       define({"log_softmax", 1, 1, {axis}, "(x): the logarithm of the softmax."},
              [](const Use& use) { return softmax_node(use, true); }),
       define(
           {"layer_norm",
            1,
            3,
            {axes, epsilon},
            "(x, [scale], [bias]): (x - mean) / sqrt(variance + epsilon) over the axes, scaled and shifted."},
           [](const Use& use) { return layer_norm_node(use, true); }),
       define({"rms_norm", 1, 2, {axes, epsilon}, "(x, [scale]): x / sqrt(mean(x^2) + epsilon), scaled."},
              [](const Use& use) { return layer_norm_node(use, false); }),
       define({"instance_norm",
               1,
               3,
               {epsilon},
               "(x, [scale], [bias]): a layer norm over the axes after the channels, with values for each "
               "channel."},
              [](const Use& use) {
                return affine(use, normalised(use, use.in[0], axes_from(use, 2, use.in[0]), true), true);
              }),
       define({"group_norm",
               1,
               3,
               {{"groups", AttributeKind::integer}, epsilon},
               "(x, [scale], [bias]): as `instance_norm`, over each run of channels together."},
              group_norm_node),
       define({"batch_norm",
               5,
               5,
               {epsilon},
               "(x, scale, bias, mean, variance): by stored values for each channel."},
              batch_norm_node)});
}

}  // namespace ckw::graph
