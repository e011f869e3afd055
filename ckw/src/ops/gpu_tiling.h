// Default tile sizes for GPUs. They follow from registers and shared memory; none has been timed.
#pragma once

#include <cstdint>

#include "ckw/ops/attention.h"
#include "ckw/ops/matmul.h"

namespace ckw::ops {

[[nodiscard]] MatmulTiling gpu_matmul_tiling(const Target& target, const MatmulProblem& problem,
                                             std::int64_t m, std::int64_t n, std::int64_t k);
/// Whether a product in these blocks does better without `dot`.
[[nodiscard]] bool is_matrix_vector(const Target& target, const MatmulTiling& tiling);

[[nodiscard]] AttentionTiling gpu_attention_tiling(const Target& target, int head_size, DType dtype,
                                                   DotOptions dot);

}  // namespace ckw::ops
