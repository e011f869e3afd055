// The 128-bit integers and the fixed-point output stage, against the compiler's own 128-bit arithmetic.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "ckw/ckw.h"
#include "ckw/layout.h"
#include "ckw/ops/fixed_point.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using WideTypes = OnDevice;
INSTANTIATE_TEST_SUITE_P(, WideTypes, every_device(), device_name);

using Unsigned = __uint128_t;
using Signed = __int128_t;

constexpr Unsigned top_bit = Unsigned{1} << 127;

Unsigned wide_at(const Array& array, std::int64_t flat) {
  Unsigned value = 0;
  std::memcpy(&value, &array.bytes()[array.byte_of(flat)], sizeof value);
  return value;
}

Array wide_array(DType type, const std::vector<Unsigned>& values) {
  Array array(type, {std::ssize(values)});
  std::memcpy(array.bytes().data(), values.data(), array.bytes().size());
  return array;
}

testing::AssertionResult wide_equals(const Array& array,
                                     const std::function<Unsigned(std::int64_t)>& expected) {
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (wide_at(array, i) != expected(i))
      return testing::AssertionFailure() << "element " << i << " of " << to_string(array.desc());
  }
  return testing::AssertionSuccess();
}

/// Shift counts, the edges of each word, and ties for rounding to floats, each with its negative.
std::vector<Unsigned> edges() {
  std::vector<Unsigned> values{0, 1, 5, 63, 64, 65, 127, 128, 0x9E3779B97F4A7C15};
  values.push_back(values.back() * values.back());
  for (const int bit : {63, 64, 127})
    values.insert(values.end(), {Unsigned{1} << bit, (Unsigned{1} << bit) - 1});
  for (const int bit : {76, 47}) {
    const Unsigned tie = (Unsigned{1} << 100) + (Unsigned{1} << bit);
    values.insert(values.end(), {tie, tie + 1});
  }
  for (const Unsigned value : std::vector(values)) values.push_back(-value);
  return values;
}

/// The operations of the test below, in its order.
template <typename T>
std::vector<Unsigned> reference(T a, T b) {
  const auto x = static_cast<Unsigned>(a);
  const auto y = static_cast<Unsigned>(b);
  const bool negative = a != 0 && a < T{1};
  const Unsigned shifted_out = negative ? ~Unsigned{0} : 0;
  const int order =
      (a < b) + (2 * (a <= b)) + (4 * (a == b)) + (8 * (a != b)) + (16 * (a > b)) + (32 * (a >= b));
  return {x + y,
          x - y,
          x * y,
          y < 128 ? x << y : 0,
          y < 128 ? static_cast<Unsigned>(a >> y) : shifted_out,
          (~x & y) ^ (-x | 9),
          (negative ? -x : x) + std::min(a, b) - (3 * static_cast<Unsigned>(std::max(a, b))),
          static_cast<Unsigned>(order)};
}

TEST_P(WideTypes, Arithmetic) {
  std::vector<Unsigned> left;
  std::vector<Unsigned> right;
  for (const Unsigned value : edges()) {
    std::ranges::copy(edges(), std::back_inserter(right));
    left.resize(right.size(), value);
  }
  const auto count = std::ssize(left);
  for (const DType type : {i128, u128}) {
    const Array x = wide_array(type, left);
    const Array y = wide_array(type, right);
    Array z(type, {8, count});
    KernelWriter w("arithmetic", target());
    const Span span = w.grid(count, 64);
    const Tile a = w.load(w.input("x", x.spec()), {span});
    const Tile b = w.load(w.input("y", y.spec()), {span});
    const Tensor out = w.output("z", z.spec());
    const Tile order =
        (a < b) + (2 * (a <= b)) + (4 * (a == b)) + (8 * (a != b)) + (16 * (a > b)) + (32 * (a >= b));
    const std::array results{a + b,
                             a - b,
                             a * b,
                             a << b,
                             a >> b,
                             (~a & b) ^ (-a | 9),
                             abs(a) + min(a, b) - (3 * select(a < b, b, max(a, b))),
                             cast(order, type)};
    for (int row = 0; row < 8; ++row) w.store(out, {row, span}, results[row]);
    run(w.finish(), {x, y, z});
    EXPECT_TRUE(wide_equals(z, [&](std::int64_t i) {
      const Unsigned p = left[i % count];
      const Unsigned q = right[i % count];
      return (type == i128 ? reference(static_cast<Signed>(p), static_cast<Signed>(q))
                           : reference(p, q))[i / count];
    }));
  }
}

Unsigned saturated(double x, bool with_sign) {
  if (std::isnan(x)) return 0;
  if (!with_sign) return x >= 0x1p128 ? ~Unsigned{0} : static_cast<Unsigned>(std::max(x, 0.0));
  return x >= 0x1p127 ? top_bit - 1 : static_cast<Signed>(std::max(x, -0x1p127));
}

TEST_P(WideTypes, Casts) {
  std::vector<Unsigned> values = edges();
  if (GetParam().kind == Rig::Kind::oclgrind) {
    // Oclgrind 21.10 takes i64 to f32 through a double, and so rounds twice just past a tie.
    const Unsigned past_tie = (Unsigned{1} << 100) + (Unsigned{1} << 76) + 1;
    std::erase_if(values, [&](Unsigned value) { return value == past_tie || value == -past_tie; });
  }
  const auto n = std::ssize(values);
  const Array x = wide_array(i128, values);
  const Array real = Array::from(f64, {n}, [&](std::int64_t i) {
    constexpr std::array special{
        std::numeric_limits<double>::quiet_NaN(), infinity, -infinity, 0x1p128, -0x1p127, -2.5};
    return i < std::ssize(special) ? special[i] : static_cast<double>(static_cast<Signed>(values[i])) * 1.25;
  });
  Array floats(f64, {4, n});
  Array narrow(i64, {5, n});
  Array wide(u128, {6, n});
  KernelWriter w("casts", target());
  const Span span = w.grid(n, 16);
  const Tile s = w.load(w.input("x", x.spec()), {span});
  const Tile u = bit_cast(s, u128);
  const Tile r = w.load(w.input("real", real.spec()), {span});
  const auto write = [&](const char* name, const Array& array, const std::vector<Tile>& rows) {
    const Tensor out = w.output(name, array.spec());
    for (int row = 0; row < std::ssize(rows); ++row)
      w.store(out, {row, span}, cast(rows[row], array.dtype()));
  };
  const CastOptions clamps{.saturate = true};
  write("floats", floats, {cast(s, f32), cast(u, f32), cast(s, f64), cast(u, f64)});
  write("narrow", narrow,
        {cast(s, i16), cast(s, i64, clamps), cast(s, u24, clamps), cast(u, i8, clamps), cast(s, boolean)});
  write("wide", wide,
        {cast(r, i128), cast(r, u128), cast(s, u128, clamps), cast(u, i128, clamps), cast(s, i32),
         cast(cast(s, i64), u128, clamps)});
  run(w.finish(), {x, real, floats, narrow, wide});

  EXPECT_TRUE(equals(floats, [&](std::int64_t i) {
    const Unsigned p = values[i % n];
    const auto q = static_cast<Signed>(p);
    return std::array<double, 4>{static_cast<float>(q), static_cast<float>(p), static_cast<double>(q),
                                 static_cast<double>(p)}[i / n];
  }));
  EXPECT_TRUE(equals(narrow, [&](std::int64_t i) {
    const auto q = static_cast<Signed>(values[i % n]);
    const std::array<Signed, 5> rows{
        static_cast<std::int16_t>(q), std::clamp<Signed>(q, INT64_MIN, INT64_MAX),
        std::clamp<Signed>(q, 0, 0xFFFFFF), q < 0 || q > 127 ? 127 : q, q != 0 ? 1 : 0};
    return static_cast<std::int64_t>(rows[i / n]);
  }));
  EXPECT_TRUE(wide_equals(wide, [&](std::int64_t i) {
    const Unsigned p = values[i % n];
    return std::array{saturated(real[i % n], true),
                      saturated(real[i % n], false),
                      p < top_bit ? p : 0,
                      std::min(p, top_bit - 1),
                      static_cast<Unsigned>(static_cast<std::int32_t>(p)),
                      static_cast<Unsigned>(std::max<std::int64_t>(static_cast<std::int64_t>(p), 0))}[i / n];
  }));
}

TEST_P(WideTypes, ProductsAccumulatePast64Bits) {
  constexpr int depth = 45;
  for (const DType type : {i32, u32}) {
    const DType wide = type == i32 ? i128 : u128;
    const Array a = integers(type, {5, depth}, highest(type).integer() / 2, highest(type).integer());
    const Array b = integers(type, {depth, 5}, lowest(type).integer(), highest(type).integer() / 2);
    Array product(wide, {5, 5});
    Array diagonal(wide, {5});
    KernelWriter w("accumulate", target());
    const Tensor left = w.input("a", a.spec());
    const Tensor right = w.input("b", b.spec());
    const auto [rows, columns] = w.grid({5, 8}, {5, 8});
    const Var by_dot = w.var("by_dot", wide, {rows, columns}, 0);
    const Var by_sum = w.var("by_sum", wide, {rows, 1}, highest(u64));
    w.loop(depth, 16, [&](const Span& k) {
      const Tile x = w.load(left, {rows, k});
      by_dot.set(dot(x, w.load(right, {k, columns}), by_dot));
      by_sum += reduce_sum(cast(x, wide) * transpose(w.load(right, {k, rows})), 1);
    });
    w.store(w.output("product", product.spec()), {rows, columns}, by_dot);
    w.store(w.output("diagonal", diagonal.spec()), {rows}, squeeze(by_sum, 1));
    run(w.finish(), {a, b, product, diagonal});

    const auto exact = [&](std::int64_t i) {
      Signed sum = 0;
      for (int k = 0; k < depth; ++k)
        sum += static_cast<Signed>(a.at({i / 5, k})) * static_cast<Signed>(b.at({k, i % 5}));
      return static_cast<Unsigned>(sum);
    };
    EXPECT_NE(static_cast<Unsigned>(static_cast<std::int64_t>(exact(0))), exact(0));
    EXPECT_TRUE(wide_equals(product, exact));
    EXPECT_TRUE(wide_equals(diagonal, [&](std::int64_t i) { return exact(6 * i) + UINT64_MAX; }));
  }
}

TEST_P(WideTypes, MoveThroughTablesBordersAndBlocks) {
  const Array x = wide_array(i128, edges());
  const std::int64_t n = x.size();
  Array y(Layout("Ab4a").desc(i128, {3, n}));
  KernelWriter w("move", target());
  const Tensor from = w.input("x", x.spec());
  const auto [rows, columns] = w.grid({3, 3}, {n, 16});
  const Tile next = w.load(from, {columns + 1}, {.border = Border::constant, .fill = -7});
  const Tile steps = w.constant(i128, {3}, {-1, highest(u64), lowest(i64)});
  w.store(w.output("y", y.spec()), {rows, columns}, transpose(column(next) + steps));
  run(w.finish(), {x, y});
  EXPECT_TRUE(wide_equals(y, [&](std::int64_t i) {
    constexpr std::array<Signed, 3> added{-1, UINT64_MAX, INT64_MIN};
    return ((i % n) + 1 < n ? wide_at(x, (i % n) + 1) : -Unsigned{7}) + added[i / n];
  }));
}

TEST_P(WideTypes, OutputStageRoundsHalvesUp) {
  const Array x = Array::of(i32, {5}, {10, -10, -11, 1000, -1000});
  Array y(i8, {4, 5});
  KernelWriter w("output_stage", target());
  const Span span = w.grid(5, 8);
  const Tile sums = w.load(w.input("x", x.spec()), {span});
  const Tensor out = w.output("y", y.spec());
  w.store(out, {0, span}, ops::requantize(sums, i8, {.shift = 2}));
  w.store(out, {1, span}, ops::requantize(sums, i8, {.shift = 2, .saturate = false}));
  w.store(out, {2, span}, ops::requantize(sums, i8, {.shift = 2, .low = 0, .high = 100}));
  w.store(out, {3, span}, ops::requantize(sums, i8, {.bias = -1, .scale = 3}));
  run(w.finish(), {x, y});
  EXPECT_TRUE(equals(y, {3, -2, -3, 127, -128, 3, -2, -3, -6, 6, 3, 0, 0, 100, 0, 27, -33, -36, 127, -128}));
}

TEST_P(WideTypes, OutputStageForEachChannel) {
  constexpr int channels = 19;
  for (const DType type : {i32, i64}) {
    const Array x = any_values(type, {3, channels});
    const Array bias = any_values(type, {channels});
    const Array scale = any_values(u8, {channels});
    const Array shift =
        Array::from(u8, {channels}, [&](std::int64_t i) { return i == 0 ? 0 : bit_size(type) - 14 + i; });
    Array y(i16, {3, channels});
    KernelWriter w("output_stage", target());
    const auto [rows, columns] = w.grid({3, 4}, {channels, 16});
    const Tile sums = w.load(w.input("x", x.spec()), {rows, columns});
    const ops::OutputStage stage{.bias = w.load(w.input("bias", bias.spec()), {columns}),
                                 .scale = w.load(w.input("scale", scale.spec()), {columns}),
                                 .shift = w.load(w.input("shift", shift.spec()), {columns})};
    w.store(w.output("y", y.spec()), {rows, columns}, ops::requantize(sums, i16, stage));
    run(w.finish(), {x, bias, scale, shift, y});
    EXPECT_TRUE(equals(y, [&](std::int64_t i) {
      const auto of = [&](const Array& array) { return Signed{array.number(i % array.size()).integer()}; };
      const Signed value = (of(x) + of(bias)) * of(scale);
      const Signed shifted = of(shift) == 0 ? value : ((value >> (of(shift) - 1)) + 1) >> 1;
      return static_cast<int>(std::clamp<Signed>(shifted, -32768, 32767));
    }));
  }
}

}  // namespace
}  // namespace ckw::test
