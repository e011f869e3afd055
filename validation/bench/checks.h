// Inputs for the benchmarks, and the checks of their results.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "bench/kernels.h"
#include "ckw/runtime.h"

namespace ckw::bench {

/// From -1 to 1.
[[nodiscard]] std::vector<float> random_floats(std::int64_t count, unsigned seed);

/// A tensor of NaN, so that a check sees what a contender leaves unwritten.
[[nodiscard]] TensorView blank(const Device& device, const std::vector<std::int64_t>& dims,
                               DType dtype = f32);

/// The right value of the element at a flat index.
using Reference = std::function<double(std::int64_t)>;

/// Throws if one of the first, the last and a few thousand scattered elements is off by more than
/// `tolerance`, or if any element at all is NaN.
void check_close(std::span<const float> actual, const Reference& expected, double tolerance);

/// q, k and v.
using AttentionInputs = std::array<std::vector<float>, 3>;

[[nodiscard]] Reference attention_reference(const Attention& shape,
                                            const std::shared_ptr<const AttentionInputs>& inputs);

}  // namespace ckw::bench
