// Naming: turns hints into identifiers, in the order of the printed text. Disjoint scopes may share a name.
#include <algorithm>
#include <memory_resource>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/identifiers.h"
#include "ir/finish.h"

namespace ckw::kir {
namespace {

constexpr int no_role = -1;
constexpr int ends_loop = -2;
constexpr int many_roles = -3;

/// For each value, the storage that it is an index into, or part of one; else one of the constants above.
std::vector<int> find_roles(const Module& m) {
  std::vector<int> roles(m.nodes.size(), no_role);
  const auto give = [&](int id, int role) {
    roles[id] = roles[id] == no_role || roles[id] == role ? role : many_roles;
  };
  for (auto id = std::ssize(m.nodes) - 1; id >= 0; --id) {
    const Node& node = m.nodes[id];
    if (!node.live) continue;
    const int index_at = node.kind == Kind::store ? 1 : 0;
    const bool accesses = node.kind == Kind::load || node.kind == Kind::store || node.kind == Kind::atomic ||
                          node.kind == Kind::address || node.kind == Kind::prefetch;
    if (accesses && node.operand_count > index_at) give(m.operand(node, index_at), node.ref);
    if (node.kind == Kind::for_) give(m.operand(node, 1), ends_loop);
    if (node.is(Opcode::add) && roles[id] != no_role && roles[id] != ends_loop) {
      for (const int term : m.operands(node)) give(term, roles[id]);
    }
  }
  return roles;
}

std::string_view result_noun(const Node& node) {
  if (node.dtype == boolean) return node.lanes > 1 ? "mask" : "test";
  if (node.kind == Kind::bit_cast && !is_float(node.dtype)) return "bits";
  if (node.kind == Kind::shuffle || node.kind == Kind::shuffle_xor) return "peer";
  if (node.kind == Kind::atomic) return "old";
  if (node.kind == Kind::pack || node.kind == Kind::ramp) return "lanes";
  if (node.kind != Kind::op) return "value";
  switch (node.opcode) {
    case Opcode::add:
    case Opcode::fma: return node.dtype == idx ? "offset" : "sum";
    case Opcode::sub: return node.dtype == idx ? "rest" : "difference";
    case Opcode::mul: return node.dtype == idx ? "offset" : "product";
    case Opcode::div: return node.dtype == idx ? "outer" : "quotient";
    case Opcode::rem: return node.dtype == idx ? "inner" : "rest";
    case Opcode::min:
    case Opcode::fmin: return "least";
    case Opcode::max:
    case Opcode::fmax: return "greatest";
    case Opcode::abs: return "magnitude";
    case Opcode::select: return "chosen";
    default: return op_info(node.opcode).domain == Domain::bits ? "bits" : "value";
  }
}

class Namer {
 public:
  explicit Namer(Module& module) : m_(module), roles_(find_roles(module)) {}

  void run() {
    append_identifier(name_, m_.entry);
    m_.entry = m_.text(claim("unnamed", true));
    for (Storage& storage : m_.storage) {
      if (storage.live && storage.base < 0 && storage.space == Space::table) name_storage(storage);
    }
    for (const Function& function : m_.functions) {
      if (!m_.nodes[function.result].live) continue;
      const std::size_t outer = claims_.size();
      for (const int parameter : function.parameters) name_node(parameter);
      name_block(function.body);
      release(outer);
    }
    name_parameters();
    for (Storage& storage : m_.storage) {
      if (storage.live && storage.base < 0 && storage.space == Space::shared) name_storage(storage);
    }
    name_block(0);
  }

 private:
  struct Entry {
    bool taken = false;
    bool reserved = false;
    /// Names with this stem and a smaller number are all taken.
    int next_number = 2;
  };
  struct Claim {
    Entry* name;
    Entry* stem;
    int stem_number;
  };

  Entry& entry() {
    if (const auto found = entries_.find(name_); found != entries_.end()) return found->second;
    char* const kept = static_cast<char*>(arena_.allocate(name_.size(), 1));
    std::ranges::copy(name_, kept);
    return entries_.emplace(std::string_view(kept, name_.size()), Entry{.reserved = is_reserved(name_)})
        .first->second;
  }

  /// Takes the free name that is nearest to `name_`.
  Text claim(std::string_view fallback, bool at_file_scope = false) {
    if (name_.empty()) name_ = fallback;
    if (name_[0] <= '9' || name_ == "ckw" || name_.starts_with("ckw_")) name_.insert(0, "v_");
    const std::size_t stem_size = name_.size();
    const auto legal_entry = [&] {
      Entry* found = &entry();
      if (!found->reserved && !(at_file_scope && is_reserved_at_file_scope(name_))) return found;
      name_ += '_';
      return &entry();
    };
    Entry* const stem = legal_entry();
    const int stem_number = stem->next_number;
    Entry* chosen = stem;
    while (chosen->taken) {
      name_.resize(stem_size);
      name_.append("_").append(std::to_string(stem->next_number++));
      chosen = legal_entry();
    }
    chosen->taken = true;
    claims_.push_back({chosen, stem, stem_number});
    const Text text = m_.keep(name_);
    name_.clear();
    return text;
  }

  void release(std::size_t kept) {
    for (; claims_.size() > kept; claims_.pop_back()) {
      claims_.back().name->taken = false;
      claims_.back().stem->next_number = claims_.back().stem_number;
    }
  }

  void name_storage(Storage& storage) {
    append_identifier(name_, m_.text(storage.name));
    storage.name =
        claim(storage.is_variable ? "value" : "data", storage.space == Space::table && storage.base < 0);
  }

  void derive_name(const Node& node, int role) {
    if (node.kind == Kind::load) {
      const Storage& storage = m_.storage[m_.storage[node.ref].root];
      append_identifier(name_, m_.text(storage.name));
      name_ += storage.is_variable ? "_now" : "_value";
    } else if (role == ends_loop) {
      name_ = "end";
    } else if (role >= 0 && (node.is(Opcode::add) || node.is(Opcode::mul))) {
      append_identifier(name_, m_.text(m_.storage[role].name));
      name_ += name_.empty() ? "offset" : "_offset";
    }
  }

  void name_node(int id) {
    Node& node = m_.nodes[id];
    append_identifier(name_, m_.text(node.name));
    if (name_.empty()) derive_name(node, roles_[id]);
    node.name = claim(result_noun(node));
  }

  void name_parameters() {
    const std::vector<Parameter> scalars = std::exchange(m_.parameters, {});
    m_.parameters.reserve(scalars.size() + m_.storage.size());
    for (int id = 0; id < std::ssize(m_.storage); ++id) {
      Storage& storage = m_.storage[id];
      if (!storage.live || storage.base >= 0 || storage.space != Space::global) continue;
      name_storage(storage);
      m_.parameters.push_back(
          {.tag = storage.tag, .name = std::string(m_.text(storage.name)), .storage = id});
    }
    for (const Parameter& scalar : scalars) {
      const Node& node = m_.nodes[scalar.node];
      if (!node.live) continue;
      name_node(scalar.node);
      m_.parameters.push_back(
          {.tag = scalar.tag, .name = std::string(m_.text(node.name)), .node = scalar.node});
    }
  }

  void name_block(int block) {
    const std::size_t outer = claims_.size();
    for (int id = m_.blocks[block].first; id >= 0; id = m_.nodes[id].next) {
      Node& node = m_.nodes[id];
      const std::size_t before = claims_.size();
      if (node.named) name_node(id);
      if (node.kind == Kind::declare) name_storage(m_.storage[node.ref]);
      if (!has_body(node.kind)) continue;
      name_block(node.ref);
      if (node.kind == Kind::if_ && node.value >= 0) name_block(static_cast<int>(node.value));
      release(before);
    }
    release(outer);
  }

  Module& m_;
  std::vector<int> roles_;
  std::string name_;
  std::pmr::monotonic_buffer_resource arena_{8192};
  std::pmr::unordered_map<std::string_view, Entry> entries_{64, &arena_};
  std::pmr::vector<Claim> claims_{&arena_};
};

}  // namespace

void assign_names(Module& module) { Namer(module).run(); }

}  // namespace ckw::kir
