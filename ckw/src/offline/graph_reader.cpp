// From a graph file to a Graph. The graph's own checks do most of the refusing; this adds the place.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cstring>
#include <map>
#include <set>
#include <tuple>

#include "ckw/graph/functions.h"
#include "ckw/offline/graph_file.h"
#include "core/carriers.h"
#include "offline/files.h"
#include "offline/graph_format.h"
#include "offline/json.h"

namespace ckw::offline {
namespace {

using namespace graph;

/// The items of a list, or else the value alone.
std::vector<Field> one_or_more(const Field& field) {
  return field.is<Json::List>() ? field.list() : std::vector{field};
}

DType read_dtype(const Field& field) {
  const std::string& name = field.text();
  return field.blame([&] { return dtype_named(name); });
}

std::vector<std::int64_t> read_integers(const Field& field) {
  std::vector<std::int64_t> integers;
  for (const Field& item : field.list()) integers.push_back(item.integer());
  return integers;
}

/// The lengths of the first list at each level.
std::vector<std::int64_t> shape_of(const Json& json) {
  std::vector<std::int64_t> dims;
  for (const auto* list = std::get_if<Json::List>(&json.value); list != nullptr;) {
    dims.push_back(std::ssize(*list));
    list = list->empty() ? nullptr : std::get_if<Json::List>(&list->front().value);
  }
  return dims;
}

void append_elements(const Field& field, std::span<const std::int64_t> dims, DType dtype,
                     std::vector<std::byte>& bytes) {
  if (!dims.empty()) {
    const std::vector<Field> items = field.list();
    if (std::ssize(items) != dims[0])
      field.refuse(
          fmt::format("expected {} items, as in the first such list, but got {}.", dims[0], items.size()));
    for (const Field& item : items) append_elements(item, dims.subspan(1), dtype, bytes);
    return;
  }
  const Number number = field.number();
  if (!number.fits(dtype)) field.expected(fmt::format("a number that {} can hold", to_string(dtype)));
  const std::array<std::uint64_t, 2> words{number.to_bits(dtype), number.real() < 0 ? ~std::uint64_t{0} : 0};
  const auto element = std::as_bytes(std::span(words)).first(size_of(dtype));
  bytes.insert(bytes.end(), element.begin(), element.end());
}

NpyArray read_elements(const Field& field, DType dtype) {
  const DType held = is_nibble(dtype) ? compute_type(dtype) : dtype;
  const std::vector<std::int64_t> dims = shape_of(field.json());
  std::vector<std::byte> bytes;
  append_elements(field, dims, held, bytes);
  return {field.blame([&] { return TensorDesc(held, dims); }), std::move(bytes)};
}

NpyArray read_hex(const Field& field, const TensorDesc& desc) {
  const std::string& digits = field.text();
  if (digits.size() % 2 != 0 || std::ssize(digits) / 2 != desc.end_byte())
    field.expected(
        fmt::format("two digits for each of the {} bytes of {}", desc.end_byte(), to_string(desc)));
  std::vector<std::byte> bytes(digits.size() / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char* const pair = digits.data() + 2 * i;
    unsigned char byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) field.expected("hexadecimal digits");
    bytes[i] = std::byte{desc.dtype() == boolean ? std::min<unsigned char>(byte, 1) : byte};
  }
  return {desc, std::move(bytes)};
}

/// The same elements in row-major order, as `wanted` has them.
std::vector<std::byte> converted(NpyArray array, const TensorDesc& wanted) {
  if (array.desc == wanted) return std::move(array.bytes);
  if (array.desc.elements() != wanted.elements()) {
    fail(Where::current(), "{} has {} elements, but {} are given.", to_string(wanted), wanted.elements(),
         array.desc.elements());
  }
  std::vector<std::byte> bytes(wanted.end_byte());
  copy_elements({array.desc.dtype(), {wanted.dims().begin(), wanted.dims().end()}}, array.bytes, wanted,
                bytes);
  return bytes;
}

Dim combine(std::string_view op, const Dim& a, const Dim& b) {
  if (op == "add") return a + b;
  if (op == "sub") return a - b;
  if (op == "mul") return a * b;
  if (op == "div") return a / b;
  return op == "min" ? min(a, b) : max(a, b);
}

struct Elements {
  DType dtype = f32;
  std::vector<std::int64_t> shape;
  Bytes bytes;
};

/// Each is a copy, so a small graph file could otherwise ask for any amount of memory.
constexpr int max_forms_of_a_file = 8;

class GraphReader {
 public:
  GraphReader(const JsonFile& file, const GraphText& options) : root_(file), options_(options) {}

  Graph read() {
    if (root_.find("format")) root_.refuse("this is a manifest, not a graph file.");
    if (root_.find("version")) root_.check_version(graph_file_version);
    root_.allow_only(
        {"$schema", "description", "version", "inputs", "constants", "require", "nodes", "outputs"});
    root_.check_version(graph_file_version);
    for (const auto& [name, field] : members("inputs")) define(name, field, read_input(name, field));
    for (const auto& [name, field] : members("constants"))
      define(name, field, read_constant(field).named(name));
    for (const Field& field : items("require")) read_requirement(field);

    const std::vector<Field> nodes = items("nodes");
    if (std::ssize(nodes) > max_graph_nodes)
      root_.at("nodes").refuse(fmt::format("they are past the limit max_graph_nodes, {}.", max_graph_nodes));
    for (const Field& field : nodes) read_node(field);

    const std::vector<Field> outputs = one_or_more(root_.at("outputs"));
    if (outputs.empty()) root_.at("outputs").refuse("a graph needs an output.");
    for (const Field& field : outputs) read_output(field);
    return graph_;
  }

 private:
  /// A file, and any dtype and shape that are given with it.
  using Use = std::tuple<Path, std::string, std::optional<std::vector<std::int64_t>>>;

  std::vector<std::pair<std::string_view, Field>> members(std::string_view key) const {
    if (const auto field = root_.find(key)) return field->members();
    return {};
  }

  std::vector<Field> items(std::string_view key) const {
    if (const auto field = root_.find(key)) return field->list();
    return {};
  }

  void define(std::string_view name, const Field& field, const Value& value) {
    const auto [at, added] = tensors_.try_emplace(name, value, field.json().line);
    if (!added) field.refuse(fmt::format("'{}' is already defined, on line {}.", name, at->second.second));
  }

  bool comes_later(std::string_view name) const {
    return std::ranges::any_of(items("nodes"), [&](const Field& node) {
      const auto out = node.is<Json::Object>() ? node.find("out") : std::nullopt;
      return out && std::ranges::any_of(one_or_more(*out), [&](const Field& result) {
               return result.is<std::string>() && result.text() == name;
             });
    });
  }

  Value tensor(const Field& field) const {
    const std::string& name = field.text();
    if (const auto found = tensors_.find(name); found != tensors_.end()) return found->second.first;
    if (comes_later(name)) field.refuse(fmt::format("'{}' is used before the node that makes it.", name));
    std::vector<std::string_view> names;
    names.reserve(tensors_.size());
    for (const auto& [known, value] : tensors_) names.push_back(known);
    field.refuse(fmt::format("there is no tensor '{:.80}'.{}", name, suggestion(name, names)));
  }

  Dim named_dim(const Field& field) const {
    const std::string& name = field.text();
    if (dims_.contains(name)) return field.blame([&] { return Dim(name); });
    const bool arithmetic = name.find_first_of("+-*/") != std::string::npos;
    field.refuse(fmt::format("no input has the dim '{:.80}'.{}", name,
                             arithmetic ? R"( Arithmetic is written as in {"mul": ["n", 2]}.)"
                                        : suggestion(name, {dims_.begin(), dims_.end()})));
  }

  Dim dim(const Field& field) const {
    if (field.is<Number>()) return field.integer();
    if (field.is<std::string>()) return named_dim(field);
    if (!field.is<Json::Object>() || field.members().size() != 1)
      field.expected(R"(a dim: an integer, a name, or arithmetic such as {"mul": ["n", 2]})");
    field.allow_only({dim_ops.begin(), dim_ops.end()});
    const auto member = field.members()[0];
    const Dims operands = dims(member.second);
    if (operands.size() < 2) field.refuse("arithmetic needs two operands or more.");
    return field.blame([&] {
      Dim result = operands[0];
      for (const Dim& operand : std::span(operands).subspan(1))
        result = combine(member.first, result, operand);
      return result;
    });
  }

  Dims dims(const Field& field) const {
    Dims result;
    for (const Field& item : field.list()) result.push_back(dim(item));
    return result;
  }

  Value read_input(std::string_view name, const Field& field) {
    field.allow_only({"dtype", "shape", "layout"});
    const DType dtype = read_dtype(field.at("dtype"));
    for (const Field& item : field.at("shape").list()) {
      if (item.is<std::string>()) dims_.insert(item.text());
      if (!item.is<std::string>() && (!item.is<Number>() || item.integer() < 0))
        item.expected("a size, or the name of a run-time dim");
    }
    const Dims shape = dims(field.at("shape"));
    const std::string layout = field.find("layout") ? field.at("layout").text() : "";
    return field.blame([&] { return graph_.input(name, dtype, shape, layout); });
  }

  NpyArray load(const Field& field) const {
    const std::string& path = field.text();
    if (!stays_inside(path)) field.expected("a relative path inside the folder of the graph file");
    if (!options_.load) field.refuse("a graph that is given as text has no folder to read files from.");
    return field.blame([&] { return options_.load(path); });
  }

  Elements elements_of(const Field& field) const {
    const auto value = field.find("value"), file = field.find("file"), hex = field.find("hex");
    std::optional<NpyArray> array;
    if (file) array = load(*file);
    const DType dtype = file && !field.find("dtype") ? array->desc.dtype() : read_dtype(field.at("dtype"));
    if (value) array = read_elements(*value, dtype);
    const std::vector<std::int64_t> shape =
        array && !field.find("shape") ? std::vector(array->desc.dims().begin(), array->desc.dims().end())
                                      : read_integers(field.at("shape"));
    const TensorDesc desc = field.blame([&] { return TensorDesc(dtype, shape); });
    if (hex) array = read_hex(*hex, desc);
    return {dtype, shape, field.blame([&] { return Bytes::from(converted(std::move(*array), desc)); })};
  }

  /// Constants that take the same from one file share it.
  const Elements& elements_in_file(const Field& field) {
    const auto dtype = field.find("dtype"), shape = field.find("shape");
    const Use use(Path(field.at("file").text()).lexically_normal(), dtype ? dtype->text() : "",
                  shape ? std::optional(read_integers(*shape)) : std::nullopt);
    if (const auto found = from_files_.find(use); found != from_files_.end()) return found->second;
    if (++forms_[std::get<Path>(use)] > max_forms_of_a_file)
      field.refuse(
          fmt::format("one file may be read with at most {} types and shapes.", max_forms_of_a_file));
    return from_files_[use] = elements_of(field);
  }

  Value read_constant(const Field& field) {
    field.allow_only({"dtype", "shape", "value", "file", "hex"});
    const bool in_file = field.find("file").has_value();
    if (field.find("value").has_value() + in_file + field.find("hex").has_value() != 1)
      field.refuse("a constant needs exactly one of the keys value, file and hex.");
    const Elements elements = in_file ? elements_in_file(field) : elements_of(field);
    return field.blame([&] { return graph_.constant(elements.dtype, elements.shape, elements.bytes); });
  }

  void read_requirement(const Field& field) const {
    field.allow_only({requirement_keys[0], requirement_keys[1], "claim"});
    const bool equal = field.find(requirement_keys[0]).has_value();
    if (equal == field.find(requirement_keys[1]).has_value())
      field.refuse("a requirement needs exactly one of the keys equal and at_most.");
    const Field sides = field.at(requirement_keys[equal ? 0 : 1]);
    const Dims pair = dims(sides);
    if (pair.size() != 2) sides.refuse("expected two dims.");
    const Requirement requirement{
        .left = pair[0],
        .kind = equal ? Requirement::Kind::equal : Requirement::Kind::at_most,
        .right = pair[1],
        .claim = field.find("claim") ? field.at("claim").text() : "the graph file requires it"};
    field.blame([&] { graph_.require(requirement); });
  }

  Attribute attribute(const AttributeInfo& info, const Field& field) const {
    using Kind = AttributeInfo::Kind;
    switch (info.kind) {
      case Kind::boolean: return field.boolean();
      case Kind::integer: return field.integer();
      case Kind::real: return field.number().real();
      case Kind::text: return field.text();
      case Kind::dtype: return read_dtype(field);
      case Kind::dim: return dim(field);
      case Kind::integers: return read_integers(field);
      default: return dims(field);
    }
  }

  static const OperatorInfo& read_operator(const Field& field) {
    if (const OperatorInfo* info = find_operator(field.text())) return *info;
    std::vector<std::string_view> names;
    for (const OperatorInfo& info : operators()) names.push_back(info.name);
    return operators()[field.choice(names, "operator")];
  }

  Values apply(const Field& field, std::string_view op, const Attributes& attributes) const {
    std::vector<Term> terms;
    Values values;
    for (const Field& item : field.find("in") ? one_or_more(field.at("in")) : std::vector<Field>()) {
      if (item.is<Number>()) {
        const Number number = item.number();
        terms.emplace_back(0).literal = number;
      } else {
        terms.emplace_back(values.emplace_back(tensor(item)));
      }
    }
    return field.blame([&] {
      return values.size() == terms.size() ? graph_.apply(op, values, attributes)
                                           : Values{call(op, terms, attributes)};
    });
  }

  void read_node(const Field& field) {
    const OperatorInfo& info = read_operator(field.at("op"));
    std::vector<std::string_view> keys{"op", "in", "out"};
    for (const AttributeInfo& each : info.attributes) keys.push_back(each.name);
    field.allow_only(keys);
    Attributes attributes;
    for (const AttributeInfo& each : info.attributes) {
      if (const auto given = field.find(each.name)) attributes.emplace(each.name, attribute(each, *given));
    }

    const std::vector<Field> names = one_or_more(field.at("out"));
    const Values results = apply(field, info.name, attributes);
    if (names.size() != results.size()) {
      field.at("out").refuse(fmt::format("{} needs a name for each result: it has {}, and {} are named.",
                                         info.name, results.size(), names.size()));
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string& name = names[i].text();
      define(name, names[i], results[i].name().empty() ? results[i].named(name) : results[i]);
    }
  }

  void read_output(const Field& field) const {
    const bool renamed = field.is<Json::Object>();
    if (renamed) field.allow_only({"name", "from"});
    const Value value = tensor(renamed ? field.at("from") : field);
    const std::string& name = (renamed ? field.at("name") : field).text();
    field.blame([&] { graph_.output(name, value); });
  }

  Field root_;
  const GraphText& options_;
  Graph graph_;
  /// Each with the line that defines it.
  std::map<std::string_view, std::pair<Value, int>> tensors_;
  std::set<std::string_view> dims_;
  std::map<Use, Elements> from_files_;
  std::map<Path, int> forms_;
};

}  // namespace

Graph parse_graph(std::string_view text, const GraphText& options, Where where) {
  return GraphReader(parse_json(text, options.name, where), options).read();
}

Graph read_graph(const std::string& path, const std::function<void(const std::string&)>& on_file,
                 Where where) {
  const auto load = [&](const std::string& name) {
    const std::string file = (Path(path).parent_path() / name).string();
    if (on_file) on_file(file);
    return read_npy(file, where);
  };
  return parse_graph(read_file(path, where, max_json_bytes), {.name = path, .load = load}, where);
}

}  // namespace ckw::offline
