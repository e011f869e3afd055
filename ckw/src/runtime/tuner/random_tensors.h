// Tensors for the tuner to work on when the caller has none.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ckw/runtime/device.h"

namespace ckw::tuner {

/// Floats lie between -1 and 1. Integers wider than a byte, which may be indices, are 0 or 1.
[[nodiscard]] TensorView random_tensor(const Device& device, const TensorDesc& desc, unsigned seed,
                                       Where where);

/// One for each parameter. `dims` gives the sizes of named dims.
[[nodiscard]] std::vector<TensorView> random_arguments(const Device& device, const Kernel& kernel,
                                                       const std::map<std::string, std::int64_t>& dims,
                                                       Where where);

}  // namespace ckw::tuner
