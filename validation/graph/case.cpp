#include "graph/case.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ckw/elementwise.h"
#include "graph/definitions.h"

namespace ckw::graph::test {
namespace {

using Operands = std::vector<Tile>;

const std::map<std::string, TileFunction> tile_functions{
    {"snake", [](const Operands& x) { return x[0] + (ckw::sin(x[0]) * ckw::sin(x[0])); }},
    {"halfway", [](const Operands& x) { return (x[0] + x[1]) * 0.5; }},
    {"blend", [](const Operands& x) { return x[0] + ((x[1] - x[0]) * ckw::tanh(x[2])); }}};

const HostFunctions host_functions{
    {"snake", [](Real x, Real, Real) { return x + (std::sin(x) * std::sin(x)); }},
    {"halfway", [](Real a, Real b, Real) { return (a + b) / 2; }},
    {"blend", [](Real a, Real b, Real t) { return a + ((b - a) * std::tanh(t)); }}};

Real draw(std::mt19937_64& random, DType dtype, const Range& range) {
  if (!range.specials.empty() && random() % 8 == 0)
    return converted(range.specials[random() % range.specials.size()], dtype);
  const Real fraction = std::ldexp(static_cast<Real>(random()), -64);
  if (dtype == boolean) return fraction < 0.5 ? 0 : 1;
  if (is_float(dtype)) {
    const Real value = std::lerp(range.low, range.high, fraction);
    return converted(range.step == 0 ? value : std::rint(value / range.step) * range.step, dtype);
  }
  const Real low = converted(range.low, dtype, Rounding::up);
  const Real high = converted(range.high, dtype, Rounding::down);
  return std::min(std::floor(low + (fraction * (high - low + 1))), high);
}

std::string name_of(const Value& value) { return fmt::format("v{}", value.id()); }

std::string braced(const Values& values) {
  std::vector<std::string> names;
  for (const Value& value : values) names.push_back(name_of(value));
  return fmt::format("{{{}}}", fmt::join(names, ", "));
}

std::string braced(const Dims& dims) {
  const std::string text = to_string(dims);
  return fmt::format("{{{}}}", text.substr(1, text.size() - 2));
}

struct Spell {
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(double real) const { return fmt::format("{:#}", real); }
  std::string operator()(const std::string& text) const { return fmt::format("\"{}\"", text); }
  std::string operator()(const Dim& dim) const { return to_string(dim); }
  std::string operator()(const Dims& dims) const { return "Dims" + braced(dims); }
};

std::string statement(const Constant& constant) {
  const Value& value = constant.value;
  const DType dtype = value.dtype();
  if (value.rank() > 0) {
    return fmt::format("Value {} = c.weights({}, {});\n", name_of(value), to_string(dtype),
                       braced(value.shape()));
  }
  std::uint64_t bits = 0;
  std::memcpy(&bits, constant.bytes.data.data(), std::min(size_of(dtype), 8));
  return fmt::format("Value {} = c.graph.scalar({}, {});\n", name_of(value), to_string(dtype),
                     to_string(Number::from_bits(dtype, bits)));
}

std::string statement(const Node& node) {
  const std::string first = name_of(node.outputs[0]);
  if (node.is_user_function)
    return fmt::format("Value {} = c.own(\"{}\", {});\n", first, node.op, braced(node.inputs));
  std::vector<std::string> attributes;
  for (const auto& [name, attribute] : node.attributes)
    attributes.push_back(fmt::format("{{\"{}\", {}}}", name, std::visit(Spell(), attribute.value)));
  const std::string arguments =
      fmt::format("\"{}\", {}, {{{}}}", node.op, braced(node.inputs), fmt::join(attributes, ", "));
  if (node.outputs.size() == 1) return fmt::format("Value {} = c.graph.node({});\n", first, arguments);
  std::string text = fmt::format("Values {}s = c.graph.apply({});\n", first, arguments);
  for (int i = 0; const Value& output : node.outputs)
    text += fmt::format("Value {} = {}s[{}];\n", name_of(output), first, i++);
  return text;
}

}  // namespace

Number number_of(Real value, DType dtype) {
  if (is_float(dtype)) return static_cast<double>(value);
  return value < 0 ? Number(static_cast<std::int64_t>(value)) : Number(static_cast<std::uint64_t>(value));
}

Value Case::input(DType dtype, const Dims& shape, const Range& range, const std::string& layout) {
  Value value = graph.input(fmt::format("x{}", ranges_.size()), dtype, shape, layout);
  ranges_.push_back(range);
  return value;
}

Value Case::weights(DType dtype, const Extents& dims, const Range& range) {
  std::vector<double> values(count_of(dims));
  for (double& value : values) value = static_cast<double>(draw(random_, dtype, range));
  return graph.constant(dtype, dims, values);
}

Value Case::own(const std::string& name, const Values& inputs) const {
  return graph.map(name, inputs, tile_functions.at(name));
}

Value Case::batch_norm(const Value& x) {
  const Extents channels{x.dim(1).as_constant().value()};
  const DType dtype = x.dtype();
  return graph.node("batch_norm", {x, weights(dtype, channels, {0.5, 1.5}), weights(dtype, channels),
                                   weights(dtype, channels), weights(dtype, channels, {0.5, 2})});
}

void Case::output(const Value& value) const {
  graph.output(fmt::format("y{}", graph.outputs().size()), value);
}

std::vector<Estimate> Case::inputs(const DimValues& dims) const {
  std::mt19937_64 random = random_;
  std::vector<Estimate> all;
  for (const Port& port : graph.inputs()) {
    const DType dtype = port.value.dtype();
    const Range& range = ranges_.at(all.size());
    all.push_back(tabulate(dtype, evaluate(port.value.shape(), dims),
                           [&](const Extents&) { return Bounded{draw(random, dtype, range)}; }));
  }
  return all;
}

std::vector<Estimate> Case::outputs(const DimValues& dims) const {
  return evaluate(graph, inputs(dims), dims, host_functions);
}

Value spelled_softmax(const Value& x, int axis) {
  const Value powers = exp(x - reduce_max(x, {axis}));
  return powers / reduce_sum(powers, {axis});
}

Value spelled_layer_norm(const Value& x, int axis) {
  const Value centred = x - reduce_mean(x, {axis});
  return centred / sqrt(reduce_mean(centred * centred, {axis}) + 1e-2);
}

std::string to_statements(const Graph& graph) {
  std::string text = "Case c;\n";
  for (const Port& port : graph.inputs()) {
    text += fmt::format("Value {} = c.input({}, {}, {{}}, \"{}\");\n", name_of(port.value),
                        to_string(port.value.dtype()), braced(port.value.shape()), port.layout);
  }
  for (const Constant& constant : graph.constants()) text += statement(constant);
  for (const Node& node : graph.nodes()) text += statement(node);
  for (const Port& port : graph.outputs()) text += fmt::format("c.output({});\n", name_of(port.value));
  return text;
}

}  // namespace ckw::graph::test
