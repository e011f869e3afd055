// Operators with seeded random shapes, which no default was set on. All are fp32.
#pragma once

#include <random>

#include "ckw/search_space.h"

namespace ckw::bench {

/// Half of them have packed weights.
[[nodiscard]] Tunable random_matmul(const Target& target, std::mt19937& random);
/// Channels last with packed weights, by Winograd where that is preferred.
[[nodiscard]] Tunable random_convolution(const Target& target, std::mt19937& random);
[[nodiscard]] Tunable random_attention(const Target& target, std::mt19937& random);

}  // namespace ckw::bench
