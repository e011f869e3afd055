// Activation functions on tiles.
#pragma once

#include "ckw/tile.h"

namespace ckw::ops {

[[nodiscard]] Tile relu(const Operand& x);
/// With a tile for `slope`, this is PReLU.
[[nodiscard]] Tile leaky_relu(const Operand& x, const Operand& slope = 0.01);
[[nodiscard]] Tile elu(const Operand& x, const Operand& alpha = 1);
[[nodiscard]] Tile selu(const Operand& x);
[[nodiscard]] Tile sigmoid(const Operand& x);
[[nodiscard]] Tile hard_sigmoid(const Operand& x, const Operand& slope = 1.0 / 6,
                                const Operand& offset = 0.5);
/// Also called swish.
[[nodiscard]] Tile silu(const Operand& x);
[[nodiscard]] Tile hard_swish(const Operand& x);
[[nodiscard]] Tile softplus(const Operand& x);
[[nodiscard]] Tile softsign(const Operand& x);
[[nodiscard]] Tile mish(const Operand& x);
[[nodiscard]] Tile gelu_tanh(const Operand& x);
/// The exact form, with erf.
[[nodiscard]] Tile gelu(const Operand& x);

}  // namespace ckw::ops
