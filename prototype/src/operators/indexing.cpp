// Operators whose positions come from a tensor.
#include <algorithm>
#include <cmath>

#include "operators/common.h"

namespace ckw::onnx {
namespace {

using graph::call;

std::optional<Operand> known_gather(const Operand& x, const Operand& indices, int axis, const Dims& shape) {
  const std::optional<Integers> dims = small_dims(shape);
  if (x.known() == nullptr || indices.known() == nullptr || !dims) return {};
  const auto is_constant = [](const Scalar& index) { return std::get<Dim>(index).as_constant().has_value(); };
  if (!std::ranges::all_of(indices.known()->elements, is_constant)) return {};
  return Operand(
      x.dtype(), tabulate(*dims, [&](Integers index) {
        const auto first = index.begin() + axis;
        const auto last = first + indices.rank();
        const std::int64_t picked = *std::get<Dim>(indices.known()->at({first, last})).as_constant();
        index.insert(index.erase(first, last), picked < 0 ? picked + x.known()->dims[axis] : picked);
        return x.known()->at(index);
      }));
}

Results gathered(Call& node) {
  const Operand& x = node.operand(0);
  const Operand& indices = node.operand(1);
  if (!is_integer(indices.dtype())) invalid("the indices must be integers");
  const int axis = axis_in(node.integer("axis", 0), x.rank());
  const Dims shape = joined(joined(dims_between(x.shape(), 0, axis), indices.shape()),
                            dims_between(x.shape(), axis + 1, x.rank()));
  if (const std::optional<Operand> known = known_gather(x, indices, axis, shape)) return *known;
  if (indices.known() != nullptr && indices.known()->elements.size() == 1) {
    // One position is a view, which needs no kernel.
    const Dim index = node.dim(1);
    const Dim start = index + x.shape()[axis] * is_less(index, 0);
    return reshaped(node.graph(), part_of(node.graph(), x, axis, start, 1), shape);
  }
  const Value table = node.value(0);
  return gather(table, node.value(1), axis);
}

Results gather_elements(Call& node) {
  return node.graph().node("gather_elements", node.values(2), {{"axis", node.integer("axis", 0)}});
}

/// An index for each axis of `x`, from tuples along the last axis of `tuples` that follow `batch` shared
/// axes.
Values tuple_indices(const Value& x, const Value& tuples, std::int64_t batch) {
  require_rank(tuples, 1);
  const int outer = tuples.rank() - 1;
  const std::int64_t length = fixed(tuples.dim(-1), "a length of the index tuples");
  if (batch < 0 || batch > outer || length > x.rank() - batch)
    invalid("the indices do not suit the tensor's rank");
  const int indexed = static_cast<int>(batch + length);
  const int rank = outer + x.rank() - indexed;
  const Dims shape = joined(dims_between(tuples.shape(), 0, outer), Dims(rank - outer, 1));
  Values indices;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < batch || axis >= indexed) {
      indices.push_back(
          positions(x.graph(), x.dim(axis), axis < batch ? axis : outer + axis - indexed, rank));
    } else {
      indices.push_back(reshape(slice(tuples, -1, axis - batch, axis - batch + 1), shape));
    }
  }
  return indices;
}

Results gather_nd(Call& node) {
  const Value x = node.value(0);
  return indexed(x, tuple_indices(x, node.value(1), node.integer("batch_dims", 0)));
}

Value scattered(Call& node, const Values& indices) {
  Values inputs = {node.value(0), node.value(2)};
  const std::string combine(node.choice("reduction", {"none", "add", "min", "max"}));
  if (combine != "none" && size_of(inputs[0].dtype()) < 4) {
    unsupported("reduction = '{}' on {}", combine, to_string(inputs[0].dtype()));
  }
  inputs.insert(inputs.end(), indices.begin(), indices.end());
  return node.graph().node("scatter", inputs, {{"combine", combine}});
}

Results scatter_nd(Call& node) {
  const Value x = node.value(0);
  return scattered(node, tuple_indices(x, node.value(1), 0));
}

Results scatter_elements(Call& node) {
  const int rank = node.operand(0).rank();
  const Value given = node.value(1);
  require_rank(given, rank, rank);
  const int along = axis_in(node.integer("axis", 0), rank);
  Values indices;
  for (int axis = 0; axis < rank; ++axis) {
    indices.push_back(axis == along ? given : positions(node.graph(), given.dim(axis), axis, rank));
  }
  return scattered(node, indices);
}

Results one_hot(Call& node) {
  const Operand depth_given = converted(node.graph(), node.operand(1), i64);
  if (product(depth_given.shape()) != 1) invalid("the depth must have one element");
  if (depth_given.known() == nullptr) unsupported("a depth that is not known before the run");
  const Dim depth = std::get<Dim>(depth_given.known()->elements[0]);
  const int rank = node.operand(0).rank() + 1;
  const int axis = axis_in(node.integer("axis", -1), rank);

  Value index = with_unit_axis(as(node.value(0), i64), axis);
  if (node.opset() >= 11) index = index + as(index < 0, i64) * scalar_of(node.graph(), depth);
  const Value hot = equal(index, positions(node.graph(), depth, axis, rank));
  const Value values = reshape(node.value(2), {2});
  const Value off = slice(values, 0, 0, 1);
  return select(hot, slice(values, 0, 1, 2), off);
}

Results reverse_sequence(Call& node) {
  const Value x = node.value(0);
  require_rank(x, 2);
  const int time_axis = axis_in(node.integer("time_axis", 0), 2);
  const Value lengths = along(node.value(1), axis_in(node.integer("batch_axis", 1), 2), x.rank());
  const Value time = positions(node.graph(), x.dim(time_axis), time_axis, x.rank());
  const Value mirrored = lengths - 1 - time;
  const Value source = broadcast(select(time < lengths, mirrored, time), x.shape());
  return call("gather_elements", {x, source}, {{"axis", time_axis}});
}

struct Loss {
  Value each;
  Value weights;
};

/// For log-probabilities of the shape [batch, classes, ...].
Loss likelihood_loss(Call& node, const Value& logs) {
  const Value targets = node.value(1);
  const Value picked =
      without_unit_axis(call("gather_elements", {logs, with_unit_axis(targets, 1)}, {{"axis", 1}}), 1);
  Loss loss{-picked, broadcast(scalar_of(node.graph(), 1, logs.dtype()), targets.shape())};
  if (node.has_input(2)) {
    loss.weights = gather(node.value(2), targets);
    loss.each = loss.each * loss.weights;
  }
  if (!node.has("ignore_index")) return loss;
  const Value ignored = equal(as(targets, i64), node.integer("ignore_index"));
  return {select(ignored, 0, loss.each), select(ignored, 0, loss.weights)};
}

Value reduced_loss(Call& node, const Value& logs) {
  require_rank(logs, 2);
  require_rank(node.operand(1), logs.rank() - 1, logs.rank() - 1);
  const Loss loss = likelihood_loss(node, logs);
  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return loss.each;
  const auto sum = [](const Value& x) { return call("reduce_sum", {x}, {{"keep_axes", false}}); };
  const Value total = sum(loss.each);
  return reduction == "sum" ? total : total / sum(loss.weights);
}

Results cross_entropy_loss(Call& node) {
  const Value logs = call("log_softmax", {node.value(0)}, {{"axis", 1}});
  return {reduced_loss(node, logs), logs};
}

}  // namespace

Table indexing_operators() {
  return {
      {"Gather", {.translate = gathered, .folds = true}},
      {"GatherElements", {gather_elements}},
      {"GatherND", {gather_nd}},
      {"NegativeLogLikelihoodLoss", {[](Call& node) { return reduced_loss(node, node.value(0)); }}},
      {"OneHot", {one_hot, 1, {1}}},
      {"ReverseSequence", {reverse_sequence}},
      {"Scatter", {scatter_elements}},
      {"ScatterElements", {scatter_elements}},
      {"ScatterND", {scatter_nd}},
      {"SoftmaxCrossEntropyLoss", {cross_entropy_loss}},
  };
}

}  // namespace ckw::onnx
