// The output stage of fixed-point arithmetic, which brings an integer accumulator back to a narrow type.
#pragma once

#include <optional>

#include "ckw/tile.h"

namespace ckw::ops {

/// Each operand is an integer literal or tile, and broadcasts: a row gives each channel its own value.
struct OutputStage {
  Operand bias = 0;
  Operand scale = 1;
  /// A right shift that rounds halves toward +infinity. One of 0 or less changes nothing.
  Operand shift = 0;
  /// Limits on the shifted value. A `low` of 0 is a ReLU.
  std::optional<Operand> low{};
  std::optional<Operand> high{};
  /// Whether a value outside the result's type is clamped to it, or wraps.
  bool saturate = true;
};

/// `(accumulator + bias) * scale`, shifted and limited, as the integer type `type`. The work is done in 64
/// bits if the accumulator and the bias have at most 32 and the scale at most 24; else in 128.
[[nodiscard]] Tile requantize(const Operand& accumulator, DType type, const OutputStage& stage = {});

}  // namespace ckw::ops
