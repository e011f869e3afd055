#include "graph/definitions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <limits>

#include "core/dense.h"
#include "core/fail.h"

namespace ckw::graph {
namespace {

using AttributeKind = AttributeInfo::Kind;

const Definitions& definitions() {
  static const Definitions table = [] {
    Definitions all;
    for (const auto family : {define_elementwise, define_movement, define_rows, define_products}) family(all);
    std::ranges::sort(all, {}, [](const Definition& definition) { return definition.info.name; });
    return all;
  }();
  return table;
}

template <typename Entry>
std::vector<std::string_view> names_of(const std::vector<Entry>& entries) {
  std::vector<std::string_view> names(entries.size());
  std::ranges::transform(entries, names.begin(), &Entry::name);
  return names;
}

bool is_small_integer(const Dim& dim) {
  const std::optional<std::int64_t> value = dim.as_constant();
  return value && *value > std::numeric_limits<int>::min() && *value <= std::numeric_limits<int>::max();
}

std::optional<Attribute> as_kind(const Attribute& given, AttributeKind kind) {
  const auto* dim = std::get_if<Dim>(&given.value);
  const auto* list = std::get_if<Dims>(&given.value);
  const auto* text = std::get_if<std::string>(&given.value);
  bool fits = false;
  switch (kind) {
    case AttributeKind::boolean: fits = std::holds_alternative<bool>(given.value); break;
    case AttributeKind::integer: fits = dim != nullptr && is_small_integer(*dim); break;
    case AttributeKind::real:
      if (dim != nullptr && dim->as_constant()) return static_cast<double>(*dim->as_constant());
      fits = std::holds_alternative<double>(given.value);
      break;
    case AttributeKind::text:
    case AttributeKind::dtype: fits = text != nullptr; break;
    case AttributeKind::dim:
      if (text != nullptr) return Dim(*text);
      fits = dim != nullptr;
      break;
    case AttributeKind::integers:
      fits = list != nullptr && std::ranges::all_of(*list, is_small_integer);
      break;
    case AttributeKind::dims: fits = list != nullptr; break;
  }
  return fits ? std::optional(given) : std::nullopt;
}

Attribute checked_attribute(const AttributeInfo& info, const Attribute& given, Where where) {
  constexpr std::array<std::string_view, 8> kinds{"true or false",
                                                  "an integer of 32 bits",
                                                  "a number",
                                                  "a text",
                                                  "the name of a dtype",
                                                  "an integer or a dim",
                                                  "a list of integers of 32 bits",
                                                  "a list of integers and dims"};
  const std::optional<Attribute> value = as_kind(given, info.kind);
  if (!value) fail(where, "the attribute '{}' must be {}.", info.name, kinds[static_cast<int>(info.kind)]);
  if (const auto* text = std::get_if<std::string>(&value->value)) {
    if (info.kind == AttributeKind::dtype) static_cast<void>(dtype_named(*text, where));
    if (!info.choices.empty() && std::ranges::count(info.choices, *text) == 0) {
      fail(where, "the attribute '{}' is '{}', but must be one of {}.{}", info.name, *text,
           fmt::join(info.choices, ", "), suggestion(*text, info.choices));
    }
  }
  return *value;
}

}  // namespace

const std::vector<OperatorInfo>& operators() {
  static const std::vector<OperatorInfo> infos = [] {
    std::vector<OperatorInfo> all;
    for (const Definition& definition : definitions()) all.push_back(definition.info);
    return all;
  }();
  return infos;
}

Definition define(OperatorInfo info, std::function<Value(const Use&)> expand) {
  return {std::move(info), [expand = std::move(expand)](const Use& use) { return Values{expand(use)}; }};
}

const Definition& definition_of(std::string_view op, Where where) {
  const auto found = std::ranges::lower_bound(definitions(), op, {},
                                              [](const Definition& entry) { return entry.info.name; });
  if (found == definitions().end() || found->info.name != op)
    fail(where, "there is no operator '{}'.{}", op, suggestion(op, names_of(operators())));
  return *found;
}

Attributes checked_attributes(const OperatorInfo& info, const Attributes& given, Where where) {
  const std::vector<std::string_view> names = names_of(info.attributes);
  for (const auto& [name, value] : given) {
    if (std::ranges::count(names, name) > 0) continue;
    if (names.empty()) fail(where, "it has no attributes, so no '{}'.", name);
    fail(where, "it has no attribute '{}', only {}.{}", name, fmt::join(names, ", "),
         suggestion(name, names));
  }
  Attributes checked;
  for (const AttributeInfo& attribute : info.attributes) {
    const auto found = given.find(attribute.name);
    if (found == given.end() && !attribute.usual) fail(where, "it needs the attribute '{}'.", attribute.name);
    checked.emplace(
        attribute.name,
        checked_attribute(attribute, found == given.end() ? *attribute.usual : found->second, where));
  }
  return checked;
}

Value Use::add(Primitive primitive, const Values& inputs) const {
  check_tensor_type(primitive.dtype, primitive.rank(), where);
  for (const Dim& size : primitive.shape) at_most(0, size, "no size is negative");
  // It must be possible to count its bytes.
  static_cast<void>(product(primitive.shape) * size_of(primitive.dtype));
  for (const Value& input : inputs) primitive.inputs.push_back(input.id());
  detail::State& state = graph.state();
  primitive.origins = {static_cast<int>(state.nodes.size())};
  state.net.primitives.push_back(std::move(primitive));
  return graph.value(state.net.size() - 1);
}

Dim Use::same(const Dim& a, const Dim& b, std::string_view claim) const {
  if (a != b) graph.state().net.require({a, Requirement::Kind::equal, b, std::string(claim)}, where);
  return b.as_constant() ? b : a;
}

void Use::at_most(const Dim& a, const Dim& b, std::string_view claim) const {
  if (a == 0 && b.is_natural()) return;
  graph.state().net.require({a, Requirement::Kind::at_most, b, std::string(claim)}, where);
}

Dims Use::joint_shape(const Values& values) const {
  Dims joint;
  for (const Value& value : values) {
    const Dims shape = value.shape(where);
    if (shape.size() > joint.size()) joint.insert(joint.begin(), shape.size() - joint.size(), 1);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      Dim& size = joint[axis + joint.size() - shape.size()];
      if (shape[axis] == 1) continue;
      size = size == 1 ? shape[axis] : same(size, shape[axis], "the shapes broadcast together");
    }
  }
  return joint;
}

void Use::check_broadcast(const Dims& from, const Dims& to, std::string_view what) const {
  const std::string claim = fmt::format("{} broadcasts to {}", what, to_string(to));
  if (from.size() > to.size()) fail(where, "it needs that {}, but it has more axes.", claim);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1) static_cast<void>(same(from[axis], to[axis + to.size() - from.size()], claim));
  }
}

int Use::axis(int given, int rank) const {
  if (given < -rank || given >= rank) fail(where, "there is no axis {}: the rank is {}.", given, rank);
  return given < 0 ? given + rank : given;
}

std::vector<int> Use::axes(const std::vector<int>& given, int rank) const {
  std::vector<int> sorted(given.size());
  std::ranges::transform(given, sorted.begin(), [&](int entry) { return axis(entry, rank); });
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    fail(where, "axis {} is named twice.", *twice);
  return sorted;
}

void Use::check_float(const Value& value) const {
  if (!is_float(value.dtype())) fail(where, "it takes floats, not {}.", to_string(value.dtype()));
}

Value Use::along_channels(const Value& vector, const Value& x) const {
  if (x.rank() < 2) fail(where, "it takes [batch, channels, ...], not rank {}.", x.rank());
  if (vector.rank() != 1)
    fail(where, "a value for each channel has rank 1, but this is {}.", describe(primitive(vector)));
  Dims shape(x.rank() - 1, 1);
  shape[0] = same(vector.dim(0), x.dim(1), "there is a value for each channel");
  return reshape(vector, shape);
}

}  // namespace ckw::graph
