#include "ckw/number.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "support/refusal.h"

namespace ckw::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

TEST(DType, Traits) {
  EXPECT_EQ(to_string(bf16), "bf16");
  EXPECT_EQ(size_of(idx), 8);
  EXPECT_TRUE(is_integer(idx) && is_signed(idx) && is_integer(u8));
  EXPECT_FALSE(is_integer(boolean) || is_signed(f32) || is_signed(u8) || is_float(i32));
  EXPECT_EQ(compute_type(f16), f32);
  EXPECT_EQ(compute_type(i8), i8);
  for (const DType type : {i8, i16, i32, i64, u8, u16, u32, u64}) {
    EXPECT_EQ(integer_type(size_of(type), is_signed(type)), type);
  }
  EXPECT_TRUE(refuses([] { (void)integer_type(3, true); }, "3 bytes"));
}

TEST(Number, FitsWholeNumbersInRange) {
  EXPECT_TRUE(Number(-128).fits(i8) && Number(255.0).fits(u8) && Number(1).fits(boolean));
  EXPECT_TRUE(Number(~std::uint64_t{0}).fits(u64) && Number(-0x1p63).fits(i64) && Number(1e300).fits(f16));
  EXPECT_TRUE(Number(std::int64_t{1} << 40).fits(idx));
  EXPECT_FALSE(Number(128).fits(i8) || Number(-1).fits(u64) || Number(0.5).fits(i32) ||
               Number(2).fits(boolean));
  EXPECT_FALSE(Number(0x1p63).fits(i64) || Number(0x1p64).fits(u64) || Number(~std::uint64_t{0}).fits(i64));
  EXPECT_FALSE(Number(not_a_number).fits(i32) || Number(infinity).fits(i64));
}

TEST(Number, IntegerBits) {
  EXPECT_EQ(Number(-7).to_bits(i8), 0xF9);
  EXPECT_EQ(Number(-7.0).to_bits(i16), 0xFFF9);
  EXPECT_EQ(Number(0x1p63).to_bits(u64), std::uint64_t{1} << 63);
  EXPECT_EQ(Number::from_bits(i8, 0x1F9).integer(), -7);
  EXPECT_EQ(Number::from_bits(u8, 0x1F9).integer(), 249);
  EXPECT_EQ(Number::from_bits(u64, ~std::uint64_t{0}).real(), 0x1p64);
}

TEST(Number, NarrowFloatsHaveTheirKnownBits) {
  EXPECT_EQ(Number(1).to_bits(f16), 0x3C00);
  EXPECT_EQ(Number(-0.0).to_bits(f16), 0x8000);
  EXPECT_EQ(Number(0x1p-24).to_bits(f16), 1);
  EXPECT_EQ(Number(65519.9).to_bits(f16), 0x7BFF);
  EXPECT_EQ(Number(65520).to_bits(f16), 0x7C00);
  EXPECT_EQ(Number(-1e300).to_bits(bf16), 0xFF80);
  EXPECT_EQ(Number::from_bits(bf16, Number(3.14).to_bits(bf16)).real(), 3.140625);
  EXPECT_EQ(Number::from_bits(bf16, Number(259).to_bits(bf16)).real(), 260);
  EXPECT_TRUE(std::isnan(Number::from_bits(f16, Number(not_a_number).to_bits(f16)).real()));
  for (std::uint32_t bits = 0; bits <= 0x7F80; ++bits) {
    ASSERT_EQ(Number::from_bits(bf16, bits).real(), std::bit_cast<float>(bits << 16));
  }
}

TEST(Number, EveryNarrowFloatRoundsToNearestEven) {
  for (const DType type : {f16, bf16}) {
    for (std::uint64_t bits = 0; bits < highest(type).to_bits(type); ++bits) {
      const double below = Number::from_bits(type, bits).real();
      const double middle = (below + Number::from_bits(type, bits + 1).real()) / 2;
      ASSERT_EQ(Number(below).to_bits(type), bits);
      ASSERT_EQ(Number(std::nextafter(middle, 0)).to_bits(type), bits);
      ASSERT_EQ(Number(middle).to_bits(type), bits + (bits % 2));
      ASSERT_EQ(Number(std::nextafter(middle, infinity)).to_bits(type), bits + 1);
    }
  }
}

TEST(Number, LargeIntegersRoundOnce) {
  const std::int64_t past_the_tie = (std::int64_t{1} << 60) + (std::int64_t{1} << 36) + 1;
  EXPECT_EQ(Number::from_bits(f32, Number(past_the_tie).to_bits(f32)).real(), 0x1p60 + 0x1p37);
}

TEST(Number, LimitsAndText) {
  EXPECT_EQ(to_string(highest(u64)), "18446744073709551615");
  EXPECT_EQ(to_string(lowest(i64)), "-9223372036854775808");
  EXPECT_EQ(to_string(lowest(idx)), "-2147483648");
  EXPECT_EQ(to_string(lowest(f16)), "-65504");
  EXPECT_EQ(to_string(lowest(u8)), "0");
  EXPECT_EQ(to_string(highest(boolean)), "true");
}

}  // namespace
}  // namespace ckw::test
