#include "operators/common.h"

#include <numeric>

namespace ckw::onnx {

const Table& operator_table() {
  static const Table table = [] {
    Table all;
    for (const auto part : {elementwise_operators, shape_operators, slicing_operators, indexing_operators,
                            reduction_operators, norm_operators, product_operators, window_operators,
                            quantized_operators, resampling_operators, recurrent_operators}) {
      all.merge(part());
    }
    return all;
  }();
  return table;
}

Operand elementwise(const Graph& graph, std::string_view op, const std::vector<Operand>& operands) {
  if (const std::optional<Operand> folded = fold(op, operands)) return *folded;
  Values inputs;
  for (const Operand& operand : operands) inputs.push_back(operand.value(graph));
  return graph.node(op, inputs);
}

Operand converted(const Graph& graph, const Operand& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (const std::optional<Operand> folded = fold_cast(x, dtype)) return *folded;
  return cast(x.value(graph), dtype);
}

Operand reshaped(const Graph& graph, const Operand& x, const Dims& shape) {
  if (shape == x.shape()) return x;
  const std::optional<Integers> dims = small_dims(shape);
  if (x.known() != nullptr && dims && product(shape) == product(x.shape())) {
    return {x.dtype(), {*dims, x.known()->elements}};
  }
  return reshape(x.value(graph), shape);
}

Operand flattened(const Graph& graph, const Operand& x, int axis) {
  return reshaped(
      graph, x,
      {product(dims_between(x.shape(), 0, axis)), product(dims_between(x.shape(), axis, x.rank()))});
}

Operand sliced(const Graph& graph, const Operand& x, const Dims& starts, const Dims& shape,
               const Integers& steps) {
  const std::optional<Integers> dims = small_dims(shape);
  const std::optional<Integers> first = small_dims(starts);
  if (x.known() == nullptr || !dims || !first) {
    return graph.node("slice", {x.value(graph)}, {{"starts", starts}, {"shape", shape}, {"steps", steps}});
  }
  return {x.dtype(), tabulate(*dims, [&](Integers index) {
            for (int axis = 0; axis < x.rank(); ++axis)
              index[axis] = (*first)[axis] + index[axis] * steps[axis];
            return x.known()->at(index);
          })};
}

Operand part_of(const Graph& graph, const Operand& x, int axis, const Dim& start, const Dim& count) {
  Dims starts(x.rank(), 0);
  Dims shape = x.shape();
  starts[axis] = start;
  shape[axis] = count;
  return sliced(graph, x, starts, shape, Integers(x.rank(), 1));
}

Value as(const Value& x, DType dtype) { return x.dtype() == dtype ? x : cast(x, dtype); }

Value along(const Value& vector, int axis, int rank) {
  Dims shape(rank, 1);
  shape[axis] = product(vector.shape());
  return shape == vector.shape() ? vector : reshape(vector, shape);
}

Value positions(const Graph& graph, const Dim& size, int axis, int rank, DType dtype) {
  return along(as(graph.node("iota", {}, {{"size", size}}), dtype), axis, rank);
}

Value indexed(const Value& x, Values indices) {
  indices.insert(indices.begin(), x);
  return x.graph().node("index", indices);
}

Value reversed(const Value& x, int axis) {
  Dims starts(x.rank(), 0);
  Integers steps(x.rank(), 1);
  starts[axis] = x.dim(axis) - 1;
  steps[axis] = -1;
  return graph::call("slice", {x}, {{"starts", starts}, {"shape", x.shape()}, {"steps", steps}});
}

Value with_unit_axis(const Value& x, int axis) {
  Dims shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value without_unit_axis(const Value& x, int axis) {
  Dims shape = x.shape();
  shape.erase(shape.begin() + axis);
  return reshape(x, shape);
}

Dims dims_between(const Dims& shape, int begin, int end) {
  return {shape.begin() + begin, shape.begin() + end};
}

std::vector<int> axes_between(int begin, int end) {
  std::vector<int> axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void require_rank(const Operand& x, int least, int most) {
  if (x.rank() < least || x.rank() > most) {
    invalid("a tensor of shape {} must have rank {}{}", to_string(x.shape()), x.rank() < least ? least : most,
            least == most      ? ""
            : x.rank() < least ? " or more"
                               : " or less");
  }
}

void require_same_type(const Operand& a, const Operand& b) {
  if (a.dtype() != b.dtype())
    invalid("the types {} and {} differ", to_string(a.dtype()), to_string(b.dtype()));
}

}  // namespace ckw::onnx
