// The checks of a launch, with no device.
#include "core/launch.h"

#include <gtest/gtest.h>

#include <array>
#include <bitset>
#include <random>

#include "core/overlap.h"
#include "support/refusal.h"

namespace ckw::test {
namespace {

using Op = HostExpr::Op;

/// y = f(x, n) over matrices of bytes, with one group for each row and an even row length.
Kernel row_kernel() {
  const TensorSpec matrix = TensorSpec::any(u8, 2);
  const HostExpr columns = HostExpr::leaf(Op::dim, 0, 1);
  const HostExpr odd = HostExpr::binary(Op::mod, columns, HostExpr::constant(2));
  return {.entry = "rows",
          .source = "narrow",
          .wide_source = "wide",
          .parameters = {{"x", Parameter::Kind::input, matrix},
                         {"y", Parameter::Kind::output, matrix, {0}},
                         {"n", Parameter::Kind::scalar, {u32}}},
          .arguments = {{.kind = Argument::Kind::scalar, .dtype = u32, .parameter = 2},
                        {.kind = Argument::Kind::component, .value = columns}},
          .groups = HostExpr::leaf(Op::dim, 0, 0),
          .assumptions = {{"x.dim(1) is even", HostExpr::binary(Op::equal, odd, HostExpr::constant(0))}},
          .index_bounds = {HostExpr::leaf(Op::scalar, 2)}};
}

class Launch : public testing::Test {
 public:
  LaunchPlan plan(const TensorDesc& x, const TensorDesc& y, Number n = 1, bool one_buffer = false) {
    const std::array bindings{Binding{.tensor = &x},
                              Binding{.tensor = &y, .space = one_buffer ? nullptr : this},
                              Binding{.scalar = n}};
    return planner.plan(bindings, Where::current());
  }

  Kernel kernel = row_kernel();
  LaunchPlanner planner{kernel, 1};
  TensorDesc small{u8, {3, 4}};
};

TEST_F(Launch, BindsComponentsAndScalars) {
  EXPECT_EQ(plan(small, small, 9.0).groups, 3);
  EXPECT_EQ(plan(small, small, 9).values, (std::vector<std::uint64_t>{9, 4}));
}

TEST_F(Launch, RemembersNothingStale) {
  const TensorDesc odd(u8, {3, 5});
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_EQ(plan(small, small, 1).values[0], 1);
    EXPECT_EQ(plan(small, small, 2).values[0], 2);
    EXPECT_TRUE(refuses([&] { plan(odd, small); }, "is even"));
    EXPECT_TRUE(refuses([&] { plan(odd, small); }, "is even"));
  }
  const TensorDesc shifted(u8, {3, 4}, {4, 1}, 1);
  EXPECT_EQ(plan(small, shifted).groups, 3);
  EXPECT_TRUE(refuses([&] { plan(small, shifted, 1, true); }, "overlaps"));
}

TEST_F(Launch, GoesWideOnlyPastTheLimit) {
  EXPECT_FALSE(plan({u8, {1, max_narrow_index}}, small, max_narrow_index).wide);
  EXPECT_TRUE(plan({u8, {32769, 65536}}, small).wide);
  EXPECT_TRUE(plan(small, {u8, {3, 4}, {4, 1}, max_narrow_index}).wide);
  EXPECT_TRUE(plan({u8, {1, 1LL << 32}, {0, 0}}, small).wide);
  EXPECT_TRUE(plan(small, small, max_narrow_index + 1).wide);
}

TEST_F(Launch, RefusesWhatTheKernelCannotTake) {
  EXPECT_TRUE(
      refuses([&] { plan({i8, {3, 4}}, small); }, "expected a tensor u8[?, ?], but got x = i8[3, 4]"));
  EXPECT_TRUE(refuses([&] { plan(small, {u8, {12}}); }, "y = u8[12]"));
  EXPECT_TRUE(refuses([&] { plan(small, small, -1); }, "that u32 can hold, but got n = -1"));
  EXPECT_TRUE(
      refuses([&] { plan({u8, {3, 5}}, small); }, "x.dim(1) is even, but it was given x = u8[3, 5]; y ="));
  EXPECT_TRUE(refuses([&] { plan({u8, {1LL << 31, 2}}, small); }, "max_groups", ErrorKind::does_not_fit));
}

TEST_F(Launch, AllowsOnlyTheSameViewToAlias) {
  EXPECT_EQ(plan(small, small, 1, true).groups, 3);
  EXPECT_EQ(plan({u8, {3, 4}, {8, 1}}, {u8, {3, 4}, {8, 1}, 4}, 1, true).groups, 3);
  EXPECT_TRUE(refuses([&] { plan(small, {u8, {3, 4}, {4, 1}, 1}, 1, true); }, "not the very same view"));
  EXPECT_TRUE(refuses([&] { plan(small, {u8, {3, 4}, {1, 3}}, 1, true); }, "not the very same view"));
  EXPECT_TRUE(refuses([&] { plan(small, {u8, {3, 4}, {0, 1}}); }, "must not overlap each other"));
  kernel.parameters[1].may_alias.clear();
  EXPECT_TRUE(refuses([&] { plan(small, small, 1, true); }, "the output y = u8[3, 4] overlaps x"));
}

TEST_F(Launch, RefusesLimitsByName) {
  const auto past = [&](const Target& limits, std::string_view name) {
    return refuses([&] { check_limits(kernel, true, limits, Where::current()); }, name,
                   ErrorKind::does_not_fit);
  };
  kernel.threads = 64;
  kernel.shared_bytes = 100;
  EXPECT_TRUE(past({.max_threads = 63}, "max_threads, 63"));
  EXPECT_TRUE(past({.max_shared_bytes = 99}, "max_shared_bytes, 99"));
  EXPECT_TRUE(past({.max_argument_bytes = 15}, "needs 16 bytes of arguments"));
}

/// The bytes that a small rank-2 tensor covers.
std::bitset<512> cover(const TensorDesc& desc) {
  std::bitset<512> bytes;
  for (std::int64_t i = 0; i < desc.elements(); ++i) {
    const std::int64_t start = desc.offset_of(std::array{i / desc.dims()[1], i % desc.dims()[1]});
    for (int byte = 0; byte < size_of(desc.dtype()); ++byte) bytes.set(start + byte);
  }
  return bytes;
}

TEST(Overlap, NeverMissesASharedByte) {
  std::mt19937 random(1);
  const auto pick = [&](std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random() % (high - low + 1));
  };
  const auto any_tensor = [&] {
    const std::int64_t size = pick(1, 2);
    return TensorDesc{size == 1 ? u8 : u16,
                      {pick(0, 4), pick(1, 4)},
                      {size * pick(-12, 12), size * pick(-3, 3)},
                      size * pick(200 / size, 212 / size)};
  };
  int interleaved = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    const TensorDesc a = any_tensor();
    const TensorDesc b = any_tensor();
    const bool repeats = std::cmp_less(cover(a).count(), a.elements() * size_of(a.dtype()));
    ASSERT_TRUE(!repeats || may_overlap_itself(a)) << to_string(a);
    if (may_overlap({.tensor = &a}, {.tensor = &b})) continue;
    ASSERT_TRUE((cover(a) & cover(b)).none()) << to_string(a) << " and " << to_string(b);
    interleaved += a.first_byte() < b.end_byte() && b.first_byte() < a.end_byte();
  }
  EXPECT_GT(interleaved, 500);
}

TEST(Overlap, AcceptsCommonViews) {
  EXPECT_FALSE(may_overlap_itself({f32, {3, 1, 4}, {4, 0, -12}, 36}));
  const TensorDesc even(f32, {100}, {8});
  const TensorDesc flipped_odd(f32, {100}, {-8}, 796);
  EXPECT_FALSE(may_overlap({.tensor = &even}, {.tensor = &flipped_odd}));
  EXPECT_TRUE(may_overlap({.tensor = &even, .address = 4}, {.tensor = &flipped_odd}));
}

}  // namespace
}  // namespace ckw::test
