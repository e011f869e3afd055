// Chooses a layout for the axes of a tile that nothing has fixed.
#pragma once

#include <optional>

#include "lower/layout.h"

namespace ckw::lower {

struct SpreadRequest {
  tir::Type type;
  int threads = 1;
  /// For a dot: share the threads between both axes, so that each loads few operands for its results.
  bool square = false;
  /// The axis that gets the lowest threads, so that accesses coalesce; -1 for the last.
  int first_axis = -1;
  tir::PerAxis<std::optional<AxisLayout>> fixed{};
  /// The neighbouring elements that a thread should hold along each axis.
  tir::PerAxis<int> lanes{};
  /// Those that it must hold, even if that leaves threads idle.
  tir::PerAxis<int> least_run{};
};

/// Unset if the fixed axes use the same threads twice.
[[nodiscard]] std::optional<TileLayout> spread(const SpreadRequest& request);

}  // namespace ckw::lower
