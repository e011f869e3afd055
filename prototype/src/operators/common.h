// Steps that the translations of several operators share.
#pragma once

#include <string_view>
#include <vector>

#include "ckw/graph/functions.h"
#include "operators/table.h"

namespace ckw::onnx {

using graph::Attributes;

/// These fold known elements, and otherwise add a node.
Operand elementwise(const Graph& graph, std::string_view op, const std::vector<Operand>& operands);
Operand converted(const Graph& graph, const Operand& x, DType dtype);
Operand reshaped(const Graph& graph, const Operand& x, const Dims& shape);
/// A matrix whose columns are the axes from this one on.
Operand flattened(const Graph& graph, const Operand& x, int axis);
/// As the graph's `slice`.
Operand sliced(const Graph& graph, const Operand& x, const Dims& starts, const Dims& shape,
               const Integers& steps);
/// `count` positions of one axis.
Operand part_of(const Graph& graph, const Operand& x, int axis, const Dim& start, const Dim& count);

/// A cast, unless it has that type.
Value as(const Value& x, DType dtype);
/// Lays a vector along one axis of so many, so that it broadcasts over the others.
Value along(const Value& vector, int axis, int rank);
/// 0 to `size - 1`, along one axis of so many.
Value positions(const Graph& graph, const Dim& size, int axis = 0, int rank = 1, DType dtype = i64);
/// With one tensor of indices for each axis.
Value indexed(const Value& x, Values indices);
Value reversed(const Value& x, int axis);
Value with_unit_axis(const Value& x, int axis);
Value without_unit_axis(const Value& x, int axis);

/// From `begin` up to `end`.
Dims dims_between(const Dims& shape, int begin, int end);
std::vector<int> axes_between(int begin, int end);
Dims joined(Dims first, const Dims& second);

void require_rank(const Operand& x, int least, int most = max_tensor_rank);
void require_same_type(const Operand& a, const Operand& b);

Results einsum(Call& node);
/// The graph's reduction for the attribute `p`.
std::string_view norm_reduction(Call& node);
/// Those of the graph's `conv`.
Attributes convolution_attributes(Call& node, const Value& x, const Value& weights);

}  // namespace ckw::onnx
