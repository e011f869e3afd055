#include "ckw/graph/graph.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "graph/definitions.h"
#include "graph/strided.h"

namespace ckw::graph {
namespace {

using detail::State;

/// Taken to be as dear as an exponential.
constexpr int user_function_cost = 16;

Primitive& primitive_of(const std::shared_ptr<State>& state, int id, Where where) {
  if (!state) fail(where, "this Value is empty: it does not come from a graph.");
  return state->net.primitives[id];
}

void check_room(const State& state, Where where) {
  if (state.net.primitives.size() + state.net.requirements.size() + state.outputs.size() >= max_graph_nodes) {
    fail(where,
         "a graph has at most max_graph_nodes, {}, nodes, constants, inputs, outputs and requirements. An "
         "operator such as a norm counts as its parts.",
         max_graph_nodes);
  }
}

std::string call_text(const Net& net, std::string_view op, const std::vector<int>& inputs) {
  constexpr std::size_t most_shown = 6;
  std::vector<std::string> texts;
  for (const int id : std::span(inputs).first(std::min(inputs.size(), most_shown)))
    texts.push_back(net[id].name.empty() ? describe(net[id])
                                         : fmt::format("{:.200}: {}", net[id].name, describe(net[id])));
  return fmt::format("{}({}{})", op, fmt::join(texts, ", "), inputs.size() > most_shown ? ", ..." : "");
}

/// Takes back what an operator has added, unless it is finished.
class Expansion {
 public:
  explicit Expansion(State& state)
      : state_(state),
        first_(state.net.primitives.size()),
        first_requirement_(state.net.requirements.size()) {
    state.expanding = true;
  }
  Expansion(const Expansion&) = delete;
  Expansion& operator=(const Expansion&) = delete;
  ~Expansion() {
    state_.expanding = false;
    state_.net.primitives.resize(first_);
    state_.net.requirements.resize(first_requirement_);
  }

  [[nodiscard]] bool added(const Value& value) const {
    return static_cast<std::size_t>(value.id()) >= first_;
  }

  void finish(State::NodeRecord node) {
    std::string call;
    for (; first_requirement_ < state_.net.requirements.size(); ++first_requirement_) {
      if (call.empty()) call = call_text(state_.net, node.op, node.inputs);
      std::string& claim = state_.net.requirements[first_requirement_].claim;
      claim = fmt::format("in {:.1000}, {}", call, claim);
    }
    first_ = state_.net.primitives.size();
    state_.nodes.push_back(std::move(node));
  }

 private:
  State& state_;
  std::size_t first_;
  std::size_t first_requirement_;
};

Values add_node(const Graph& graph, State::NodeRecord node, const std::function<Values()>& expand,
                Where where) {
  State& state = graph.state();
  check_room(state, where);
  if (state.expanding) return expand();
  Expansion expansion(state);
  Values results;
  try {
    results = expand();
  } catch (const Error& error) {
    fail(error.kind(), where, "{}: {}", call_text(state.net, node.op, node.inputs), message_of(error));
  }
  for (Value& result : results) {
    // Each result is a value of its own, to be named.
    if (!expansion.added(result)) result = graph.node("identity", {result});
    node.outputs.push_back(result.id());
  }
  expansion.finish(std::move(node));
  return results;
}

void check_input_count(const OperatorInfo& info, std::size_t count, Where where) {
  if (std::cmp_greater_equal(count, info.least_inputs) && std::cmp_less_equal(count, info.most_inputs))
    return;
  if (info.least_inputs == info.most_inputs)
    fail(where, "it takes {} inputs, not {}.", info.least_inputs, count);
  fail(where, "it takes from {} to {} inputs, not {}.", info.least_inputs, info.most_inputs, count);
}

void check_port_name(const std::map<std::string, int, std::less<>>& taken, std::string_view what,
                     std::string_view name, Where where) {
  if (name.empty()) fail(where, "an {} needs a name.", what);
  if (taken.contains(name)) fail(where, "the graph already has an {} named '{}'.", what, name);
}

}  // namespace

Bytes Bytes::from(std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {.data = *owner, .owner = owner};
}

DType Value::dtype(Where where) const { return primitive_of(state_, id_, where).dtype; }
Dims Value::shape(Where where) const { return primitive_of(state_, id_, where).shape; }
int Value::rank(Where where) const { return primitive_of(state_, id_, where).rank(); }
std::string Value::name(Where where) const { return primitive_of(state_, id_, where).name; }

Dim Value::dim(int axis, Where where) const {
  return primitive_of(state_, id_, where).shape[AxisName(axis).number(rank(), "", where)];
}

Value Value::named(std::string_view name, Where where) const {
  primitive_of(state_, id_, where).name = name;
  return *this;
}

Graph Value::graph(Where where) const {
  primitive_of(state_, id_, where);
  return Graph(state_);
}

Graph::Graph() : state_(std::make_shared<State>()) {}

Value Graph::input(std::string_view name, DType dtype, const Dims& shape, std::string_view layout,
                   Where where) const {
  check_room(*state_, where);
  check_port_name(state_->input_names, "input", name, where);
  const auto number = static_cast<int>(state_->inputs.size());
  Primitive input{
      .kind = Kind::input, .dtype = dtype, .shape = shape, .axes = {number}, .name = std::string(name)};
  try {
    std::vector<std::int64_t> known;
    for (const Dim& dim : shape) {
      if (!dim.as_constant() && dim.form().name.empty())
        fail(where, "each dim must be a constant or a name, unlike '{}'.", to_string(dim));
      known.push_back(dim.as_constant().value_or(1));
    }
    static_cast<void>(TensorDesc(dtype, known, where));
    input.format = format_of(layout, dtype, input.rank(), where);
  } catch (const Error& error) {
    fail(error.kind(), where, "input '{}': {}", name, message_of(error));
  }
  state_->input_names.emplace(name, number);
  state_->inputs.push_back({std::string(name), state_->net.size(), std::string(layout)});
  state_->net.primitives.push_back(std::move(input));
  return value(state_->net.size() - 1);
}

Value Graph::constant(DType dtype, const std::vector<std::int64_t>& dims, Bytes bytes, Where where) const {
  check_room(*state_, where);
  const TensorDesc desc(dtype, dims, where);
  if (std::ssize(bytes.data) != desc.end_byte())
    fail(where, "a constant {} has {} bytes, not {}.", to_string(desc), desc.end_byte(), bytes.data.size());
  if (!state_->expanding) state_->constants.push_back(state_->net.size());
  state_->net.primitives.push_back({.kind = Kind::constant,
                                    .dtype = dtype,
                                    .shape = {dims.begin(), dims.end()},
                                    .bytes = std::move(bytes)});
  return value(state_->net.size() - 1);
}

Value Graph::converted(DType dtype, const std::vector<std::int64_t>& dims, DType from,
                       std::span<const std::byte> bytes, Where where) const {
  const TensorDesc source(from, dims, where);
  const TensorDesc desc(dtype, dims, where);
  if (std::ssize(bytes) != source.end_byte()) {
    fail(where, "a constant {} has {} elements, not {}.", to_string(desc), desc.elements(),
         bytes.size() / size_of(from));
  }
  std::vector<std::byte> stored(desc.end_byte());
  copy_elements(source, bytes, desc, stored, where);
  return constant(dtype, dims, Bytes::from(std::move(stored)), where);
}

Value Graph::scalar(DType dtype, Number value, Where where) const {
  const std::uint64_t bits = value.to_bits(value.type());
  return converted(dtype, {}, value.type(), std::as_bytes(std::span(&bits, 1)).first(size_of(value.type())),
                   where);
}

Values Graph::apply(std::string_view op, const Values& inputs, const Attributes& attributes,
                    Where where) const {
  const Definition& definition = definition_of(op, where);
  const auto expand = [&] {
    check_input_count(definition.info, inputs.size(), where);
    return definition.expand(
        Use(*this, inputs, checked_attributes(definition.info, attributes, where), where));
  };
  return add_node(*this,
                  {.op = std::string(op), .inputs = ids_of(inputs, op, where), .attributes = attributes},
                  expand, where);
}

Value Graph::node(std::string_view op, const Values& inputs, const Attributes& attributes,
                  Where where) const {
  if (definition_of(op, where).info.has_several_results)
    fail(where, "{} has several results: use apply, not node.", op);
  return apply(op, inputs, attributes, where)[0];
}

Value Graph::map(std::string_view name, const Values& inputs, TileFunction function, Where where) const {
  const auto expand = [&] {
    if (!function) fail(where, "the function is empty.");
    check_input_count({.most_inputs = most_map_inputs}, inputs.size(), where);
    const Function own{.apply = std::move(function), .cost = user_function_cost, .exact_inputs = true};
    return Values{add_map(Use(*this, inputs, {}, where), "", std::make_shared<const Function>(own))};
  };
  return add_node(*this,
                  {.op = std::string(name), .inputs = ids_of(inputs, name, where), .is_user_function = true},
                  expand, where)[0];
}

void Graph::output(std::string_view name, const Value& value, Where where) const {
  check_room(*state_, where);
  check_port_name(state_->output_names, "output", name, where);
  const int id = ids_of({value}, "output", where)[0];
  const Primitive& primitive = state_->net[id];
  state_->output_names.emplace(name, static_cast<int>(state_->outputs.size()));
  state_->outputs.push_back({std::string(name), id,
                             primitive.op == "reorder" ? Settings(primitive.attributes).text("layout") : ""});
  state_->net.outputs.push_back(id);
}

void Graph::require(Requirement requirement, Where where) const {
  check_room(*state_, where);
  state_->net.require(requirement, where);
  state_->requirements.push_back(std::move(requirement));
}

std::vector<Port> Graph::inputs() const {
  std::vector<Port> ports;
  for (const auto& [name, id, layout] : state_->inputs) ports.push_back({name, value(id), layout});
  return ports;
}

std::vector<Port> Graph::outputs() const {
  std::vector<Port> ports;
  for (const auto& [name, id, layout] : state_->outputs) ports.push_back({name, value(id), layout});
  return ports;
}

std::vector<Constant> Graph::constants() const {
  std::vector<Constant> all;
  for (const int id : state_->constants) all.push_back({value(id), state_->net[id].bytes});
  return all;
}

std::vector<Node> Graph::nodes() const {
  std::vector<Node> all;
  for (const State::NodeRecord& node : state_->nodes)
    all.push_back(
        {node.op, values_of(node.inputs), values_of(node.outputs), node.attributes, node.is_user_function});
  return all;
}

std::vector<Requirement> Graph::requirements() const { return state_->requirements; }

std::vector<int> Graph::ids_of(const Values& values, std::string_view op, Where where) const {
  std::vector<int> ids;
  for (const Value& given : values) {
    if (given.state_ != state_) {
      fail(where, "{}: value {} {}.", op, ids.size(), given.state_ ? "belongs to another graph" : "is empty");
    }
    ids.push_back(given.id());
  }
  return ids;
}

Values Graph::values_of(const std::vector<int>& ids) const {
  Values values(ids.size());
  std::ranges::transform(ids, values.begin(), [&](int id) { return value(id); });
  return values;
}

}  // namespace ckw::graph
