// Facts must hold of every value that they describe, and be sharp enough for index arithmetic.
#include "ir/facts.h"

#include <gtest/gtest.h>

#include <random>

#include "support/random_ir.h"

namespace ckw::test {
namespace {

__extension__ using Wide = __int128;

bool holds(const Facts& facts, std::int64_t value) {
  if (value < facts.min || value > facts.max) return false;
  return facts.modulus == 0 ? value == facts.remainder : (Wide{value} - facts.remainder) % facts.modulus == 0;
}

struct Known {
  std::int64_t value;
  Facts facts;
};

/// A value of any size, with true facts of any sharpness.
Known any_known(DType dtype, std::mt19937_64& random) {
  const auto any_size = [&] {
    return static_cast<std::int64_t>(random()) >> (random() % 2 == 0 ? 58 : random() % 64);
  };
  const std::int64_t value = *as_type(dtype == idx ? i64 : dtype, any_size());
  if (random() % 4 == 0) return {value, Facts::exactly(value)};
  const Facts range = Facts::of_type(dtype);
  const auto beside = [&](Wide distance) {
    return static_cast<std::int64_t>(std::clamp<Wide>(value + distance, range.min, range.max));
  };
  const std::int64_t low = beside(-Wide{any_size() & Facts{}.max});
  const std::int64_t high = beside(random() % 2 == 0 ? any_size() & 63 : any_size() & Facts{}.max);
  const auto modulus = static_cast<std::int64_t>(1 + random() % 16);
  return {value, intersect({random() % 2 == 0 ? beside(-3) : low, high, modulus, value % modulus}, range)};
}

TEST(Facts, HoldOfEveryResult) {
  std::mt19937_64 random(1);
  int checked = 0;
  for (int round = 0; round < 10000; ++round) {
    const DType dtype = std::array{idx, idx, i8, i16, i32, i64, u8, u16, u32, u64}[round % 10];
    const Known a = any_known(dtype, random);
    const Known b = any_known(dtype, random);
    ASSERT_TRUE(holds(a.facts, a.value) && holds(unite(a.facts, b.facts), a.value)) << round;
    for (const DType to : {i8, u16, i32, u32, u64}) {
      ASSERT_TRUE(holds(converted_facts(a.facts, to), *as_type(to, a.value))) << round;
    }
    for (int code = 0; code <= static_cast<int>(Opcode::bit_not); ++code) {
      const auto opcode = static_cast<Opcode>(code);
      const auto result = result_of(opcode, dtype == idx ? i64 : dtype, a.value, b.value, dtype != idx);
      if (!result) continue;
      ASSERT_TRUE(holds(result_facts(opcode, dtype, a.facts, b.facts), *result))
          << to_string(dtype) << ": " << a.value << ' ' << op_info(opcode).name << ' ' << b.value
          << ", round " << round;
      ++checked;
    }
  }
  EXPECT_GT(checked, 100000);
}

TEST(Facts, KeepMultiplesThroughUnboundedArithmetic) {
  const Facts offset = result_facts(Opcode::mul, idx, {.min = 0}, Facts::exactly(12));
  EXPECT_TRUE(offset.multiple_of(12));
  EXPECT_EQ(offset.min, 0);
  EXPECT_TRUE(result_facts(Opcode::div, idx, offset, Facts::exactly(4)).multiple_of(3));
  // Wrapping keeps only the power of two.
  EXPECT_TRUE(converted_facts(offset, i32).multiple_of(4));
  EXPECT_FALSE(converted_facts(offset, i32).multiple_of(3));
}

}  // namespace
}  // namespace ckw::test
