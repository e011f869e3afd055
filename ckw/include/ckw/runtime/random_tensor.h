// Inputs for timing, when their values do not matter.
#pragma once

#include "ckw/runtime/device.h"

namespace ckw {

/// Floats lie between -1 and 1. Integers wider than a byte, which may be indices, are 0 or 1.
[[nodiscard]] TensorView random_tensor(const Device& device, const TensorDesc& desc, unsigned seed,
                                       Where where = Where::current());

}  // namespace ckw
