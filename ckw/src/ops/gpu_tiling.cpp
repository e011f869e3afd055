#include "ops/gpu_tiling.h"

#include <algorithm>
#include <bit>

#include "core/rounding.h"
#include "core/tensor_cores.h"
#include "ops/thin.h"

namespace ckw::ops {
namespace {

/// A cache line, and the widest swizzle.
constexpr int line_bytes = 128;

/// The power of two from `least` to `most` that is nearest above `extent`.
int size_covering(std::int64_t extent, int least, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(extent, least, most))));
}

bool on_tensor_cores(const Target& target, DType dtype, DotOptions dot) {
  return find_instruction(target, dtype, dtype) != nullptr && (dtype != f32 || dot.allow_tf32);
}

/// Halves the longer side while fewer than three in four compute units would have a block.
void spread_over_units(MatmulTiling& tiling, const Target& target, std::int64_t m, std::int64_t n,
                       int least) {
  while (divide_up(m, tiling.m) * divide_up(n, tiling.n) * 4 < std::int64_t{3} * target.compute_units &&
         std::max(tiling.m, tiling.n) > least) {
    (tiling.m > tiling.n ? tiling.m : tiling.n) /= 2;
  }
}

/// Each of 256 threads keeps 32 partial sums. A warp reads 512 bytes of one row of the large factor, or 64
/// bytes of each of 8.
MatmulTiling matrix_vector_tiling(const MatmulProblem& problem, std::int64_t m, std::int64_t n,
                                  std::int64_t k) {
  constexpr int sums = 256 * 32;
  const bool tall = m > thin_side;
  const int small = size_covering(tall ? n : m, 1, thin_side);
  const bool along_k = tall ? problem.a_along_k : problem.b_along_k;
  const int least = along_k ? 8 : std::min(32, 64 / size_of(problem.dtype));
  const int depth = size_covering(k, 1, sums / (small * std::max(size_covering(tall ? m : n, 1, least), 2)));
  const int large = size_covering(tall ? m : n, 1, std::min(sums / (small * depth), 256));
  return {.m = tall ? large : small, .n = tall ? small : large, .k = depth};
}

MatmulTiling fma_tiling(const Target& target, const MatmulProblem& problem, std::int64_t m, std::int64_t n) {
  const int most = size_of(problem.dtype) == 8 || target.max_threads < 256 ? 64 : 128;
  MatmulTiling tiling{.m = size_covering(m, 1, most), .n = size_covering(n, 1, most)};
  spread_over_units(tiling, target, m, n, 32);
  // One 16-byte load of the larger factor for each of 256 threads.
  tiling.k = std::min(1024 / std::max(tiling.m, tiling.n), 32) * 4 / std::max(size_of(problem.dtype), 4);
  return tiling;
}

MatmulTiling core_tiling(const Target& target, const MatmulProblem& problem, std::int64_t m, std::int64_t n,
                         std::int64_t k) {
  const int bytes = size_of(problem.dtype);
  const bool wgmma = target.hopper && m > 32 && !problem.a_computed &&
                     (bytes == 2 || (problem.a_along_k && problem.b_along_k));
  MatmulTiling tiling{.m = size_covering(m, warp_rows, 128), .n = size_covering(n, 16, wgmma ? 256 : 128)};
  spread_over_units(tiling, target, m, n, tiling.m > 32 ? 64 : 32);
  // Small blocks go deeper, to keep enough bytes on their way. Two groups, with three steps each, should fit.
  int depth_bytes = tiling.m + tiling.n <= 64    ? 4 * line_bytes
                    : tiling.m + tiling.n <= 128 ? 2 * line_bytes
                                                 : line_bytes;
  while (!wgmma && std::int64_t{6} * (tiling.m + tiling.n) * depth_bytes > target.max_shared_bytes &&
         depth_bytes > line_bytes / 2) {
    depth_bytes /= 2;
  }
  tiling.k = size_covering(k, step_bytes / bytes, std::min(depth_bytes / bytes, 256));
  return tiling;
}

}  // namespace

MatmulTiling gpu_matmul_tiling(const Target& target, const MatmulProblem& problem, std::int64_t m,
                               std::int64_t n, std::int64_t k) {
  if (std::min(m, n) <= thin_side && !problem.for_dot && problem.results == 1)
    return matrix_vector_tiling(problem, m, n, k);
  return on_tensor_cores(target, problem.dtype, problem.dot) ? core_tiling(target, problem, m, n, k)
                                                             : fma_tiling(target, problem, m, n);
}

bool is_matrix_vector(const Target& target, const MatmulTiling& tiling) {
  return !target.cpu && std::min(tiling.m, tiling.n) <= thin_side;
}

AttentionTiling gpu_attention_tiling(const Target& target, int head_size, DType dtype, DotOptions dot) {
  const int row_bytes = head_size * size_of(dtype);
  if (on_tensor_cores(target, dtype, dot) && row_bytes % step_bytes == 0 && row_bytes <= 512) {
    if (target.hopper && size_of(dtype) == 2) return {.queries = 128, .keys = head_size <= 128 ? 128 : 64};
    if (target.sm < 80) return {.queries = 64, .keys = head_size <= 128 ? 32 : 16};
    // Two groups should fit, each with its queries and two steps of keys and values.
    const int queries = row_bytes <= 256 ? 128 : 64;
    const bool roomy = std::int64_t{2} * (queries + 4 * 64) * row_bytes <= target.max_shared_bytes;
    return {.queries = queries, .keys = roomy ? 64 : 32};
  }
  // Q, K, V and the weights are staged in the type of the sums, with padded rows. Reductions need a little
  // more.
  AttentionTiling tiling{.queries = 64, .keys = 64};
  const auto bytes = [&] {
    const std::int64_t elements =
        (tiling.queries + 4) * (head_size + tiling.keys + 16) + (2 * tiling.keys + 4) * head_size;
    return elements * size_of(compute_type(dtype));
  };
  while (bytes() > target.max_shared_bytes && tiling.queries > 1)
    (tiling.keys >= tiling.queries ? tiling.keys : tiling.queries) /= 2;
  tiling.keys = std::max(tiling.keys, 1);
  return tiling;
}

}  // namespace ckw::ops
