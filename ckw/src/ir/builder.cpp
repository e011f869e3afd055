// The builder's values, control flow, threads, calls and text. memory.cpp has its storage.
#include "ir/builder.h"

#include <algorithm>

#include "core/fail.h"
#include "core/identifiers.h"
#include "ir/finish.h"
#include "ir/fold.h"
#include "ir/graph.h"

namespace ckw::kir {
namespace {

std::vector<int> whole_arguments(Graph& g, std::span<const Expr> arguments) {
  std::vector<int> ids;
  ids.reserve(arguments.size());
  for (const Expr argument : arguments) ids.push_back(fold::materialize(g, argument.id));
  return ids;
}

int find_helper(Module& module, const Helper& helper) {
  const auto found = std::ranges::find(module.helpers, helper.name, &Helper::name);
  const auto index = static_cast<int>(found - module.helpers.begin());
  if (found == module.helpers.end()) module.helpers.push_back(helper);
  return index;
}

int builtin_id(Graph& g, Kind kind, std::string_view name, const Facts& facts) {
  Node node = make_node(kind, {});
  node.level = kind == Kind::thread_id ? 2 : 1;
  node.facts = intersect(facts, {0, std::numeric_limits<std::int32_t>::max()});
  if (node.facts.modulus == 0) return g.constant(idx, node.facts.remainder);
  const int id = g.intern(node, {});
  Node& made = g.module.nodes[id];
  made.block = g.module.blocks[made.block].root;
  if (made.name.size == 0) made.name = g.module.keep(name);
  return id;
}

Facts counter_facts(const Node& begin, const Node& end, const Node& step) {
  if (step.facts.min < 0 || (end.dtype == u64 && (begin.facts.min < 0 || end.facts.min < 0))) {
    return Facts::of_type(begin.dtype);
  }
  const Facts reached =
      result_facts(Opcode::add, idx, begin.facts, result_facts(Opcode::mul, idx, step.facts, {.min = 0}));
  return intersect(reached, {.max = std::max(end.facts.max, Facts{}.min + 1) - 1});
}

/// Shuffles move scalars of 32 or 64 bits.
int shuffle_lanes(Graph& g, int value, Node node, int lane) {
  const Type type = g[value].type();
  if (g.module.is_literal(g[value])) return value;
  if (type.lanes > 1) {
    return fold::pack_each(g, type.lanes,
                           [&](int i) { return shuffle_lanes(g, fold::extract(g, value, i), node, lane); });
  }
  if (type.dtype == f16 || type.dtype == bf16) {
    return fold::bit_cast(g, shuffle_lanes(g, fold::bit_cast(g, value, u16), node, lane), type.dtype);
  }
  if (size_of(type.dtype) < 4)
    return fold::cast(g, shuffle_lanes(g, fold::cast(g, value, i32), node, lane), type.dtype);
  node.dtype = type.dtype;
  node.facts = Facts::of_type(type.dtype);
  return lane < 0 ? g.append(node, {value}) : g.append(node, {value, lane});
}

void append_text(Graph& g, Kind kind, const RawText& text) {
  ensure(text.pieces.size() == text.operands.size() + 1, "text needs one more piece than it has operands");
  std::vector<int> operands;
  for (const RawText::Operand& operand : text.operands) {
    if (operand.expr) {
      operands.push_back(fold::materialize(g, operand.expr.id));
      continue;
    }
    const int storage = operand.buffer ? operand.buffer.id : operand.variable.id;
    g.module.storage[g.module.storage[storage].root].escapes = true;
    operands.push_back(g.add({.kind = Kind::address, .ref = storage}, {}));
  }
  g.append({.kind = kind, .ref = static_cast<int>(g.module.pieces.size())}, operands);
  for (const std::string& piece : text.pieces) g.module.pieces.push_back(g.module.keep(piece));
}

/// Such as ckw_exp_f32x8. Types that repeat the one before are left out.
std::string function_name(std::string_view name, std::span<const Expr> arguments) {
  std::string full = "ckw_";
  append_identifier(full, name.starts_with("ckw_") ? name.substr(4) : name);
  const bool mixed = std::ranges::any_of(arguments, [&](Expr e) { return e.type() != arguments[0].type(); });
  for (const Expr argument : mixed || arguments.empty() ? arguments : arguments.first(1)) {
    full.append("_").append(to_string(argument.dtype()));
    if (argument.lanes() > 1) full.append("x").append(std::to_string(argument.lanes()));
  }
  return full;
}

}  // namespace

Builder::Builder(std::string_view name, const Target& target, int threads)
    : graph_(std::make_unique<Graph>(target, threads)) {
  graph_->module.entry = name;
}

Builder::~Builder() = default;

const Target& Builder::target() const { return graph_->module.target; }

void Builder::add_threads(int count) { graph_->module.extra_threads = count; }

void Builder::prefer_registers() { graph_->module.prefers_registers = true; }

Expr Builder::scalar_parameter(int tag, std::string_view name, DType dtype, const Facts& facts) {
  // OpenCL has no boolean parameters.
  if (dtype == boolean) return ne(scalar_parameter(tag, name, u8), 0);
  Node node = make_node(Kind::parameter, {dtype});
  if (is_integer(dtype)) node.facts = intersect(facts, node.facts);
  if (node.facts.modulus == 0) return {this, graph_->constant(dtype, node.facts.remainder)};
  node.value = tag;
  node.name = graph_->module.keep(name);
  const int id = graph_->add(node, {});
  graph_->module.parameters.push_back({.tag = tag, .name = {}, .node = id});
  return {this, id};
}

Expr Builder::constant(DType dtype, Number value) {
  const bool as_bits = is_float(dtype) || value.type() == f64;
  return {this, graph_->constant(
                    dtype, as_bits ? static_cast<std::int64_t>(value.to_bits(dtype)) : value.integer())};
}

Expr Builder::thread_id() {
  return {this, builtin_id(*graph_, Kind::thread_id, "thread", {0, graph_->module.threads - 1})};
}
Expr Builder::group_id(const Facts& facts) {
  return {this, builtin_id(*graph_, Kind::group_id, "group", facts)};
}
Expr Builder::group_count() { return {this, builtin_id(*graph_, Kind::group_count, "groups", {.min = 1})}; }

Expr Builder::op(Opcode opcode, std::span<const Expr> operands) {
  std::array<int, 3> ids{};
  ensure(operands.size() <= ids.size(), "an operation has too many operands");
  std::ranges::transform(operands, ids.begin(), &Expr::id);
  return {this, fold::op(*graph_, opcode, {ids.data(), operands.size()})};
}

Expr Builder::cast(Expr value, DType dtype) { return {this, fold::cast(*graph_, value.id, dtype)}; }
Expr Builder::bit_cast(Expr value, DType dtype) { return {this, fold::bit_cast(*graph_, value.id, dtype)}; }
Expr Builder::splat(Expr value, int lanes) { return {this, fold::splat(*graph_, value.id, lanes)}; }
Expr Builder::ramp(Expr base, Expr stride, int lanes) {
  return {this, fold::ramp(*graph_, base.id, stride.id, lanes)};
}
Expr Builder::extract(Expr value, int first, int count) {
  return {this, fold::extract(*graph_, value.id, first, count)};
}

Expr Builder::pack(std::span<const Expr> lanes) {
  if (lanes.size() == 1) return lanes[0];
  std::array<int, max_lanes> ids{};
  std::size_t count = 0;
  for (const Expr part : lanes) {
    ensure(count + part.lanes() <= ids.size(), "a vector has at most 16 lanes");
    for (int i = 0; i < part.lanes(); ++i) ids[count++] = fold::extract(*graph_, part.id, i);
  }
  return {this, fold::pack(*graph_, {ids.data(), count})};
}

Expr Builder::suggest_name(Expr value, std::string_view name) {
  Module& module = graph_->module;
  Node& node = module.nodes[value.id];
  if (node.kind == Kind::splat || (node.kind == Kind::pack && graph_->is_cuda())) {
    for (const int lane : module.operands(node)) suggest_name({this, lane}, name);
  } else if (node.name.size == 0 && node.kind > Kind::parameter && node.kind != Kind::address) {
    node.name = module.keep(name);
  }
  return value;
}

Expr Builder::let(std::string_view name, Expr value, const Facts& known) {
  if (value.lanes() > 1 || (*graph_)[value.id].kind == Kind::constant) return suggest_name(value, name);
  Node node = make_node(Kind::let, value.type());
  if (!is_float(node.dtype)) node.facts = intersect(value.facts(), known);
  if (node.facts.modulus == 0) return {this, graph_->constant(node.dtype, node.facts.remainder)};
  node.name = graph_->module.keep(name.empty() ? "value" : name);
  return {this, graph_->add(node, {value.id})};
}

void Builder::if_(Expr condition, const Body& then, const Body& otherwise) {
  const int test = fold::all_lanes(*graph_, condition.id);
  ensure(condition.dtype() == boolean, "a condition must be a boolean");
  if (const auto known = graph_->integer(test)) {
    if (const Body& taken = *known != 0 ? then : otherwise) taken();
    return;
  }
  const int statement = graph_->append({.kind = Kind::if_, .value = -1}, {test});
  const auto build = [&](const Body& body) {
    const int block = graph_->open_block(statement);
    if (body) body();
    graph_->close_block();
    return block;
  };
  const int first = build(then);
  const int second = otherwise ? build(otherwise) : -1;
  graph_->module.nodes[statement].ref = first;
  graph_->module.nodes[statement].value = second;
}

void Builder::for_(std::string_view name, Expr begin, Expr end, Expr step, int unroll,
                   const std::function<void(Expr)>& body) {
  Graph& g = *graph_;
  const Expr entered = begin < end;
  if (entered.is(0)) return;
  Node node = make_node(Kind::for_, begin.type());
  node.facts = counter_facts(g[begin.id], g[end.id], g[step.id]);
  if (node.facts.modulus == 0 || (begin.dtype() == idx && (begin + step >= end).is(1))) {
    if_(entered, [&] { body(begin); });
    return;
  }
  node.value = unroll;
  node.name = g.module.keep(name.empty() ? "i" : name);
  const int statement = g.append(node, {begin.id, end.id, step.id});
  const int block = g.open_block(statement);
  g.module.nodes[statement].ref = block;
  body({this, statement});
  g.close_block();
}

void Builder::while_(const std::function<Expr()>& condition, const Body& body) {
  Graph& g = *graph_;
  const int statement = g.append({.kind = Kind::while_});
  const int block = g.open_block(statement);
  g.module.nodes[statement].ref = block;
  const Expr test = condition();
  const int exit = g.append({.kind = Kind::break_unless}, {test.id});
  g.module.nodes[statement].value = exit;
  if (!test.is(0)) body();
  g.close_block();
}

void Builder::return_() { graph_->append({.kind = Kind::return_}); }

void Builder::barrier(bool orders_global_memory) {
  if (graph_->module.threads > 1)
    graph_->append({.kind = Kind::barrier, .value = orders_global_memory ? 1 : 0});
}

Expr Builder::shuffle(Expr value, Expr lane, int width) {
  if (width == 1) return value;
  // Intel's shuffle has no width, and counts lanes from the start of the subgroup.
  if (!graph_->is_cuda()) lane = thread_id() % target().subgroup_size / width * width + cast(lane, idx);
  return {this,
          shuffle_lanes(*graph_, value.id, {.kind = Kind::shuffle, .value = width}, cast(lane, i32).id)};
}

Expr Builder::shuffle_xor(Expr value, int mask) {
  if (mask == 0) return value;
  return {this, shuffle_lanes(*graph_, value.id, {.kind = Kind::shuffle_xor, .value = mask}, -1)};
}

Expr Builder::function(std::string_view name, std::span<const Expr> arguments,
                       const std::function<Expr(std::span<const Expr>)>& define) {
  Graph& g = *graph_;
  int lanes = 1;
  for (const Expr argument : arguments) lanes = std::max(lanes, argument.lanes());
  const bool uniform =
      std::ranges::all_of(arguments, [&](Expr e) { return e.lanes() == 1 || g[e.id].kind == Kind::splat; });
  if (lanes > 1 && (uniform || g.is_cuda())) {
    std::vector<Expr> scalars(arguments.size());
    return {this, fold::pack_each(g, lanes, [&](int lane) {
              std::ranges::transform(arguments, scalars.begin(), [&](Expr e) { return extract(e, lane); });
              return function(name, scalars, define).id;
            })};
  }

  Function made{.name = function_name(name, arguments), .parameters = {}};
  std::vector<Function>& functions = g.module.functions;
  auto index = std::ranges::find(functions, made.name, &Function::name) - functions.begin();
  if (index == std::ssize(functions)) {
    made.body = g.open_block(-1);
    std::vector<Expr> parameters;
    for (const Expr argument : arguments) {
      Node node = make_node(Kind::parameter, argument.type());
      node.value = std::ssize(parameters);
      node.name = g.module.keep(std::string_view("xyzw").substr(parameters.size() % 4, 1));
      made.parameters.push_back(g.add(node, {}));
      parameters.push_back({this, made.parameters.back()});
    }
    const Expr result = define(parameters);
    made.result = g.append(make_node(Kind::return_, result.type()), {result.id});
    g.close_block();
    index = std::ssize(functions);
    functions.push_back(std::move(made));
  }
  Node node = make_node(Kind::call_function, g[functions[index].result].type());
  node.ref = static_cast<int>(index);
  return {this, g.intern(node, whole_arguments(g, arguments))};
}

Expr Builder::call_pure(const Helper& helper, Type result, std::span<const Expr> arguments) {
  Node node = make_node(Kind::call_pure, result);
  node.ref = find_helper(graph_->module, helper);
  return {this, graph_->intern(node, whole_arguments(*graph_, arguments))};
}

Expr Builder::call(const Helper& helper, std::span<const Expr> arguments, std::optional<Type> result) {
  Node node = make_node(Kind::call, result.value_or(Type{}));
  node.ref = find_helper(graph_->module, helper);
  const int id = graph_->append(node, whole_arguments(*graph_, arguments));
  return result ? Expr{this, id} : Expr{};
}

void Builder::comment(std::string_view text) {
  graph_->append({.kind = Kind::comment, .name = graph_->module.keep(text)});
}
void Builder::print(const RawText& line) { append_text(*graph_, Kind::print, line); }
void Builder::raw(const RawText& code) { append_text(*graph_, Kind::raw, code); }

Module Builder::finish() {
  Module& module = graph_->module;
  remove_dead_code(module);
  place_expressions(module);
  assign_names(module);
  measure_resources(module);
  // What `relied_on_alignment` reads outlives the module.
  std::vector<Storage> storage = module.storage;
  Module finished = std::move(module);
  graph_->module.storage = std::move(storage);
  return finished;
}

}  // namespace ckw::kir
