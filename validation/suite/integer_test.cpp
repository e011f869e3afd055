// Every operation on every integer type and on booleans, against exact arithmetic.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "support/batch.h"

namespace ckw::test {
namespace {

using Integers = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Integers, every_device(), device_name);

__extension__ using Exact = __int128;
__extension__ using ExactBits = unsigned __int128;

Exact exact(Number n) {
  return n.type() == u64 ? Exact{static_cast<std::uint64_t>(n.integer())} : n.integer();
}

Exact floored(Exact a, Exact b) { return b == 0 ? 0 : (a - (((a % b) + b) % b)) / b; }
std::uint64_t low_bits(Exact a, int width) { return static_cast<std::uint64_t>(a) & (~0ULL >> (64 - width)); }
Exact product(Exact a, Exact b) {
  return static_cast<Exact>(static_cast<ExactBits>(a) * static_cast<ExactBits>(b));
}

struct Operation {
  const char* name;
  std::function<Tile(const Operand&, const Operand&)> write;
  /// Given the width of the type, and before it wraps.
  Exact (*result)(Exact, Exact, int);
};

/// Those whose printed form depends on what is known of the operands.
const std::vector<Operation> guarded_operations{
    {"+", std::plus{}, [](Exact a, Exact b, int) { return a + b; }},
    {"-", std::minus{}, [](Exact a, Exact b, int) { return a - b; }},
    {"*", std::multiplies{}, [](Exact a, Exact b, int) { return product(a, b); }},
    {"/", std::divides{}, [](Exact a, Exact b, int) { return b == 0 ? 0 : a / b; }},
    {"%", std::modulus{}, [](Exact a, Exact b, int) { return b == 0 ? 0 : a % b; }},
    {"floor_div", floor_div, [](Exact a, Exact b, int) { return floored(a, b); }},
    {"floor_mod", floor_mod, [](Exact a, Exact b, int) { return b == 0 ? 0 : a - (b * floored(a, b)); }},
    {"ceil_div", ceil_div, [](Exact a, Exact b, int) { return -floored(-a, b); }},
    {">>", [](auto& a, auto& b) { return a >> b; },
     [](Exact a, Exact b, int w) { return a >> (b < 0 || b > w ? w : b); }},
    {"<<", [](auto& a, auto& b) { return a << b; },
     [](Exact a, Exact b, int w) { return b < 0 || b >= w ? 0 : product(a, Exact{1} << b); }},
};

/// Those that booleans have too.
const std::vector<Operation> logical_operations{
    {"&", std::bit_and{}, [](Exact a, Exact b, int) { return a & b; }},
    {"|", std::bit_or{}, [](Exact a, Exact b, int) { return a | b; }},
    {"^", std::bit_xor{}, [](Exact a, Exact b, int) { return a ^ b; }},
    {"min", min, [](Exact a, Exact b, int) { return std::min(a, b); }},
    {"max", max, [](Exact a, Exact b, int) { return std::max(a, b); }},
    {"==", std::equal_to{}, [](Exact a, Exact b, int) -> Exact { return a == b; }},
    {"!=", std::not_equal_to{}, [](Exact a, Exact b, int) -> Exact { return a != b; }},
    {"<", std::less{}, [](Exact a, Exact b, int) -> Exact { return a < b; }},
    {"<=", std::less_equal{}, [](Exact a, Exact b, int) -> Exact { return a <= b; }},
    {">", std::greater{}, [](Exact a, Exact b, int) -> Exact { return a > b; }},
    {">=", std::greater_equal{}, [](Exact a, Exact b, int) -> Exact { return a >= b; }},
    {"&&", std::logical_and{}, [](Exact a, Exact b, int) -> Exact { return a != 0 && b != 0; }},
    {"|| !", [](auto& a, auto& b) { return a || !b; },
     [](Exact a, Exact b, int) -> Exact { return a != 0 || b == 0; }},
    {"select", [](auto& a, auto& b) { return select(a, b, a); },
     [](Exact a, Exact b, int) { return a != 0 ? b : a; }},
};

const std::vector<Operation> other_operations{
    {"mul_hi", mul_hi, [](Exact a, Exact b, int w) { return product(a, b) >> w; }},
    {"negate", [](auto& a, auto&) { return -a; }, [](Exact a, Exact, int) { return -a; }},
    {"~", [](auto& a, auto&) { return ~a; }, [](Exact a, Exact, int) { return ~a; }},
    {"abs", [](auto& a, auto&) { return abs(a); }, [](Exact a, Exact, int) { return a < 0 ? -a : a; }},
    {"sign", [](auto& a, auto&) { return sign(a); },
     [](Exact a, Exact, int) -> Exact { return (a > 0) - (a < 0); }},
    {"popcount", [](auto& a, auto&) { return popcount(a); },
     [](Exact a, Exact, int w) -> Exact { return std::popcount(low_bits(a, w)); }},
    {"clz", [](auto& a, auto&) { return clz(a); },
     [](Exact a, Exact, int w) -> Exact { return std::countl_zero(low_bits(a, w)) - (64 - w); }},
};

/// A tile, and on the host its elements.
struct Input {
  std::string name;
  Tile tile;
  std::function<Exact(std::int64_t)> at;
};

Input loaded(Batch& batch, const Array& values) {
  return {std::string(to_string(values.dtype())), batch.load(values),
          [=](std::int64_t i) { return exact(values.number(i)); }};
}

Input constant(Batch& batch, DType type, Number value) {
  return {to_string(value), batch.writer().constant(type, value), [=](std::int64_t) { return exact(value); }};
}

/// Known to lie between `least` and `least + mask`.
Input bounded(const Input& x, int mask, int least) {
  return {fmt::format("(({} & {}) + {})", x.name, mask, least), (x.tile & mask) + least,
          [=](std::int64_t i) { return (x.at(i) & mask) + least; }};
}

Input as_index(const Input& x) { return {"idx" + x.name, cast(x.tile, idx), x.at}; }

void expect_all(Batch& batch, std::span<const Operation> operations, const Input& a, const Input& b) {
  const int width = 8 * size_of(a.tile.dtype());
  for (const Operation& operation : operations) {
    const Tile result = operation.write(a.tile, b.tile);
    batch.expect(fmt::format("{} {} {}", a.name, operation.name, b.name), result,
                 [=, type = result.dtype()](std::int64_t i) {
                   return Number::from_bits(type, low_bits(operation.result(a.at(i), b.at(i), width), 64));
                 });
  }
}

void check_every_operation(OnDevice& fixture, Batch::Form form) {
  Batch batch(fixture, awkward_pair_count, form);
  for (const DType type : {boolean, i8, u8, i16, u16, i32, u32, i64, u64}) {
    const auto [left, right] = awkward_pairs(type);
    const Input a = loaded(batch, left);
    const Input b = loaded(batch, right);
    expect_all(batch, logical_operations, a, b);
    if (type == boolean) continue;
    expect_all(batch, guarded_operations, a, b);
    expect_all(batch, other_operations, a, b);
  }
  batch.check();
}

TEST_P(Integers, EveryOperationOnVectors) { check_every_operation(*this, Batch::Form::vectors); }

TEST_P(Integers, EveryOperationOnScalars) { check_every_operation(*this, Batch::Form::scalars); }

TEST_P(Integers, KnownOperandsLoseOnlyNeedlessGuards) {
  Batch batch(*this, awkward_pair_count, Batch::Form::scalars);
  for (const DType type : {i8, i32, u64}) {
    const auto [left, right] = awkward_pairs(type);
    const Input a = loaded(batch, left);
    const Input b = loaded(batch, right);
    const Input natural = bounded(a, 127, 0);
    for (const Number value : {Number(0), Number(4), Number(7), Number::from_bits(type, ~0ULL)}) {
      expect_all(batch, guarded_operations, a, constant(batch, type, value));
    }
    expect_all(batch, guarded_operations, a, bounded(b, 7, 0));
    expect_all(batch, guarded_operations, natural, bounded(b, 3, 1));
    expect_all(batch, guarded_operations, natural, constant(batch, type, 7));
    const Input least = constant(batch, type, lowest(type));
    expect_all(batch, guarded_operations, least, constant(batch, type, Number::from_bits(type, ~0ULL)));
    expect_all(batch, other_operations, least, constant(batch, type, highest(type)));
  }
  batch.check();
}

TEST_P(Integers, IndicesMeanTheSameAtEitherWidth) {
  const auto [left, right] = awkward_pairs(i16);
  for (const bool wide : {false, true}) {
    Batch batch(*this, awkward_pair_count, Batch::Form::scalars);
    const Input a = as_index(loaded(batch, left));
    const Input b = as_index(loaded(batch, right));
    // The last is the left shift, which must not overflow an index.
    expect_all(batch, std::span(guarded_operations).first(guarded_operations.size() - 1), a, b);
    expect_all(batch, guarded_operations, a, bounded(b, 7, 0));
    expect_all(batch, guarded_operations, bounded(a, 127, 0), constant(batch, idx, 7));
    expect_all(batch, other_operations, a, b);
    batch.check(wide);
  }
}

TEST_P(Integers, FaultsOfOtherGenerators) {
  Batch batch(*this, Batch::block);
  batch.expect("floor_div", floor_div(batch.cycle(i32, {-5, -4, -3, -2}), 2), repeating({-3, -2, -2, -1}));
  batch.expect("floor_mod", floor_mod(batch.cycle(i32, {-7}), 3), repeating({2}));
  batch.expect("ceil_div", ceil_div(batch.cycle(i32, {-36}), 5), repeating({-7}));
  batch.expect("u8 shifts", batch.cycle(u8, {48}) << 4 >> 4, repeating({0}));
  batch.expect("i8 shifts", batch.cycle(i8, {8}) << 4 >> 4, repeating({-8}));
  batch.expect("negative bytes", batch.writer().full(i8, {batch.span()}, -7), repeating({-7}));
  const Tile x = batch.cycle(f32, {1, -1, 2, 0});
  batch.expect("true is 1", cast(x > 0, i32), repeating({1, 0, 1, 0}));
  batch.expect("true adds 1", (x > 0) + (x > 1), repeating({1, 0, 2, 0}));
  batch.expect("stored mask", select(batch.cycle(boolean, {true, false, true, false}), x, 9),
               repeating({1, 9, 2, 9}));
  batch.check();
}

}  // namespace
}  // namespace ckw::test
