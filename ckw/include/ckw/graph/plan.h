// A graph that has been fused into kernels, as plain data: all that is needed to run it, with no graph.
//
// Each `HostExpr` here that is outside a kernel has only constants and `scalar` leaves, where parameter i is
// the value of `Plan::dims[i]`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ckw/graph/graph.h"
#include "ckw/kernel.h"
#include "ckw/search_space.h"
#include "ckw/tile_ops.h"

namespace ckw::graph {

/// What the offset of each scratch slot is a multiple of.
inline constexpr std::int64_t slot_alignment = 256;
/// What the address of the first element of a caller's tensor is a multiple of.
inline constexpr std::int64_t port_alignment = 16;

/// Of those that differ.
inline constexpr int max_plan_kernels = 10'000;

/// A tensor in one of the plan's places.
struct PlanTensor {
  enum class Place : std::uint8_t { input, output, constant, scratch };

  std::string name;
  Place place = Place::scratch;
  /// In `Plan::inputs`, `outputs`, `constants` or `slots`.
  int index = 0;
  DType dtype = f32;
  std::vector<HostExpr> dims{};
  /// In bytes.
  std::vector<HostExpr> strides{};
  std::vector<InnerBlock> blocks{};
  /// In bytes, from the start of the place.
  HostExpr offset = HostExpr::constant(0);
};

/// A tensor that the caller passes. It is dense in its layout.
struct PlanPort {
  /// Each dim of an input is a constant or one named dim.
  PlanTensor tensor;
  /// A `Layout` tag, or empty for row-major.
  std::string layout{};
  HostExpr bytes{};
};

/// A buffer whose contents never change once the setup steps have run.
struct PlanConstant {
  std::string name;
  std::int64_t size = 0;
  /// Unset if a setup step fills it.
  std::optional<Bytes> bytes{};
  /// Whether a run reads it. If not, it can be freed after the last setup step that does.
  bool kept = true;
};

/// A part of the scratch arena, which tensors take in turn. It is as large as the largest.
struct PlanSlot {
  std::vector<HostExpr> sizes;
};

/// One launch.
struct Step {
  /// A tensor, or else a number.
  struct Argument {
    std::optional<PlanTensor> tensor{};
    HostExpr scalar{};
  };

  /// In `Plan::kernels`.
  int kernel = 0;
  /// One for each of the kernel's parameters.
  std::vector<Argument> arguments{};
  /// The nodes of the graph that it computes, wholly or in part.
  std::vector<std::string> nodes{};
  /// Why each tensor that it takes from an earlier step is not computed here, one sentence each.
  std::vector<std::string> reasons{};
  /// Arithmetic operations, and the bytes of its tensors.
  HostExpr flops = HostExpr::constant(0);
  HostExpr bytes = HostExpr::constant(0);
};

struct PlanTunable {
  Tunable tunable;
  /// Those of `Plan::steps` that run this kernel.
  std::vector<int> steps;
};

struct Plan {
  Target target;
  /// The names of the run-time dims. Each is a dim of some input.
  std::vector<std::string> dims;
  std::vector<Assumption> assumptions;
  std::vector<PlanPort> inputs;
  std::vector<PlanPort> outputs;
  std::vector<PlanConstant> constants;
  /// They lie in the arena in this order, each at a multiple of `slot_alignment`.
  std::vector<PlanSlot> slots;
  /// All differ, and so do their entry names.
  std::vector<Kernel> kernels;
  /// Run once, in order: constant folding and packing. They touch only constants.
  std::vector<Step> setup;
  std::vector<Step> steps;
  /// With `PlanOptions::list_tunables`.
  std::vector<PlanTunable> tunables;
};

struct PlanOptions {
  /// Fixes some named dims, so that the kernels are written for these sizes alone.
  DimValues dims{};
  /// If false, each node has kernels of its own.
  bool fuse = true;
  DotOptions dot{};
  /// Gives the config to use for a `Tunable::key`, if there is one.
  std::function<std::optional<Config>(const std::string& key)> tuned{};
  /// The tunables refer to a copy of the graph, which keeps its constants alive.
  bool list_tunables = false;
};

/// Needs no device, and gives the same plan each time.
[[nodiscard]] Plan plan(const Graph& graph, const Target& target, const PlanOptions& options = {},
                        Where where = Where::current());

/// Which nodes share a kernel, and why others do not. With `reports`, each kernel's `Report` too.
[[nodiscard]] std::string explain(const Plan& plan, bool reports = false);
[[nodiscard]] std::string to_graphviz(const Plan& plan);

/// A plan's numbers, for one value of each run-time dim. The plan outlives it.
class Sizes {
 public:
  /// Every dim is 0 until `bind`.
  explicit Sizes(const Plan& plan);
  /// Refuses missing and unknown names, and values that break an assumption.
  Sizes(const Plan& plan, const DimValues& values, Where where = Where::current());

  /// Takes the dims from the inputs, which it checks, and says whether any changed. It allocates nothing.
  bool bind(std::span<const TensorDesc* const> inputs, Where where = Where::current());
  /// Refuses a tensor that is not the port's.
  void check(const PlanPort& port, const TensorDesc& given, Where where = Where::current()) const;

  [[nodiscard]] std::int64_t operator()(const HostExpr& expression) const;
  /// Its offset counts from the start of its place, or for scratch, of the arena.
  [[nodiscard]] TensorDesc desc(const PlanTensor& tensor, Where where = Where::current()) const;
  [[nodiscard]] std::int64_t scratch_bytes() const { return slot_offsets_.back(); }

 private:
  void settle(Where where);

  const Plan* plan_;
  std::vector<Binding> values_;
  std::vector<std::int64_t> slot_offsets_;
  bool settled_ = false;
  // Room for the arguments of `TensorDesc`.
  mutable std::vector<std::int64_t> dims_;
  mutable std::vector<std::int64_t> strides_;
};

}  // namespace ckw::graph
