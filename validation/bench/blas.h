// The libraries that ckw's matmul is measured against.
#pragma once

#include <memory>
#include <vector>

#include "bench/common.h"
#include "bench/kernels.h"

namespace ckw::bench {

/// Random factors, on the host and on the device.
struct Factors {
  Factors(const Device& device, const Gemm& sizes);

  /// An element of the product, in double precision.
  [[nodiscard]] double product(std::int64_t flat) const;
  [[nodiscard]] double tolerance() const;

  Gemm gemm;
  std::vector<float> host_a;
  std::vector<float> host_b;
  TensorView a;
  TensorView b;
};

using SharedFactors = std::shared_ptr<const Factors>;

[[nodiscard]] Reference product_of(const SharedFactors& factors);

/// With its default parameters, or with those that were found best on PoCL. The first has no job yet.
[[nodiscard]] Contender clblast_contender(const Device& device, bool tuned);
[[nodiscard]] Contender clblast_contender(const Device& device, const SharedFactors& factors, bool tuned);

/// Queues y = scale * a * b.
using Product = std::function<void(const Buffer& a, const Buffer& b, const Buffer& y)>;
[[nodiscard]] Product clblast_product(const Device& device, const Contender& contender, const Gemm& gemm,
                                      float scale = 1);

/// Throws if OpenBLAS would run on fewer cores than the device has, or without the CPU's AVX2.
[[nodiscard]] Contender openblas_contender(const Device& device, const SharedFactors& factors);

}  // namespace ckw::bench
