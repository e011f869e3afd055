// Tile IR: what the writer records. An op is also its value, which is immutable; mutation goes through `var`.
//
// A tile's type carries a bound for each axis: a scalar op that counts the elements that exist. An op's
// bounds are within those of its operands, so code that stays inside an op's bounds may evaluate all it
// depends on.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ckw/writer.h"
#include "ir/opcode.h"

namespace ckw::tir {

using Id = int;
inline constexpr Id none = -1;

template <typename T>
using PerAxis = std::array<T, max_tile_rank>;

struct Type {
  DType dtype = idx;
  Scope scope = Scope::group;
  int rank = 0;
  PerAxis<int> shape{1, 1, 1, 1};
  PerAxis<Id> bounds{none, none, none, none};

  [[nodiscard]] std::int64_t elements() const;
  [[nodiscard]] bool bounded() const;
  /// One element that always exists.
  [[nodiscard]] bool single() const { return elements() == 1 && !bounded(); }
};

/// As in "f16[64, 32]".
[[nodiscard]] std::string to_string(const Type& type);

// After each kind: its operands; its attribute. Operands broadcast to the op's shape unless noted.
enum class Kind : std::uint8_t {
  // These belong to no block, so they can be used anywhere.
  constant,   // ; Number
  argument,   // ; int, the declaration
  component,  // ; Component
  thread_id,
  group_id,
  grid_origin,  // ; int, the grid axis

  parameter,  // A loop's counter or a combiner's input.
  span,       // origin, limit; SpanInfo. Its value is the count.
  index,      // origin, the span or none
  table,      // ; the values
  map,        // the arguments; Opcode
  cast,       // x; CastOptions
  bit_cast,   // x
  broadcast,  // x
  axes,       // x; PerAxis<int>: for each axis the one of x, or -1 for a new unit axis.
  slice,      // x, start; int, the axis
  pad,        // x, the value for missing elements
  reduce,     // n tiles of one shape, n identities; int, the axis. Its value is the first result.
  result,     // a reduce; int, which result
  scan,       // x; int, the axis
  dot,        // a, b, addend, the inner axis's bound or none; DotOptions
  local,      // x; Distribution
  assemble,   // x; Distribution
  shuffle,    // x, lane; int, the width
  load,       // the coordinates, mask or none, fill; Access
  read,       // var
  stage,      // x; Staging. Inserted by the lowering: x in memory that every thread can read.

  // These have effects. The type of a store, assign or print is the shape that it covers.
  store,   // the coordinates, mask or none, value; Access
  atomic,  // the coordinates, mask or none, value, expected or none; Access
  var,     // initial
  assign,  // value, var, and for part of a var its start on each axis
  loop,    // begin, end, step; int, the stages. One block, whose parameter is the counter.
  while_,  // Two blocks: one that yields the condition, and the body.
  if_,     // condition. One block or two.
  return_,
  barrier,
  sample,   // its number; int, the declaration. Reads a row of a batch's table.
  comment,  // ; Text
  print,    // the values; Text
  raw,      // values and vars; Text
};

[[nodiscard]] inline bool is_floating(Kind kind) { return kind <= Kind::grid_origin; }
[[nodiscard]] inline bool has_effect(Kind kind) { return kind >= Kind::store; }

struct Component {
  enum class Of : std::uint8_t { dim_product, stride, offset };

  Of of = Of::dim_product;
  int tensor = 0;
  int first = 0;
  int last = 0;
};

struct SpanInfo {
  int size = 1;
  /// Whether origin < limit always holds.
  bool nonempty = false;
  /// Whether origin + size <= limit always holds.
  bool full = false;
};

struct Access {
  int tensor = 0;
  Borders border{};
  Atomic atomic = Atomic::add;
  bool zero_padding = true;
  /// Of a 128-bit element: 0 for the low 64 bits, 1 for the high.
  int word = 0;
};

/// Pieces of text, between which go the operands named by `slots`.
struct Text {
  std::vector<std::string> pieces;
  std::vector<int> slots;
};

struct Staging {
  /// The dot that chose how it is laid out, and which operand of it this is. None for a layout conversion.
  Id dot = none;
  int side = 0;
};

using Attribute = std::variant<std::monostate, int, Number, Opcode, Component, SpanInfo, std::vector<Number>,
                               CastOptions, PerAxis<int>, DotOptions, Distribution, Access, Text, Staging>;

struct Op {
  Kind kind = Kind::constant;
  Type type{};
  std::vector<Id> operands{};
  Attribute attribute{};
  std::vector<int> blocks{};
  /// The block that holds it.
  int block = 0;
  std::string name{};
  Where where{};

  template <typename T>
  [[nodiscard]] const T& get() const {
    return std::get<T>(attribute);
  }
};

[[nodiscard]] inline bool is_map(const Op& op, Opcode opcode) {
  return op.kind == Kind::map && op.get<Opcode>() == opcode;
}

/// A reduce or scan has one block, the combiner: its parameters are the left values, then the right ones.
struct Block {
  /// The op that it belongs to; none for block 0, the kernel's body.
  Id owner = none;
  std::vector<Id> parameters{};
  std::vector<Id> ops{};
  std::vector<Id> yields{};
};

/// A parameter of the kernel, a sample of a batch, or a shared array.
struct Declaration {
  Parameter parameter;
  /// Its place among the kernel's parameters; -1 for a shared array.
  int position = -1;
  Where where{};
  /// For a sample: its batch's declaration, whose position it shares, and its number.
  int batch = -1;
  Id number = none;
  /// Whether the host cannot tell which sample it is, because the number is not the grid's.
  bool indirect = false;
  /// What a requirement has fixed a scalar to.
  std::optional<std::int64_t> pinned{};

  [[nodiscard]] bool shared() const { return position < 0; }
  [[nodiscard]] bool is_sample() const { return batch >= 0; }
};

struct GridAxis {
  Id extent = none;
  int size = 1;
  bool backwards = false;
  /// Whether it runs over the samples of the batches.
  bool samples = false;
};

struct Program {
  std::string name;
  Target target;
  WriterOptions options;
  std::vector<Declaration> declarations{};
  /// Outermost first.
  std::vector<GridAxis> grid{};
  std::vector<Assumption> requirements{};
  /// The conditions of those.
  std::vector<Id> required{};
  std::vector<Op> ops{};
  std::vector<Block> blocks{1};
  Where where{};

  Op& operator[](Id id) { return ops[id]; }
  const Op& operator[](Id id) const { return ops[id]; }

  /// The op whose block holds `id`; none at the top level.
  [[nodiscard]] Id parent(Id id) const { return blocks[ops[id].block].owner; }
  [[nodiscard]] const Declaration& tensor_of(const Op& access) const {
    return declarations[access.get<Access>().tensor];
  }

  /// Calls `visit` for each op in program order, an op before its blocks.
  template <typename Visit>
  void walk(const Visit& visit, int block = 0) const {
    for (const Id id : blocks[block].ops) {
      visit(id);
      for (const int inner : ops[id].blocks) walk(visit, inner);
    }
  }
};

/// The operands of a load, store or atomic, by role.
struct AccessOperands {
  AccessOperands(const Program& program, const Op& op);

  std::span<const Id> coordinates;
  Id mask = none;
  /// The fill of a load.
  Id value = none;
  Id expected = none;
};

/// For each axis of the op's operand `slot`, the op's axis that runs along it, or -1 for a unit axis.
/// For a reduce or scan, "the op's axes" are those of its operands.
[[nodiscard]] PerAxis<int> operand_axes(const Program& program, const Op& op, int slot);

/// The op under any `axes` ops, and the axis of `id` along which its last axis runs.
[[nodiscard]] std::pair<Id, int> under_axes(const Program& program, Id id);

}  // namespace ckw::tir
