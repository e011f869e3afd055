// What arithmetic leaves out of a kernel. The suite checks the values.
#include "lower/arithmetic.h"

#include <gtest/gtest.h>

#include <array>

namespace ckw {
namespace {

using kir::Expr;

class Arithmetic : public testing::Test {
 protected:
  Expr apply(Opcode opcode, Expr x, Expr y) { return lower::arithmetic(b, opcode, std::array{x, y}); }

  kir::Builder b{"test", Target::named("opencl-cpu"), 1};
  Expr any = b.scalar_parameter(0, "any", i32);
  Expr small = b.scalar_parameter(1, "small", i32, {.min = 1, .max = 31});
};

TEST_F(Arithmetic, KnownRangesNeedNoGuards) {
  EXPECT_TRUE(apply(Opcode::mul, small, small) == small * small);
  EXPECT_FALSE(apply(Opcode::mul, any, small) == any * small);
  EXPECT_TRUE(apply(Opcode::div, any, small) == any / small);
  EXPECT_FALSE(apply(Opcode::div, small, any) == small / any);
  EXPECT_TRUE(apply(Opcode::shr, any, small) == any >> small);
  EXPECT_TRUE(apply(Opcode::floor_div, small, b.constant(i32, 3)) == small / 3);
  EXPECT_TRUE(apply(Opcode::floor_mod, any, b.constant(i32, 8)) == (any & 7));
}

TEST_F(Arithmetic, ConstantsFold) {
  EXPECT_TRUE(lower::convert(b, b.constant(f32, 127.6), i8, Rounding::nearest_even).is(127));
  EXPECT_TRUE(lower::convert(b, b.constant(i32, 259), bf16) == b.constant(bf16, 260));
  EXPECT_TRUE(lower::convert(b, b.constant(f64, 2049), f16, Rounding::up) == b.constant(f16, 2050));
  EXPECT_TRUE(apply(Opcode::pow, b.constant(f32, 2), b.constant(f32, 10)) == b.constant(f32, 1024));
}

}  // namespace
}  // namespace ckw
