// Inlines the functions that a model defines for itself.
#include <utility>

#include "fault.h"
#include "file/file.h"

namespace ckw::onnx::file {
namespace {

constexpr int max_call_depth = 64;

/// What the names and attributes in a function's body stand for in one call.
struct Frame {
  /// Keeps the values of this call apart from all others.
  std::string prefix;
  std::map<std::string, std::string> names;
  Attributes attributes;
  int depth = 0;

  std::string name(const std::string& inner) const {
    const auto found = names.find(inner);
    return found != names.end() ? found->second : inner.empty() ? inner : prefix + inner;
  }
};

class Inliner {
 public:
  explicit Inliner(const std::map<std::string, Function>& functions) : functions_(&functions) {}

  void add(const std::vector<Node>& nodes, const Frame& frame, std::vector<Node>& out) {
    for (const Node& original : nodes) {
      if (++count_ > graph::max_graph_nodes) unsupported("more than {} nodes", graph::max_graph_nodes);
      Node node = bound(original, frame);
      const auto function = functions_->find(node.op);
      if (function == functions_->end()) {
        out.push_back(std::move(node));
      } else {
        add(function->second.nodes, frame_of(node, function->second, frame.depth + 1), out);
      }
    }
  }

 private:
  Frame frame_of(const Node& call, const Function& function, int depth) const {
    if (depth > max_call_depth) invalid("the function {} calls itself", call.op);
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      invalid("a call of the function {} has too many inputs or outputs", call.op);
    }
    Frame frame{fmt::format("{}#{}/", call.op, count_), {}, call.attributes, depth};
    frame.attributes.insert(function.defaults.begin(), function.defaults.end());
    for (std::size_t i = 0; i < function.inputs.size(); ++i) {
      frame.names[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (!call.outputs[i].empty()) frame.names.emplace(function.outputs[i], call.outputs[i]);
    }
    return frame;
  }

  Node bound(const Node& original, const Frame& frame) {
    Node node{frame.prefix + original.name, original.op, original.opset, {}, {}, {}};
    for (const std::string& name : original.inputs) node.inputs.push_back(frame.name(name));
    for (const std::string& name : original.outputs) node.outputs.push_back(frame.name(name));
    for (const auto& [name, attribute] : original.attributes) {
      if (const auto* reference = std::get_if<Reference>(&attribute)) {
        const auto given = frame.attributes.find(reference->name);
        if (given != frame.attributes.end()) node.attributes.emplace(name, given->second);
      } else if (const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
        node.attributes.emplace(name, std::make_shared<const Graph>(bound(**body, frame)));
      } else {
        node.attributes.emplace(name, attribute);
      }
    }
    return node;
  }

  Graph bound(const Graph& original, const Frame& frame) {
    Graph graph{original.inputs, original.outputs, {}, {}};
    for (Declaration& input : graph.inputs) input.name = frame.name(input.name);
    for (Declaration& output : graph.outputs) output.name = frame.name(output.name);
    for (const auto& [name, tensor] : original.initializers) graph.initializers[frame.name(name)] = tensor;
    add(original.nodes, frame, graph.nodes);
    return graph;
  }

  const std::map<std::string, Function>* functions_;
  int count_ = 0;
};

}  // namespace

void inline_functions(Graph& graph, const std::map<std::string, Function>& functions) {
  std::vector<Node> nodes;
  Inliner(functions).add(graph.nodes, {}, nodes);
  graph.nodes = std::move(nodes);
}

}  // namespace ckw::onnx::file
