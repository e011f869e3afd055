// Tensors for the tuner to work on when the caller has none.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ckw/runtime/random_tensor.h"

namespace ckw::tuner {

/// One for each parameter. `dims` gives the sizes of named dims.
[[nodiscard]] std::vector<TensorView> random_arguments(const Device& device, const Kernel& kernel,
                                                       const std::map<std::string, std::int64_t>& dims,
                                                       Where where);

}  // namespace ckw::tuner
