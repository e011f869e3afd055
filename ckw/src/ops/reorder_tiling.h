// The tile of a reorder, which is contiguous in both tensors as far as their layouts allow.
//
// Each dim is cut into digits at the blocks of both layouts, so that a digit has one stride in each tensor.
// Digits that follow each other in memory then join up into the axes of the work.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "ckw/target.h"
#include "ckw/tensor_spec.h"

namespace ckw::ops {

/// `position / unit % size`, along one axis of the tensors.
struct ReorderDigit {
  int axis = 0;
  std::int64_t unit = 1;
  /// Unset for the outermost digit of a run-time dim.
  std::optional<std::int64_t> size{};
  /// In elements, in the source and in the destination, where known.
  std::array<std::optional<std::int64_t>, 2> strides{};
};

struct ReorderAxis {
  /// Innermost first. Only the last can have a run-time size.
  std::vector<ReorderDigit> digits;
  /// The positions in one tile.
  int tile = 1;
};

struct ReorderTiling {
  /// In the destination's order, outermost first. Together they cover it and its padding.
  std::vector<ReorderAxis> axes;
  /// For each axis of the tensors, the unit of its outermost digit. Whole units may reach past the padding.
  std::vector<std::int64_t> top_units;
};

/// The specs have the same dims, and none of them is a constant 0.
[[nodiscard]] ReorderTiling reorder_tiling(const Target& target, const TensorSpec& from,
                                           const TensorSpec& to);

}  // namespace ckw::ops
