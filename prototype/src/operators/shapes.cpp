// Operators that make tensors, read their shapes, or give their elements another shape.
#include <algorithm>
#include <cmath>
#include <limits>

#include "operators/common.h"

namespace ckw::onnx {
namespace {

Operand list_of(const Dims& dims) { return {i64, {{std::ssize(dims)}, {dims.begin(), dims.end()}}}; }

template <typename T>
Operand constant_list(DType dtype, const std::vector<T>& numbers, const Integers& dims) {
  const auto bytes = std::as_bytes(std::span(numbers));
  return Operand(file::Tensor{dtype, dims, graph::Bytes::from({bytes.begin(), bytes.end()})});
}

Results constant(Call& node) {
  if (node.has("value_int")) return constant_list(i64, Integers{node.integer("value_int")}, {});
  if (node.has("value_float")) return Operand(f32, {{}, {node.real("value_float", 0)}});
  if (node.has("value_ints")) {
    const Integers numbers = node.integers("value_ints");
    return constant_list(i64, numbers, {std::ssize(numbers)});
  }
  if (node.has("value_floats")) {
    const auto& numbers = node.get<std::vector<double>>("value_floats");
    return constant_list(f32, std::vector<float>(numbers.begin(), numbers.end()), {std::ssize(numbers)});
  }
  if (!node.has("value")) node.finish();
  return Operand(node.get<file::Tensor>("value"));
}

Operand expanded(const Graph& graph, const Operand& x, const Dims& shape) {
  if (shape == x.shape()) return x;
  const std::optional<Integers> dims = small_dims(shape);
  if (x.known() == nullptr || !dims || broadcast_shape(x.shape(), shape) != shape) {
    return broadcast(x.value(graph), shape);
  }
  return {x.dtype(), tabulate(*dims, [&](const Integers& index) { return broadcast_at(*x.known(), index); })};
}

Results constant_of_shape(Call& node) {
  const Operand fill =
      node.has("value") ? Operand(node.get<file::Tensor>("value")) : Operand(f32, {{}, {0.0}});
  return expanded(node.graph(), reshaped(node.graph(), fill, {}), node.dims(0));
}

Results expand(Call& node) {
  return expanded(node.graph(), node.operand(0), broadcast_shape(node.dims(1), node.operand(0).shape()));
}

Results real_range(Call& node, DType dtype) {
  const double start = node.real(0);
  const double step = node.real(2);
  const double count = std::max(std::ceil((node.real(1) - start) / step), 0.0);
  if (!Number(count).fits(i64)) invalid("the range has no end");
  const Value counted = positions(node.graph(), static_cast<std::int64_t>(count), 0, 1, compute_type(dtype));
  return as(counted * step + start, dtype);
}

Results range(Call& node) {
  node.expect("stash_type", 1);
  const DType dtype = node.operand(0).dtype();
  if (is_float(dtype)) return real_range(node, dtype);
  const Dim start = node.dim(0);
  const std::int64_t step = node.integer(2);
  if (step == 0) invalid("the step is 0");
  const Dim stride = max(Dim(step), 0 - Dim(step));
  const Dim count = (max(step > 0 ? node.dim(1) - start : start - node.dim(1), 0) + stride - 1) / stride;
  if (const std::optional<Integers> dims = small_dims({count})) {
    return Operand(dtype,
                   tabulate(*dims, [&](const Integers& index) { return start + Dim(step) * index[0]; }));
  }
  Value y = positions(node.graph(), count);
  if (step != 1) y = y * step;
  if (start != 0) y = y + scalar_of(node.graph(), start);
  return as(y, dtype);
}

Results shape(Call& node) {
  const Operand& x = node.operand(0);
  const auto bound = [&](std::int64_t axis) {
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const int start = bound(node.integer("start", 0));
  return list_of(dims_between(x.shape(), start, std::max(start, bound(node.integer("end", x.rank())))));
}

Results size(Call& node) { return Operand(i64, {{}, {product(node.operand(0).shape())}}); }

Results reshape(Call& node) {
  const Operand& x = node.operand(0);
  Dims shape = node.dims(1);
  const bool copies_zeros = !node.flag("allowzero");
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (copies_zeros && shape[axis] == 0) shape[axis] = x.shape()[axis_in(axis, x.rank())];
  }
  if (std::ranges::count(shape, -1) == 1) {
    *std::ranges::find(shape, -1) = product(x.shape()) / (0 - product(shape));
  }
  return reshaped(node.graph(), x, shape);
}

Results flatten(Call& node) {
  const Operand& x = node.operand(0);
  const std::int64_t given = node.integer("axis", 1);
  return flattened(node.graph(), x, given == x.rank() ? x.rank() : axis_in(given, x.rank()));
}

Results squeeze(Call& node) {
  const Operand& x = node.operand(0);
  const std::optional<Dims> given = node.list("axes", 13, 1);
  const std::vector<int> axes = axes_in(given.value_or(Dims{}), x.rank());
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& dim = x.shape()[axis];
    const bool goes = given ? std::ranges::count(axes, axis) > 0 : fixed(dim, "a rank") == 1;
    if (!goes) shape.push_back(dim);
  }
  return reshaped(node.graph(), x, shape);
}

Results unsqueeze(Call& node) {
  const Operand& x = node.operand(0);
  const std::optional<Dims> given = node.list("axes", 13, 1);
  if (!given) invalid("the axes are missing");
  std::vector<int> axes = axes_in(*given, x.rank() + static_cast<int>(given->size()));
  std::ranges::sort(axes);
  Dims shape = x.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshaped(node.graph(), x, shape);
}

Results transposed(Call& node) {
  const Operand& x = node.operand(0);
  const std::vector<int> all = axes_between(0, x.rank());
  const Integers given = node.integers("perm", Integers(all.rbegin(), all.rend()));
  const std::vector<int> order = axes_in({given.begin(), given.end()}, x.rank());
  if (x.known() == nullptr || order.size() != all.size()) return transpose(x.value(node.graph()), order);
  Integers dims;
  for (const int axis : order) dims.push_back(x.known()->dims[axis]);
  return Operand(x.dtype(), tabulate(dims, [&](const Integers& index) {
                   Integers source(index.size());
                   for (const int axis : all) source[order[axis]] = index[axis];
                   return x.known()->at(source);
                 }));
}

Results tile(Call& node) {
  const Value x = node.value(0);
  const Dims repeats = node.dims(1);
  if (std::ssize(repeats) != x.rank()) invalid("it needs a number of repeats for each axis");
  Dims spaced;
  Dims repeated;
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    shape.push_back(repeats[axis] * x.dim(axis));
  }
  return graph::reshape(broadcast(graph::reshape(x, spaced), repeated), shape);
}

struct Blocks {
  Value x;
  std::int64_t size;
  bool depth_last;

  explicit Blocks(Call& node)
      : x(node.value(0)),
        size(node.integer("blocksize")),
        depth_last(node.choice("mode", {"DCR", "CRD"}) == "DCR") {
    require_rank(x, 4, 4);
    if (size < 1) invalid("the block size is {}", size);
  }
};

Results depth_to_space(Call& node) {
  const auto [x, size, depth_last] = Blocks(node);
  const Dim depth = x.dim(1) / size / size;
  const Value spread = depth_last
                           ? transpose(graph::reshape(x, {x.dim(0), size, size, depth, x.dim(2), x.dim(3)}),
                                       {0, 3, 4, 1, 5, 2})
                           : transpose(graph::reshape(x, {x.dim(0), depth, size, size, x.dim(2), x.dim(3)}),
                                       {0, 1, 4, 2, 5, 3});
  return graph::reshape(spread, {x.dim(0), depth, x.dim(2) * size, x.dim(3) * size});
}

Results space_to_depth(Call& node) {
  const auto [x, size, depth_last] = Blocks(node);
  const Dim height = x.dim(2) / size;
  const Dim width = x.dim(3) / size;
  const Value blocks = graph::reshape(x, {x.dim(0), x.dim(1), height, size, width, size});
  const Value stacked =
      depth_last ? transpose(blocks, {0, 3, 5, 1, 2, 4}) : transpose(blocks, {0, 1, 3, 5, 2, 4});
  return graph::reshape(stacked, {x.dim(0), x.dim(1) * size * size, height, width});
}

/// How far each element of the last two axes lies above the diagonal.
Value diagonals(const Graph& graph, const Dims& shape) {
  const Value rows = positions(graph, shape[shape.size() - 2], 0, 2);
  return positions(graph, shape.back()) - rows;
}

Results eye_like(Call& node) {
  const Operand& x = node.operand(0);
  require_rank(x, 2, 2);
  const DType dtype = node.has("dtype") ? dtype_with_code(node.integer("dtype")) : x.dtype();
  return as(equal(diagonals(node.graph(), x.shape()), node.integer("k", 0)), dtype);
}

Results trilu(Call& node) {
  const Value x = node.value(0);
  require_rank(x, 2);
  const Value bound = node.has_input(1) ? graph::reshape(node.value(1), {}) : scalar_of(node.graph(), 0);
  const Value above = diagonals(node.graph(), x.shape());
  const Value kept = node.flag("upper", true) ? above >= bound : above <= bound;
  return select(kept, x, scalar_of(node.graph(), 0, x.dtype()));
}

}  // namespace

Table shape_operators() {
  return {
      {"Constant", {constant}},
      {"ConstantOfShape", {constant_of_shape, 1, {0}}},
      {"DepthToSpace", {depth_to_space}},
      {"Expand", {expand, 1, {1}, true}},
      {"EyeLike", {eye_like}},
      {"Flatten", {flatten, 1, {}, true}},
      {"Range", {range, 1, {0, 1, 2}}},
      {"Reshape", {reshape, 5, {1}, true}},
      {"Shape", {shape}},
      {"Size", {size}},
      {"SpaceToDepth", {space_to_depth}},
      {"Squeeze", {squeeze, 1, {1}, true}},
      {"Tile", {tile, 6, {1}}},
      {"Transpose", {transposed, 1, {}, true}},
      {"Trilu", {trilu}},
      {"Unsqueeze", {unsqueeze, 1, {1}, true}},
  };
}

}  // namespace ckw::onnx
