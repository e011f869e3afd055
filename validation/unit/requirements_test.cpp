// What stated facts do to the generated kernel.
#include <gmock/gmock.h>

#include <algorithm>

#include "ckw/ckw.h"
#include "support/refusal.h"

namespace ckw::test {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Sizes {
  Tile a;
  Tile b;
  /// The length of the input.
  Tile length;
  /// A scalar argument.
  Tile n;
};
using OfSizes = std::function<Tile(const Sizes&)>;

/// Copies `extent` elements in blocks, under a border that leaves nothing to the launch. `y` is unchecked.
Kernel copying(const OfSizes& condition, const OfSizes& extent, int block,
               const char* target = "opencl-gpu") {
  KernelWriter w("copy", Target::named(target));
  const Tensor shape = w.input("shape", {f32, {"a", "b"}});
  const Tensor x = w.input("x", {f32, {"length"}});
  const Tensor y = w.output("y", {f32, {dynamic()}});
  const Sizes sizes{shape.dim(0), shape.dim(1), x.dim(0), w.scalar("n", i32)};
  w.require(condition(sizes), "it holds");
  const Span i = w.grid(extent(sizes), block);
  w.store(y, {i}, w.load(x, {i}, {.border = Border::constant}), {.border = Border::unchecked});
  return w.finish();
}

bool masked(const Kernel& kernel) {
  return std::ranges::any_of(kernel.report.accesses, &Report::Access::masked);
}

Tile length(const Sizes& s) { return s.length; }

TEST(Requirements, AMultipleRemovesTheMasksOfTilesThatDivideIt) {
  const OfSizes by_64 = [](const Sizes& s) { return s.length % 64 == 0; };
  for (const char* target : {"opencl-cpu", "opencl-gpu", "cuda-sm80"}) {
    EXPECT_FALSE(masked(copying(by_64, length, 32, target))) << target;
    EXPECT_TRUE(masked(copying(by_64, length, 128, target))) << target;
  }
  EXPECT_FALSE(masked(copying([](const Sizes& s) { return s.length % 3 == 0 && 0 == s.length % 32; }, length,
                              96, "opencl-cpu")));
  EXPECT_TRUE(masked(copying([](const Sizes& s) { return s.length % 64 == 1; }, length, 32)));
  EXPECT_TRUE(masked(copying([](const Sizes& s) { return s.length % 64 == 0 || s.a == 1; }, length, 32)));
  EXPECT_TRUE(masked(copying([](const Sizes& s) { return s.length % 64 != 0; }, length, 32)));
}

TEST(Requirements, FactsOfProducts) {
  const OfSizes area = [](const Sizes& s) { return s.b * s.a; };
  const auto within = [](const Sizes& s) { return s.a * s.b <= s.length; };
  EXPECT_FALSE(masked(copying([&](const Sizes& s) { return within(s) && s.a * s.b % 64 == 0; }, area, 64)));
  EXPECT_FALSE(
      masked(copying([&](const Sizes& s) { return within(s) && s.a % 8 == 0 && s.b % 8 == 0; }, area, 64)));
  EXPECT_TRUE(masked(copying([&](const Sizes& s) { return within(s) && s.a % 8 == 0; }, area, 64)));
  EXPECT_TRUE(masked(copying([&](const Sizes& s) { return s.a * s.b % 64 == 0; }, area, 64)));
}

TEST(Requirements, EqualValuesShareAParameterAndTheirFacts) {
  const Kernel dims = copying([](const Sizes& s) { return s.a == s.length && s.length % 32 == 0; },
                              [](const Sizes& s) { return s.a; }, 32);
  EXPECT_FALSE(masked(dims));
  const Kernel scalar =
      copying([](const Sizes& s) { return s.n == s.length; }, [](const Sizes& s) { return s.n; }, 32);
  EXPECT_EQ(std::ranges::count(scalar.arguments, Argument::Kind::scalar, &Argument::kind), 0);
  EXPECT_EQ(std::ranges::count(scalar.arguments, Argument::Kind::component, &Argument::kind), 1);
}

TEST(Requirements, ABoundLeavesOneBlock) {
  EXPECT_THAT(copying([](const Sizes& s) { return s.length <= 256; }, length, 256).source,
              Not(HasSubstr("get_group_id")));
  EXPECT_THAT(copying([](const Sizes& s) { return 258 > s.length; }, length, 256).source,
              HasSubstr("get_group_id"));
  // A factor is bounded only if the other cannot be 0.
  const auto small_area = [](const Sizes& s) { return s.a * s.length <= 256; };
  EXPECT_THAT(copying(small_area, length, 256).source, HasSubstr("get_group_id"));
  EXPECT_THAT(
      copying([&](const Sizes& s) { return small_area(s) && s.a > 0 && s.length > 0; }, length, 256).source,
      Not(HasSubstr("get_group_id")));
}

TEST(Requirements, APinnedValueIsAConstant) {
  KernelWriter w("pinned", Target::named("cuda-sm80"));
  const Tensor x = w.input("x", {f32, {"kw"}});
  const Tensor y = w.output("y", {f32, {"kw"}});
  const Tile step = w.scalar("step", i32);
  w.require(x.dim(0) == 3 && 2 == step, "kw is 3 and the step 2");
  EXPECT_EQ((y.dim(0) * step).as_constant(), 6);
  EXPECT_TRUE(refuses([&] { w.require(y.dim(0) == 4, "kw is 4"); }, "it must hold that kw is 4"));
  const Span i = w.grid(y.dim(0));
  w.store(y, {i}, w.load(x, {i}) * cast(step, f32));
  const Kernel kernel = w.finish();
  EXPECT_EQ(kernel.arguments.size(), 2);
  EXPECT_EQ(kernel.assumptions.at(0).text, "kw is 3 and the step 2");
}

TEST(Requirements, StricterOnesRankHigher) {
  const std::vector<OfSizes> ladder{
      [](const Sizes& s) { return s.length >= 0; },
      [](const Sizes& s) { return s.length >= 16; },
      [](const Sizes& s) { return s.length >= 16 && s.length % 4 == 0; },
      [](const Sizes& s) { return s.length >= 16 && s.length % 64 == 0; },
      [](const Sizes& s) { return s.length >= 16 && s.length % 64 == 0 && s.length < 999; },
      [](const Sizes& s) { return s.length == 128; },
      [](const Sizes& s) { return s.length == 128 && s.a == s.b; },
      [](const Sizes& s) { return s.length == 128 && s.a == s.b && s.n == 1; }};
  for (std::size_t i = 1; i < ladder.size(); ++i) {
    EXPECT_GT(copying(ladder[i], length, 32).specialisation,
              copying(ladder[i - 1], length, 32).specialisation)
        << i;
  }
}

}  // namespace
}  // namespace ckw::test
