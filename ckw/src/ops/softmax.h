// The sum of exponentials along a sweep's reduced axes, without overflow.
#pragma once

#include "ops/sweep.h"

namespace ckw::ops {

struct Exponentials {
  /// The greatest value, or the lowest finite one if that is more.
  Tile peak;
  /// The sum of the powers.
  Tile total;
  /// exp(x - peak).
  Source powers;
};

/// One pass over `x`, or two over a block that is whole. `with_powers` says that they will be asked for.
[[nodiscard]] Exponentials exponentials(const Sweep& sweep, const Source& x, DType type,
                                        bool with_powers = false);

}  // namespace ckw::ops
