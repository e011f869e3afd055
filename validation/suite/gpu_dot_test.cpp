// Matrix products as GPUs compute them. Inputs are small integers, so every result is exact.
#include <fmt/core.h>

#include <functional>

#include "ckw/ops/linear.h"
#include "support/emulator_counts.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

/// Rows start on 16 bytes whatever the sizes, which are known only at launch.
TensorSpec aligned_rows(DType dtype) {
  Extent pitch = dynamic(16);
  pitch.positive = true;
  return {.dtype = dtype,
          .dims = {dynamic(), dynamic()},
          .strides = {pitch, size_of(dtype)},
          .offset = dynamic(16)};
}

Placement padded(DType dtype, std::int64_t columns) {
  const int chunk = 16 / size_of(dtype);
  return {.strides = {(columns / chunk + 1) * chunk, 1}, .offset = chunk};
}

struct Product {
  DType a = f16;
  DType b = f16;
  DType c = f32;
  ops::MatmulOptions options{};
  std::function<TensorSpec(DType)> spec = aligned_rows;
  std::function<Placement(DType, std::int64_t)> placement = padded;
};

struct Size {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// For row-major a [m, k] and b [k, n].
std::vector<double> multiply(const std::vector<double>& a, const std::vector<double>& b, Size size) {
  std::vector<double> c(size.m * size.n);
  for (std::int64_t i = 0; i < size.m; ++i) {
    for (std::int64_t k = 0; k < size.k; ++k) {
      const double factor = a[i * size.k + k];
      const double* const row = b.data() + k * size.n;
      double* const sums = c.data() + i * size.n;
      for (std::int64_t j = 0; j < size.n; ++j) sums[j] += factor * row[j];
    }
  }
  return c;
}

Array transposed(const Array& x) {
  const std::int64_t rows = x.dims()[0];
  const std::int64_t columns = x.dims()[1];
  return Array::from(x.dtype(), {columns, rows},
                     [&](std::int64_t i) { return x.number(i % rows * columns + i / rows); });
}

std::vector<Rig> gpu_shaped_rigs() {
  std::vector<Rig> rigs = all_rigs();
  std::erase_if(rigs, [](const Rig& rig) { return rig.target == "opencl-cpu"; });
  return rigs;
}

class GpuDot : public OnDevice {
 protected:
  Program build_product(const Product& product) {
    KernelWriter w("product", target());
    const Tensor a = w.input("a", product.spec(product.a));
    const Tensor b = w.input("b", product.spec(product.b));
    const Tensor c = w.output("c", product.spec(product.c));
    ops::matmul(w, a, b, ops::into(w, c), product.options);
    return build(w.finish());
  }

  Array factor(DType dtype, const Dims& dims) {
    return is_float(dtype) ? integers(dtype, dims, -3, 3) : any_values(dtype, dims);
  }

  void check(const Program& program, const Product& product, Size size) {
    SCOPED_TRACE(fmt::format("{} x {} x {}", size.m, size.n, size.k));
    const auto stored = [&](const Array& x, bool transpose) {
      const Array y = transpose ? transposed(x) : x;
      return y.placed(product.placement(y.dtype(), y.dims()[1]));
    };
    const Array a = factor(product.a, {size.m, size.k});
    const Array b = factor(product.b, {size.k, size.n});
    Array c(product.c, {size.m, size.n}, product.placement(product.c, size.n));
    run(program, {stored(a, product.options.transpose_a), stored(b, product.options.transpose_b), c});
    EXPECT_TRUE(near(c, multiply(a.values(), b.values(), size), {}));
  }

  /// One kernel on ragged edges and on a whole block, which is what the emulator's counts then describe.
  Program check_edges(const Product& product) {
    Program program = build_product(product);
    const auto [m, n, k] = *product.options.tiling;
    check(program, product, {.m = m - 1, .n = n + 1, .k = k + 1});
    check(program, product, {.m = m, .n = n, .k = 5 * k});
    return program;
  }

  /// How the target computes a dot that its tensor cores take from this compute capability on.
  [[nodiscard]] std::string method(int least_sm, bool wgmma_takes_it) const {
    return target().sm < least_sm ? "fma" : target().hopper && wgmma_takes_it ? "wgmma" : "mma";
  }

  static bool emulated() { return GetParam().kind == Rig::Kind::emulator; }

  static void expect_no_bank_conflict() {
    if (emulated()) {
      EXPECT_EQ(EmulatorCounts(GetParam().libraries.driver).bank_conflicts(), 0);
    }
  }
};

/// What differs only where there are tensor cores.
class TensorCores : public GpuDot {};

std::vector<Rig> rigs_with_cp_async() {
  std::vector<Rig> rigs = all_rigs();
  std::erase_if(rigs,
                [](const Rig& rig) { return rig.target.starts_with("opencl") || rig.target == "cuda-sm75"; });
  return rigs;
}

INSTANTIATE_TEST_SUITE_P(, GpuDot, testing::ValuesIn(gpu_shaped_rigs()), device_name);
INSTANTIATE_TEST_SUITE_P(, TensorCores, testing::ValuesIn(rigs_with_cp_async()), device_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(TensorCores);

TEST_P(GpuDot, LargeHalvesOfAnySize) {
  const Product product{.c = f16, .options = {.tiling = {{.m = 128, .n = 64, .k = 32}}}};
  const Program program = build_product(product);
  EXPECT_EQ(program.kernel().report.dots.at(0), method(75, true));
  // One multiprocessor then has several blocks, and its ring wraps within and between them.
  const std::int64_t many = std::int64_t{64} * (2 * device().target().compute_units + 1);
  for (const Size size : {Size{1, 1, 1},
                          {127, 63, 31},
                          {129, 65, 33},
                          {5, 70, 0},
                          {3, 9, 330},
                          {2, many, 65},
                          {128, 64, 128}}) {
    check(program, product, size);
  }
  if (!emulated()) return;
  const EmulatorCounts counts(GetParam().libraries.driver);
  EXPECT_GT(counts.instructions(target().hopper ? "wgmma.mma_async" : "mma.sync"), 0);
  EXPECT_EQ(counts.bank_conflicts(), 0);
  EXPECT_EQ(counts.global_accesses(ckw_emulator_store, 16), 128 * 64 / 8);
  if (target().hopper) {
    EXPECT_GT(counts.instructions("cp.async.bulk.tensor"), 0);
  } else {
    const CkwEmulatorAccess kind = target().sm >= 80 ? ckw_emulator_cp_async : ckw_emulator_load;
    EXPECT_EQ(counts.global_accesses(kind, 16), (128 + 64) * 128 / 8);
  }
}

TEST_P(GpuDot, FloatsStayExactAndFreeOfConflicts) {
  const Product product{.a = f32, .b = f32, .options = {.tiling = {{.m = 64, .n = 64, .k = 16}}}};
  EXPECT_EQ(check_edges(product).kernel().report.dots.at(0), "fma");
  expect_no_bank_conflict();
}

TEST_P(GpuDot, OddStridesAndOffsetsFallBack) {
  const Product product{
      .options = {.tiling = {{.m = 64, .n = 32, .k = 16}}},
      .spec = [](DType dtype) { return TensorSpec::any(dtype, 2); },
      .placement = [](DType,
                      std::int64_t columns) { return Placement{.strides = {columns + 3, 1}, .offset = 1}; }};
  const Report report = check_edges(product).kernel().report;
  EXPECT_EQ(report.dots.at(0), method(75, false));
  EXPECT_EQ(to_string(report).find("not wgmma and TMA: 'a'") != std::string::npos, target().hopper);
}

TEST_P(GpuDot, FewRowsOrColumnsStreamTheOtherFactor) {
  for (const bool tall : {false, true}) {
    const Size size = tall ? Size{.m = 24, .n = 2, .k = 1040} : Size{.m = 3, .n = 72, .k = 136};
    const Array a = factor(f16, {size.m, size.k});
    const Array b = factor(f16, {size.k, size.n});
    Array c(f32, {size.m, size.n});
    KernelWriter w("few", target());
    const Tensor left = w.input("a", a.spec());
    const Tensor right = w.input("b", b.spec());
    ops::matmul(w, left, right, ops::into(w, w.output("c", c.spec())));
    const Kernel kernel = w.finish();
    EXPECT_EQ(kernel.report.conversions, 0);
    EXPECT_EQ(kernel.report.accesses.at(0).tensor, tall ? "a" : "b");
    EXPECT_EQ(kernel.report.accesses.at(0).vector_width, 8);
    run(kernel, {a, b, c});
    EXPECT_TRUE(near(c, multiply(a.values(), b.values(), size), {}));
  }
}

TEST_P(TensorCores, EveryTypeInEveryTransposition) {
  struct Case {
    DType a;
    DType b;
    bool transpose_a;
    bool transpose_b;
    ops::MatmulTiling tiling;
  };
  // Between them, rows of 32, 64 and 128 bytes in one panel and in several, both ways round.
  for (const Case& item : {Case{bf16, bf16, false, true, {64, 40, 128}},
                           {bf16, bf16, true, false, {128, 96, 16}},
                           {f16, f16, true, true, {64, 16, 48}},
                           {i8, u8, false, true, {64, 32, 64}},
                           {u8, i8, true, false, {64, 64, 32}},
                           {f32, f32, false, true, {64, 24, 32}},
                           {f32, f32, true, false, {64, 32, 8}}}) {
    SCOPED_TRACE(fmt::format("{} by {}, transposed {} and {}", to_string(item.a), to_string(item.b),
                             item.transpose_a, item.transpose_b));
    const Product product{.a = item.a,
                          .b = item.b,
                          .c = is_float(item.a) ? f32 : i32,
                          .options = {.transpose_a = item.transpose_a,
                                      .transpose_b = item.transpose_b,
                                      .dot = {.allow_tf32 = true},
                                      .tiling = item.tiling}};
    EXPECT_EQ(check_edges(product).kernel().report.dots.at(0),
              method(80, size_of(item.a) == 2 || item.transpose_b));
    expect_no_bank_conflict();
  }
}

TEST_P(TensorCores, ComputedFactorAndFusedEpilogue) {
  const Size size{.m = 70, .n = 64, .k = 75};
  const Array a = factor(bf16, {size.m, size.k}).placed(padded(bf16, size.k));
  const Array b = integers(i8, {size.k, size.n}, -5, 5);
  const Array bias = integers(f32, {size.n}, -9, 9);
  Array c(i8, {size.m, size.n});
  KernelWriter w("fused", target());
  const Tensor left = w.input("a", a.spec());
  const Tensor right = w.input("b", b.spec());
  const Tensor shift = w.input("bias", bias.spec());
  const Tensor result = w.output("c", c.spec());
  // The padding of b - 1 is not 0.
  ops::matmul(
      w, {size.m, size.n, size.k}, {.m = 64, .n = 64, .k = 32}, ops::from(w, left),
      [&](const ops::Position& at) { return cast(cast(w.load(right, at), f32) - 1, bf16); },
      [&](const ops::Position& at, const Tile& sums) {
        w.store(result, at, cast(sums + w.load(shift, {at[1]}), i8));
      });
  const Kernel kernel = w.finish();
  EXPECT_EQ(kernel.report.dots.at(0), "mma");
  EXPECT_EQ(kernel.report.conversions, 0);
  run(kernel, {a, b, bias, c});
  std::vector<double> lowered = b.values();
  for (double& value : lowered) value -= 1;
  const std::vector<double> sums = multiply(a.values(), lowered, size);
  EXPECT_TRUE(
      equals(c, [&](std::int64_t i) { return std::clamp(sums[i] + bias[i % size.n], -128.0, 127.0); }));
}

TEST_P(TensorCores, TwoProductsShareALoopAndTheEpilogueLoadsWidely) {
  constexpr int width = 64;
  KernelWriter w("gated", target());
  const Tensor x = w.input("x", {f16, {"m", Extent("k", 8)}});
  const Tensor gate = w.input("gate", {f16, {Extent("k", 8), width}});
  const Tensor up = w.input("up", gate.spec());
  const Tensor residual = w.input("residual", {f16, {"m", width}});
  const Tensor y = w.output("y", residual.spec());
  const auto add = [&](const Position& at, const Tile& values) {
    w.store(y, at, values + w.load(residual, at));
  };
  ops::gated_matmul(w, x, gate, up, add, {.activation = ops::relu, .matmul = {.tiling = {{64, width, 16}}}});
  const Program program = build(w.finish());
  for (const Size size : {Size{70, width, 0}, {70, width, 200}, {64, width, 48}}) {
    const Array a = factor(f16, {size.m, size.k}), r = integers(f16, {size.m, width}, -500, 500);
    const Array g = factor(f16, {size.k, width}), u = integers(f16, {size.k, width}, -1, 1);
    Array result(f16, r.dims());
    run(program, {a, g, u, r, result});
    const std::vector<double> gates = multiply(a.values(), g.values(), size);
    const std::vector<double> ups = multiply(a.values(), u.values(), size);
    EXPECT_TRUE(near(result, [&](std::int64_t i) { return (std::max(gates[i], 0.0) * ups[i]) + r[i]; }, {}));
  }
  if (!emulated()) return;
  const EmulatorCounts counts(GetParam().libraries.driver);
  EXPECT_EQ(counts.global_accesses(ckw_emulator_load, 16), 64 * width / 8);
  EXPECT_EQ(counts.sector_use({ckw_emulator_load, ckw_emulator_store}), 1);
  // One for each of 128 threads and 3 steps.
  EXPECT_EQ(counts.instructions("wgmma.commit_group"), target().hopper ? 128 * 3 : 0);
}

TEST_P(TensorCores, GatheredRowsAreCopiedAsynchronously) {
  const Size size{.m = 40, .n = 32, .k = 72};
  const Array a = factor(f16, {20, size.k});
  const Array rows = integers(i32, {size.m}, -2, 21);
  const Array b = factor(f16, {size.k, size.n});
  Array c(f32, {size.m, size.n});
  KernelWriter w("gathered", target());
  const Tensor left = w.input("a", a.spec());
  const Tensor chosen = w.input("rows", rows.spec());
  const Tensor right = w.input("b", b.spec());
  const auto gather = [&](const ops::Position& at) {
    return w.load(left, {w.load(chosen, {at[0]}), at[1]}, {.border = Border::constant});
  };
  ops::matmul(w, {size.m, size.n, size.k}, {.m = 32, .n = 32, .k = 32}, gather, ops::from(w, right),
              ops::into(w, w.output("c", c.spec())));
  const Kernel kernel = w.finish();
  EXPECT_EQ(to_string(kernel.report).find("through registers"), std::string::npos);
  run(kernel, {a, rows, b, c});
  const Array picked = Array::from(f16, {size.m, size.k}, [&](std::int64_t i) {
    const auto row = static_cast<std::int64_t>(rows[i / size.k]);
    return row >= 0 && row < 20 ? a[row * size.k + i % size.k] : 0.0;
  });
  EXPECT_TRUE(near(c, multiply(picked.values(), b.values(), size), {}));
}

/// The form of attention: the first factor is loaded once, and the first result is the second dot's factor.
/// The loop runs a number of times that each group loads, and takes every other block.
TEST_P(TensorCores, ChainedDotsNeedNoConversion) {
  constexpr int width = 80;
  constexpr int block = 32;
  KernelWriter w("chained", target());
  const Tensor q = w.input("q", {f16, {"rows", width}});
  const Tensor k = w.input("k", {f16, {"keys", width}});
  const Tensor stop = w.input("stop", {i32, {1}});
  const Tensor y = w.output("y", {f32, {"rows", width}});
  const Span rows = w.grid(q.dim(0), 64);
  const Span all = w.span(0, width);
  const Tile queries = w.load(q, {rows, all});
  const Var sums = w.var("sums", f32, {rows, all}, 0);
  w.loop(k.dim(0), block, {.stop = w.load(stop, {0}), .stages = 2}, [&](const Span& keys) {
    w.if_(keys.origin() % (2 * block) == 0, [&] {
      const Tile scores = dot(queries, transpose(w.load(k, {keys, all})));
      // 1 / 0 stands where keys are missing.
      const Tile weights = cast((scores + 1) / select(keys < k.dim(0), 1.0F, 0.0F), f16);
      sums.set(dot(weights, w.load(k, {keys, all}), sums));
    });
  });
  w.store(y, {rows, all}, sums);
  const Program program = build(w.finish(), {.wide = true});
  EXPECT_EQ(program.kernel().report.dots, std::vector(2, method(80, true)));
  EXPECT_EQ(program.kernel().report.conversions, 0);

  for (const auto& [length, last] : {std::pair{0, 9}, {77, 999}, {300, 200}}) {
    const Array x = factor(f16, {70, width});
    const Array keys = factor(f16, {length, width});
    Array result(f32, {70, width});
    run(program, {x, keys, Array::of(i32, {1}, {last}), result});
    std::vector<double> weights = multiply(x.values(), transposed(keys).values(), {70, length, width});
    for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
      const std::int64_t origin = i % length / block * block;
      weights[i] = origin % (2 * block) == 0 && origin < last ? weights[i] + 1 : 0;
    }
    EXPECT_TRUE(near(result, multiply(weights, keys.values(), {70, width, length}), {})) << length;
  }
  expect_no_bank_conflict();
}

}  // namespace
}  // namespace ckw::test
