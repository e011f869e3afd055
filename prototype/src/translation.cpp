#include "translation.h"

#include <algorithm>
#include <map>

#include "ckw/host_data.h"
#include "operators/table.h"

namespace ckw::onnx {
namespace {

using Body = std::shared_ptr<const file::Graph>;
using Verdict = NodeSupport::Verdict;

/// Thrown on reading a value that an unsupported node or input should have given.
struct Unavailable : std::exception {};

class Scope {
 public:
  explicit Scope(const Scope* outer = nullptr) : outer_(outer) {}

  void define(const std::string& name, std::optional<Operand> operand) {
    if (operand) operand->name(name);
    if (!operands_.emplace(name, std::move(operand)).second) invalid("'{}' is defined twice", name);
  }

  const std::optional<Operand>& find(const std::string& name) const {
    if (const auto found = operands_.find(name); found != operands_.end()) return found->second;
    if (outer_ == nullptr) invalid("'{}' is read, but nothing before defines it", name);
    return outer_->find(name);
  }

  const Operand& at(const std::string& name) const {
    const std::optional<Operand>& operand = find(name);
    if (!operand) throw Unavailable();
    return *operand;
  }

 private:
  const Scope* outer_;
  std::map<std::string, std::optional<Operand>> operands_;
};

/// An error of the graph names a line of the translation, which is of no use to the model's owner.
std::string_view without_place(const Error& error) {
  const std::string_view text = error.what();
  return text.substr(text.find(": ") + 2);
}

void check_options(const file::Graph& model, const ImportOptions& options) {
  std::vector<std::string_view> inputs;
  std::set<std::string> dims;
  for (const file::Declaration& input : model.inputs) {
    inputs.emplace_back(input.name);
    for (const Dim& dim : input.shape.value_or(Dims{})) {
      if (!dim.as_constant()) dims.insert(dim.form().name);
    }
  }
  for (const auto& [name, value] : options.dims) {
    if (!dims.contains(name)) {
      invalid("no input has a dim '{}'.{}", name, graph::suggestion(name, {dims.begin(), dims.end()}));
    }
    if (value < 0) invalid("the dim '{}' cannot be {}", name, value);
  }
  for (const auto& [name, value] : options.values) {
    if (std::ranges::count(inputs, name) == 0) {
      invalid("there is no input '{}'.{}", name, graph::suggestion(name, inputs));
    }
  }
}

Operand given_value(const file::Declaration& input, const Dims& shape, const NpyArray& given) {
  const Integers dims(given.desc.dims().begin(), given.desc.dims().end());
  const auto agree = [](const Dim& dim, std::int64_t size) {
    return dim.as_constant().value_or(size) == size;
  };
  if (!std::ranges::equal(shape, dims, agree)) {
    invalid("the input '{}' has the shape {}, but its value is {}", input.name, to_string(shape),
            to_string(given.desc));
  }
  const TensorDesc desc(*input.dtype, dims);
  std::vector<std::byte> bytes(desc.end_byte());
  copy_elements(given.desc, given.bytes, desc, bytes);
  return Operand(file::Tensor{desc.dtype(), dims, graph::Bytes::from(std::move(bytes))});
}

class Translator {
 public:
  Translator(const file::Graph& model, const ImportOptions& options) : model_(&model), options_(&options) {}

  Translation run() && {
    check_options(*model_, *options_);
    Scope scope;
    add_inputs(scope);
    add_initializers(*model_, scope);
    for (const file::Node& node : model_->nodes) result_.nodes.push_back(add_node(node, scope));
    if (model_->outputs.empty()) invalid("the model has no outputs");
    for (const file::Declaration& output : model_->outputs) add_output(output, scope);
    for (const auto& [what, places] : obstacles_) {
      const std::string others = places.size() > 1 ? fmt::format(" and {} more", places.size() - 1) : "";
      result_.obstacles.push_back(fmt::format("{} (at '{}'{})", what, places[0], others));
    }
    return std::move(result_);
  }

 private:
  Dims shape_of(const file::Declaration& declared) const {
    Dims shape = *declared.shape;
    for (Dim& dim : shape) dim = dim.substitute(options_->dims);
    return shape;
  }

  void add_inputs(Scope& scope) {
    const std::set<std::string> needed = needed_values(*model_);
    for (const file::Declaration& input : model_->inputs) {
      std::optional<Operand> operand;
      if (!input.missing.empty()) {
        obstacles_[input.missing].push_back(input.name);
      } else if (const auto given = options_->values.find(input.name); given != options_->values.end()) {
        operand = given_value(input, shape_of(input), given->second);
      } else {
        operand = result_.graph.input(input.name, *input.dtype, shape_of(input));
        if (needed.contains(input.name)) {
          obstacles_["an input that decides a shape, unless its value is given"].push_back(input.name);
        }
      }
      scope.define(input.name, operand);
    }
  }

  void add_initializers(const file::Graph& body, Scope& scope) {
    for (const auto& [name, tensor] : body.initializers) {
      if (!tensor.missing.empty()) obstacles_[tensor.missing].push_back(name);
      scope.define(name, tensor.missing.empty() ? std::optional(Operand(tensor)) : std::nullopt);
    }
  }

  void add_output(const file::Declaration& output, const Scope& scope) {
    const std::optional<Operand>& operand = scope.find(output.name);
    if (!obstacles_.empty()) return;
    if (output.dtype && *output.dtype != operand->dtype()) {
      invalid("the output '{}' is declared as {}, but is {}", output.name, to_string(*output.dtype),
              to_string(operand->dtype()));
    }
    result_.graph.output(output.name, operand->value(result_.graph));
  }

  NodeSupport add_node(const file::Node& node, Scope& scope) {
    NodeSupport support{node.name, node.op};
    std::vector<Operand> results;
    try {
      results = results_of(node, scope);
    } catch (const Unavailable&) {
      support.verdict = Verdict::unchecked;
    } catch (const Missing& missing) {
      support = {node.name, node.op, Verdict::unsupported, missing.what()};
      obstacles_[fmt::format("{}: {}", node.op, missing.what())].push_back(node.name);
    } catch (const Invalid& fault) {
      invalid("the {} node '{}': {}", node.op, node.name, fault.what());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::usage) throw;
      invalid("the {} node '{}': {}", node.op, node.name, without_place(error));
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      scope.define(node.outputs[i], i < results.size() ? std::optional(results[i]) : std::nullopt);
    }
    return support;
  }

  std::vector<Operand> results_of(const file::Node& node, const Scope& scope) {
    const auto entry = operator_table().find(node.op);
    const bool is_branch = node.op == branch_operator;
    if (entry == operator_table().end() && !is_branch) unsupported("the operator");
    if (node.opset < 1) invalid("the model imports no opset of ONNX's own domain");
    if (node.opset > newest_opset || (!is_branch && node.opset < entry->second.since)) {
      unsupported("opset {}", node.opset);
    }

    std::vector<std::optional<Operand>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(scope.at(name)));
    }
    Call call(result_.graph, node, std::move(inputs));
    std::vector<Operand> results = is_branch ? branch(call, scope) : entry->second.translate(call).operands;
    call.finish();
    for (int output = static_cast<int>(results.size()); output < call.output_count(); ++output) {
      if (call.wants(output)) unsupported("output {}", output);
    }
    return results;
  }

  /// The condition is known, so only one branch becomes part of the graph.
  std::vector<Operand> branch(Call& call, const Scope& outer) {
    const Body& first = call.get<Body>("then_branch");
    const Body& second = call.get<Body>("else_branch");
    const file::Graph& taken = call.integer(0) != 0 ? *first : *second;
    Scope scope(&outer);
    add_initializers(taken, scope);
    for (const file::Node& node : taken.nodes) {
      const NodeSupport inner = add_node(node, scope);
      if (inner.verdict == Verdict::unsupported) unsupported("a branch that has such a {}", inner.op);
    }
    std::vector<Operand> results;
    results.reserve(taken.outputs.size());
    for (const file::Declaration& output : taken.outputs) results.push_back(scope.at(output.name));
    return results;
  }

  const file::Graph* model_;
  const ImportOptions* options_;
  Translation result_;
  /// Where each thing that is unsupported occurs.
  std::map<std::string, std::vector<std::string>> obstacles_;
};

void add_needs(const file::Graph& body, std::set<std::string>& needed);

void add_branch_needs(const file::Node& node, bool results_needed, std::set<std::string>& needed) {
  needed.insert(node.inputs.begin(), node.inputs.end());
  for (const auto& [name, attribute] : node.attributes) {
    const Body* body = std::get_if<Body>(&attribute);
    if (body == nullptr) continue;
    for (const file::Declaration& output : (*body)->outputs) {
      if (results_needed) needed.insert(output.name);
    }
    add_needs(**body, needed);
  }
}

void add_needs(const file::Graph& body, std::set<std::string>& needed) {
  const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
  for (std::size_t i = body.nodes.size(); i-- > 0;) {
    const file::Node& node = body.nodes[i];
    const bool results_needed = std::ranges::any_of(node.outputs, is_needed);
    if (node.op == branch_operator) add_branch_needs(node, results_needed, needed);
    const auto entry = operator_table().find(node.op);
    if (entry == operator_table().end()) continue;
    if (results_needed && entry->second.folds) needed.insert(node.inputs.begin(), node.inputs.end());
    for (const std::size_t input : entry->second.known_inputs) {
      if (input < node.inputs.size()) needed.insert(node.inputs[input]);
    }
  }
}

}  // namespace

Translation translate(const file::Graph& model, const ImportOptions& options) try {
  return Translator(model, options).run();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::usage) throw;
  invalid("{}", without_place(error));
}

std::set<std::string> needed_values(const file::Graph& model) {
  std::set<std::string> needed;
  add_needs(model, needed);
  return needed;
}

}  // namespace ckw::onnx
