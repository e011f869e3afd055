// Inlines the functions that a model defines for itself.
#include <utility>

#include "fault.h"
#include "file/file.h"

namespace ckw::onnx::file {
namespace {

constexpr int max_call_depth = 64;
/// Each call copies its function, so a small file could ask for any amount.
constexpr std::size_t max_copied_mib = 512;

// Roughly what a copy takes, in bytes.
std::size_t weight(const std::string& text) { return sizeof(std::string) + text.size(); }
std::size_t weight(std::int64_t) { return sizeof(std::int64_t); }
std::size_t weight(double) { return sizeof(double); }

template <typename T>
std::size_t weight(const std::vector<T>& items) {
  std::size_t total = 0;
  for (const T& item : items) total += weight(item);
  return total;
}

std::size_t weight(const Attribute& attribute) {
  std::size_t held = 0;
  if (const auto* text = std::get_if<std::string>(&attribute)) held = weight(*text);
  if (const auto* integers = std::get_if<Integers>(&attribute)) held = weight(*integers);
  if (const auto* reals = std::get_if<std::vector<double>>(&attribute)) held = weight(*reals);
  if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute)) held = weight(*texts);
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) held = weight(tensor->dims);
  return sizeof(Attribute) + held;
}

/// What the names and attributes in a function's body stand for in one call.
struct Frame {
  /// Keeps the values of this call apart from all others.
  std::string prefix;
  std::map<std::string, std::string> names;
  Attributes attributes;
  int depth = 0;
};

class Inliner {
 public:
  explicit Inliner(const std::map<std::string, Function>& functions) : functions_(&functions) {}

  void add(const std::vector<Node>& nodes, const Frame& frame, std::vector<Node>& out) {
    for (const Node& original : nodes) {
      if (++count_ > graph::max_graph_nodes)
        unsupported("more than max_graph_nodes, {}, nodes", graph::max_graph_nodes);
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
  void spend(std::size_t bytes) {
    copied_ += bytes;
    if (copied_ > max_copied_mib << 20U)
      unsupported("nodes and calls of functions that take more than {} MiB", max_copied_mib);
  }

  std::string renamed(const Frame& frame, const std::string& inner) {
    const auto found = frame.names.find(inner);
    std::string name = found != frame.names.end() ? found->second
                       : inner.empty()            ? inner
                                                  : frame.prefix + inner;
    spend(weight(name));
    return name;
  }

  Frame frame_of(const Node& call, const Function& function, int depth) {
    if (depth > max_call_depth) invalid("the function {} calls itself", call.op);
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      invalid("a call of the function {} has too many inputs or outputs", call.op);
    }
    spend(weight(function.inputs) + weight(function.outputs));
    for (const auto& [name, value] : function.defaults) spend(weight(name) + weight(value));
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
    for (const std::string& name : original.inputs) node.inputs.push_back(renamed(frame, name));
    for (const std::string& name : original.outputs) node.outputs.push_back(renamed(frame, name));
    spend(weight(node.name) + weight(node.op));
    const auto keep = [&](const std::string& name, const Attribute& value) {
      spend(weight(name) + weight(value));
      node.attributes.emplace(name, value);
    };
    for (const auto& [name, attribute] : original.attributes) {
      if (const auto* reference = std::get_if<Reference>(&attribute)) {
        const auto given = frame.attributes.find(reference->name);
        if (given != frame.attributes.end()) keep(name, given->second);
      } else if (const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
        keep(name, std::make_shared<const Graph>(bound(**body, frame)));
      } else {
        keep(name, attribute);
      }
    }
    return node;
  }

  Graph bound(const Graph& original, const Frame& frame) {
    // Of a branch's ports, only the names are read.
    Graph graph;
    spend(sizeof(Graph) + sizeof(Declaration) * (original.inputs.size() + original.outputs.size()));
    for (const Declaration& input : original.inputs) graph.inputs.push_back({renamed(frame, input.name)});
    for (const Declaration& output : original.outputs) graph.outputs.push_back({renamed(frame, output.name)});
    for (const auto& [name, tensor] : original.initializers) {
      spend(sizeof(Tensor) + weight(tensor.dims));
      graph.initializers[renamed(frame, name)] = tensor;
    }
    add(original.nodes, frame, graph.nodes);
    return graph;
  }

  const std::map<std::string, Function>* functions_;
  int count_ = 0;
  std::size_t copied_ = 0;
};

}  // namespace

void inline_functions(Graph& graph, const std::map<std::string, Function>& functions) {
  std::vector<Node> nodes;
  Inliner(functions).add(graph.nodes, {}, nodes);
  graph.nodes = std::move(nodes);
}

}  // namespace ckw::onnx::file
