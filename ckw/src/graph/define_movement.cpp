// Operators that make positions or move elements.
#include <algorithm>

#include "core/fail.h"
#include "graph/definitions.h"
#include "graph/strided.h"

namespace ckw::graph {
namespace {

using AttributeKind = AttributeInfo::Kind;

/// More parts than this are joined in several rounds, so that no kernel has too many arguments.
constexpr std::size_t most_parts = 16;

void check_entries(const Use& use, std::string_view name, std::size_t count) {
  if (std::cmp_not_equal(count, use.in[0].rank()))
    fail(use.where, "'{}' has {} entries for {} axes.", name, count, use.in[0].rank());
}

void check_indices(const Use& use, const Values& indices) {
  for (const Value& index : indices) {
    if (!is_integer(index.dtype()))
      fail(use.where, "indices are integers, not {}.", to_string(index.dtype()));
  }
}

Value iota(const Graph& graph, const Dim& size) { return graph.node("iota", {}, {{"size", size}}); }
Value number(const Graph& graph, const Dim& dim) { return graph.node("dim", {}, {{"value", dim}}); }

Value reshape_node(const Use& use) {
  Dims shape = use.dims("shape");
  const Dim count = product(use.in[0].shape());
  if (std::ranges::count(shape, -1) > 1) fail(use.where, "only one dim of {} may be -1.", to_string(shape));
  if (const auto open = std::ranges::find(shape, -1); open != shape.end())
    *open = count / (product(shape) * -1);
  static_cast<void>(
      use.same(count, product(shape), fmt::format("{} has as many elements", to_string(use.dims("shape")))));
  return use.add({.kind = Kind::reshape, .dtype = use.in[0].dtype(), .shape = shape}, use.in);
}

Value transpose_node(const Use& use) {
  const int rank = use.in[0].rank();
  std::vector<int> order = use.integers("order");
  if (order.empty()) {
    order = counting(rank);
    std::ranges::reverse(order);
  }
  check_entries(use, "order", use.axes(order, rank).size());
  for (int& axis : order) axis = use.axis(axis, rank);
  return use.add({.kind = Kind::transpose,
                  .dtype = use.in[0].dtype(),
                  .shape = permuted(use.in[0].shape(), order),
                  .axes = order},
                 use.in);
}

Value broadcast_node(const Use& use) {
  use.check_broadcast(use.in[0].shape(), use.dims("shape"), "the input");
  return use.add({.kind = Kind::broadcast, .dtype = use.in[0].dtype(), .shape = use.dims("shape")}, use.in);
}

Value slice_node(const Use& use) {
  const Dims& starts = use.dims("starts");
  const Dims& shape = use.dims("shape");
  std::vector<int> steps = use.integers("steps");
  if (steps.empty()) steps.assign(starts.size(), 1);
  check_entries(use, "starts", starts.size());
  check_entries(use, "shape", shape.size());
  check_entries(use, "steps", steps.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (steps[axis] == 0) fail(use.where, "a step cannot be 0.");
    const Dim last = starts[axis] + (shape[axis] - 1) * steps[axis];
    const std::string claim = fmt::format("the slice lies within axis {}", axis);
    // An empty slice may start anywhere.
    const auto holds = [&](const Dim& slack) {
      if (!slack.is_natural()) use.at_most(0, slack * min(shape[axis], 1), claim);
    };
    holds(steps[axis] > 0 ? starts[axis] : last);
    holds(use.in[0].dim(axis) - 1 - (steps[axis] > 0 ? last : starts[axis]));
  }
  return use.add(
      {.kind = Kind::slice, .dtype = use.in[0].dtype(), .shape = shape, .axes = steps, .amounts = starts},
      use.in);
}

/// The position in [0, size) that a border puts in place of any other.
Value remapped(const Value& position, const Dim& size, std::string_view mode) {
  const Graph graph = position.graph();
  if (mode == "replicate") return call("clamp", {position, 0, number(graph, size - 1)});
  if (mode == "wrap") return call("floor_mod", {position, number(graph, size)});
  const Dim period = mode == "reflect" ? size * 2 : size * 2 - 2;
  const Value within = call("floor_mod", {position, number(graph, period)});
  return minimum(within, number(graph, mode == "reflect" ? period - 1 : period) - within);
}

Value pad_node(const Use& use) {
  const Dims& before = use.dims("before");
  const Dims& after = use.dims("after");
  check_entries(use, "before", before.size());
  check_entries(use, "after", after.size());
  Value x = use.in[0];
  Dims shape = x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = shape[axis] + before[axis] + after[axis];
  if (use.text("mode") == "constant") {
    const Value fill = use.in.size() > 1 ? use.in[1] : use.graph.scalar(i32, 0);
    if (product(fill.shape()) != 1) fail(use.where, "the value to pad with must have one element.");
    return use.add({.kind = Kind::pad, .dtype = x.dtype(), .shape = shape, .amounts = before},
                   {x, reshape(cast(fill, x.dtype()), {})});
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const Value position = iota(use.graph, shape[axis]) - number(use.graph, before[axis]);
    x = gather(x, remapped(position, x.dim(axis), use.text("mode")), axis);
  }
  return x;
}

Value concat_node(const Use& use) {
  const int axis = use.axis(use.integer("axis"), use.in[0].rank());
  Dims shape = use.in[0].shape();
  shape[axis] = 0;
  Values parts;
  for (const Value& part : use.in) {
    if (part.dtype() != use.in[0].dtype() || part.rank() != use.in[0].rank())
      fail(use.where, "the parts must have one type and one rank.");
    for (int other = 0; other < part.rank(); ++other) {
      shape[other] = other == axis
                         ? shape[other] + part.dim(axis)
                         : use.same(shape[other], part.dim(other), "the parts differ along one axis alone");
    }
    if (part.dim(axis) != 0) parts.push_back(part);
  }
  if (parts.size() < 2) return parts.empty() ? use.in[0] : parts[0];
  if (parts.size() <= most_parts)
    return use.add({.kind = Kind::concat, .dtype = parts[0].dtype(), .shape = shape, .axes = {axis}}, parts);
  Values joined;
  for (std::span<const Value> rest = parts; !rest.empty();) {
    const std::span<const Value> some = rest.first(std::min(most_parts, rest.size()));
    joined.push_back(concat({some.begin(), some.end()}, axis));
    rest = rest.subspan(some.size());
  }
  return concat(joined, axis);
}

Values split_node(const Use& use) {
  const int axis = use.axis(use.integer("axis"), use.in[0].rank());
  if (use.dims("sizes").empty() || use.dims("sizes").size() > many)
    fail(use.where, "there must be from 1 to {} sizes.", many);
  Values parts;
  Dim begin = 0;
  for (const Dim& size : use.dims("sizes")) {
    parts.push_back(slice(use.in[0], axis, begin, begin + size));
    begin = begin + size;
  }
  static_cast<void>(use.same(begin, use.in[0].dim(axis), "the sizes add up to the whole"));
  return parts;
}

Value gather_node(const Use& use) {
  check_indices(use, {use.in[1]});
  const int axis = use.axis(use.integer("axis"), use.in[0].rank());
  Dims shape = use.in[0].shape();
  const Dims picked = use.in[1].shape();
  shape.insert(shape.erase(shape.begin() + axis), picked.begin(), picked.end());
  return use.add({.kind = Kind::gather, .dtype = use.in[0].dtype(), .shape = shape, .axes = {axis}}, use.in);
}

Value gather_elements_node(const Use& use) {
  const Value& indices = use.in[1];
  const int rank = use.in[0].rank();
  if (indices.rank() != rank) fail(use.where, "x and the indices must have one rank.");
  const int along = use.axis(use.integer("axis"), rank);
  Values inputs{use.in[0]};
  for (int axis = 0; axis < rank; ++axis) {
    Dims shape(rank - axis, 1);
    shape[0] = indices.dim(axis);
    inputs.push_back(axis == along ? indices : reshape(iota(use.graph, shape[0]), shape));
  }
  return use.graph.node("index", inputs);
}

/// The inputs from `first` on, of which there is one for each axis of the first input.
Values index_inputs(const Use& use, int first) {
  Values indices(use.in.begin() + first, use.in.end());
  if (std::ssize(indices) != use.in[0].rank())
    fail(use.where, "it needs indices for each of {} axes, not for {}.", use.in[0].rank(), indices.size());
  check_indices(use, indices);
  return indices;
}

Value index_node(const Use& use) {
  return use.add(
      {.kind = Kind::index, .dtype = use.in[0].dtype(), .shape = use.joint_shape(index_inputs(use, 1))},
      use.in);
}

Value scatter_node(const Use& use) {
  const DType type = use.in[0].dtype();
  if (use.in[1].dtype() != type) fail(use.where, "x and the updates must have one type.");
  if (use.text("combine") != "none" && size_of(type) != 4 && size_of(type) != 8)
    fail(use.where, "combining updates takes 32- and 64-bit types.");
  Values spread = index_inputs(use, 2);
  spread.push_back(use.in[1]);
  return use.add({.kind = Kind::scatter,
                  .dtype = type,
                  .shape = use.in[0].shape(),
                  .amounts = use.joint_shape(spread),
                  .attributes = use.attributes},
                 use.in);
}

Value reorder_node(const Use& use) {
  const Value& x = use.in[0];
  return use.add({.op = "reorder",
                  .dtype = x.dtype(),
                  .shape = x.shape(),
                  .attributes = use.attributes,
                  .function = function_of("identity"),
                  .format = format_of(use.text("layout"), x.dtype(), x.rank(), use.where),
                  .pinned = true},
                 use.in);
}

}  // namespace

void define_movement(Definitions& all) {
  const AttributeInfo shape{"shape", AttributeKind::dims};
  const AttributeInfo axis{"axis", AttributeKind::integer, 0};
  const AttributeInfo dtype{"dtype", AttributeKind::dtype, i64};
  all.insert(
      all.end(),
      {define({"iota", 0, 0, {{"size", AttributeKind::dim}, dtype}, "0, 1, ... below `size`."},
              [](const Use& use) {
                return use.add({.kind = Kind::iota, .dtype = use.dtype("dtype"), .shape = {use.dim("size")}},
                               {});
              }),
       define({"dim", 0, 0, {{"value", AttributeKind::dim}, dtype}, "The value of a dim, with rank 0."},
              [](const Use& use) {
                return use.add(
                    {.kind = Kind::dim, .dtype = use.dtype("dtype"), .amounts = {use.dim("value")}}, {});
              }),
       define({"reshape",
               1,
               1,
               {shape},
               "(x): its elements in row-major order. One dim may be -1, for what is left."},
              reshape_node),
       define({"transpose",
               1,
               1,
               {{"order", AttributeKind::integers, Dims()}},
               "(x): axis i is axis `order[i]` of x. With no order, the axes are reversed."},
              transpose_node),
       define({"broadcast", 1, 1, {shape}, "(x): repeated along new leading axes and those of size 1."},
              broadcast_node),
       define({"slice",
               1,
               1,
               {{"starts", AttributeKind::dims}, shape, {"steps", AttributeKind::integers, Dims()}},
               "(x): along each axis, element i is `start + i * step` of x, which must exist. A step may be "
               "negative."},
              slice_node),
       define(
           {"pad",
            1,
            2,
            {{"before", AttributeKind::dims},
             {"after", AttributeKind::dims},
             {"mode",
              AttributeKind::text,
              "constant",
              {"constant", "replicate", "reflect", "reflect101", "wrap"}}},
            "(x, [value]): extended along each axis as the border of that name does. Negative amounts cut."},
           pad_node),
       define({"concat", 1, many, {{"axis", AttributeKind::integer}}, "(parts...): joined along the axis."},
              concat_node),
       {{"split",
         1,
         1,
         {axis, {"sizes", AttributeKind::dims}},
         "(x): a result for each size along the axis.",
         true},
        split_node},
       define({"gather",
               2,
               2,
               {axis},
               "(x, indices): slices of x. The axes of the indices stand in place of the axis."},
              gather_node),
       define(
           {"gather_elements", 2, 2, {axis}, "(x, indices): each position has its own index along the axis."},
           gather_elements_node),
       define({"index",
               1,
               1 + max_tensor_rank,
               {},
               "(x, indices for each axis...): the indices broadcast together."},
              index_node),
       define(
           {"scatter",
            2,
            2 + max_tensor_rank,
            {{"combine", AttributeKind::text, "none", {"none", "add", "min", "max"}}},
            "(x, updates, indices for each axis...): a copy of x with the updates, which broadcast with the "
            "indices. Without `combine`, any one of several updates for an element is kept."},
           scatter_node),
       define({"reorder",
               1,
               1,
               {{"layout", AttributeKind::text}},
               "(x): x, stored in the layout with this tag."},
              reorder_node)});
}

}  // namespace ckw::graph
