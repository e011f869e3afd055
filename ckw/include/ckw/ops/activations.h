// Activation functions on tiles.
#pragma once

#include "ckw/tile.h"

namespace ckw::ops {

[[nodiscard]] Tile relu(const Operand& x);
/// The exact form, with erf.
[[nodiscard]] Tile gelu(const Operand& x);

}  // namespace ckw::ops
