// The 4- and 24-bit integers and the 8-bit floats, against bytes that the tests pack and decode themselves.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ckw/ckw.h"
#include "ckw/layout.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using NarrowTypes = OnDevice;
INSTANTIATE_TEST_SUITE_P(, NarrowTypes, every_device(), device_name);

int byte_at(const Array& array, std::int64_t byte) { return std::to_integer<int>(array.bytes()[byte]); }

/// Of a dense matrix, whose rows start on whole bytes.
int nibble_at(const Array& matrix, std::int64_t row, std::int64_t column) {
  const int byte = byte_at(matrix, (row * ((matrix.dims()[1] + 1) / 2)) + (column / 2));
  const int nibble = column % 2 == 0 ? byte % 16 : byte / 16;
  return matrix.dtype() == i4 && nibble >= 8 ? nibble - 16 : nibble;
}

TEST_P(NarrowTypes, NibblesOfAnyLength) {
  KernelWriter w("nibbles", target());
  const auto spec = [](DType type) { return TensorSpec{.dtype = type, .dims = {"m", "n"}}; };
  const Tensor a = w.input("a", spec(i4));
  const Tensor b = w.input("b", spec(u4));
  const Tensor sum = w.output("sum", spec(f32));
  const Tensor next = w.output("next", spec(i32));
  const Tensor wrapped = w.output("wrapped", spec(i4));
  const Tensor clamped = w.output("clamped", spec(u4));
  const auto [rows, columns] = w.grid({a.dim(0), 2}, {a.dim(1), 32});
  const Tile total = w.load(a, {rows, columns}) + w.load(b, {rows, columns});
  w.store(sum, {rows, columns}, total);
  w.store(next, {rows, columns}, w.load(a, {rows, columns + 1}, {.border = Border::constant, .fill = -5}));
  w.store(wrapped, {rows, columns}, cast(total, i4));
  w.store(clamped, {rows, columns}, cast(total, u4, {.saturate = true}));
  const Program program = build(w.finish());

  for (const std::int64_t n : {1, 2, 31, 64, 75}) {
    const Dims dims{3, n};
    const Array x = any_values(i4, dims);
    const Array y = any_values(u4, dims);
    Array sums(f32, dims);
    Array nexts(i32, dims);
    Array wraps(i4, dims);
    Array clamps(u4, dims);
    run(program, {x, y, sums, nexts, wraps, clamps});
    const auto exact = [&](std::int64_t i) {
      return nibble_at(x, i / n, i % n) + nibble_at(y, i / n, i % n);
    };
    EXPECT_TRUE(equals(sums, exact));
    EXPECT_TRUE(equals(
        nexts, [&](std::int64_t i) { return (i % n) + 1 < n ? nibble_at(x, i / n, (i % n) + 1) : -5; }));
    EXPECT_TRUE(equals(wraps, [&](std::int64_t i) { return ((exact(i) + 8) % 16) - 8; }));
    EXPECT_TRUE(equals(clamps, [&](std::int64_t i) { return std::clamp(exact(i), 0, 15); }));
  }
}

TEST_P(NarrowTypes, AlignedNibblesMoveAsVectors) {
  const Array x = any_values(i4, {2, 4096});
  Array y(u4, {2, 4096});
  KernelWriter w("requantize", target());
  const Tensor from = w.input("x", x.spec());
  const Tensor to = w.output("y", y.spec());
  const Tile row = w.grid_index(2);
  const Span columns = w.grid(4096, 4096);
  w.store(to, {row, columns},
          cast(w.load(from, {row, columns}) * 2.5, u4, {.rounding = Rounding::nearest_even}));
  const Kernel kernel = w.finish();
  for (const Report::Access& access : kernel.report.accesses)
    EXPECT_GE(access.vector_width, 4) << access.tensor;
  run(kernel, {x, y});
  EXPECT_TRUE(equals(y, [&](std::int64_t i) {
    return std::clamp(std::nearbyint(nibble_at(x, i / 4096, i % 4096) * 2.5), 0.0, 15.0);
  }));
}

TEST_P(NarrowTypes, ThreadsWriteNibblesInAnyLayout) {
  const Array x = any_values(i4, {5, 11});
  Array columns_paired(Layout("ba").desc(i4, {5, 11}));
  Array blocked(Layout("AB2a8b").desc(i4, {5, 11}));
  KernelWriter w("layouts", target(), {.scope = Scope::thread});
  const auto [rows, columns] = w.grid({5, 2}, {11, 4});
  const Tile values = w.load(w.input("x", x.spec()), {rows, columns});
  w.store(w.output("columns_paired", columns_paired.spec()), {rows, columns}, values);
  w.store(w.output("blocked", blocked.spec()), {rows, columns}, values);
  run(w.finish(), {x, columns_paired, blocked});
  EXPECT_TRUE(equals(columns_paired, x));
  EXPECT_TRUE(equals(blocked, x));
}

TEST_P(NarrowTypes, DotsOfNibblesAndOfEightBitFloats) {
  const Array a = any_values(i4, {13, 21});
  const Array b = any_values(u4, {21, 10});
  const Array c = integers(f8e4m3, {13, 21}, -16, 16);
  const Array d = integers(f8e5m2, {21, 10}, -8, 8);
  Array whole(i32, {13, 10});
  Array real(f32, {13, 10});
  KernelWriter w("dots", target());
  const std::array tensors{w.input("a", a.spec()), w.input("b", b.spec()), w.input("c", c.spec()),
                           w.input("d", d.spec())};
  const auto [rows, columns] = w.grid({13, 16}, {10, 16});
  const Span inner = w.span(0, 32, 21);
  const auto product = [&](int first) {
    return dot(w.load(tensors[first], {rows, inner}), w.load(tensors[first + 1], {inner, columns}));
  };
  w.store(w.output("whole", whole.spec()), {rows, columns}, product(0));
  w.store(w.output("real", real.spec()), {rows, columns}, product(2));
  run(w.finish(), {a, b, c, d, whole, real});
  const auto expected = [](const Array& left, const Array& right) {
    return [&](std::int64_t i) {
      double sum = 0;
      for (int k = 0; k < 21; ++k) sum += left.at({i / 10, k}) * right.at({k, i % 10});
      return sum;
    };
  };
  EXPECT_TRUE(equals(whole, expected(a, b)));
  EXPECT_TRUE(equals(real, expected(c, d)));
}

TEST_P(NarrowTypes, ThreeByteIntegersInRowsOfAnyStride) {
  KernelWriter w("three_bytes", target());
  const Tensor x = w.input("x", TensorSpec::any(u24, 2));
  const Tensor wide = w.output("wide", {.dtype = u32, .dims = {"m", "n"}});
  const Tensor wrapped = w.output("wrapped", {.dtype = u24, .dims = {"m", "n"}});
  const Tensor clamped = w.output("clamped", TensorSpec::any(u24, 2));
  const auto [rows, columns] = w.grid({x.dim(0), 2}, {x.dim(1), 16});
  const Tile doubled = w.load(x, {rows, columns}) * 2;
  w.store(wide, {rows, columns}, doubled);
  w.store(wrapped, {rows, columns}, cast(doubled, u24));
  w.store(clamped, {rows, columns}, cast(doubled, u24, {.saturate = true}));
  const Program program = build(w.finish());

  for (const std::int64_t stride : {57, 64, -59}) {
    const TensorDesc desc = TensorDesc::fastest_first(u24, {19, 3}, {stride}, stride < 0 ? 119 : 1);
    Array input(desc);
    const Array noise = any_values(u8, {desc.end_byte()});
    std::ranges::copy(noise.bytes(), input.bytes().begin());
    Array wides(u32, {3, 19});
    Array wraps(u24, {3, 19});
    Array clamps(desc);
    run(program, {input, wides, wraps, clamps});
    const auto exact = [&](std::int64_t i) {
      const std::int64_t at = desc.offset() + (i / 19 * stride) + (i % 19 * 3);
      return 2 * (byte_at(input, at) + (256 * byte_at(input, at + 1)) + (65536 * byte_at(input, at + 2)));
    };
    EXPECT_TRUE(equals(wides, exact));
    EXPECT_TRUE(equals(wraps, [&](std::int64_t i) { return exact(i) % 0x1000000; }));
    EXPECT_TRUE(equals(clamps, [&](std::int64_t i) { return std::min(exact(i), 0xFFFFFF); }));
  }
}

/// By the definition of the formats.
double decoded(DType type, std::int64_t code) {
  const int steps = type == f8e4m3 ? 8 : 4;
  const int bias = type == f8e4m3 ? 7 : 15;
  const auto field = static_cast<int>(code % 128 / steps);
  const double fraction = static_cast<double>(code % steps) / steps;
  const double sign = code < 128 ? 1 : -1;
  if (type == f8e4m3 && code % 128 == 127) return not_a_number;
  if (type == f8e5m2 && field == 31) return fraction == 0 ? sign * infinity : not_a_number;
  return sign * (field == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, field - bias));
}

/// Searches the finite values for the two around `x`.
double rounded(DType type, double x, Rounding rounding) {
  if (std::isnan(x)) return x;
  int code = 0;
  while (std::isfinite(decoded(type, code + 1)) && decoded(type, code + 1) <= std::abs(x)) ++code;
  const double inner = decoded(type, code);
  const double outer = decoded(type, code + 1);
  const double middle = (inner + outer) / 2;
  bool outward = rounding == (x > 0 ? Rounding::up : Rounding::down) && std::abs(x) > inner;
  if (rounding == Rounding::standard)
    outward = std::abs(x) > middle || (std::abs(x) == middle && code % 2 == 1);
  return std::copysign(outward && std::isfinite(outer) ? outer : inner, x);
}

/// Each value of the type and each midpoint between two, with their neighbours in `source`.
Array hard_cases(DType type, DType source) {
  std::vector<Number> cases{infinity, -infinity, not_a_number, 1e30, -1e30, 464.5, 61440, 1e-30, -1e-30};
  for (int code = 0; code < 255; ++code) {
    for (const double x : {decoded(type, code), (decoded(type, code) + decoded(type, code + 1)) / 2}) {
      if (!std::isfinite(x)) continue;
      const double step = source == f64 ? 0x1p-50 : 0x1p-23;
      cases.insert(cases.end(), {x, x * (1 + step), x * (1 - step)});
    }
  }
  return Array::of(source, {std::ssize(cases)}, cases);
}

TEST_P(NarrowTypes, EveryEightBitFloatAndEveryRoundingToOne) {
  constexpr std::array modes{Rounding::standard, Rounding::toward_zero, Rounding::up, Rounding::down};
  for (const DType type : {f8e4m3, f8e5m2}) {
    const Array codes = Array::from(u8, {256}, [](std::int64_t code) { return code; });
    const Array singles = hard_cases(type, f32);
    const Array doubles = hard_cases(type, f64);
    const std::int64_t count = singles.size();
    Array values(f32, {256});
    Array results(type, {5, count});
    KernelWriter w("eight_bits", target());
    const Tensor code = w.input("codes", codes.spec());
    const Tensor x = w.input("singles", singles.spec());
    const Tensor wide = w.input("doubles", doubles.spec());
    const Tensor value = w.output("values", values.spec());
    const Tensor result = w.output("results", results.spec());
    const Span span = w.grid(count, 64);
    const Span few = w.span(span.origin(), 64, 256);
    w.store(value, {few}, bit_cast(w.load(code, {few}), type));
    for (int mode = 0; mode < 4; ++mode)
      w.store(result, {mode, span}, cast(w.load(x, {span}), type, {.rounding = modes[mode]}));
    w.store(result, {4, span}, w.load(wide, {span}));
    run(w.finish(), {codes, singles, doubles, values, results});

    const auto by_definition = [&](std::int64_t i) { return decoded(type, i); };
    EXPECT_TRUE(equals(values, by_definition));
    const Array on_host = Array::from(f32, {256}, [&](std::int64_t i) { return Number::from_bits(type, i); });
    EXPECT_TRUE(equals(on_host, by_definition));
    const Array got =
        Array::from(f32, {5, count}, [&](std::int64_t i) { return decoded(type, byte_at(results, i)); });
    EXPECT_TRUE(equals(got, [&](std::int64_t i) {
      return rounded(type, (i / count < 4 ? singles : doubles)[i % count], modes[i / count % 4]);
    }));
    const Array encoded = Array::from(type, {count}, [&](std::int64_t i) { return doubles[i]; });
    for (std::int64_t i = 0; i < count; ++i)
      ASSERT_EQ(encoded.bits(i), results.bits((4 * count) + i)) << doubles[i];
  }
}

}  // namespace
}  // namespace ckw::test
