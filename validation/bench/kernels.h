// The kernels that are measured. All are fp32 unless a dtype is given, with default tile sizes.
#pragma once

#include <cstdint>

#include "ckw/kernel.h"

namespace ckw::bench {

/// [m, k] times [k, n].
struct Gemm {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool transpose_a = false;
  bool transpose_b = false;
  /// Whether the kernel gets the sizes only at launch.
  bool run_time_sizes = false;
  DType dtype = f32;

  [[nodiscard]] std::vector<std::int64_t> a_dims() const {
    return transpose_a ? std::vector{k, m} : std::vector{m, k};
  }
  [[nodiscard]] std::vector<std::int64_t> b_dims() const {
    return transpose_b ? std::vector{n, k} : std::vector{k, n};
  }
};

struct Attention {
  std::int64_t heads;
  std::int64_t length;
  std::int64_t size;
  bool causal = false;
  DType dtype = f32;
};

/// (q, k, v, y), each [1, heads, length, size].
[[nodiscard]] Kernel attention(const Target& target, const Attention& shape);
/// (a, b, y), or with `bias_gelu` (a, b, bias, y).
[[nodiscard]] Kernel matmul(const Target& target, const Gemm& gemm, bool bias_gelu = false);
/// (a, b, y), vectors of any length.
[[nodiscard]] Kernel add_exp(const Target& target);
/// (x, y).
[[nodiscard]] Kernel softmax(const Target& target, std::int64_t rows, std::int64_t columns);
/// (x, y), where y is one column.
[[nodiscard]] Kernel row_sum(const Target& target, std::int64_t rows, std::int64_t columns);

}  // namespace ckw::bench
