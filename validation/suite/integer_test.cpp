// Every operation on every integer type and on booleans, against exact arithmetic.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "support/bundle.h"

namespace ckw::test {
namespace {

using Integers = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Integers, every_device(), device_name);

__extension__ using Whole = __int128;
__extension__ using ExactBits = unsigned __int128;

Whole whole(Number n) {
  return n.type() == u64 ? Whole{static_cast<std::uint64_t>(n.integer())} : n.integer();
}

Whole floored(Whole a, Whole b) { return b == 0 ? 0 : (a - (((a % b) + b) % b)) / b; }
std::uint64_t low_bits(Whole a, int width) { return static_cast<std::uint64_t>(a) & (~0ULL >> (64 - width)); }
Whole wrapped_product(Whole a, Whole b) {
  return static_cast<Whole>(static_cast<ExactBits>(a) * static_cast<ExactBits>(b));
}

struct IntegerOperation {
  const char* name;
  std::function<Tile(const Operand&, const Operand&)> write;
  /// Given the width of the type, and before it wraps.
  Whole (*result)(Whole, Whole, int);
};

/// Those whose printed form depends on what is known of the operands.
const std::vector<IntegerOperation> guarded_operations{
    {"+", std::plus{}, [](Whole a, Whole b, int) { return a + b; }},
    {"-", std::minus{}, [](Whole a, Whole b, int) { return a - b; }},
    {"*", std::multiplies{}, [](Whole a, Whole b, int) { return wrapped_product(a, b); }},
    {"/", std::divides{}, [](Whole a, Whole b, int) { return b == 0 ? 0 : a / b; }},
    {"%", std::modulus{}, [](Whole a, Whole b, int) { return b == 0 ? 0 : a % b; }},
    {"floor_div", floor_div, [](Whole a, Whole b, int) { return floored(a, b); }},
    {"floor_mod", floor_mod, [](Whole a, Whole b, int) { return b == 0 ? 0 : a - (b * floored(a, b)); }},
    {"ceil_div", ceil_div, [](Whole a, Whole b, int) { return -floored(-a, b); }},
    {">>", [](auto& a, auto& b) { return a >> b; },
     [](Whole a, Whole b, int w) { return a >> (b < 0 || b > w ? w : b); }},
    {"<<", [](auto& a, auto& b) { return a << b; },
     [](Whole a, Whole b, int w) { return b < 0 || b >= w ? 0 : wrapped_product(a, Whole{1} << b); }},
};

/// Those that booleans have too.
const std::vector<IntegerOperation> logical_operations{
    {"&", std::bit_and{}, [](Whole a, Whole b, int) { return a & b; }},
    {"|", std::bit_or{}, [](Whole a, Whole b, int) { return a | b; }},
    {"^", std::bit_xor{}, [](Whole a, Whole b, int) { return a ^ b; }},
    {"min", min, [](Whole a, Whole b, int) { return std::min(a, b); }},
    {"max", max, [](Whole a, Whole b, int) { return std::max(a, b); }},
    {"==", std::equal_to{}, [](Whole a, Whole b, int) -> Whole { return a == b; }},
    {"!=", std::not_equal_to{}, [](Whole a, Whole b, int) -> Whole { return a != b; }},
    {"<", std::less{}, [](Whole a, Whole b, int) -> Whole { return a < b; }},
    {"<=", std::less_equal{}, [](Whole a, Whole b, int) -> Whole { return a <= b; }},
    {">", std::greater{}, [](Whole a, Whole b, int) -> Whole { return a > b; }},
    {">=", std::greater_equal{}, [](Whole a, Whole b, int) -> Whole { return a >= b; }},
    {"&&", std::logical_and{}, [](Whole a, Whole b, int) -> Whole { return a != 0 && b != 0; }},
    {"|| !", [](auto& a, auto& b) { return a || !b; },
     [](Whole a, Whole b, int) -> Whole { return a != 0 || b == 0; }},
    {"select", [](auto& a, auto& b) { return select(a, b, a); },
     [](Whole a, Whole b, int) { return a != 0 ? b : a; }},
};

const std::vector<IntegerOperation> other_operations{
    {"mul_hi", mul_hi, [](Whole a, Whole b, int w) { return wrapped_product(a, b) >> w; }},
    {"negate", [](auto& a, auto&) { return -a; }, [](Whole a, Whole, int) { return -a; }},
    {"~", [](auto& a, auto&) { return ~a; }, [](Whole a, Whole, int) { return ~a; }},
    {"abs", [](auto& a, auto&) { return abs(a); }, [](Whole a, Whole, int) { return a < 0 ? -a : a; }},
    {"sign", [](auto& a, auto&) { return sign(a); },
     [](Whole a, Whole, int) -> Whole { return (a > 0) - (a < 0); }},
    {"popcount", [](auto& a, auto&) { return popcount(a); },
     [](Whole a, Whole, int w) -> Whole { return std::popcount(low_bits(a, w)); }},
    {"clz", [](auto& a, auto&) { return clz(a); },
     [](Whole a, Whole, int w) -> Whole { return std::countl_zero(low_bits(a, w)) - (64 - w); }},
};

/// A tile, and on the host its elements.
struct IntegerInput {
  std::string name;
  Tile tile;
  std::function<Whole(std::int64_t)> at;
};

IntegerInput loaded(Bundle& bundle, const Array& values) {
  return {std::string(to_string(values.dtype())), bundle.load(values),
          [=](std::int64_t i) { return whole(values.number(i)); }};
}

IntegerInput constant(Bundle& bundle, DType type, Number value) {
  return {to_string(value), bundle.writer().constant(type, value),
          [=](std::int64_t) { return whole(value); }};
}

/// Known to lie between `least` and `least + mask`.
IntegerInput bounded(const IntegerInput& x, int mask, int least) {
  return {fmt::format("(({} & {}) + {})", x.name, mask, least), (x.tile & mask) + least,
          [=](std::int64_t i) { return (x.at(i) & mask) + least; }};
}

IntegerInput as_index(const IntegerInput& x) { return {"idx" + x.name, cast(x.tile, idx), x.at}; }

void expect_all(Bundle& bundle, std::span<const IntegerOperation> operations, const IntegerInput& a,
                const IntegerInput& b) {
  const int width = 8 * size_of(a.tile.dtype());
  for (const IntegerOperation& operation : operations) {
    const Tile result = operation.write(a.tile, b.tile);
    bundle.expect(fmt::format("{} {} {}", a.name, operation.name, b.name), result,
                  [=, type = result.dtype()](std::int64_t i) {
                    return Number::from_bits(type, low_bits(operation.result(a.at(i), b.at(i), width), 64));
                  });
  }
}

void check_integer_operations(OnDevice& fixture, Bundle::Form form) {
  Bundle bundle(fixture, awkward_pair_count, form);
  for (const DType type : {boolean, i8, u8, i16, u16, i32, u32, i64, u64}) {
    const auto [left, right] = awkward_pairs(type);
    const IntegerInput a = loaded(bundle, left);
    const IntegerInput b = loaded(bundle, right);
    expect_all(bundle, logical_operations, a, b);
    if (type == boolean) continue;
    expect_all(bundle, guarded_operations, a, b);
    expect_all(bundle, other_operations, a, b);
  }
  bundle.check();
}

TEST_P(Integers, EveryOperationOnVectors) { check_integer_operations(*this, Bundle::Form::vectors); }

TEST_P(Integers, EveryOperationOnScalars) { check_integer_operations(*this, Bundle::Form::scalars); }

TEST_P(Integers, KnownOperandsLoseOnlyNeedlessGuards) {
  Bundle bundle(*this, awkward_pair_count, Bundle::Form::scalars);
  for (const DType type : {i8, i32, u64}) {
    const auto [left, right] = awkward_pairs(type);
    const IntegerInput a = loaded(bundle, left);
    const IntegerInput b = loaded(bundle, right);
    const IntegerInput natural = bounded(a, 127, 0);
    for (const Number value : {Number(0), Number(4), Number(7), Number::from_bits(type, ~0ULL)}) {
      expect_all(bundle, guarded_operations, a, constant(bundle, type, value));
    }
    expect_all(bundle, guarded_operations, a, bounded(b, 7, 0));
    expect_all(bundle, guarded_operations, natural, bounded(b, 3, 1));
    expect_all(bundle, guarded_operations, natural, constant(bundle, type, 7));
    const IntegerInput least = constant(bundle, type, lowest(type));
    expect_all(bundle, guarded_operations, least, constant(bundle, type, Number::from_bits(type, ~0ULL)));
    expect_all(bundle, other_operations, least, constant(bundle, type, highest(type)));
  }
  bundle.check();
}

TEST_P(Integers, IndicesMeanTheSameAtEitherWidth) {
  const auto [left, right] = awkward_pairs(i16);
  for (const bool wide : {false, true}) {
    Bundle bundle(*this, awkward_pair_count, Bundle::Form::scalars);
    const IntegerInput a = as_index(loaded(bundle, left));
    const IntegerInput b = as_index(loaded(bundle, right));
    // The last is the left shift, which must not overflow an index.
    expect_all(bundle, std::span(guarded_operations).first(guarded_operations.size() - 1), a, b);
    expect_all(bundle, guarded_operations, a, bounded(b, 7, 0));
    expect_all(bundle, guarded_operations, bounded(a, 127, 0), constant(bundle, idx, 7));
    expect_all(bundle, other_operations, a, b);
    bundle.check(wide);
  }
}

TEST_P(Integers, FaultsOfOtherGenerators) {
  Bundle bundle(*this, Bundle::block);
  bundle.expect("floor_div", floor_div(bundle.cycle(i32, {-5, -4, -3, -2}), 2), repeating({-3, -2, -2, -1}));
  bundle.expect("floor_mod", floor_mod(bundle.cycle(i32, {-7}), 3), repeating({2}));
  bundle.expect("ceil_div", ceil_div(bundle.cycle(i32, {-36}), 5), repeating({-7}));
  bundle.expect("u8 shifts", bundle.cycle(u8, {48}) << 4 >> 4, repeating({0}));
  bundle.expect("i8 shifts", bundle.cycle(i8, {8}) << 4 >> 4, repeating({-8}));
  bundle.expect("negative bytes", bundle.writer().full(i8, {bundle.span()}, -7), repeating({-7}));
  const Tile x = bundle.cycle(f32, {1, -1, 2, 0});
  bundle.expect("true is 1", cast(x > 0, i32), repeating({1, 0, 1, 0}));
  bundle.expect("true adds 1", (x > 0) + (x > 1), repeating({1, 0, 2, 0}));
  bundle.expect("stored mask", select(bundle.cycle(boolean, {true, false, true, false}), x, 9),
                repeating({1, 9, 2, 9}));
  bundle.check();
}

}  // namespace
}  // namespace ckw::test
