// Checks a tensor argument's description when it is declared.
#pragma once

#include <string_view>

#include "ckw/tensor_spec.h"

namespace ckw {

/// `spec`, with every run-time stride and offset known to be whole elements.
[[nodiscard]] TensorSpec checked_spec(TensorSpec spec, std::string_view name, Where where);

/// The strides that leave no gaps between bricks. `order` lists the axes as they lie in memory, outermost
/// first.
[[nodiscard]] std::vector<Extent> dense_strides(const TensorSpec& spec, std::span<const int> order,
                                                std::string_view name, Where where);

}  // namespace ckw
