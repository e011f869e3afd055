// A plan in words, and as a Graphviz picture.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "ckw/graph/plan.h"

namespace ckw::graph {
namespace {

bool writes(const Plan& plan, const Step& step, std::size_t argument) {
  return plan.kernels[step.kernel].parameters[argument].kind != Parameter::Kind::input;
}

std::vector<std::string> tensor_names(const Plan& plan, const Step& step, bool written) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < step.arguments.size(); ++i) {
    const std::optional<PlanTensor>& tensor = step.arguments[i].tensor;
    if (tensor && writes(plan, step, i) == written && std::ranges::count(names, tensor->name) == 0)
      names.push_back(tensor->name);
  }
  return names;
}

std::string indented(std::string_view text) {
  std::string result;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    result += fmt::format("      {}\n", text.substr(start, end - start));
    start = end + 1;
  }
  return result;
}

std::string explain_steps(const Plan& plan, const std::vector<Step>& steps, std::string_view heading,
                          bool reports) {
  std::string text;
  for (std::size_t number = 0; number < steps.size(); ++number) {
    const Step& step = steps[number];
    const Kernel& kernel = plan.kernels[step.kernel];
    text += fmt::format("\n{} {}: {}\n", heading, number, kernel.entry);
    if (!step.nodes.empty()) text += fmt::format("  nodes:  {}\n", fmt::join(step.nodes, ", "));
    text += fmt::format("  reads:  {}\n  writes: {}\n", fmt::join(tensor_names(plan, step, false), ", "),
                        fmt::join(tensor_names(plan, step, true), ", "));
    for (const std::string& reason : step.reasons) text += fmt::format("  {}\n", reason);
    if (reports) text += "  report:\n" + indented(to_string(kernel.report));
  }
  return text;
}

/// For a quoted Graphviz label.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    if (letter == '&') {
      result += "&amp;";
    } else {
      result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return result;
}

}  // namespace

std::string explain(const Plan& plan, bool reports) {
  std::string text = fmt::format(
      "Plan for {}. Launches a run: {}. Setup launches: {}. Kernels: {}. Scratch slots: {}.\n",
      plan.target.name, plan.steps.size(), plan.setup.size(), plan.kernels.size(), plan.slots.size());
  if (!plan.dims.empty()) text += fmt::format("Run-time dims: {}.\n", fmt::join(plan.dims, ", "));
  for (const Assumption& assumption : plan.assumptions)
    text += fmt::format("Needs that, {}.\n", assumption.text);
  return text + explain_steps(plan, plan.setup, "Setup", reports) +
         explain_steps(plan, plan.steps, "Step", reports);
}

std::string to_graphviz(const Plan& plan) {
  std::string text = "digraph plan {\n  node [shape=box];\n";
  // What wrote each place last.
  std::map<std::pair<PlanTensor::Place, int>, std::string> writers;
  for (const PlanPort& port : plan.inputs) {
    const std::string& node = writers[{port.tensor.place, port.tensor.index}] =
        fmt::format("input{}", port.tensor.index);
    text += fmt::format("  {} [shape=ellipse, label=\"{}\"];\n", node, escaped(port.tensor.name));
  }
  for (std::size_t number = 0; number < plan.steps.size(); ++number) {
    const Step& step = plan.steps[number];
    const std::string node = fmt::format("step{}", number);
    std::string label = escaped(plan.kernels[step.kernel].entry) + "\\n";
    for (const std::string& line : step.nodes) label += escaped(line) + "\\l";
    for (const std::string& line : step.reasons) label += "(" + escaped(line) + ")\\l";
    text += fmt::format("  {} [label=\"{}\"];\n", node, label);
    std::set<std::pair<PlanTensor::Place, int>> seen;
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
      const std::optional<PlanTensor>& tensor = step.arguments[i].tensor;
      if (!tensor || tensor->place == PlanTensor::Place::constant ||
          !seen.emplace(tensor->place, tensor->index).second)
        continue;
      std::string& writer = writers[{tensor->place, tensor->index}];
      if (!writer.empty() && plan.kernels[step.kernel].parameters[i].kind != Parameter::Kind::output)
        text += fmt::format("  {} -> {} [label=\"{}\"];\n", writer, node, escaped(tensor->name));
      if (writes(plan, step, i)) writer = node;
    }
  }
  for (const PlanPort& port : plan.outputs) {
    text += fmt::format("  output{} [shape=ellipse, label=\"{}\"];\n", port.tensor.index,
                        escaped(port.tensor.name));
    const std::string& writer = writers[{port.tensor.place, port.tensor.index}];
    if (!writer.empty()) text += fmt::format("  {} -> output{};\n", writer, port.tensor.index);
  }
  return text + "}\n";
}

}  // namespace ckw::graph
