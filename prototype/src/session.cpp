#include "ckw/onnx/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <vector>

namespace ckw::onnx {
namespace {

std::vector<TensorView> in_order(const Tensors& tensors, const std::vector<graph::PlanPort>& ports,
                                 std::string_view kind, Where where) {
  std::vector<std::string_view> names;
  names.reserve(ports.size());
  for (const graph::PlanPort& port : ports) names.emplace_back(port.tensor.name);
  for (const auto& [name, tensor] : tensors) {
    if (std::ranges::count(names, name) > 0) continue;
    throw Error(ErrorKind::usage,
                fmt::format("the session has no {} '{}'.{}", kind, name, graph::suggestion(name, names)),
                where);
  }
  std::vector<TensorView> ordered;
  for (const std::string_view name : names) {
    const auto found = tensors.find(name);
    if (found == tensors.end()) {
      throw Error(ErrorKind::usage, fmt::format("the {} '{}' is missing.", kind, name), where);
    }
    ordered.push_back(found->second);
  }
  return ordered;
}

}  // namespace

// Nothing else holds the graph, so each weight's pages are given back as soon as it is on the device.
Session::Session(const Device& device, const Model& model, const SessionOptions& options, Where where)
    : executable_(graph::compile(model.to_graph(options.import, where), device, options.compile, where)) {}

void Session::run(const Tensors& inputs, const Tensors& outputs, Where where) const {
  const graph::Plan& plan = executable_.plan();
  const std::vector<TensorView> ordered = in_order(inputs, plan.inputs, "input", where);
  executable_.run(ordered, in_order(outputs, plan.outputs, "output", where), where);
}

Tensors Session::operator()(const Tensors& inputs, Where where) const {
  Tensors outputs = new_outputs(inputs, where);
  run(inputs, outputs, where);
  return outputs;
}

Tensors Session::new_outputs(const Tensors& inputs, Where where) const {
  const graph::Plan& plan = executable_.plan();
  const std::vector<TensorView> views =
      executable_.new_outputs(in_order(inputs, plan.inputs, "input", where), where);
  Tensors outputs;
  for (std::size_t i = 0; i < views.size(); ++i) outputs.emplace(plan.outputs[i].tensor.name, views[i]);
  return outputs;
}

}  // namespace ckw::onnx
