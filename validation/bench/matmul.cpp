// Matrix products, bare and with an epilogue.
#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "bench/blas.h"
#include "bench/groups.h"

namespace ckw::bench {
namespace {

/// As "128x64x32 NT" for m x n x k with b transposed.
std::string case_name(const Gemm& gemm) {
  return fmt::format("{}x{}x{} {}{}{}", gemm.m, gemm.n, gemm.k, gemm.transpose_a ? 'T' : 'N',
                     gemm.transpose_b ? 'T' : 'N', gemm.run_time_sizes ? " run-time" : "");
}

double operations(const Gemm& gemm) { return 2 * static_cast<double>(gemm.m * gemm.n * gemm.k); }

Contender bare_matmul(std::string name, const Device& device, const SharedFactors& factors) {
  const Gemm& gemm = factors->gemm;
  return kernel_contender(std::move(name), device, matmul(device.target(), gemm),
                          {factors->a, factors->b, blank(device, {gemm.m, gemm.n})}, product_of(factors),
                          factors->tolerance());
}

Contest against_blas(const Device& device, const Gemm& gemm) {
  const auto factors = std::make_shared<const Factors>(device, gemm);
  return {{bare_matmul("ckw", device, factors), clblast_contender(device, factors, true),
           clblast_contender(device, factors, false), openblas_contender(device, factors)},
          operations(gemm)};
}

Contest against_bare(const Device& device, const Gemm& gemm) {
  const auto factors = std::make_shared<const Factors>(device, gemm);
  const std::vector<float> bias = random_floats(gemm.n, 3);
  const auto expected = [=](std::int64_t flat) {
    const double x = factors->product(flat) + bias[flat % gemm.n];
    return x / 2 * std::erfc(-x / std::numbers::sqrt2);
  };
  const std::vector tensors{factors->a, factors->b, device.tensor(f32, {gemm.n}, bias),
                            blank(device, {gemm.m, gemm.n})};
  return {{kernel_contender("bias+GELU", device, matmul(device.target(), gemm, true), tensors, expected,
                            2 * factors->tolerance()),
           bare_matmul("bare", device, factors)},
          operations(gemm)};
}

Group group_of(std::string name, Contest (*contest)(const Device&, const Gemm&),
               const std::vector<Gemm>& shapes) {
  Group group{std::move(name), Unit::gflops, {}};
  for (const Gemm& gemm : shapes) {
    group.cases.push_back({case_name(gemm), [=](const Device& device) { return contest(device, gemm); }});
  }
  return group;
}

}  // namespace

Group matmul_group() {
  return group_of("matmul", against_blas,
                  {
                      {256, 256, 256},
                      {512, 512, 512},
                      {1024, 1024, 1024},
                      {2048, 2048, 2048},
                      {128, 1536, 384},
                      {3136, 64, 576},
                      {16, 4096, 1024},
                      {4096, 16, 1024},
                      {1024, 1024, 64},
                      {333, 777, 555},
                      {1001, 997, 1003},
                      {.m = 512, .n = 384, .k = 1536, .transpose_b = true},
                      {.m = 768, .n = 768, .k = 768, .transpose_a = true},
                      {.m = 501, .n = 703, .k = 899, .transpose_a = true, .transpose_b = true},
                      {.m = 1000, .n = 1000, .k = 1000, .run_time_sizes = true},
                  });
}

Group epilogue_group() {
  return group_of("epilogue", against_bare,
                  {
                      {128, 1536, 384},
                      {512, 1536, 384},
                      {333, 777, 555},
                      {.m = 512, .n = 3072, .k = 768, .transpose_b = true},
                      {1024, 1024, 1024},
                  });
}

}  // namespace ckw::bench
