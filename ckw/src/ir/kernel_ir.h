// Kernel IR as data: one array of nodes, which are expressions and statements alike, linked into blocks.
//
// An operand always comes before its user. In a finished module a block lists exactly what is printed, in
// order; a value in that list is the declaration of a constant, and any other value is printed where it is
// used.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/builder.h"

namespace ckw::kir {

/// A piece of `Module::strings`.
struct Text {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

enum class Kind : std::uint8_t {
  // Values with no definition in a block.
  constant,   ///< `value` is the integer, or the bits of a float.
  parameter,  ///< Of the kernel, where `value` is its tag, or of a function.
  // Pure values.
  thread_id,
  group_id,
  group_count,
  let,
  op,
  cast,
  bit_cast,
  splat,
  ramp,  ///< Base and stride.
  pack,
  extract,        ///< `value` is the first lane.
  address,        ///< Of storage `ref`, at an index if it has an operand.
  call_pure,      ///< Of helper `ref`.
  call_function,  ///< Of function `ref`.
  // Pinned values.
  load,         ///< From storage `ref`: an index unless it is a variable, then a guard and a fill.
  shuffle,      ///< A value and a lane; `value` is the width.
  shuffle_xor,  ///< `value` is the mask.
  atomic,       ///< On storage `ref`: an index, the expected value if any, the value. `value` is the Atomic.
  call,         ///< Of helper `ref`.
  // Statements.
  declare,   ///< Storage `ref`, with a variable's first value or a pointer's offset.
  store,     ///< To storage `ref`: the value, an index unless it is a variable, then a guard.
  prefetch,  ///< An index into storage `ref`.
  if_,       ///< Runs block `ref`, or else block `value` if that is not -1.
  for_,  ///< Begin, end and step around block `ref`; `value` is the unroll count. As an operand, the counter.
  while_,  ///< Repeats block `ref`, which holds one `break_unless`.
  break_unless,
  return_,
  barrier,  ///< `value` is whether it orders global memory.
  comment,  ///< `name` is the text.
  print,    ///< `ref` is the first of its pieces.
  raw,      ///< Likewise.
};

[[nodiscard]] inline bool is_pure(Kind kind) { return kind >= Kind::thread_id && kind < Kind::load; }
[[nodiscard]] inline bool is_pinned_value(Kind kind) { return kind >= Kind::load && kind < Kind::declare; }
[[nodiscard]] inline bool has_body(Kind kind) { return kind >= Kind::if_ && kind <= Kind::while_; }

/// Which lanes of a load or store touch memory.
enum class Guard : std::uint8_t {
  none,
  mask,   ///< All or none, by a scalar boolean.
  count,  ///< Those below an `idx`.
};

struct Node {
  Kind kind = Kind::constant;
  Opcode opcode = Opcode::add;
  DType dtype = idx;
  std::uint8_t lanes = 1;
  /// The signed integer type whose -1 and 0 hold a boolean vector in OpenCL.
  DType mask_type = i32;
  /// The cost of taking a sum apart into terms, or a vector into lanes; 0 if it cannot be done.
  std::uint8_t weight = 0;
  /// How far in its innermost symbol is defined.
  std::uint8_t level = 0;
  Guard guard = Guard::none;
  /// Whether a vector access is known to be aligned to its whole size.
  bool aligned = false;
  bool live = false;
  /// Whether its uses print `name`.
  bool named = false;
  int first_operand = 0;
  int operand_count = 0;
  /// Where it was made.
  int block = 0;
  int next = -1;
  int ref = -1;
  Text name{};
  std::int64_t value = 0;
  /// Of its structure, and so the same in whatever order the nodes were made.
  std::uint64_t hash = 0;
  Facts facts{};

  [[nodiscard]] Type type() const { return {dtype, lanes}; }
  [[nodiscard]] bool is(Opcode other) const { return kind == Kind::op && opcode == other; }
};

struct Block {
  int first = -1;
  int last = -1;
  /// The enclosing block and the statement in it; -1 for the body of the kernel or of a function.
  int parent = -1;
  int owner = -1;
  int depth = 0;
  int loop_depth = 0;
  /// The outermost block around it.
  int root = 0;
  bool open = true;
};

/// A buffer, a pointer into one, or a variable.
struct Storage {
  Text name{};
  Space space = Space::local;
  bool is_variable = false;
  /// As declared, and as loaded: a boolean is kept as a byte, and a table of infinities as their bits.
  DType dtype = f32;
  DType value_type = f32;
  /// Elements, or a variable's lanes.
  std::int64_t size = 0;
  int alignment = 1;
  /// What a pointer was made from, the buffer that it ends in, and how many elements into that it points.
  int base = -1;
  int root = -1;
  Facts offset = Facts::exactly(0);
  int tag = -1;
  int declaration = -1;
  /// A table's first entry in `Module::table_values`, or a shared array's first byte in the arena.
  std::int64_t start = 0;
  bool writable = true;
  bool restricted = false;
  bool is_tensor_map = false;
  bool image = false;
  bool zeroed = false;
  bool alignment_used = false;
  /// Whether a variable has been read or assigned.
  bool touched = false;
  /// Whether text that ckw cannot read has its address.
  bool escapes = false;
  bool live = false;
};

struct Function {
  std::string name;
  std::vector<int> parameters;
  int body = -1;
  /// The `return_` statement that gives its value.
  int result = -1;
};

struct Parameter {
  int tag = -1;
  std::string name;
  /// One of these is set.
  int storage = -1;
  int node = -1;
};

struct Module {
  std::string entry;
  /// Those that are used, in the order of the signature.
  std::vector<Parameter> parameters;
  std::int64_t shared_bytes = 0;
  /// Of one thread's arrays.
  std::int64_t private_bytes = 0;
  bool uses_f64 = false;

  Target target;
  int threads = 1;
  int extra_threads = 0;
  bool prefers_registers = false;
  std::vector<Node> nodes;
  std::vector<int> operand_pool;
  /// Block 0 is the kernel's body.
  std::vector<Block> blocks;
  std::vector<Storage> storage;
  std::vector<Function> functions;
  std::vector<Helper> helpers;
  std::vector<Text> pieces;
  std::vector<std::int64_t> table_values;
  std::string strings;

  [[nodiscard]] std::span<const int> operands(const Node& node) const {
    return {operand_pool.data() + node.first_operand, static_cast<std::size_t>(node.operand_count)};
  }
  [[nodiscard]] int operand(const Node& node, int i) const { return operand_pool[node.first_operand + i]; }
  [[nodiscard]] std::string_view text(Text piece) const {
    return {strings.data() + piece.offset, piece.size};
  }
  Text keep(std::string_view text) {
    const Text piece{static_cast<std::uint32_t>(strings.size()), static_cast<std::uint32_t>(text.size())};
    strings += text;
    return piece;
  }
  /// A constant, or a splat of one.
  [[nodiscard]] bool is_literal(const Node& node) const {
    return node.kind == Kind::constant ||
           (node.kind == Kind::splat && nodes[operand(node, 0)].kind == Kind::constant);
  }
};

}  // namespace ckw::kir
