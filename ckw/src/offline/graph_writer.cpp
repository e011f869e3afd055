// From a Graph to a graph file.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <map>

#include "ckw/offline/graph_file.h"
#include "core/carriers.h"
#include "offline/files.h"
#include "offline/graph_format.h"
#include "offline/names.h"

namespace ckw::offline {
namespace {

using namespace graph;

constexpr std::int64_t most_inline_elements = 64;

Json dim_json(const Dim& dim);

/// A chain of one associative op is one list.
void append_operands(const Dim::Form& form, Json::List& list) {
  for (const Dim& operand : form.operands) {
    const Dim::Form inner = operand.form();
    const bool chains =
        inner.op == form.op && (form.op == Dim::Form::Op::add || form.op == Dim::Form::Op::mul);
    if (chains) {
      append_operands(inner, list);
    } else {
      list.push_back(dim_json(operand));
    }
  }
}

Json dim_json(const Dim& dim) {
  const Dim::Form form = dim.form();
  if (form.op == Dim::Form::Op::constant) return form.constant;
  if (form.op == Dim::Form::Op::name) return form.name;
  Json::List operands;
  append_operands(form, operands);
  const std::string_view key = dim_ops[static_cast<int>(form.op) - static_cast<int>(Dim::Form::Op::add)];
  return Json::Object{{std::string(key), std::move(operands)}};
}

Json dims_json(const Dims& dims) {
  Json::List list;
  for (const Dim& dim : dims) list.push_back(dim_json(dim));
  return list;
}

/// With the fewest digits that give the same f32 again.
Number shortened(Number number) {
  const std::string digits = fmt::format("{}", static_cast<float>(number.real()));
  double value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return Number(value).to_bits(f32) == number.to_bits(f32) ? value : number;
}

Json elements_json(const NpyArray& array) {
  const DType dtype = array.desc.dtype();
  Json::List list;
  for (std::int64_t i = 0; i < array.desc.elements(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &array.bytes[i * size_of(dtype)], size_of(dtype));
    const Number number = Number::from_bits(dtype, bits);
    list.emplace_back(dtype == f32 || dtype == f16 ? shortened(number) : number);
  }
  return array.desc.rank() == 0 ? list[0] : Json(std::move(list));
}

/// Stores a constant, and gives the name of its file.
using Store = std::function<std::string(const NpyArray&)>;

Json constant_json(const Constant& constant, const Store& store) {
  std::vector<std::int64_t> dims;
  for (const Dim& dim : constant.value.shape()) dims.push_back(dim.as_constant().value());
  const TensorDesc desc(constant.value.dtype(), dims);
  Json::Object object{{"dtype", to_string(desc.dtype())}, {"shape", dims_json(constant.value.shape())}};
  if (is_128_bit(desc.dtype())) {
    object.emplace_back("hex", fmt::format("{:02x}", fmt::join(constant.bytes.data, "")));
  } else if (store && desc.elements() > most_inline_elements) {
    object.emplace_back("file", store(for_numpy(desc, constant.bytes.data)));
  } else {
    object.emplace_back("value", elements_json(for_numpy(desc, constant.bytes.data)));
  }
  return object;
}

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, Where where) : graph_(graph), where_(where) {
    // Ports keep their names, so they choose first.
    for (const Port& port : graph.inputs()) names_.emplace(port.value.id(), distinct_.take(port.name));
    for (const Port& port : graph.outputs()) name(port.value, port.name);
  }

  std::string write(const Store& store) {
    Json::List nodes = nodes_json();
    Json::Object constants;
    for (const Constant& constant : graph_.constants())
      constants.emplace_back(name(constant.value, "constant"), constant_json(constant, store));
    Json::List requirements = requirements_json();

    Json::Object root{{"version", graph_file_version}, {"inputs", inputs_json()}};
    if (!constants.empty()) root.emplace_back("constants", std::move(constants));
    if (!requirements.empty()) root.emplace_back("require", std::move(requirements));
    root.emplace_back("nodes", std::move(nodes));
    root.emplace_back("outputs", outputs_json());
    std::string text = print_json(std::move(root), where_);
    // Refuses a file that is past a limit of the reader.
    static_cast<void>(parse_json(text, "the graph as JSON", where_));
    return text;
  }

 private:
  const std::string& name(const Value& value, const std::string& otherwise) {
    const auto [at, added] = names_.try_emplace(value.id());
    if (added) at->second = distinct_.take(value.name().empty() ? otherwise : value.name());
    return at->second;
  }

  Json::List names(const Values& values, const std::string& otherwise) {
    Json::List list;
    for (const Value& value : values) list.emplace_back(name(value, otherwise));
    return list;
  }

  Json::Object inputs_json() const {
    Json::Object inputs;
    for (const Port& port : graph_.inputs()) {
      Json::Object input{{"dtype", to_string(port.value.dtype())}, {"shape", dims_json(port.value.shape())}};
      if (!port.layout.empty()) input.emplace_back("layout", port.layout);
      inputs.emplace_back(port.name, std::move(input));
    }
    return inputs;
  }

  Json::List requirements_json() const {
    Json::List list;
    for (const Requirement& each : graph_.requirements()) {
      const std::string key(requirement_keys[static_cast<int>(each.kind)]);
      list.emplace_back(Json::Object{{key, dims_json({each.left, each.right})}, {"claim", each.claim}});
    }
    return list;
  }

  Json::List nodes_json() {
    Json::List list;
    for (const Node& node : graph_.nodes()) {
      if (node.is_user_function)
        fail(where_, "the node '{}' is a C++ function, which a graph file cannot hold.", node.op);
      Json::Object object{{"op", node.op}, {"in", names(node.inputs, "constant")}};
      Json::List results = names(node.outputs, node.op);
      object.emplace_back("out", results.size() == 1 ? results[0] : Json(results));
      for (const auto& [key, attribute] : node.attributes) object.emplace_back(key, to_json(attribute));
      list.emplace_back(std::move(object));
    }
    return list;
  }

  Json::List outputs_json() const {
    Json::List list;
    for (const Port& port : graph_.outputs()) {
      const std::string& from = names_.at(port.value.id());
      list.push_back(from == port.name ? Json(from)
                                       : Json(Json::Object{{"name", port.name}, {"from", from}}));
    }
    return list;
  }

  const Graph& graph_;
  Where where_;
  DistinctNames distinct_;
  std::map<int, std::string> names_;
};

}  // namespace

Json to_json(const Attribute& attribute) {
  if (const auto* flag = std::get_if<bool>(&attribute.value)) return *flag;
  if (const auto* real = std::get_if<double>(&attribute.value)) return *real;
  if (const auto* text = std::get_if<std::string>(&attribute.value)) return *text;
  if (const auto* dim = std::get_if<Dim>(&attribute.value)) return dim_json(*dim);
  return dims_json(std::get<Dims>(attribute.value));
}

std::string print_graph(const Graph& graph, Where where) { return GraphWriter(graph, where).write({}); }

void write_graph(const std::string& path, const Graph& graph, Where where) {
  const std::optional<Path> file = replaceable_file(path);
  // Nothing can go beside a pipe or a device.
  if (!file) {
    save_text(path, print_graph(graph, where), where);
    return;
  }
  // A file is named by its content, so that none of an earlier graph changes before that graph is replaced.
  const auto store = [&](const NpyArray& array) {
    const std::string name =
        fmt::format("{}.{}.npy", Path(path).stem().string(),
                    Checksum().add(to_string(array.desc)).add(as_text(array.bytes)).text());
    save_npy((Path(path).parent_path() / name).string(), array, where);
    // The graph may be read through a link to it, or by its own name.
    std::error_code ignored;
    if (!std::filesystem::equivalent(Path(path).parent_path() / name, file->parent_path() / name, ignored))
      save_npy((file->parent_path() / name).string(), array, where);
    return name;
  };
  save_text(path, GraphWriter(graph, where).write(store), where);
}

}  // namespace ckw::offline
