// Batched, matrix-vector and gated products against double precision.
#include <fmt/ranges.h>

#include <cmath>

#include "ckw/ckw.h"
#include "support/harness.h"
#include "support/products.h"

namespace ckw::test {
namespace {

class Linear : public OnDevice {
 protected:
  Program batched(const TensorSpec& a_spec, const TensorSpec& b_spec, int rank,
                  const ops::MatmulOptions& options) {
    KernelWriter w("batched", target());
    const Tensor a = w.input("a", a_spec);
    const Tensor b = w.input("b", b_spec);
    ops::batched_matmul(w, a, b, ops::into(w, w.output("c", unknown_dims(f32, rank))), options);
    return build(w.finish());
  }

  /// Small whole numbers make every sum exact.
  void check(const Program& program, DType dtype, const Dims& a_dims, const Dims& b_dims,
             const ops::MatmulOptions& options = {}) {
    const Array a = integers(dtype, a_dims, -9, 9);
    const Array b = integers(dtype, b_dims, -9, 9);
    const ExactProduct expected(a, b, options.transpose_a, options.transpose_b);
    Array c(f32, expected.dims);
    run(program, {a, b, c});
    EXPECT_TRUE(near(c, expected.values, {})) << fmt::format("{} by {}", a_dims, b_dims);
  }

  void check_broadcasts(DType dtype, const ops::MatmulOptions& options) {
    const Program program = batched(unknown_dims(dtype, 4), unknown_dims(dtype, 3), 4, options);
    const auto check_batch = [&](Dims a, Dims b, const ProductSizes& size) {
      a.insert(a.end(), {options.transpose_a ? size.k : size.m, options.transpose_a ? size.m : size.k});
      b.insert(b.end(), {options.transpose_b ? size.n : size.k, options.transpose_b ? size.k : size.n});
      check(program, dtype, a, b, options);
    };
    for (const ProductSizes& size : product_sizes()) check_batch({1, 2}, {2}, size);
    check_batch({2, 1}, {2}, {7, 3, 5});
    if (simulated()) return;
    check_batch({2, 2}, {1}, {9, 3, 5});
    check_batch({2, 1}, {0}, {2, 3, 5});
    check_batch({0, 2}, {2}, {2, 3, 5});
  }
};
INSTANTIATE_TEST_SUITE_P(, Linear, every_device(), device_name);

TEST_P(Linear, BroadcastsRunTimeBatches) { check_broadcasts(f32, {.tiling = small_tiling}); }

TEST_P(Linear, TransposesA) { check_broadcasts(f16, {.transpose_a = true, .tiling = small_tiling}); }

TEST_P(Linear, TransposesB) { check_broadcasts(bf16, {.transpose_b = true, .tiling = small_tiling}); }

TEST_P(Linear, TransposesBoth) {
  check_broadcasts(f32, {.transpose_a = true, .transpose_b = true, .tiling = small_tiling});
}

TEST_P(Linear, JoinsMatricesThatShareB) {
  const Program program = batched({f16, {"batch", 5, 20}}, {f16, {20, 12}}, 3, {});
  for (const int batch : {0, simulated() ? 4 : 15}) check(program, f16, {batch, 5, 20}, {20, 12});

  // One group takes all six matrices.
  KernelWriter w("joined", target());
  const Tensor a = w.input("a", {f32, {2, 3, 2, 8}});
  const Tensor b = w.input("b", {f32, {1, 8, 16}});
  ops::batched_matmul(w, a, b, ops::into(w, w.output("c", {f32, {2, 3, 2, 16}})), {.tiling = small_tiling});
  EXPECT_EQ(w.finish().groups.as_constant(), 1);
}

TEST_P(Linear, BatchOfSingleRowsThroughCallbacks) {
  KernelWriter w("rows", target());
  const Tensor a = w.input("a", {f32, {"batch", "k", 1}});
  const Tensor b = w.input("b", {f32, {"k", "n"}});
  const Tensor c = w.output("c", {f32, {"batch", 1, "n"}});
  const ops::Input doubled(a, [&](const ops::Position& at) { return 2 * w.load(a, at); });
  ops::batched_matmul(w, doubled, b,
                      [&](const ops::Position& at, const Tile& sums) { w.store(c, at, sums / 2); },
                      {.transpose_a = true, .tiling = small_tiling});
  const Program program = build(w.finish());
  for (const auto [m, n, k] : product_sizes()) check(program, f32, {m, k, 1}, {k, n}, {.transpose_a = true});
}

TEST_P(Linear, MatrixTimesVector) {
  const Program plain = batched(unknown_dims(f16, 2), unknown_dims(f16, 1), 1, {});
  const Program transposed = batched(unknown_dims(f32, 2), unknown_dims(f32, 1), 1, {.transpose_a = true});
  for (const auto [m, n, k] : product_sizes()) {
    check(plain, f16, {m, k}, {k});
    check(transposed, f32, {k, m}, {k}, {.transpose_a = true});
  }
}

TEST_P(Linear, VectorTimesBatchAndVector) {
  const Program program = batched(unknown_dims(bf16, 1), unknown_dims(bf16, 3), 2, {});
  for (const auto [m, n, k] : product_sizes()) check(program, bf16, {k}, {m % 3, k, n});
  check(batched({f32, {45}}, {f32, {45}}, 0, {}), f32, {45}, {45});
}

TEST_P(Linear, PackedWeights) {
  const Array a = integers(f32, {2, 9, 21}, -9, 9);
  const Array b = integers(f32, {43, 21}, -9, 9);
  Array packed(ops::packed_weights(target(), b.desc(), 0));
  run(ops::reorder(target(), b.spec(), packed.spec()), {b, packed});
  const ExactProduct expected(a, b, false, true);
  Array c(f32, expected.dims);
  run(batched(a.spec(), packed.spec(), 3, {.transpose_b = true}), {a, packed, c});
  EXPECT_TRUE(near(c, expected.values, {}));
}

/// A CPU's last vector of columns reaches into the padding, but must never pass it.
TEST_P(Linear, PackedWeightsFromAnyColumn) {
  const Array a = integers(f32, {7, 9}, -9, 9);
  const Array plain = integers(f32, {9, 47}, -9, 9);
  const Array packed = plain.laid_out(ops::packed_weights(target(), plain.desc(), 1));
  const ExactProduct expected(a, plain, false, false);
  for (const int first : {0, 8, 5}) {
    Array c(f32, {7, 47 - first});
    KernelWriter w("columns", target());
    const Tensor left = w.input("a", a.spec()), right = w.input("b", packed.spec());
    const Span m = w.span(0, 7), k = w.span(0, 9), n = w.span(first, 48, right.dim(1));
    const Tile product = dot(w.load(left, {m, k}), w.load(right, {k, n}), w.load(right, {0, n}));
    w.store(w.output("c", c.spec()), {m, index(n) - first}, product);
    run(w.finish(), {a, packed, c});
    const auto at = [&](std::int64_t i) {
      const std::int64_t column = first + (i % (47 - first));
      return expected.values[(i / (47 - first) * 47) + column] + plain[column];
    };
    EXPECT_TRUE(near(c, at, {})) << first;
  }
}

TEST_P(Linear, LargePackedWeightsWithAnyCountOfRows) {
  const Array plain = integers(f32, {130, 40}, -9, 9);
  const Array packed = plain.laid_out(ops::packed_weights(target(), plain.desc(), 1));
  const Program program =
      batched({f32, {"m", 130}}, packed.spec(), 2, {.tiling = ops::MatmulTiling{32, 32, 80}});
  for (const std::int64_t rows : {1, 4, 5, 6, 7, 11, 13, 19, 23, 33}) {
    const Array a = integers(f32, {rows, 130}, -9, 9);
    const ExactProduct expected(a, plain, false, false);
    Array c(f32, expected.dims);
    run(program, {a, packed, c});
    EXPECT_TRUE(near(c, expected.values, {})) << rows;
  }
}

class Gated : public OnDevice {
 protected:
  Program gated(const TensorSpec& x_spec, const ops::GatedOptions& options) {
    KernelWriter w("gated", target());
    const Tensor x = w.input("x", x_spec);
    const Tensor gate = w.input("gate", unknown_dims(x_spec.dtype, 2));
    const Tensor up = w.input("up", unknown_dims(x_spec.dtype, 2));
    const Tensor y = w.output("y", unknown_dims(x_spec.dtype, x_spec.rank()));
    ops::gated_matmul(w, x, gate, up, ops::into(w, y), options);
    return build(w.finish());
  }

  void check(const Program& program, const Array& x, const Dims& dims, bool transposed,
             double (*activation)(double)) {
    const Array gate = uniform(x.dtype(), dims);
    const Array up = uniform(x.dtype(), dims);
    const ExactProduct gates(x, gate, false, transposed);
    const ExactProduct ups(x, up, false, transposed);
    Array y(x.dtype(), gates.dims);
    run(program, {x, gate, up, y});
    EXPECT_TRUE(near(y, [&](std::int64_t i) { return activation(gates.values[i]) * ups.values[i]; },
                     {.absolute = 5e-5, .ulps = 1}));
  }
};
INSTANTIATE_TEST_SUITE_P(, Gated, every_device(), device_name);

TEST_P(Gated, SwiGluOverABatch) {
  const Program program =
      gated(unknown_dims(f16, 3), {.matmul = {.transpose_b = true, .tiling = small_tiling}});
  for (const auto [m, n, k] : product_sizes())
    check(program, uniform(f16, {2, m, k}), {n, k}, true, [](double v) { return v / (1 + std::exp(-v)); });
}

TEST_P(Gated, ReGluOfAVector) {
  const Program program = gated(unknown_dims(f32, 1), {.activation = ops::relu});
  for (const auto [m, n, k] : product_sizes())
    check(program, uniform(f32, {k}), {k, n}, false, [](double v) { return std::max(v, 0.0); });
}

TEST_P(Linear, RefusesAtLaunch) {
  const Program program = batched(unknown_dims(f32, 4), unknown_dims(f32, 3), 4, {.tiling = small_tiling});
  Array c(f32, {1, 2, 2, 2});
  const Array a = uniform(f32, {1, 2, 2, 3});
  const Array deep = uniform(f32, {2, 4, 2});
  const Array many = uniform(f32, {3, 3, 2});
  EXPECT_TRUE(refuses([&] { run(program, {a, deep, c}); }, "inner sizes of batched_matmul"));
  EXPECT_TRUE(refuses([&] { run(program, {a, many, c}); }, "along batch axis 1"));
}

TEST(LinearErrors, NameTheOperator) {
  const auto gated = [](const TensorSpec& x_spec, const TensorSpec& gate_spec, const TensorSpec& up_spec) {
    return [=] {
      KernelWriter w("gated", Target::named("opencl-cpu"));
      const Tensor x = w.input("x", x_spec);
      const Tensor gate = w.input("gate", gate_spec);
      ops::gated_matmul(w, x, gate, w.input("up", up_spec), ops::into(w, w.output("y", {f32, {2, 4}})));
    };
  };
  const TensorSpec x{f32, {2, 3}};
  const TensorSpec weights{f32, {3, 4}};
  EXPECT_TRUE(refuses(gated({f32, {}}, weights, weights), "gated_matmul: a factor needs at least one axis"));
  EXPECT_TRUE(refuses(gated({f32, {2, 5}}, weights, weights), "inner sizes of gated_matmul"));
  EXPECT_TRUE(refuses(gated({i8, {2, 3}}, weights, weights), "gated_matmul: it takes floats"));
  EXPECT_TRUE(refuses(gated(x, weights, {f32, {3, 5}}), "gate and up have one shape"));
  EXPECT_TRUE(refuses(gated(x, weights, {f32, {3}}), "their ranks are 2 and 1"));
}

}  // namespace
}  // namespace ckw::test
