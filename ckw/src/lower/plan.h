// The plan: all that is decided about a program before any Kernel IR is built.
//
// A "nest" is an op that becomes a loop nest over its elements: a store, an assignment, a reduction, or a
// value that is kept. Other values are lazy: each nest that needs one computes it again, element by element,
// in the nest's own layout. So only kept values have a layout, and an elementwise chain is one pass.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/tensor_cores.h"
#include "ir/tile_ir.h"
#include "lower/layout.h"

namespace ckw::lower {

using tir::Id;
using tir::Kind;
using tir::none;
using tir::PerAxis;

enum class Home : std::uint8_t {
  lazy,
  scalar,     ///< One expression, the same in all threads unless its scope is the thread.
  registers,  ///< Each thread's piece of it.
  memory,     ///< A stage: any thread can read any element.
};

/// How a nest gets at a kept value or a tensor, through the lazy values between them.
struct Reach {
  /// A kept value, a variable's `read`, or a lazy load.
  Id value = none;
  /// The op and operand that name it.
  Id user = none;
  int slot = 0;
  /// For each of its axes, the nest's, or -1.
  PerAxis<int> axes{};
  /// Whether it is read at other positions than the nest's own.
  bool shifted = false;
};

enum class DotMethod : std::uint8_t {
  outer_products,  ///< A CPU micro-kernel with vectors along the columns.
  inner_products,  ///< A CPU micro-kernel with vectors along the inner axis.
  fma,             ///< Each thread multiplies and adds for the elements that it holds.
  mma,             ///< Tensor cores, a warp at a time.
  wgmma,           ///< Tensor cores, four warps at a time.
};

struct DotPlan {
  DotMethod method = DotMethod::fma;
  /// The block of results that a CPU micro-kernel keeps in registers, or the warps that share the result.
  int rows = 1;
  int columns = 1;
  /// Whether it finishes one panel of b before the next, and not one block of rows.
  bool panels_first = false;
  /// Whether b is read in place, from a tensor that is cut into panels.
  bool reads_panels = false;
  const MatrixInstruction* instruction = nullptr;
};

/// How a stage is filled.
enum class Feed : std::uint8_t {
  threads,
  tma,
  fragments,  ///< Not in memory at all, but in the registers that a matrix instruction takes.
};

/// Stages that are fetched together and ahead of their use, into one slot of a ring.
struct Batch {
  std::vector<Id> stages{};
  int ring = -1;
  /// If threads fetch them: the ops of their loop that they are made from, in order.
  std::vector<Id> recipe{};
  /// If TMA does: the op after which the slot is free, and the dot, if any, that runs on past it.
  Id last_user = none;
  Id overlapped = none;
};

struct OpPlan {
  Home home = Home::lazy;
  /// The op's place in program order, and that of the last op in its blocks.
  int time = 0;
  int end_time = 0;
  /// The time after which nothing reads it.
  int last_use = 0;
  int uses = 0;
  /// The reduce that stores this value while it reads it, or the variable that this dot accumulates in.
  Id partner = none;

  // For nests.
  std::vector<Reach> reaches{};
  TileLayout layout{};
  /// The axis along which its own memory access is contiguous, and that of what it reads; -1 for none.
  int write_axis = -1;
  int read_axis = -1;
  /// The smallest element that it moves to or from memory; 0 if it only touches registers.
  int element_bytes = 0;
  /// Roughly the instructions that its lazy values take for each element.
  int cost = 0;
  /// For a CPU's store: whether it bypasses the caches if its tensor turns out to be large.
  bool may_stream = false;
  /// Loads and stores whose memory it asks a CPU to fetch.
  std::vector<Id> prefetches{};

  Arrangement arrangement{};
  DotPlan dot{};
  /// The layout that it must have.
  std::optional<TileLayout> anchor{};
  Feed feed = Feed::threads;
  /// Of a stage, or of the loop that fetches it.
  int batch = -1;
};

struct Plan {
  int threads = 1;
  /// CPU-shaped: one thread, and rolled loops.
  bool rolled = false;
  std::vector<OpPlan> ops;
  /// Threads beyond `threads`, which only drive TMA.
  int producers = 0;
  std::vector<Batch> batches{};
  std::vector<int> ring_slots{};
  std::vector<std::string> slow_paths{};

  OpPlan& operator[](Id id) { return ops[id]; }
  const OpPlan& operator[](Id id) const { return ops[id]; }
};

/// May add `stage` ops to the program.
[[nodiscard]] Plan make_plan(tir::Program& program);

// The steps of make_plan, in order.

/// Chooses each dot's method and stages its operands.
void plan_dots(tir::Program& program, Plan& plan);
/// Chooses each value's home.
void plan_storage(const tir::Program& program, Plan& plan);
/// Finds what each nest reaches.
void find_reaches(const tir::Program& program, Plan& plan);
/// Gives each nest a layout. Returns the reaches that cannot be served from registers; if there are any, they
/// must be staged and the steps from plan_storage on repeated. With `hurried`, it may return more than it
/// must, which spares repeats.
[[nodiscard]] std::vector<Reach> infer_layouts(const tir::Program& program, Plan& plan, bool hurried);

// Shared by the steps and the lowering.

/// Replaces an operand with a stage of it, placed right after it unless `late`, and then right before `user`.
Id stage_operand(tir::Program& program, Plan& plan, Id user, int slot, bool late = false);
/// Stages operand 0 or 1 of a dot, in the type of the result, with zeros where its depth is missing.
Id stage_factor(tir::Program& program, Plan& plan, Id dot, int side, const Arrangement& arrangement);
/// The inner axis of operand 0 or 1.
[[nodiscard]] constexpr int depth_axis(int side) { return 1 - side; }
/// Whether a dot's addend is the variable that it accumulates in.
[[nodiscard]] bool adds_in_place(const tir::Program& program, const Plan& plan, Id dot);
[[nodiscard]] bool is_nest(const tir::Program& program, const Plan& plan, Id id);
/// The elements that a nest visits.
[[nodiscard]] const tir::Type& nest_type(const tir::Program& program, Id id);
/// The axis along which a GPU should move a nest's elements in vectors; -1 for none.
[[nodiscard]] int preferred_axis(const tir::Program& program, const Plan& plan, Id nest);
/// The lanes of a CPU vector, or of a GPU access to elements of this size.
[[nodiscard]] int widest_lanes(const Target& target, int element_bytes);
/// The lanes of one CPU register of accumulators.
[[nodiscard]] int dot_lanes(const Target& target, DType type);

}  // namespace ckw::lower
