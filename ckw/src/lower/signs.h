// Recognises floats that cannot be positive, such as a softmax's `x - reduce_max(x)`, whose powers are
// cheaper.
#pragma once

#include "ir/tile_ir.h"

namespace ckw::lower {

/// Whether every element is at most 0, or NaN.
[[nodiscard]] bool never_positive(const tir::Program& program, tir::Id value);

}  // namespace ckw::lower
