// A plan's ports and assumptions, and the order of the passes.
#include "ckw/graph/plan.h"

#include <set>

#include "core/fail.h"
#include "graph/rewriter.h"
#include "graph/steps.h"

namespace ckw::graph {
namespace {

/// Those that the options do not fix, in the order in which the inputs have them.
std::vector<std::string> run_time_dims(const detail::State& graph, const DimValues& fixed, Where where) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const detail::State::PortRecord& input : graph.inputs) {
    for (const Dim& dim : graph.net[input.value].shape) {
      const std::string name = dim.form().name;
      if (!name.empty() && seen.insert(name).second && !fixed.contains(name)) names.push_back(name);
    }
  }
  for (const auto& [name, value] : fixed) {
    if (!seen.contains(name))
      fail(where, "no input has the dim '{}'.{}", name, suggestion(name, {seen.begin(), seen.end()}));
    if (value < 0) fail(where, "the dim '{}' cannot be {}.", name, value);
  }
  return names;
}

PlanPort port_of(const detail::State& graph, const detail::State::PortRecord& record, const DimValues& fixed,
                 Expressions& expressions, Where where) {
  Net alone{.primitives = {graph.net[record.value]}};
  Primitive& value = alone.primitives[0];
  for (Dim& dim : value.shape) dim = dim.substitute(fixed);
  value.format = format_of(record.layout, value.dtype, value.rank(), where);
  PlanPort port{.tensor = expressions.tensor(dense(alone, 0)),
                .layout = record.layout,
                .bytes = expressions(dense_bytes(value))};
  port.tensor.name = record.name;
  return port;
}

std::vector<Assumption> assumptions_of(const Net& net, Expressions& expressions) {
  std::vector<Assumption> assumptions;
  std::set<std::tuple<Dim, bool, Dim>> seen;
  for (const auto& [left, kind, right, claim] : net.requirements) {
    const bool equal = kind == Requirement::Kind::equal;
    if (!seen.emplace(left, equal, right).second) continue;
    assumptions.push_back(
        {fmt::format("{}: {} {} {}", claim, to_string(left), equal ? "==" : "<=", to_string(right)),
         HostExpr::binary(equal ? HostExpr::Op::equal : HostExpr::Op::less_equal, expressions(left),
                          expressions(right))});
  }
  return assumptions;
}

}  // namespace

Plan plan(const Graph& graph, const Target& target, const PlanOptions& options, Where where) {
  const detail::State& state = graph.state();
  if (state.outputs.empty()) fail(where, "the graph has no output. Name one with Graph::output.");
  Plan result{.target = target, .dims = run_time_dims(state, options.dims, where)};
  Expressions expressions(result.dims, where);
  Net net = fix_dims(state.net, options.dims, where);
  result.assumptions = assumptions_of(net, expressions);
  for (const detail::State::PortRecord& input : state.inputs) {
    PlanTensor& tensor =
        result.inputs.emplace_back(port_of(state, input, options.dims, expressions, where)).tensor;
    tensor.place = PlanTensor::Place::input;
    tensor.index = static_cast<int>(result.inputs.size()) - 1;
  }
  std::vector<Format> formats;
  for (const detail::State::PortRecord& output : state.outputs) {
    PlanTensor& tensor =
        result.outputs.emplace_back(port_of(state, output, options.dims, expressions, where)).tensor;
    tensor.place = PlanTensor::Place::output;
    tensor.index = static_cast<int>(formats.size());
    formats.push_back(format_of(output.layout, tensor.dtype, static_cast<int>(tensor.dims.size()), where));
  }

  if (options.fuse) net = recognise(net);
  if (options.fuse && !target.cpu) net = split_rows(net, target);
  write_steps(state, arrange(net, target, formats), options, expressions, result, where);
  return result;
}

}  // namespace ckw::graph
