// What random programs and reviews have found, each shrunk to the fewest statements that show it.
#include <cmath>
#include <cstdint>

#include "support/probe.h"

namespace ckw::test {
namespace {

using Shrunk = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Shrunk, every_device(), device_name);

/// Each position is reached by one thread in the first atomic and by another in the second.
TEST_P(Shrunk, AtomicsRunInTheOrderOfTheProgram) {
  Probe w(*this, {.threads = 64});
  const Span i = w.span(0, 64);
  const Tensor mixed = w.expect_change("mixed", {i32, {64}}, 2, [](int at) { return (8 + at) | 1; });
  w.atomic(Atomic::max, mixed, {i}, i + 8);
  w.atomic(Atomic::bit_or, mixed, {63 - i}, 1);

  const Tensor counts = w.expect_change("counts", {i32, {64}}, 0, 3);
  const Tensor seen = w.expect("seen", {i32, {3, 64}}, [](int turn) { return turn; });
  w.for_(0, 3, [&](const Tile& turn) {
    w.store(seen, {turn, i}, w.atomic(Atomic::add, counts, {(i + 21 * turn) % 64}, 1));
  });
  w.check();
}

TEST_P(Shrunk, BordersTakeUnsignedPositionsPast63Bits) {
  Probe w(*this);
  const Input x = w.given("x", {i32, {5}}, {0, 1, 2, 3, 4});
  const Span i = w.span(0, 2);
  // 2^63 leaves 3 by 5, 8 by 10 and 0 by 8.
  const Tile far = cast(w.load(w.given("steps", {u8, {2}}, {0, 1}), {i}), u64) + (std::uint64_t{1} << 63);
  const auto expect = [&](Border border, const Formula& elements) {
    w.store(w.expect("y", {i32, {2}}, elements), {i}, w.load(x, {far}, {.border = border, .fill = 9}));
  };
  expect(Border::constant, {9, 9});
  expect(Border::replicate, {4, 4});
  expect(Border::wrap, {3, 4});
  expect(Border::reflect, {1, 0});
  expect(Border::reflect101, {0, 1});
  w.check();
}

/// PoCL 7 let every thread make the last store if the loop, which has a barrier, did not run.
TEST_P(Shrunk, AMaskHoldsAfterALoopThatDoesNotRun) {
  Probe w(*this, {.threads = 64});
  const Input x = w.given("x", {i32, {30}});
  const Span i = w.grid(30, 16);
  const Tensor y = w.expect_change("y", {i32, {30}}, 0, [&](int at) { return x(at); });
  w.for_(0, w.given("turns", i32),
         [&](const Tile& turn) { w.store(y, {i}, w.load(y, {i}) + cast(turn, i32)); });
  w.store(y, {i}, w.load(x, {i}));
  for (const int turns : {0, 3}) w.check({{"turns", turns}});
}

/// More conversions than the planner places one by one.
TEST_P(Shrunk, ALongChainOfTranspositions) {
  constexpr int rounds = 20;
  Probe w(*this, {.threads = 32});
  const Input x = w.given("x", {i32, {8, 8}});
  const Span i = w.span(0, 8);
  Tile values = w.load(x, {i, i});
  for (int round = 0; round < rounds; ++round)
    values = w.var("kept", (transpose(values) + 2 * values + round) % 101);
  const auto expected = [&](int row, int column) {
    std::pair own(static_cast<int>(x(row, column)), static_cast<int>(x(column, row)));
    for (int round = 0; round < rounds; ++round)
      own = {(own.second + (2 * own.first) + round) % 101, (own.first + (2 * own.second) + round) % 101};
    return own.first;
  };
  w.store(w.expect("y", x.spec(), expected), {i, i}, values);
  w.check();
  EXPECT_GE(w.kernel().report.conversions, rounds - 1);
}

TEST_P(Shrunk, AnOverlappingBlockStaysBehindTheBeginningOfItsLoop) {
  Probe w(*this);
  const Tensor y = w.expect("y", {i32, {"n"}}, [](int at) { return at < 10 ? untouched : 1; });
  w.loop(y.dim(0), 8, {.begin = 10}, [&](const Span& block) { w.store(y, {w.overlapping(block)}, 1); });
  w.check({{"n", 21}});
  EXPECT_TRUE(refuses([&] { w.check({{"n", 12}}); }, "is at least its size, 8"));
}

TEST_P(Shrunk, ARequirementOnANarrowedValueSaysNothingOfTheWideOne) {
  KernelWriter w("narrowed", target());
  const Tensor y = w.output("y", {i32, {"n"}});
  const Tile length = w.scalar("length", i64);
  w.require(cast(length, i32) <= y.dim(0), "it fits");
  w.store(y, {w.grid(length, 1024)}, 1);
  const Program program = build(w.finish());
  Array few(i32, {3});
  run(program, {few, 3});
  EXPECT_TRUE(equals(few, {1, 1, 1}));
  EXPECT_TRUE(refuses([&] { run(program, {few, (std::int64_t{1} << 32) + 3}); }, "y.dim(0) is at least"));
}

TEST_P(Shrunk, AFlooredQuotientThatIsOffByAHalfGoesDown) {
  Probe w(*this);
  const Input x =
      w.given("x", {f64, {256}}, [](int i) { return (i % 2 == 0 ? 0x1p52 : -0x1p52) + (1001.0 * i); });
  constexpr double divisor = 1.1;
  int halves = 0;
  const auto as_in_numpy = [&](int i) {
    const double rest = std::fmod(x(i), divisor);
    const double quotient = ((x(i) - rest) / divisor) - (rest < 0 ? 1 : 0);
    halves += quotient != std::floor(quotient) ? 1 : 0;
    return std::floor(quotient);
  };
  const Span i = w.grid(256, 64);
  w.store(w.expect("y", x.spec(), as_in_numpy), {i}, floor_div(w.load(x, {i}), w.constant(f64, divisor)));
  w.check();
  EXPECT_GT(halves, 10);
}

/// cp.async takes a run of columns at once, and the list may end within it.
TEST_P(Shrunk, AFactorsListOfColumnsIsNotReadPastItsEnd) {
  KernelWriter w("columns", target(), {.threads = 64});
  const Tensor b = w.input("b", {f32, {16, 2}});
  const Tensor list = w.input("list", {u8, {"n"}});
  const Span m = w.span(0, 8);
  const Span n = w.grid(list.dim(0), 32);
  const Var sum = w.var("sum", f32, {m, n}, 0);
  w.loop(16, 8, [&](const Span& k) {
    sum.set(
        dot(w.full(f32, {m, k}, 1), w.load(b, {k, w.load(list, {n})}, {.border = Border::replicate}), sum));
  });
  w.store(w.output("y", {f32, {8, "n"}}), {m, n}, sum);

  // With no guard bytes behind the list, a simulator sees the read.
  std::vector<int> zero_one(53);
  std::vector<int> expected(8 * zero_one.size());
  for (int j = 0; j < 53; ++j) zero_one[j] = j % 2;
  for (int i = 0; i < 8 * 53; ++i) expected[i] = 16 * zero_one[i % 53];
  const TensorView y = device().tensor(f32, {8, 53});
  build(w.finish())
      .launch({device().tensor(f32, {16, 2}, std::span(zero_one).first(32)),
               device().tensor(u8, {53}, zero_one), y});
  EXPECT_EQ(y.download<int>(), expected);
}

TEST_P(Shrunk, NibblesAreStoredToASampleThatMayNotExist) {
  KernelWriter w("nibbles", target());
  const Batch ys = w.output_batch("ys", {u4, {4}});
  const Span i = w.span(0, 4);
  w.for_(-1, 2, [&](const Tile& t) { w.store(ys[t], {i}, cast(i + t + 5, u4)); });
  const TensorBatch batch = TensorBatch::allocate(device(), {TensorDesc(u4, {4})});
  build(w.finish()).launch({batch});
  EXPECT_EQ(batch.at(0).download<int>(), (std::vector{5, 6, 7, 8}));
}

/// A launch excuses a short tensor if it finds that the branch which writes it is not taken.
TEST_P(Shrunk, ALaunchWrapsIntegersAsTheKernelDoes) {
  KernelWriter w("wrapping", target());
  const Tensor y = w.output("y", {i32, {"n"}});
  const Tile a = w.scalar("a", u32);
  const Tile b = w.scalar("b", i32);
  w.if_(cast(a, i32) < 0 || b * 2 < 0, [&] { w.store(y, {w.span(0, 8, 8)}, 1); });
  const Program program = build(w.finish());
  Array few(i32, {2});
  run(program, {few, 1U, 1});
  EXPECT_TRUE(few.is_poison(0));
  EXPECT_TRUE(refuses([&] { run(program, {few, 0xFFFFFFFFU, 1}); }, "y.dim(0) is at least 8"));
  EXPECT_TRUE(refuses([&] { run(program, {few, 1U, 1 << 30}); }, "y.dim(0) is at least 8"));
}

}  // namespace
}  // namespace ckw::test
