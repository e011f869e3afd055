// A module under construction: hash-conses expressions and appends statements, with no folding.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "ir/kernel_ir.h"

namespace ckw::kir {

constexpr int max_lanes = 16;
/// Folding takes nothing heavier apart, which keeps each step cheap however long the chain.
constexpr int max_weight = 16;

/// Node ids, which may be written as a braced list.
struct Ids : std::span<const int> {
  using std::span<const int>::span;
  Ids(std::initializer_list<int> ids) : std::span<const int>(ids.begin(), ids.size()) {}
};

/// Making a node moves the others: hold ids, not references, across any call that may make one.
class Graph {
 public:
  Graph(const Target& target, int threads);

  Module module;

  const Node& operator[](int id) const { return module.nodes[id]; }
  [[nodiscard]] int operand(int id, int i) const { return module.operand(module.nodes[id], i); }
  [[nodiscard]] bool is_cuda() const { return module.target.language == Language::cuda; }
  /// The value of an integer or boolean literal.
  [[nodiscard]] std::optional<std::int64_t> integer(int id) const {
    const Node& node = module.nodes[id];
    if (node.facts.modulus != 0) return std::nullopt;
    return node.facts.remainder;
  }

  /// An integer, which wraps to `dtype`, or the bits of a float.
  int constant(DType dtype, std::int64_t value);
  /// The one node with these contents. `facts` are kept only if it is new.
  int intern(const Node& node, Ids operands);
  /// The operation as it stands, or a literal if the facts leave it one value.
  int operation(Opcode opcode, Ids operands);
  /// A node that equals no other.
  int add(const Node& node, Ids operands);
  /// Appends a statement or a pinned value to the current block.
  int append(const Node& node, Ids operands = {});

  /// Starts the body of statement `owner`, or of a function for -1, and gives its id.
  int open_block(int owner);
  void close_block();
  [[nodiscard]] int current_block() const { return open_.back(); }

 private:
  [[nodiscard]] bool matches(const Node& old, const Node& node, Ids operands) const;
  [[nodiscard]] bool may_trap(const Node& node) const;
  [[nodiscard]] std::size_t slot_for(const Node& node, Ids operands) const;
  int insert(std::size_t slot, const Node& node, Ids operands);
  void grow_table();
  void describe_operation(Node& node, Ids operands) const;

  /// The small `idx` constants, which are asked for most; 0 for one not yet made, else its id plus one.
  std::array<int, 65> small_indices_{};
  std::vector<int> table_;
  std::size_t interned_ = 0;
  std::vector<int> open_;
};

/// Wraps an integer to `dtype`, and extends it back to 64 bits.
[[nodiscard]] std::int64_t wrap_to(DType dtype, std::int64_t value);
/// The type of the mask that OpenCL's comparisons of `dtype` give, and that its selections need.
[[nodiscard]] DType mask_type_of(DType dtype);
/// A node of this kind and type, of whose value nothing is known.
[[nodiscard]] inline Node make_node(Kind kind, Type type) {
  return {.kind = kind,
          .dtype = type.dtype,
          .lanes = static_cast<std::uint8_t>(type.lanes),
          .facts = Facts::of_type(type.dtype)};
}

}  // namespace ckw::kir
