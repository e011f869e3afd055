// Casts between all dtypes in all rounding modes, bit casts, and the casts that operators make by themselves.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/bundle.h"

namespace ckw::test {
namespace {

using Casts = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Casts, every_device(), device_name);

/// Holds every value of every dtype.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

constexpr std::array all_types{boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64};
constexpr int value_count = 512;

Exact exact(Number n) {
  if (n.type() == f64) return n.real();
  return n.type() == u64 ? static_cast<Exact>(static_cast<std::uint64_t>(n.integer()))
                         : static_cast<Exact>(n.integer());
}

Exact whole(Exact x, Rounding rounding) {
  switch (rounding) {
    case Rounding::toward_zero: return std::trunc(x);
    case Rounding::up: return std::ceil(x);
    case Rounding::down: return std::floor(x);
    default: return std::nearbyint(x);
  }
}

Number rounded_float(Exact x, DType to, Rounding rounding) {
  if (x == 0 || !std::isfinite(x)) return x;
  const int fraction_bits = std::map<DType, int>{{bf16, 7}, {f16, 10}, {f32, 23}, {f64, 52}}.at(to);
  const Exact spacing =
      std::max(std::ldexp(Exact{1}, std::ilogb(x) - fraction_bits), exact(Number::from_bits(to, 1)));
  const Exact result = whole(x / spacing, rounding) * spacing;
  if (std::fabs(result) <= exact(highest(to))) return result;
  const bool inward =
      rounding == Rounding::toward_zero || rounding == (x > 0 ? Rounding::down : Rounding::up);
  return std::copysign(inward ? exact(highest(to)) : std::numeric_limits<Exact>::infinity(), x);
}

Number converted(Number value, DType to, CastOptions options) {
  const Exact x = exact(value);
  if (to == boolean) return x != 0;
  if (is_float(to)) return rounded_float(x, to, options.rounding);
  if (value.type() != f64 && !options.saturate) return Number::from_bits(to, value.integer());
  if (std::isnan(x)) return 0;
  const Exact rounded =
      whole(x, options.rounding == Rounding::standard ? Rounding::toward_zero : options.rounding);
  const Exact clamped = std::clamp(rounded, exact(lowest(to)), exact(highest(to)));
  return clamped < 0 ? Number(static_cast<std::int64_t>(clamped))
                     : Number(static_cast<std::uint64_t>(clamped));
}

/// Where some dtype ends or has a tie. Just beside a tie, rounding twice goes wrong.
std::vector<Exact> turning_points() {
  std::vector<Exact> points{0.5,       1.5,       2.5,         127.5,          255.5,    259,
                            32767.5,   65504,     65520,       65535.5,        0x1p-25L, 0x3p-25L,
                            0x1p-134L, 0x1p-150L, 0x1.ffp127L, 0x1.ffffffp127L};
  for (const int bits : {7, 8, 15, 16, 31, 32, 63, 64}) points.push_back(std::ldexp(Exact{1}, bits));
  for (const Exact power : {0x1p0L, 0x1p14L, 0x1p30L, 0x1p62L}) {
    for (const int precision : {8, 11, 24, 53}) {
      for (const int odd : {1, 3}) points.push_back(power + std::ldexp(odd * power, -precision));
    }
  }
  return points;
}

/// Awkward values, then each turning point with its two neighbours in both signs, then random values.
Array inputs(OnDevice& fixture, DType type) {
  Array values = fixture.any_values(type, {value_count});
  if (type == boolean) return values;
  std::int64_t next = 0;
  for (const Number value : awkward_values(type)) values.set(next++, value);
  for (const Exact point : turning_points()) {
    for (const Exact sign : {1, -1}) {
      const std::uint64_t bits = converted(sign * point, type, {}).to_bits(type);
      for (const int step : {-1, 0, 1}) values.set(next++, Number::from_bits(type, bits + step));
    }
  }
  return values;
}

void expect_cast(Bundle& bundle, const Array& values, const Tile& x, DType to, CastOptions options = {}) {
  bundle.expect(fmt::format("{} to {}, rounding {}, saturate {}", to_string(x.dtype()), to_string(to),
                            static_cast<int>(options.rounding), options.saturate),
                cast(x, to, options),
                [=](std::int64_t i) { return converted(values.number(i), to, options); });
}

void check_every_pair(OnDevice& fixture, Bundle::Form form) {
  Bundle bundle(fixture, value_count, form);
  for (const DType from : all_types) {
    const Array values = inputs(fixture, from);
    const Tile x = bundle.load(values);
    for (const DType to : all_types) {
      // Oclgrind 21.10 goes through a double here, and so rounds twice.
      if (OnDevice::GetParam().kind == Rig::Kind::oclgrind && from == i64 && to == f32) continue;
      expect_cast(bundle, values, x, to);
      if (is_integer(from) && is_integer(to)) expect_cast(bundle, values, x, to, {.saturate = true});
    }
  }
  bundle.check();
}

TEST_P(Casts, EveryPairOfTypesOnVectors) { check_every_pair(*this, Bundle::Form::vectors); }

TEST_P(Casts, EveryPairOfTypesOnScalars) { check_every_pair(*this, Bundle::Form::scalars); }

TEST_P(Casts, EveryRoundingMode) {
  Bundle bundle(*this, value_count);
  const std::map<DType, std::vector<DType>> casts{{i32, {f16, bf16, f32}},
                                                  {u64, {bf16, f32, f64}},
                                                  {i64, {f64}},
                                                  {bf16, {f16}},
                                                  {f16, {bf16, i8}},
                                                  {f32, {f16, bf16, i8, u16, i32, u64}},
                                                  {f64, {f16, bf16, f32, u8, i32, i64}}};
  for (const auto& [from, targets] : casts) {
    const Array values = inputs(*this, from);
    const Tile x = bundle.load(values);
    for (const DType to : targets) {
      for (const Rounding rounding :
           {Rounding::nearest_even, Rounding::toward_zero, Rounding::up, Rounding::down}) {
        expect_cast(bundle, values, x, to, {.rounding = rounding});
      }
    }
  }
  bundle.check();
}

TEST_P(Casts, ConstantsConvertAsValuesDo) {
  Bundle bundle(*this, Bundle::block, Bundle::Form::scalars);
  const std::vector<std::pair<DType, Number>> constants{{f32, 127.6F},
                                                        {f32, -300},
                                                        {f64, 1 + 0x1p-8 + 0x1p-40},
                                                        {f16, -2.5},
                                                        {i32, 259},
                                                        {u64, highest(u64)},
                                                        {f32, std::numeric_limits<float>::quiet_NaN()}};
  for (const auto& [from, value] : constants) {
    const Array values = Array::from(from, {Bundle::block}, repeating({value}).value_at);
    for (const DType to : {boolean, i8, u64, f16, bf16, f32}) {
      for (const Rounding rounding : {Rounding::standard, Rounding::down}) {
        expect_cast(bundle, values, bundle.writer().constant(from, value), to, {.rounding = rounding});
      }
    }
  }
  bundle.check();
}

TEST_P(Casts, BitCastsKeepEveryBit) {
  Bundle bundle(*this, value_count);
  for (const DType from : all_types) {
    if (from == boolean) continue;
    const Array values = inputs(*this, from);
    const Tile x = bundle.load(values);
    for (const DType to : all_types) {
      if (to == boolean || to == from || size_of(to) != size_of(from)) continue;
      bundle.expect(fmt::format("{} as {}", to_string(from), to_string(to)), bit_cast(x, to),
                    [=](std::int64_t i) { return Number::from_bits(to, values.bits(i)); });
    }
  }
  bundle.check();
}

TEST_P(Casts, FaultsOfOtherGenerators) {
  Bundle bundle(*this, Bundle::block);
  const Tile x = bundle.cycle(f32, {127.6, 300, -300, 2.5});
  bundle.expect("quantise", cast(x, i8, {.rounding = Rounding::nearest_even}),
                repeating({127, 127, -128, 2}));
  bundle.expect("3.14 to bf16", cast(bundle.cycle(f32, {3.14}), bf16), repeating({3.140625}));
  bundle.expect("259 to bf16", cast(bundle.cycle(i32, {259}), bf16), repeating({260}));
  const Tile quiet_in_low_bits = bit_cast(bundle.cycle(u32, {0x7F800001, 0xFFFFFFFF}), f32);
  bundle.expect("NaN to bf16", isnan(cast(quiet_in_low_bits, bf16)), repeating({true}));
  bundle.expect("inner f16", cast(cast(bundle.cycle(f32, {2049, 1e5}), f16), f32),
                repeating({2048, INFINITY}));
  const Tile half = bundle.cycle(f16, {1, 2, 3, 4});
  bundle.expect("f16 sum", cast(half + half, f16), repeating({2, 4, 6, 8}));
  bundle.check();
}

TEST_P(Casts, OperandsOfTwoTypesMeetInOneThatHoldsBoth) {
  Bundle bundle(*this, Bundle::block);
  const auto expect = [&](const char* name, const Tile& result, DType type, Number value) {
    EXPECT_EQ(to_string(result.dtype()), to_string(type)) << name;
    bundle.expect(name, result, repeating({value}));
  };
  const Tile byte = bundle.cycle(u8, {200});
  const Tile minus_one = bundle.cycle(i8, {-1});
  const Tile word = bundle.cycle(u32, {4000000000});
  const Tile half = bundle.cycle(f16, {60000});
  const Tile yes = bundle.cycle(boolean, {true});
  expect("u8 + literal", byte + 100, u8, 44);
  expect("u8 * i8", byte * minus_one, i16, -200);
  expect("u32 * i8", word * minus_one, i64, -4000000000);
  expect("i8 < u32", minus_one < word, boolean, true);
  expect("u8 * float literal", byte * 1.5, f32, 300);
  expect("u32 + f64", word + bundle.cycle(f64, {0.5}), f64, 4000000000.5);
  expect("f16 + f16", half + half, f32, 120000);
  expect("f16 * bf16", half * bundle.cycle(bf16, {4}), f32, 240000);
  expect("boolean - boolean", -yes - yes, i32, -2);
  expect("floor of an integer", floor(byte), f32, 200);
  EXPECT_TRUE(refuses([&] { return byte + 256; }, "256"));
  EXPECT_TRUE(refuses([&] { return half << 1; }, "integers"));
  EXPECT_TRUE(refuses([&] { return bit_cast(byte, f32); }, "size"));
  bundle.check();
}

}  // namespace
}  // namespace ckw::test
