#include "ckw/ops/activations.h"

#include <numbers>

#include "ckw/elementwise.h"

namespace ckw::ops {

Tile relu(const Operand& x) { return max(x, 0); }

Tile gelu(const Operand& x) {
  const Tile half = x * 0.5;
  return fma(half, erf(x * (std::numbers::sqrt2 / 2)), half);
}

}  // namespace ckw::ops
