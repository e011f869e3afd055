// The float operations whose results are exact or correctly rounded, and float literals.
#include <fmt/core.h>

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "support/bundle.h"

namespace ckw::test {
namespace {

using Floats = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Floats, every_device(), device_name);

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0, b);
  return std::signbit(rest) == std::signbit(b) ? rest : rest + b;
}

/// NumPy's: an infinite dividend gives NaN, unless the divisor is zero.
double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  if (std::isinf(a)) return not_a_number;
  const long double whole = std::floor(static_cast<long double>(a) / b);
  if (whole == 0 && a != 0 && std::signbit(a) != std::signbit(b)) return -1;
  return static_cast<double>(whole);
}

double nan_or(double a, double b, double result) { return std::isunordered(a, b) ? not_a_number : result; }

struct Operation {
  const char* name;
  std::function<Tile(const Operand&, const Operand&)> write;
  std::function<Number(double, double)> result;
  Tolerance tolerance{.signed_zeros = true};
};

constexpr Tolerance either_zero{};

const std::vector<Operation> binary_operations{
    {"+", std::plus{}, std::plus{}},
    {"-", std::minus{}, std::minus{}},
    {"*", std::multiplies{}, std::multiplies{}},
    {"/", std::divides{}, std::divides{}, {.ulps = 2.5, .signed_zeros = true}},
    {"%", std::modulus{}, [](double a, double b) { return std::fmod(a, b); }},
    {"floor_mod", floor_mod, floored_remainder},
    {"floor_div", floor_div, floored_quotient, {.ulps = 2.5, .signed_zeros = true}},
    {"min", min, [](double a, double b) { return nan_or(a, b, std::fmin(a, b)); }, either_zero},
    {"max", max, [](double a, double b) { return nan_or(a, b, std::fmax(a, b)); }, either_zero},
    {"relu", [](auto& a, auto&) { return max(a, 0); }, [](double a, double) { return a < 0 ? 0 : a; },
     either_zero},
    {"min(1, x)", [](auto& a, auto&) { return min(1, a); }, [](double a, double) { return a > 1 ? 1 : a; }},
    {"max(x, NaN)", [](auto& a, auto&) { return max(a, not_a_number); },
     [](double, double) { return not_a_number; }},
    {"clamp", [](auto& a, auto& b) { return clamp(a, b, 2); },
     [](double a, double b) { return nan_or(a, b, std::fmin(std::fmax(a, b), 2)); }, either_zero},
    {"fmin", fmin, [](double a, double b) { return std::fmin(a, b); }, either_zero},
    {"fmax", fmax, [](double a, double b) { return std::fmax(a, b); }, either_zero},
    {"copysign", copysign, [](double a, double b) { return std::copysign(a, b); }},
    {"fma", [](auto& a, auto& b) { return fma(a, b, -1); },
     [](double a, double b) { return std::fma(a, b, -1); }},
    {"==", std::equal_to{}, std::equal_to{}},
    {"!=", std::not_equal_to{}, std::not_equal_to{}},
    {"<", std::less{}, std::less{}},
    {"<=", std::less_equal{}, std::less_equal{}},
    {">", std::greater{}, std::greater{}},
    {">=", std::greater_equal{}, std::greater_equal{}},
    {"not <", [](auto& a, auto& b) { return !(a < b); }, [](double a, double b) { return !(a < b); }},
    {"select", [](auto& a, auto& b) { return select(a, b, a); },
     [](double a, double b) { return a != 0 ? b : a; }},
    // A simplifier must leave these alone.
    {"x + 0", [](auto& a, auto&) { return a + 0.0; }, [](double a, double) { return a + 0.0; }},
    {"x * 0", [](auto& a, auto&) { return a * 0.0; }, [](double a, double) { return a * 0.0; }},
    {"0 - x", [](auto& a, auto&) { return 0.0 - a; }, [](double a, double) { return a == 0 ? 0 : -a; }},
    {"x - x", [](auto& a, auto&) { return a - Operand(a); },
     [](double a, double) { return std::isfinite(a) ? 0 : not_a_number; }},
};

struct Function {
  const char* name;
  std::function<Tile(const Operand&)> write;
  std::function<Number(double)> result;
};

const std::vector<Function> unary_operations{
    {"negate", std::negate{}, std::negate{}},
    {"abs", abs, [](double x) { return std::fabs(x); }},
    {"sign", sign, [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1, x); }},
    {"floor", floor, [](double x) { return std::floor(x); }},
    {"ceil", ceil, [](double x) { return std::ceil(x); }},
    {"trunc", trunc, [](double x) { return std::trunc(x); }},
    {"rint", rint, [](double x) { return std::nearbyint(x); }},
    {"round", round, [](double x) { return std::round(x); }},
    {"isnan", isnan, [](double x) { return std::isnan(x); }},
    {"isinf", isinf, [](double x) { return std::isinf(x); }},
    {"isfinite", isfinite, [](double x) { return std::isfinite(x); }},
    {"signbit", signbit, [](double x) { return std::signbit(x); }},
};

/// The awkward values, then halves and whole numbers at every size where rounding changes, with neighbours.
Array near_whole_numbers(DType type) {
  Array values(type, {awkward_pair_count});
  std::int64_t next = 0;
  for (const Number value : awkward_values(type)) values.set(next++, value);
  for (const double centre : {0.25, 0.5, 1.0, 1.5, 2.5, 3.5, 1000.5, 0x1p22, 0x1p23, 0x1p24, 0x1p31, 0x1p51,
                              0x1p52, 0x1p53, 0x1p63}) {
    for (const double sign : {1, -1}) {
      for (int step = -4; step < 4; ++step)
        values.set_bits(next++, Number(sign * centre).to_bits(type) + step);
    }
  }
  return values;
}

void check_every_operation(OnDevice& fixture, Bundle::Form form, std::initializer_list<DType> types) {
  Bundle bundle(fixture, awkward_pair_count, form);
  for (const DType type : types) {
    const auto pairs = awkward_pairs(type);
    const Tile a = bundle.load(pairs[0]);
    const Tile b = bundle.load(pairs[1]);
    for (const Operation& operation : binary_operations) {
      bundle.expect(
          fmt::format("{} of {}", operation.name, to_string(type)), operation.write(a, b),
          [=](std::int64_t i) { return operation.result(pairs[0][i], pairs[1][i]); }, operation.tolerance);
    }
    const Array values = near_whole_numbers(compute_type(type));
    if (type != values.dtype()) continue;
    const Tile x = bundle.load(values);
    for (const Function& function : unary_operations) {
      bundle.expect(fmt::format("{} of {}", function.name, to_string(type)), function.write(x),
                    [=](std::int64_t i) { return function.result(values[i]); });
    }
  }
  bundle.check();
}

TEST_P(Floats, EveryOperationOnVectors) {
  check_every_operation(*this, Bundle::Form::vectors, {f32, f64, f16, bf16});
}

TEST_P(Floats, EveryOperationOnScalars) { check_every_operation(*this, Bundle::Form::scalars, {f32, f64}); }

TEST_P(Floats, AProductAndASumRoundTwice) {
  Bundle bundle(*this, Bundle::block);
  const Tile x = bundle.cycle(f32, {1 + 0x1p-13});
  bundle.expect("apart", x * x - 1, repeating({0x1p-12}));
  bundle.expect("fused", fma(x, x, -1), repeating({0x1p-12 + 0x1p-26}));
  bundle.check();
}

TEST_P(Floats, LiteralsKeepEveryBit) {
  Bundle bundle(*this, Bundle::block);
  const auto expect = [&](DType type, Number value) {
    bundle.expect(fmt::format("{} as {}", to_string(value), to_string(type)),
                  bundle.writer().constant(type, value), repeating({value}));
  };
  for (const DType type : {f16, bf16, f32, f64, i8, u8, i16, u16, i32, u32, i64, u64}) {
    for (const Number value : awkward_values(type)) expect(type, value);
  }
  for (const double value : {std::numbers::pi, 1.1754944e-37, 4096.0, 1e10, 1e22}) {
    expect(f32, value);
    expect(f64, value);
  }
  bundle.expect("bits of pi", bit_cast(bundle.writer().constant(f32, std::numbers::pi), u32),
                repeating({0x40490FDB}));
  const Tile one = bundle.cycle(f16, {1});
  bundle.expect("beside f16 a literal stays f32", one * 1e-10, repeating({1e-10F}));
  bundle.check();
}

}  // namespace
}  // namespace ckw::test
