// Checking a launch and working out its numbers. None of this needs a device, and a launch that passes
// allocates nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ckw/error.h"
#include "ckw/host_expr.h"
#include "ckw/kernel.h"

namespace ckw {

/// CUDA's limit on a grid, kept on every target so that a kernel behaves alike on all.
inline constexpr std::int64_t max_groups = (std::int64_t{1} << 31) - 1;

struct LaunchPlan {
  /// Whether it needs 64-bit indices.
  bool wide = false;
  std::int64_t groups = 0;
  /// For each of `Kernel::arguments` that is a scalar or a component, its bits.
  std::vector<std::uint64_t> values;
};

/// Refuses a tensor that reaches outside a buffer of `bytes`.
void check_in_buffer(std::string_view name, const TensorDesc& desc, std::int64_t bytes, Where where);

void check_argument_count(const Kernel& kernel, std::size_t count, Where where);

void check_groups(const Kernel& kernel, std::int64_t groups, Where where);

/// Whether bindings have the kernel's parameter types and meet its assumptions.
[[nodiscard]] bool meets_assumptions(const Kernel& kernel, std::span<const Binding> bindings,
                                     int compute_units);

/// All of a binding that a plan depends on, apart from overlap.
struct SeenBinding {
  std::optional<TensorDesc> tensor;
  std::uint64_t address = 0;
  Number scalar;

  [[nodiscard]] bool matches(const Binding& binding) const;
  void remember(const Binding& binding);
};

/// Plans one kernel's launches, one at a time. It remembers the last, since the next often differs from it
/// only in its buffers.
class LaunchPlanner {
 public:
  /// The kernel outlives the planner.
  LaunchPlanner(const Kernel& kernel, int compute_units);

  /// Refuses bindings that break the kernel's parameter types, its assumptions or the rule on overlap. There
  /// is one for each parameter, and each tensor is known to lie in its buffer. The plan lasts until the next
  /// call.
  const LaunchPlan& plan(std::span<const Binding> bindings, Where where);

 private:
  const Kernel& kernel_;
  int compute_units_;
  /// Whether `plan_` is that of `seen_`.
  bool valid_ = false;
  std::vector<SeenBinding> seen_;
  LaunchPlan plan_;
};

/// The size of an argument in the entry point.
[[nodiscard]] int argument_bytes(const Argument& argument, bool wide);

/// Refuses a kernel that is past one of these limits, with the limit's name.
void check_limits(const Kernel& kernel, bool wide, const Target& limits, Where where);

}  // namespace ckw
