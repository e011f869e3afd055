// Matrix products, convolutions, pooling and attention.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fail.h"
#include "graph/definitions.h"
#include "ops/sliding.h"

namespace ckw::graph {
namespace {

using AttributeKind = AttributeInfo::Kind;

DType product_type(const Use& use) {
  const DType a = use.in[0].dtype();
  const DType b = use.in[1].dtype();
  if (is_float(a) && a == b) return a;
  if (!is_integer(a) || !is_integer(b))
    fail(use.where, "the factors must be integers, or floats of one type.");
  KernelWriter w("types", Target::named("opencl-cpu"));
  const DType type = dot(w.full(a, {1, 1}, 0), w.full(b, {1, 1}, 0)).dtype();
  return std::max(size_of(a), size_of(b)) < 4 ? i32 : type;
}

Value factor(const Value& x, bool transposed) {
  if (!transposed || x.rank() < 2) return x;
  std::vector<int> order = counting(x.rank());
  std::swap(order[x.rank() - 1], order[x.rank() - 2]);
  return transpose(x, order);
}

Value matmul_node(const Use& use) {
  const Value a = factor(use.in[0], use.flag("transpose_a"));
  const Value b = factor(use.in[1], use.flag("transpose_b"));
  if (a.rank() == 0 || b.rank() == 0) fail(use.where, "a factor needs at least one axis.");
  static_cast<void>(use.same(a.dim(-1), b.dim(b.rank() == 1 ? 0 : -2), "the inner sizes are equal"));
  Dims shape;
  for (int axis = -std::max(a.rank(), b.rank()); axis < -2; ++axis) {
    const Dim left = -axis > a.rank() ? 1 : a.dim(axis);
    const Dim right = -axis > b.rank() ? 1 : b.dim(axis);
    shape.push_back(left == 1 || right == 1 ? left * right
                                            : use.same(left, right, "the batch axes broadcast together"));
  }
  if (a.rank() > 1) shape.push_back(a.dim(-2));
  if (b.rank() > 1) shape.push_back(b.dim(-1));
  return use.add({.kind = Kind::matmul, .dtype = product_type(use), .shape = shape}, {a, b});
}

std::vector<int> window_size(const Use& use) {
  const Value& weights = use.in[1];
  if (weights.rank() != use.in[0].rank()) fail(use.where, "x and the weights must have one rank.");
  if (use.integer("groups") < 1) fail(use.where, "there cannot be {} groups.", use.integer("groups"));
  std::vector<int> size;
  for (int axis = ops::leading_axes; axis < weights.rank(); ++axis) {
    const std::optional<std::int64_t> known = weights.dim(axis).as_constant();
    if (!known) fail(use.where, "the window's size, the weights' last dims, must be constant.");
    size.push_back(static_cast<int>(std::min<std::int64_t>(*known, std::numeric_limits<int>::max())));
  }
  return size;
}

ops::Windows windows_of(const Use& use, const std::vector<int>& size) {
  return ops::checked_windows("the window", use.in[0].rank(), size, window_options(use), use.where);
}

std::int64_t reach(const ops::AxisWindow& window) {
  return (std::int64_t{window.size - 1} * window.dilation) + 1;
}

Dims windowed_shape(const Use& use, const Dim& channels, const std::vector<int>& size) {
  const ops::Windows windows = windows_of(use, size);
  Dims shape{use.in[0].dim(0), channels};
  for (const ops::AxisWindow& window : windows) {
    const std::int64_t more =
        std::int64_t{window.pad_before} + window.pad_after + window.stride - reach(window);
    shape.push_back(max(use.in[0].dim(static_cast<int>(shape.size())) + more, 0) / window.stride);
  }
  return shape;
}

Value with_bias(const Use& use, Kind kind, Dims shape) {
  Value y = use.add(
      {.kind = kind, .dtype = product_type(use), .shape = std::move(shape), .attributes = use.attributes},
      {use.in[0], use.in[1]});
  if (use.in.size() < 3) return y;
  if (use.in[2].dtype() != y.dtype())
    fail(use.where, "the bias must be {}, as the result is.", to_string(y.dtype()));
  return y + use.along_channels(use.in[2], y);
}

void check_groups(const Use& use) {
  const Dim filters = use.in[1].dim(0);
  static_cast<void>(use.same(filters / use.integer("groups") * use.integer("groups"), filters,
                             "the groups divide the first axis of the weights"));
}

Value conv_node(const Use& use) {
  Dims shape = windowed_shape(use, 0, window_size(use));
  check_groups(use);
  static_cast<void>(use.same(use.in[1].dim(1) * use.integer("groups"), use.in[0].dim(1),
                             "x has the weights' channels in each group"));
  shape[1] = use.in[1].dim(0);
  return with_bias(use, Kind::conv, shape);
}

Value conv_transpose_node(const Use& use) {
  const ops::Windows windows = windows_of(use, window_size(use));
  check_groups(use);
  static_cast<void>(use.same(use.in[1].dim(0), use.in[0].dim(1), "the weights' first axis has x's channels"));
  std::vector<int> extra = use.integers("output_padding");
  if (extra.empty()) extra.resize(windows.size());
  if (extra.size() != windows.size()) fail(use.where, "'output_padding' needs {} entries.", windows.size());
  Dims shape{use.in[0].dim(0), use.in[1].dim(1) * use.integer("groups")};
  for (int axis = 0; axis < std::ssize(windows); ++axis) {
    const ops::AxisWindow& window = windows[axis];
    if (extra[axis] < 0 || extra[axis] >= window.stride)
      fail(use.where, "'output_padding' must be from 0 to one less than the stride.");
    shape.push_back((use.in[0].dim(ops::leading_axes + axis) - 1) * window.stride +
                    (reach(window) - window.pad_before - window.pad_after + extra[axis]));
  }
  return with_bias(use, Kind::conv_transpose, shape);
}

Definition pool(OperatorInfo info) {
  const std::string_view op = info.name;
  return define(std::move(info), [op](const Use& use) {
    if (op != "max_pool") use.check_float(use.in[0]);
    if (use.dims("size").empty()) fail(use.where, "'size' needs an entry for each spatial axis.");
    Dims shape = windowed_shape(use, 0, use.integers("size"));
    shape[1] = use.in[0].dim(1);
    return use.add({.kind = Kind::pool,
                    .op = op,
                    .dtype = use.in[0].dtype(),
                    .shape = shape,
                    .attributes = use.attributes},
                   use.in);
  });
}

Tile masked(const Tiles& x) {
  return x[1].dtype() == boolean ? ckw::select(x[1], x[0], -std::numeric_limits<double>::infinity())
                                 : x[0] + x[1];
}

Value attention_node(const Use& use) {
  const Value& q = use.in[0];
  const Value& k = use.in[1];
  const Value& v = use.in[2];
  for (const Value& x : {q, k, v}) {
    use.check_float(x);
    if (x.rank() != 4 || x.dtype() != q.dtype() || !x.dim(3).as_constant())
      fail(use.where,
           "q, k and v must be [batch, heads, length, head size], of one type and with constant head sizes.");
  }
  static_cast<void>(use.same(q.dim(3), k.dim(3), "q and k have one head size"));
  static_cast<void>(use.same(q.dim(0), k.dim(0), "q and k have one batch size"));
  for (const int axis : {0, 1, 2})
    static_cast<void>(use.same(k.dim(axis), v.dim(axis), "k and v differ in their head size alone"));
  static_cast<void>(
      use.same(q.dim(1) / k.dim(1) * k.dim(1), q.dim(1), "the key heads divide the query heads"));
  const double scale = use.real("scale") == 0 ? 1 / std::sqrt(typical(q.dim(3))) : use.real("scale");
  Primitive attention{
      .kind = Kind::attention,
      .dtype = q.dtype(),
      .shape = {q.dim(0), q.dim(1), q.dim(2), v.dim(3)},
      .attributes = {{"causal", use.text("causal")}, {"scale", scale}, {"empty_is_nan", false}}};
  if (use.in.size() > 3) {
    const Value& mask = use.in[3];
    if (mask.dtype() != boolean &&
        (!is_float(mask.dtype()) || size_of(mask.dtype()) > size_of(compute_type(q.dtype()))))
      fail(use.where, "the mask must be boolean, or floats no wider than the scores.");
    use.check_broadcast(mask.shape(), {q.dim(0), q.dim(1), q.dim(2), k.dim(2)}, "the mask");
    attention.function = std::make_shared<const Function>(Function{masked});
  }
  return use.add(attention, use.in);
}

std::vector<AttributeInfo> window_attributes(std::initializer_list<AttributeInfo> others) {
  std::vector<AttributeInfo> all(others);
  for (const std::string_view name : {"strides", "dilations", "pad_before", "pad_after"})
    all.push_back({name, AttributeKind::integers, Dims()});
  return all;
}

}  // namespace

ops::WindowOptions window_options(const Settings& settings) {
  return {.strides = settings.integers("strides"),
          .dilations = settings.integers("dilations"),
          .pad_before = settings.integers("pad_before"),
          .pad_after = settings.integers("pad_after")};
}

void define_products(Definitions& all) {
  const AttributeInfo groups{"groups", AttributeKind::integer, 1};
  const AttributeInfo size{"size", AttributeKind::integers};
  all.insert(
      all.end(),
      {define(
           {"matmul",
            2,
            2,
            {{"transpose_a", AttributeKind::boolean, false}, {"transpose_b", AttributeKind::boolean, false}},
            "(a, b): NumPy's matmul. Integers of 8 and 16 bits give i32."},
           matmul_node),
       define({"conv", 2, 3, window_attributes({groups}),
               "(x, weights, [bias]): over 1 to 3 spatial axes, with weights [filters, channels / groups, "
               "...]."},
              conv_node),
       define({"conv_transpose", 2, 3,
               window_attributes({groups, {"output_padding", AttributeKind::integers, Dims()}}),
               "(x, weights, [bias]): the transposed convolution, with weights [channels, filters / groups, "
               "...]."},
              conv_transpose_node),
       pool({"max_pool", 1, 1, window_attributes({size}), "(x): the greatest value in each window."}),
       pool({"average_pool", 1, 1,
             window_attributes({size, {"count_padding", AttributeKind::boolean, false}}),
             "(x): the mean of each window."}),
       pool({"l2_pool", 1, 1, window_attributes({size}), "(x): the root of each window's sum of squares."}),
       define({"attention",
               3,
               4,
               {{"causal", AttributeKind::text, "no", {"no", "from_first", "to_last"}},
                {"scale", AttributeKind::real, 0.0}},
               "(q, k, v, [mask]): as `ops::attention`. A scale of 0 stands for 1 / sqrt(head size). A float "
               "mask is "
               "added to the scores, and a boolean one keeps those where it is true."},
              attention_node)});
}

}  // namespace ckw::graph
