#include "ckw/ops/activations.h"

#include <numbers>

#include "ckw/elementwise.h"

namespace ckw::ops {

Tile relu(const Operand& x) { return max(x, 0); }

Tile leaky_relu(const Operand& x, const Operand& slope) { return select(x < 0, x * slope, x); }
Tile elu(const Operand& x, const Operand& alpha) { return select(x < 0, expm1(x) * alpha, x); }
Tile selu(const Operand& x) { return 1.0507009873554805 * elu(x, 1.6732632423543772); }
Tile sigmoid(const Operand& x) { return 1 / (1 + exp(-x)); }

Tile hard_sigmoid(const Operand& x, const Operand& slope, const Operand& offset) {
  return clamp(fma(x, slope, offset), 0, 1);
}

Tile silu(const Operand& x) { return x / (1 + exp(-x)); }
Tile hard_swish(const Operand& x) { return x * hard_sigmoid(x); }
Tile softplus(const Operand& x) { return max(x, 0) + log1p(exp(-abs(x))); }
Tile softsign(const Operand& x) { return x / (1 + abs(x)); }
Tile mish(const Operand& x) { return x * tanh(softplus(x)); }

Tile gelu_tanh(const Operand& x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / (1 + exp(x * fma(x * x, -scale * 0.044715, -scale)));
}

Tile gelu(const Operand& x) {
  const Tile half = x * 0.5;
  return fma(half, erf(x * (std::numbers::sqrt2 / 2)), half);
}

}  // namespace ckw::ops
