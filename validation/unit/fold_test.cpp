// Folding must keep every value, and find the simple forms that the lowering counts on.
#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ir/kernel_ir.h"
#include "support/random_ir.h"

namespace ckw::test {
namespace {

using kir::Expr;
using kir::Kind;
using Values = std::array<std::int64_t, RandomIr::cases>;

/// One lane of one trial of a node, from the values of the nodes before it.
std::int64_t evaluate(const kir::Module& m, const kir::Node& node, const std::vector<Values>& values,
                      const std::vector<std::int64_t>& inputs, int at) {
  const int lane = at % RandomIr::lanes % node.lanes;
  const int first = at - at % RandomIr::lanes;
  const auto operand = [&](int i) {
    return values[m.operand(node, std::min(i, node.operand_count - 1))][at];
  };
  switch (node.kind) {
    case Kind::constant:
      return is_float(node.dtype)
                 ? static_cast<std::int64_t>(Number::from_bits(node.dtype, node.value).real())
                 : node.value;
    case Kind::parameter: return at / RandomIr::lanes;
    case Kind::load: return inputs.at(operand(0) + lane);
    case Kind::cast:
      return node.dtype == idx || is_float(node.dtype) ? operand(0) : *as_type(node.dtype, operand(0));
    case Kind::ramp: return operand(0) + lane * operand(1);
    case Kind::pack: return operand(lane);
    case Kind::extract: return values[m.operand(node, 0)][first + node.value + lane];
    case Kind::op:
      if (node.opcode == Opcode::select) return operand(0) != 0 ? operand(1) : operand(2);
      return result_of(node.opcode, m.nodes[m.operand(node, 0)].dtype, operand(0), operand(1), true)
          .value_or(0);
    default: return operand(0);
  }
}

void check_random_program(std::string_view target, const std::vector<DType>& dtypes, int seed) {
  kir::Builder b("random", Target::named(target), 1);
  const kir::Buffer source = b.buffer_parameter(0, "source", i64, {.alignment = 16});
  RandomIr random(b, source, b.scalar_parameter(1, "trial", idx, {0, RandomIr::trials - 1}), seed);
  random.grow(dtypes, 60);
  const kir::Module module = b.finish();

  std::vector<Values> values(module.nodes.size());
  for (std::size_t id = 0; id < values.size(); ++id) {
    for (int at = 0; at < RandomIr::cases; ++at)
      values[id][at] = evaluate(module, module.nodes[id], values, random.inputs, at);
  }
  for (const RandomIr::Sample& sample : random.samples) {
    ASSERT_EQ(values[sample.expr.id], sample.values)
        << "seed " << seed << ", sample " << &sample - random.samples.data();
    const Facts& facts = module.nodes[sample.expr.id].facts;
    for (const std::int64_t value : sample.values) {
      ASSERT_TRUE(value >= facts.min && value <= facts.max) << "seed " << seed;
      ASSERT_TRUE(facts.modulus == 0 || modulo(value, facts.modulus) == facts.remainder) << "seed " << seed;
    }
  }
}

TEST(Fold, KeepsTheValueOfRandomIndexArithmetic) {
  for (int seed = 0; seed < 400 && !HasFailure(); ++seed) {
    check_random_program(seed % 2 == 0 ? "opencl-cpu" : "cuda-sm80", {idx}, seed);
  }
}

TEST(Fold, KeepsTheValueOfRandomMixedArithmetic) {
  constexpr std::array others{i8, i16, i32, i64, u8, u16, u32, u64, f32};
  for (int seed = 0; seed < 400 && !HasFailure(); ++seed) {
    check_random_program(seed % 2 == 0 ? "opencl-cpu" : "cuda-sm80",
                         {idx, boolean, others[seed % 9], others[seed / 9 % 9]}, seed);
  }
}

class Folds : public testing::Test {
 protected:
  Expr lanes_from(Expr base) { return b.ramp(base, b.index(1), 4); }

  kir::Builder b{"folds", Target::named("opencl-gpu"), 128};
  Expr n = b.scalar_parameter(0, "n", idx, {.min = 0});
  Expr n4 = b.scalar_parameter(1, "n4", idx, {.min = 0, .modulus = 4});
  Expr stride = b.scalar_parameter(2, "stride", idx);
  Expr x = b.scalar_parameter(3, "x", f32);
  Expr t = b.thread_id();
};

TEST_F(Folds, SumsHaveOneForm) {
  EXPECT_EQ(n + 1 + t * 2, t + n + t + 3 - 2);
  EXPECT_EQ((n + t) * 4 - t * 4, 4 * n);
  EXPECT_EQ((t + 1) * stride - stride * t, stride);
}

TEST_F(Folds, DivisionSeesDigits) {
  EXPECT_EQ((n * 4 + t % 4) / 4, n);
  EXPECT_EQ((n * 4 + t % 4) % 4, t % 4);
  EXPECT_EQ((n * 4 + 3) / 16, n / 4);
  EXPECT_EQ((n * 4 + 3) % 16, n % 4 * 4 + 3);
  EXPECT_EQ((n4 + 3) / 8, n4 / 8);
  EXPECT_EQ((n4 + 3) % 8, n4 % 8 + 3);
  EXPECT_EQ(n / 3 / 5, n / 15);
  EXPECT_EQ(t % 128, t);
  EXPECT_EQ(n / 6 * 6 + n % 6, n);
  EXPECT_EQ(t / 32 * 32 + t / 4 % 8 * 4 + t % 4, t);
  // This one is -1 / 4 for a stride of -1.
  EXPECT_NE((stride * 4 + 3) / 4, stride);
}

TEST_F(Folds, ComparisonsSeeDifferences) {
  EXPECT_TRUE((n + t < n + 128).is(1));
  EXPECT_FALSE((n + t < n + 127).constant());
  EXPECT_TRUE(eq(n4, n * 2 + 1).is(0));
  EXPECT_EQ(min(stride + t, stride + 200), stride + t);
  EXPECT_TRUE((b.cast(b.cast(t, i32), idx) < 128).is(1));
}

TEST_F(Folds, CountersStayBelowTheirEnd) {
  int runs = 0;
  b.for_("i", b.index(0), n4, b.index(4), 0, [&](Expr i) {
    EXPECT_TRUE((lanes_from(i) < n4).is(1));
    EXPECT_FALSE((i + 4 < n4).constant());
    ++runs;
  });
  b.for_("i", n, n + 4, b.index(4), 0, [&](Expr i) { runs += i == n ? 10 : 0; });
  b.for_("i", n, n, b.index(1), 0, [&](Expr) { runs += 100; });
  EXPECT_EQ(runs, 11);
}

TEST_F(Folds, RampsStayRamps) {
  const Expr i = lanes_from(t * 4);
  EXPECT_EQ(i < n4, b.splat(t * 4 < n4, 4));
  EXPECT_EQ(i / 8, b.splat(t / 2, 4));
  EXPECT_EQ(i % 8, lanes_from(t % 2 * 4));
  EXPECT_EQ(i % n4, lanes_from(t * 4 % n4));
  EXPECT_EQ(b.extract(i * stride + n, 2), (t * 4 + 2) * stride + n);
  EXPECT_EQ(b.extract(i < n, 3), t * 4 + 3 < n);
}

TEST_F(Folds, FloatsKeepTheirSpecialValues) {
  for (const Expr kept : {x + 0, x * 0, x - x, eq(x, x)}) {
    EXPECT_NE(kept, x);
    EXPECT_NE(kept, b.constant(kept.dtype(), 0));
    EXPECT_NE(kept, b.constant(kept.dtype(), 1));
  }
  EXPECT_NE(~(x < 1), x >= 1);
  EXPECT_EQ(b.bit_cast(b.bit_cast(x, u32), f32), x);
}

}  // namespace
}  // namespace ckw::test
