// The structure of the default matrix products and attention at real sizes, through NVRTC. Nothing is run.
#include <fmt/core.h>

#include <algorithm>

#include "ckw/ops/attention.h"
#include "ckw/ops/matmul.h"
#include "support/compiler_log.h"

namespace ckw::test {
namespace {

class DefaultKernels : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (CKW_HAS_CUDA == 0) GTEST_SKIP() << "ckw was built without the CUDA Toolkit";
  }

  static Target target() { return Target::named("cuda-" + GetParam()); }

  static Kernel gemm(DType dtype, const Extent& size, const ops::MatmulOptions& options) {
    KernelWriter w("gemm", target());
    const Tensor a = w.input("a", {dtype, {size, size}});
    const Tensor b = w.input("b", {dtype, {size, size}});
    const Tensor c = w.output("c", {is_float(dtype) ? dtype : i32, {size, size}});
    ops::matmul(w, a, b, ops::into(w, c), options);
    return w.finish();
  }

  static Kernel attention(int head_size, const Extent& length, ops::Causal causal) {
    KernelWriter w("attention", target());
    const TensorSpec spec{f16, {4, 16, length, head_size}};
    const Tensor q = w.input("q", spec);
    const Tensor k = w.input("k", spec);
    const Tensor v = w.input("v", spec);
    ops::attention(w, q, k, v, ops::into(w, w.output("o", spec)), {.causal = causal});
    return w.finish();
  }

  static void expect_fast(const Kernel& kernel, const std::string& method, int store_bytes = 16) {
    SCOPED_TRACE(to_string(kernel.report));
    EXPECT_EQ(kernel.report.dots, std::vector(std::max<std::size_t>(kernel.report.dots.size(), 1), method));
    EXPECT_EQ(kernel.report.conversions, 0);
    for (const Report::Access& access : kernel.report.accesses) {
      const DType dtype = std::ranges::find(kernel.parameters, access.tensor, &Parameter::name)->spec.dtype;
      EXPECT_GE(access.vector_width * size_of(dtype), access.writes ? store_bytes : 16) << access.tensor;
    }
    const std::string log = compile_cubin(kernel).log;
    EXPECT_EQ(faults_in_log(log, {}), "");
    // Consumers would wait for ever for registers that the launch did not hand out.
    if (kernel.source.find("setmaxnreg") != std::string::npos) {
      EXPECT_NE(log.find(fmt::format("Used {} registers", 65536 / kernel.threads / 8 * 8)), std::string::npos)
          << log;
    }
  }

  static std::string best() { return target().hopper ? "wgmma" : "mma"; }
};

INSTANTIATE_TEST_SUITE_P(, DefaultKernels, testing::Values("sm75", "sm80", "sm90a"),
                         [](const auto& tested) { return tested.param; });

TEST_P(DefaultKernels, Gemm) {
  expect_fast(gemm(f16, Extent("size", 8), {.transpose_b = true}), best());
  expect_fast(gemm(f32, 4096, {}), "fma");
  if (target().sm < 80) return;
  expect_fast(gemm(bf16, 4096, {}), best());
  expect_fast(gemm(i8, 4096, {.transpose_b = true}), best());
  expect_fast(gemm(f32, 4096, {.transpose_b = true, .dot = {.allow_tf32 = true}}), best());
}

TEST_P(DefaultKernels, Attention) {
  for (const int head_size : {32, 64, 80, 96, 256}) {
    SCOPED_TRACE(head_size);
    expect_fast(attention(head_size, 4096, ops::Causal::no), best(), head_size % 32 == 0 ? 16 : 8);
  }
  expect_fast(attention(128, "length", ops::Causal::to_last), best());
}

TEST(DefaultKernel, SaysWhyADotMissesTensorCores) {
  KernelWriter w("odd", Target::named("cuda-sm80"));
  const Tensor a = w.input("a", {f16, {24, 24}});
  ops::matmul(w, a, a, ops::into(w, w.output("c", {f32, {24, 24}})),
              {.tiling = {{.m = 24, .n = 24, .k = 24}}});
  const Report report = w.finish().report;
  EXPECT_EQ(report.dots, std::vector<std::string>{"fma"});
  EXPECT_NE(to_string(report).find("24 x 24 x 24, not multiples of 16 x 8 x 16"), std::string::npos);
}

TEST(DefaultKernel, TakesFewerStagesThanAskedIfSharedMemoryIsShort) {
  for (const char* name : {"cuda-sm80", "cuda-sm90a"}) {
    const auto shared_bytes = [&](int stages) {
      KernelWriter w("deep", Target::named(name));
      const Tensor a = w.input("a", {f16, {4096, 4096}});
      const auto [m, n] = w.grid({4096, 128}, {4096, 128});
      const Var sums = w.var("sums", f32, {m, n}, 0);
      w.loop(4096, 64, {.stages = stages},
             [&](const Span& k) { sums.set(dot(w.load(a, {m, k}), w.load(a, {k, n}), sums)); });
      w.store(w.output("c", {f32, {4096, 4096}}), {m, n}, sums);
      return w.finish().shared_bytes;
    };
    constexpr int step_bytes = 2 * 128 * 64 * 2;
    EXPECT_EQ(shared_bytes(2) / step_bytes, 2);
    EXPECT_EQ(shared_bytes(100) / step_bytes, Target::named(name).max_shared_bytes / step_bytes);
  }
}

}  // namespace
}  // namespace ckw::test
