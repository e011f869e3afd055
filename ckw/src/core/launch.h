// Checking a launch and working out its numbers. None of this needs a device, and none of it allocates unless
// it throws.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ckw/error.h"
#include "ckw/host_expr.h"
#include "ckw/kernel.h"

namespace ckw {

/// CUDA's limit on a grid, kept on every target so that a kernel behaves alike on all.
inline constexpr std::int64_t max_groups = (std::int64_t{1} << 31) - 1;

struct LaunchPlan {
  /// Whether it needs `Kernel::wide_source`.
  bool wide = false;
  std::int64_t groups = 0;
};

/// Refuses a tensor that reaches outside a buffer of `bytes`.
void check_in_buffer(std::string_view name, const TensorDesc& desc, std::int64_t bytes, Where where);

void check_argument_count(const Kernel& kernel, std::size_t count, Where where);

/// Refuses bindings that break the kernel's parameter types, its assumptions or the rule on overlap. Each
/// tensor must be known to lie in its buffer. `values` has a slot for each of `Kernel::arguments`, and gets
/// the bits of the scalars and components.
[[nodiscard]] LaunchPlan plan_launch(const Kernel& kernel, std::span<const Binding> bindings,
                                     int compute_units, std::span<std::uint64_t> values, Where where);

/// The size of an argument in the entry point.
[[nodiscard]] int argument_bytes(const Argument& argument, bool wide);

/// Refuses a kernel that is past one of these limits, with the limit's name.
void check_limits(const Kernel& kernel, bool wide, const Target& limits, Where where);

}  // namespace ckw
