// The type of a sum, on which tiles and graphs agree.
#pragma once

#include "ckw/dtype.h"

namespace ckw {

/// The type in which values of `type` are added up.
[[nodiscard]] inline DType sum_type(DType type) {
  if (is_float(type) || size_of(type) >= 4) return compute_type(type);
  return type == boolean || is_signed(type) ? i32 : u32;
}

}  // namespace ckw
