#include "ir/graph.h"

#include <algorithm>

namespace ckw::kir {
namespace {

constexpr std::size_t first_capacity = 256;

std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
  return hash ^ (hash >> 29U);
}

std::uint64_t hash_of_head(const Node& node) {
  const std::uint64_t head =
      static_cast<std::uint64_t>(node.kind) | static_cast<std::uint64_t>(node.opcode) << 8U |
      static_cast<std::uint64_t>(node.dtype) << 16U | static_cast<std::uint64_t>(node.lanes) << 24U;
  return mix(head << 32U, static_cast<std::uint64_t>(node.value));
}

bool is_linear(const Graph& g, const Node& node, Ids operands) {
  if (node.kind != Kind::op || node.dtype != idx) return false;
  return node.opcode == Opcode::add || node.opcode == Opcode::sub || node.opcode == Opcode::neg ||
         (node.opcode == Opcode::mul && g[operands[1]].kind == Kind::constant);
}

int weight_of(const Graph& g, const Node& node, Ids operands) {
  int weight = 0;
  if (node.lanes == 1) {
    if (!is_linear(g, node, operands)) return 0;
    for (const int id : operands) weight += g[id].kind == Kind::constant ? 0 : std::max<int>(g[id].weight, 1);
  } else if (node.kind == Kind::splat || node.kind == Kind::ramp || node.kind == Kind::pack) {
    return 1;
  } else if ((node.kind == Kind::op || node.kind == Kind::cast) && !is_float(node.dtype)) {
    weight = 1;
    for (const int id : operands) {
      if (is_float(g[id].dtype) || (g[id].lanes > 1 && g[id].weight == 0)) return 0;
      weight += g[id].lanes > 1 ? g[id].weight : 0;
    }
  }
  return weight <= max_weight ? weight : 0;
}

}  // namespace

std::int64_t wrap_to(DType dtype, std::int64_t value) {
  switch (dtype) {
    case boolean: return value & 1;
    case i8: return ((value & 0xFF) ^ 0x80) - 0x80;
    case i16: return static_cast<std::int16_t>(value);
    case i32: return static_cast<std::int32_t>(value);
    case u8: return value & 0xFF;
    case u16: return value & 0xFFFF;
    case u32: return value & 0xFFFFFFFF;
    default: return value;
  }
}

DType mask_type_of(DType dtype) { return dtype == idx ? idx : integer_type(size_of(dtype), true); }

Graph::Graph(const Target& target, int threads) : table_(2 * first_capacity, -1) {
  module.target = target;
  module.threads = threads;
  module.nodes.reserve(first_capacity);
  module.operand_pool.reserve(2 * first_capacity);
  module.strings.reserve(2 * first_capacity);
  module.blocks.reserve(8);
  module.storage.reserve(8);
  open_block(-1);
}

int Graph::constant(DType dtype, std::int64_t value) {
  const bool small = dtype == idx && value >= 0 && value < std::ssize(small_indices_);
  if (small && small_indices_[value] > 0) return small_indices_[value] - 1;
  Node node{.dtype = dtype, .value = wrap_to(dtype, value)};
  if (!is_float(dtype)) node.facts = Facts::exactly(node.value);
  const int id = intern(node, {});
  if (small) small_indices_[value] = id + 1;
  return id;
}

bool Graph::may_trap(const Node& node) const {
  return (node.is(Opcode::div) || node.is(Opcode::rem)) && !is_float(node.dtype) &&
         module.nodes[module.operand(node, 1)].facts.min < 1;
}

bool Graph::matches(const Node& old, const Node& node, Ids operands) const {
  if (old.kind != node.kind || old.value != node.value || old.opcode != node.opcode || old.ref != node.ref ||
      old.type() != node.type() || !std::ranges::equal(module.operands(old), operands)) {
    return false;
  }
  if (module.is_literal(old)) return true;
  // A division shared by two branches would be placed above the tests that guard it.
  const Block& home = module.blocks[old.block];
  return home.root == module.blocks[current_block()].root && (home.open || !may_trap(old));
}

std::size_t Graph::slot_for(const Node& node, Ids operands) const {
  std::uint64_t key = mix(hash_of_head(node), static_cast<std::uint64_t>(node.ref));
  for (const int id : operands) key = mix(key, static_cast<std::uint64_t>(id));
  const std::size_t last = table_.size() - 1;
  std::size_t slot = key & last;
  while (table_[slot] >= 0 && !matches(module.nodes[table_[slot]], node, operands)) slot = (slot + 1) & last;
  return slot;
}

void Graph::grow_table() {
  std::vector<int> ids;
  ids.reserve(interned_);
  std::ranges::copy_if(table_, std::back_inserter(ids), [](int id) { return id >= 0; });
  table_.assign(4 * table_.size(), -1);
  for (const int id : ids) {
    const std::span<const int> operands = module.operands(module.nodes[id]);
    std::size_t slot = slot_for(module.nodes[id], {operands.data(), operands.size()});
    while (table_[slot] >= 0) slot = (slot + 1) & (table_.size() - 1);
    table_[slot] = id;
  }
}

int Graph::intern(const Node& node, Ids operands) {
  const std::size_t slot = slot_for(node, operands);
  return table_[slot] >= 0 ? table_[slot] : insert(slot, node, operands);
}

int Graph::insert(std::size_t slot, const Node& node, Ids operands) {
  const int id = add(node, operands);
  table_[slot] = id;
  if (2 * ++interned_ > table_.size()) grow_table();
  return id;
}

void Graph::describe_operation(Node& node, Ids operands) const {
  const Node& first = module.nodes[operands.front()];
  const Node& last = module.nodes[operands.back()];
  if (node.dtype == boolean) {
    node.facts = {0, 1};
    if (node.lanes == 1) return;
    const Node& source = first.kind == Kind::splat ? last : first;
    node.mask_type = source.dtype == boolean ? source.mask_type : mask_type_of(source.dtype);
  } else if (is_integer(node.dtype)) {
    node.facts = node.opcode == Opcode::select
                     ? unite(module.nodes[operands[1]].facts, last.facts)
                     : result_facts(node.opcode, node.dtype, first.facts, last.facts);
  }
}

int Graph::operation(Opcode opcode, Ids operands) {
  const Node& last = module.nodes[operands.back()];
  Node node{.kind = Kind::op,
            .opcode = opcode,
            .dtype = op_info(opcode).gives_boolean ? boolean : last.dtype,
            .lanes = last.lanes};
  const std::size_t slot = slot_for(node, operands);
  if (table_[slot] >= 0) return table_[slot];
  describe_operation(node, operands);
  if (node.facts.modulus != 0) return insert(slot, node, operands);
  const int value = constant(node.dtype, node.facts.remainder);
  if (node.lanes == 1) return value;
  return intern({.kind = Kind::splat, .dtype = node.dtype, .lanes = node.lanes, .facts = node.facts},
                {value});
}

int Graph::add(const Node& node, Ids operands) {
  Node& made = module.nodes.emplace_back(node);
  made.first_operand = static_cast<int>(module.operand_pool.size());
  made.operand_count = static_cast<int>(operands.size());
  made.block = current_block();
  made.weight = static_cast<std::uint8_t>(weight_of(*this, node, operands));
  made.hash = mix(hash_of_head(node), node.hash);
  for (const int id : operands) {
    module.operand_pool.push_back(id);
    made.hash = mix(made.hash, module.nodes[id].hash);
    made.level = std::max(made.level, module.nodes[id].level);
  }
  return static_cast<int>(module.nodes.size()) - 1;
}

int Graph::append(const Node& node, Ids operands) {
  const int id = add(node, operands);
  Block& block = module.blocks[current_block()];
  (block.last < 0 ? block.first : module.nodes[block.last].next) = id;
  block.last = id;
  // Parameters, the group and the thread have the levels below 3.
  module.nodes[id].level =
      static_cast<std::uint8_t>(std::min(3 + block.loop_depth + (node.kind == Kind::for_ ? 1 : 0), 255));
  return id;
}

int Graph::open_block(int owner) {
  const int id = static_cast<int>(module.blocks.size());
  Block block{.owner = owner, .root = id};
  if (owner >= 0) {
    const Block& parent = module.blocks[current_block()];
    block.parent = current_block();
    block.depth = parent.depth + 1;
    block.loop_depth = parent.loop_depth + (module.nodes[owner].kind == Kind::if_ ? 0 : 1);
    block.root = parent.root;
  }
  module.blocks.push_back(block);
  open_.push_back(id);
  return id;
}

void Graph::close_block() {
  module.blocks[current_block()].open = false;
  open_.pop_back();
}

}  // namespace ckw::kir
