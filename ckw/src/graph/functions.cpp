#include "ckw/graph/functions.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/net.h"

namespace ckw::graph {
namespace {

DType literal_type(Number literal, DType beside) {
  if (is_float(beside)) return compute_type(beside);
  if (is_float(literal.type())) return f32;
  return beside == boolean && literal.type() != boolean ? i32 : compute_type(beside);
}

Value unary(std::string_view op, const Term& x, const Attributes& attributes = {}) {
  return call(op, {x}, attributes, x.where);
}

Value binary(std::string_view op, const Term& a, const Term& b) { return call(op, {a, b}, {}, a.where); }

}  // namespace

Value call(std::string_view op, const std::vector<Term>& terms, const Attributes& attributes, Where where) {
  // The last value sets the type, as the first may be a condition.
  const Term* last = nullptr;
  for (const Term& term : terms) last = term.literal ? last : &term;
  if (last == nullptr) fail(where, "{}: at least one input must be a Value, and not a number.", op);
  const Graph graph = last->value.graph(where);
  detail::State& state = graph.state();
  const std::size_t primitives = state.net.primitives.size();
  const std::size_t constants = state.constants.size();
  try {
    Values inputs;
    for (const Term& term : terms) {
      inputs.push_back(
          term.literal ? graph.scalar(literal_type(*term.literal, last->value.dtype()), *term.literal, where)
                       : term.value);
    }
    return graph.node(op, inputs, attributes, where);
  } catch (...) {
    state.net.primitives.resize(primitives);
    state.constants.resize(constants);
    throw;
  }
}

Value operator+(const Term& a, const Term& b) { return binary("add", a, b); }
Value operator-(const Term& a, const Term& b) { return binary("sub", a, b); }
Value operator*(const Term& a, const Term& b) { return binary("mul", a, b); }
Value operator/(const Term& a, const Term& b) { return binary("div", a, b); }
Value operator-(const Term& x) { return unary("neg", x); }
Value operator<(const Term& a, const Term& b) { return binary("less", a, b); }
Value operator<=(const Term& a, const Term& b) { return binary("less_equal", a, b); }
Value operator>(const Term& a, const Term& b) { return binary("greater", a, b); }
Value operator>=(const Term& a, const Term& b) { return binary("greater_equal", a, b); }
Value equal(const Term& a, const Term& b) { return binary("equal", a, b); }
Value minimum(const Term& a, const Term& b) { return binary("min", a, b); }
Value maximum(const Term& a, const Term& b) { return binary("max", a, b); }
Value matmul(const Term& a, const Term& b) { return binary("matmul", a, b); }

Value select(const Term& condition, const Term& a, const Term& b) {
  return call("select", {condition, a, b}, {}, condition.where);
}

Value cast(const Term& x, DType dtype) { return unary("cast", x, {{"dtype", dtype}}); }
Value abs(const Term& x) { return unary("abs", x); }
Value exp(const Term& x) { return unary("exp", x); }
Value log(const Term& x) { return unary("log", x); }
Value sqrt(const Term& x) { return unary("sqrt", x); }
Value rsqrt(const Term& x) { return unary("rsqrt", x); }
Value tanh(const Term& x) { return unary("tanh", x); }
Value erf(const Term& x) { return unary("erf", x); }
Value relu(const Term& x) { return unary("relu", x); }
Value sigmoid(const Term& x) { return unary("sigmoid", x); }
Value silu(const Term& x) { return unary("silu", x); }
Value gelu(const Term& x) { return unary("gelu", x); }

Value reshape(const Term& x, const Dims& shape) { return unary("reshape", x, {{"shape", shape}}); }
Value transpose(const Term& x, const std::vector<int>& order) {
  return unary("transpose", x, {{"order", order}});
}
Value broadcast(const Term& x, const Dims& shape) { return unary("broadcast", x, {{"shape", shape}}); }

Value slice(const Term& x, int axis, const Dim& begin, const Dim& end) {
  Dims shape = x.value.shape(x.where);
  Dims starts(shape.size());
  axis = AxisName(axis).number(x.value.rank(), "", x.where);
  starts[axis] = begin;
  shape[axis] = end - begin;
  return unary("slice", x, {{"starts", starts}, {"shape", shape}});
}

Value concat(const Values& parts, int axis, Where where) {
  return call("concat", {parts.begin(), parts.end()}, {{"axis", axis}}, where);
}

Value gather(const Term& x, const Term& indices, int axis) {
  const Term list = indices.literal ? x.value.graph(x.where).scalar(i64, *indices.literal, x.where) : indices;
  return call("gather", {x, list}, {{"axis", axis}}, x.where);
}

Value reduce_sum(const Term& x, const std::vector<int>& axes) {
  return unary("reduce_sum", x, {{"axes", axes}});
}
Value reduce_mean(const Term& x, const std::vector<int>& axes) {
  return unary("reduce_mean", x, {{"axes", axes}});
}
Value reduce_max(const Term& x, const std::vector<int>& axes) {
  return unary("reduce_max", x, {{"axes", axes}});
}
Value softmax(const Term& x, int axis) { return unary("softmax", x, {{"axis", axis}}); }

Value layer_norm(const Term& x, const Term& scale, const Term& bias, double epsilon) {
  return call("layer_norm", {x, scale, bias}, {{"epsilon", epsilon}}, x.where);
}

Value conv(const Term& x, const Term& weights, const Attributes& attributes) {
  return call("conv", {x, weights}, attributes, x.where);
}

}  // namespace ckw::graph
