// The lowering from Tile IR to Kernel IR: its state, and the functions that its files offer one another.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ckw/kernel.h"
#include "ir/builder.h"
#include "lower/arguments.h"
#include "lower/plan.h"
#include "lower/shared_memory.h"

namespace ckw::lower {

using kir::Expr;
using Tuple = std::vector<Expr>;

/// An element of a tile, or with a ramp on one axis, a vector of them.
struct Point {
  PerAxis<Expr> coordinates{};
  /// The same element within this thread's piece.
  PerAxis<Expr> registers{};
  /// Tells one stretch of straight code from the next: lazy values are computed once in each.
  int visit = 0;
};

/// A thread's piece of a tile.
struct Piece {
  /// Unset if the piece is one element, which is then `variable`.
  kir::Buffer array{};
  kir::Variable variable{};
  int rank = 0;
  PerAxis<int> shape{1, 1, 1, 1};

  [[nodiscard]] int size() const { return shape[0] * shape[1] * shape[2] * shape[3]; }
};

/// What an op has become.
struct Slot {
  struct Memo {
    PerAxis<Expr> coordinates;
    Expr value;
  };

  Expr scalar{};
  Piece piece{};
  /// All the results of a reduce.
  std::vector<Piece> results{};
  /// A stage's array, or a table.
  kir::Buffer buffer{};
  int memo_visit = -1;
  std::vector<Memo> memos{};
  /// For a load of pixels, the last that it read whole.
  int words_visit = -1;
  Memo words{};
  /// For a load or store, its entry in the report.
  int access = -1;
  /// For a stage, whether its loop fetches it ahead.
  bool fetched = false;
};

/// A ring that TMA fills, and one role's place in it.
struct Ring {
  std::string name{};
  int slots = 0;
  std::vector<kir::Buffer> arrays{};
  kir::Buffer full{};
  kir::Buffer empty{};
  kir::Variable slot{};
  kir::Variable parity{};
};

/// Words of a 4-bit tensor that a visit has loaded.
struct LoadedWords {
  int visit = 0;
  int tensor = 0;
  Expr start;
  Expr value;
};

struct Lowering {
  Lowering(const tir::Program& source, const Plan& decisions, Kernel& result);

  const tir::Program& program;
  const Plan& plan;
  Kernel& kernel;
  kir::Builder b;
  Arguments arguments;
  /// For each tensor, whether threads may have to wait for one another's accesses to it.
  std::vector<bool> ordered;
  SharedMemory shared;
  std::vector<Slot> slots;
  std::vector<Expr> grid_origins;
  std::vector<Ring> rings;
  /// Among the consumers of a kernel that has a producer.
  Expr warpgroup;
  /// The time of the op being lowered.
  int now = 0;
  int visits = 0;
  std::vector<LoadedWords> words;
  int loop_depth = 0;
  /// Roughly the instructions of all the nests that have been unrolled.
  std::int64_t unrolled_cost = 0;
  bool may_have_returned = false;
  /// Whether the nest being built has a mask or a tail.
  bool masked = false;
  /// The tensors whose pixels it reads as words. They are not empty.
  std::vector<int> word_tensors;
};

// grid.cpp
struct Grid {
  /// The blocks along each axis, and in all.
  std::vector<Expr> counts;
  Expr total;
  /// The number of this group's first block.
  Expr work;
  /// Whether there is one group for each compute unit, which takes block after block.
  bool persistent = false;
};
/// Sets the kernel's group count.
Grid measure_grid(Lowering& l, bool persistent);
/// Builds `body` with each axis's origin set.
void for_each_block(Lowering& l, const Grid& grid, const kir::Builder::Body& body);

// statements.cpp
void lower_block(Lowering& l, int block);
void lower_op(Lowering& l, Id id);
/// Control flow around other bodies than the ops' own. They are given the counter, or the branch's block.
void lower_counted_loop(Lowering& l, Id loop, const std::function<void(Expr)>& body);
void lower_if(Lowering& l, const tir::Op& op, const std::function<void(int)>& body);

// values.cpp
/// A value that is one element.
Expr scalar(Lowering& l, Id id);
Expr evaluate(Lowering& l, Id id, const Point& position);
/// Where in operand `slot` an op at this position reads.
Point operand_position(Lowering& l, const tir::Op& op, int slot, const Point& position);
/// Operand `slot` of an op, at the op's position.
Expr evaluate_operand(Lowering& l, Id id, int slot, const Point& position);

/// An elementwise op's own expression, whatever its home.
Expr compute(Lowering& l, Id id, const Point& position);
/// A position in a tile that lies whole in a thread's registers or in memory.
Point position_at(Lowering& l, std::initializer_list<Expr> coordinates);
Piece declare_piece(Lowering& l, std::string_view name, const tir::Type& type, const TileLayout& layout);
/// Whether a CPU should keep an array of this size in local memory.
bool fits_local_memory(const Lowering& l, std::int64_t bytes);
Expr row_major(Lowering& l, int rank, const PerAxis<int>& shape, const PerAxis<Expr>& indices);
Expr piece_index(Lowering& l, const Piece& piece, const PerAxis<Expr>& registers);
Expr read_piece(Lowering& l, const Piece& piece, const PerAxis<Expr>& registers);
void write_piece(Lowering& l, const Piece& piece, const PerAxis<Expr>& registers, Expr value);
/// The author's name for a value, or else one that says what it is.
std::string name_of(const Lowering& l, Id id);

// tensors.cpp
struct Location {
  kir::Buffer buffer;
  /// Of the element, within the tensor wherever `mask` holds.
  std::vector<Expr> coordinates;
  Expr index;
  /// Unset if every lane is inside.
  Expr mask;
};
Location locate(Lowering& l, Id id, const Point& position);
/// Enters an access of this many lanes in the report, and says why if it is narrow.
void report(Lowering& l, Id id, const Location& location, int lanes);
void report_access(Lowering& l, Id id, int width, bool masked);
Expr load(Lowering& l, Id id, const Point& position);
void store(Lowering& l, Id id, const Point& position, Expr value);
/// Gives the old value.
Expr atomic(Lowering& l, Id id, const Point& position);
/// Whether it is an atomic that leaves the same result whenever it runs, and whose old values go unused.
[[nodiscard]] bool writes_in_any_order(const tir::Program& program, const Plan& plan, Id access);
/// Places a barrier, if one is needed, before a nest's accesses to stages and to written tensors.
void announce(Lowering& l, Id nest);

// reduce.cpp
void lower_reduce(Lowering& l, Id id);
/// Applies the combiner of a reduce or scan.
Tuple combine(Lowering& l, Id id, const Tuple& left, const Tuple& right);

// scan.cpp
void lower_scan(Lowering& l, Id id);

// exchange.cpp
void lower_stage(Lowering& l, Id id);
/// Notes a tensor core's factor that a loop has to take through registers.
void report_staging_by_threads(Lowering& l, Id stage);
void lower_shuffle(Lowering& l, Id id);
void lower_atomic(Lowering& l, Id id);
/// An array that lives only while the present op is lowered.
kir::Buffer scratch(Lowering& l, DType dtype, std::int64_t size);
/// Whether the target can shuffle among aligned runs of this many threads.
bool shuffles_natively(const Lowering& l, int width);

// dot.cpp
void lower_dot(Lowering& l, Id id);

}  // namespace ckw::lower
