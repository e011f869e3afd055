// Integer and weight-only products against double precision.
#include <fmt/ranges.h>

#include <cmath>

#include "ckw/ckw.h"
#include "support/harness.h"
#include "support/products.h"

namespace ckw::test {
namespace {

using IntegerMatmul = OnDevice;
INSTANTIATE_TEST_SUITE_P(, IntegerMatmul, every_device(), device_name);

/// `x` less the zero point of each position along its last axis.
Doubles shifted(const Array& x, const std::vector<double>& zero_points) {
  Doubles result(x);
  for (std::size_t i = 0; i < result.values.size(); ++i)
    result.values[i] -= zero_points[i % zero_points.size()];
  return result;
}

TEST_P(IntegerMatmul, ZeroPointsAndRequantization) {
  KernelWriter w("qlinear", target());
  const Tensor a = w.input("a", {u8, {"batch", "m", "k"}});
  const Tensor b = w.input("b", {i8, {"k", "n"}});
  const Tile a_zero = w.scalar("a_zero", u8);
  const Tensor b_zeros = w.input("b_zeros", {i8, {"n"}});
  const Tensor multipliers = w.input("multipliers", {f32, {"n"}});
  const Tensor bias = w.input("bias", {i32, {"n"}});
  const ops::Sink raw = ops::into(w, w.output("sums", {i32, {"batch", "m", "n"}}));
  const ops::Sink narrow = ops::requantized(ops::into(w, w.output("y", {i8, {"batch", "m", "n"}})),
                                            {.multipliers = ops::broadcast_from(w, multipliers),
                                             .bias = ops::broadcast_from(w, bias),
                                             .zero_point = -3});
  const auto both = [&](const ops::Position& at, const Tile& sums) {
    raw(at, sums);
    narrow(at, sums);
  };
  ops::integer_matmul(w, a, b, both,
                      {.a_zero_point = a_zero,
                       .b_zero_points = ops::broadcast_from(w, b_zeros),
                       .matmul = {.tiling = ops::MatmulTiling{.m = 16, .n = 16, .k = 32}}});
  const Program program = build(w.finish());

  for (const ProductSizes& size : product_sizes()) {
    const std::int64_t n = size.n;
    const Array x = integers(u8, {2, size.m, size.k}, 0, 255);
    const Array weights = integers(i8, {size.k, n}, -128, 127);
    const Array zeros = integers(i8, {n}, -128, 127);
    // With few bits, the products are exact in f32. Some saturate.
    const Array scales = Array::from(f32, {n}, [](std::int64_t i) { return std::ldexp(1 + i % 3, -10); });
    const Array offsets = integers(i32, {n}, -5000, 5000);
    const ExactProduct expected(shifted(x, {131}), shifted(weights, zeros.values()));
    Array sums(i32, expected.dims);
    Array y(i8, expected.dims);
    run(program, {x, weights, 131, zeros, scales, offsets, sums, y});
    EXPECT_TRUE(equals(sums, [&](std::int64_t i) { return static_cast<int>(expected.values[i]); }));
    EXPECT_TRUE(equals(y, [&](std::int64_t i) {
      const double scaled = (expected.values[i] + offsets[i % n]) * scales[i % n];
      return static_cast<int>(std::clamp(std::nearbyint(scaled) - 3, -128.0, 127.0));
    }));
  }
}

TEST_P(IntegerMatmul, VectorWithExtremeValues) {
  KernelWriter w("extremes", target());
  const Tensor a = w.input("a", {i8, {"k"}});
  const Tensor b = w.input("b", {u8, {2, "k"}});
  ops::integer_matmul(w, a, b, ops::into(w, w.output("sums", {i32, {2}})),
                      {.a_zero_point = 127, .matmul = {.transpose_b = true}});
  const int depth = 1001;
  Array sums(i32, {2});
  run(w.finish(), {Array::from(i8, {depth}, [](std::int64_t) { return -128; }),
                   Array::from(u8, {2, depth}, [](std::int64_t i) { return i < depth ? 255 : 1; }), sums});
  EXPECT_TRUE(equals(sums, {-255 * 255 * depth, -255 * depth}));
}

// A CPU folds 16-bit factors into pairs where they are staged, which it must not do twice to one stage.
TEST_P(IntegerMatmul, DotOfShortsWithAFactorFromOutsideTheLoop) {
  KernelWriter w("shorts", target());
  const Tensor a = w.input("a", {i16, {8, 11}});
  const Tensor b = w.input("b", {i16, {11, 19}});
  const Span m = w.span(0, 8);
  const Span n = w.span(0, 19);
  const Span k = w.span(0, 11);
  const Var sums = w.var("sums", dot(w.load(a, {m, k}), w.load(b, {k, n})));
  const Tile kept = w.load(a, {m, k});
  w.for_(0, 2, [&](const Tile&) { sums.set(dot(kept, w.load(b, {k, n}), sums)); });
  w.store(w.output("c", {i32, {8, 19}}), {m, n}, sums);

  const Array left = integers(i16, {8, 11}, -32768, 32767);
  const Array right = integers(i16, {11, 19}, -1900, 1900);
  const ExactProduct once(left, right);
  Array c(i32, once.dims);
  run(w.finish(), {left, right, c});
  EXPECT_TRUE(equals(c, [&](std::int64_t i) { return static_cast<int>(3 * once.values[i]); }));
}

/// A weight-only kernel. A rank of -1 means that there are no zero points.
struct Form {
  DType x = f32;
  /// 1 for a vector.
  int x_rank = 2;
  DType values = i8;
  bool transposed = true;
  DType scales = f32;
  int scale_rank = 2;
  int zero_rank = -1;
  int group_size = 0;
  /// What every depth is a multiple of.
  int depth_unit = 1;
  /// Whether the kernel multiplies by `dequantized`.
  bool as_factor = false;
};

class WeightOnly : public OnDevice {
 protected:
  void check(const Form& form, const std::vector<ProductSizes>& sizes = product_sizes()) {
    const Program program = build(write(form));
    for (ProductSizes size : sizes) {
      size.k = (size.k + form.depth_unit - 1) / form.depth_unit * form.depth_unit;
      check_sizes(program, form, size);
    }
  }

 private:
  [[nodiscard]] Kernel write(const Form& form) const {
    KernelWriter w("weight_only", target());
    const Tensor x = w.input("x", unknown_dims(form.x, form.x_rank));
    TensorSpec values = unknown_dims(form.values, 2);
    values.dims[form.transposed ? 1 : 0] = dynamic(form.depth_unit);
    ops::QuantizedWeights weights{.values = w.input("q", values),
                                  .scales = w.input("scales", unknown_dims(form.scales, form.scale_rank)),
                                  .group_size = form.group_size};
    const Tensor zeros = w.input("zeros", unknown_dims(form.values, std::max(form.zero_rank, 1)));
    if (form.zero_rank > 0) weights.zero_points = zeros;
    const ops::Sink out = ops::into(w, w.output("y", unknown_dims(f32, form.x_rank)));
    ops::MatmulOptions options{.transpose_b = form.transposed};
    if (form.x_rank > 1) options.tiling = small_tiling;
    if (form.as_factor) {
      ops::batched_matmul(w, x, ops::dequantized(w, weights, form.transposed), out, options);
    } else {
      ops::weight_only_matmul(w, x, weights, out, options);
    }
    return w.finish();
  }

  void check_sizes(const Program& program, const Form& form, const ProductSizes& size) {
    const auto oriented = [&](std::int64_t depth, std::int64_t column) {
      return form.transposed ? Dims{column, depth} : Dims{depth, column};
    };
    const auto entry = [&](int rank, std::int64_t group, std::int64_t column) {
      return rank == 2 ? oriented(group, column) : Dims(rank, column);
    };
    const int group_size = std::max(form.group_size, 1);
    const std::int64_t groups = (size.k + group_size - 1) / group_size;
    const Array x = uniform(form.x, form.x_rank == 1 ? Dims{size.k} : Dims{size.m, size.k});
    const Array q = any_values(form.values, oriented(size.k, size.n));
    const Array scales = uniform(form.scales, entry(form.scale_rank, groups, size.n));
    const Array zeros = any_values(form.values, entry(std::max(form.zero_rank, 1), groups, size.n));

    Doubles weights(q);
    for (std::int64_t i = 0; i < q.size(); ++i) {
      const Dims at = position_of(i, weights.dims);
      const std::int64_t group = at[form.transposed ? 1 : 0] / group_size;
      const std::int64_t column = at[form.transposed ? 0 : 1];
      if (form.zero_rank > 0) weights.values[i] -= zeros.at(entry(form.zero_rank, group, column));
      weights.values[i] *= scales.at(entry(form.scale_rank, group, column));
    }
    const ExactProduct expected(x, weights, false, form.transposed);
    Array y(f32, expected.dims);
    run(program, {x, q, scales, zeros, y});

    // Tensor cores take weights that are rounded to x's type, and errors add up like a random walk.
    const bool rounded = target().sm > 0 && form.x != f32 && form.x_rank > 1 && form.scale_rank == 2;
    const double unit = rounded ? std::ldexp(1, form.x == f16 ? -11 : -8) : std::ldexp(1, -21);
    const double largest = highest(form.values).real() - lowest(form.values).real();
    EXPECT_TRUE(near(y, expected.values, {.absolute = unit * largest * std::sqrt(size.k)}))
        << fmt::format("{} by {}", x.dims(), q.dims());
  }
};
INSTANTIATE_TEST_SUITE_P(, WeightOnly, every_device(), device_name);

TEST_P(WeightOnly, Int8ByChannel) { check({.x = bf16, .values = u8, .scale_rank = 1, .zero_rank = 1}); }

TEST_P(WeightOnly, Int8ByOddGroups) {
  check({.x = f16, .transposed = false, .scales = f16, .zero_rank = 2, .group_size = 12});
}

TEST_P(WeightOnly, Int8Vector) { check({.x_rank = 1, .scales = f16, .group_size = 32}); }

TEST_P(WeightOnly, Int4ByGroups) { check({.x = f16, .values = u4, .zero_rank = 2, .group_size = 16}); }

TEST_P(WeightOnly, Int4AlongTheColumns) { check({.values = i4, .transposed = false, .scale_rank = 1}); }

/// Depths below, at and past one chunk, and past one block of x.
std::vector<ProductSizes> deep_sizes() {
  return {{1, 3, 0},    {1, 0, 8},   {1, 1, 8},
          {1, 11, 128}, {1, 5, 328}, {1, 2, OnDevice::simulated() ? 136 : 4296}};
}

TEST_P(WeightOnly, SignedInt4Vector) {
  check({.x = f16, .x_rank = 1, .values = i4, .scales = f16, .group_size = 32, .depth_unit = 8},
        deep_sizes());
}

TEST_P(WeightOnly, Int4VectorWithZeroPoints) {
  check({.x_rank = 1, .values = u4, .scales = bf16, .zero_rank = 2, .group_size = 128, .depth_unit = 8},
        deep_sizes());
}

TEST_P(WeightOnly, DequantizedIsAFactor) {
  check({.scale_rank = 0, .zero_rank = 2, .group_size = 16, .as_factor = true});
}

/// Layers of a language model, which are written for every target but not run.
TEST(MatrixDefaults, FitEveryTarget) {
  const auto layer = [](KernelWriter& w, int kind, const Extent& batch, const Extent& rows) {
    const Tensor x = w.input("x", {kind == 0 ? u8 : f16, {batch, rows, 4096}});
    const Tensor weights = w.input("weights", {std::array{i8, i4, f16}[kind], {2048, 4096}});
    const ops::Sink y = ops::into(w, w.output("y", {f32, {batch, rows, 2048}}));
    const ops::MatmulOptions options{.transpose_b = true};
    if (kind == 0) ops::integer_matmul(w, x, weights, y, {.a_zero_point = 128, .matmul = options});
    if (kind == 1) {
      const Tensor scales = w.input("scales", {f16, {2048, 128}});
      ops::weight_only_matmul(w, x, {.values = weights, .scales = scales, .group_size = 32}, y, options);
    }
    if (kind == 2) ops::gated_matmul(w, x, weights, w.input("up", weights.spec()), y, {.matmul = options});
  };
  const std::vector<std::pair<Extent, Extent>> shapes{{1, 1}, {4, 1}, {"batch", 7}, {"batch", "rows"}};
  for (const std::string& name : Target::names()) {
    for (const std::pair<Extent, Extent>& shape : shapes) {
      for (int kind = 0; kind < 3; ++kind) {
        const auto write = [&](KernelWriter& w) { layer(w, kind, shape.first, shape.second); };
        EXPECT_EQ(ops::why_unsupported(Target::named(name), write), std::nullopt) << name << ' ' << kind;
      }
    }
  }
}

auto weight_only(const TensorSpec& x, const TensorSpec& values, const TensorSpec& scales, int group_size) {
  return [=] {
    KernelWriter w("weight_only", Target::named("opencl-cpu"));
    const ops::QuantizedWeights weights{
        .values = w.input("q", values), .scales = w.input("scales", scales), .group_size = group_size};
    const Tensor input = w.input("x", x);
    ops::weight_only_matmul(w, input, weights, ops::into(w, w.output("y", {f32, {4}})));
  };
}

TEST(QuantizedErrors, WeightOnly) {
  const TensorSpec x{f32, {64}};
  const TensorSpec q{i8, {64, 4}};
  const TensorSpec grouped{f16, {2, 4}};
  EXPECT_NO_THROW(weight_only(x, q, grouped, 32)());
  EXPECT_TRUE(refuses(weight_only({i8, {64}}, q, grouped, 32), "weight_only_matmul: it takes floats"));
  EXPECT_TRUE(refuses(weight_only(x, {i16, {64, 4}}, grouped, 32), "4- or 8-bit integers"));
  EXPECT_TRUE(refuses(weight_only(x, q, {i8, {2, 4}}, 32), "scales must be floats"));
  EXPECT_TRUE(refuses(weight_only(x, q, grouped, 0), "need a positive group_size"));
  EXPECT_TRUE(refuses(weight_only(x, q, grouped, 16), "an entry for each group of 16"));
  EXPECT_TRUE(refuses(weight_only(x, q, {f32, {5}}, 0), "an entry for each column"));
  EXPECT_TRUE(refuses(weight_only(x, q, {f32, {4}}, 32), "a group_size needs"));
}

TEST(QuantizedErrors, Integer) {
  KernelWriter w("integer", Target::named("opencl-cpu"));
  const Tensor bytes = w.input("bytes", {i8, {4, 4}});
  const Tensor floats = w.input("floats", {f32, {4, 4}});
  const ops::Sink out = ops::into(w, w.output("y", {i32, {4, 4}}));
  EXPECT_TRUE(refuses([&] { ops::integer_matmul(w, bytes, floats, out); }, "it takes i8 or u8, not f32"));
  EXPECT_TRUE(refuses(
      [&] {
        ops::integer_matmul(w, bytes, bytes, out, {.b_zero_points = ops::from(w, w.input("z", {f32, {4}}))});
      },
      "must have its factor's type, i8, not f32"));
  EXPECT_TRUE(refuses([&] { return ops::requantized(out, {}); }, "it needs multipliers"));
}

}  // namespace
}  // namespace ckw::test
