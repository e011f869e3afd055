// f32 functions for CPUs, whose OpenCL drivers are several times slower at them. None has a branch.
//
// Each polynomial is a minimax fit of its function's relative error, on 1500 Chebyshev points of the interval
// stated, by linear programming. Coefficients were rounded to f32 from the lowest up, refitting the rest each
// time.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "lower/arithmetic.h"
#include "lower/formula.h"

namespace ckw::lower {
namespace {

using kir::Expr;
using Coefficients = std::span<const float>;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr int fraction_bits = 23;
constexpr int exponent_bias = 127;

/// A constant as the sum of two floats.
struct Split {
  constexpr explicit Split(double value)
      : high(static_cast<float>(value)), low(static_cast<float>(value - static_cast<double>(high))) {}

  float high;
  float low;
};

Expr name(Expr value, std::string_view hint) { return value.builder->suggest_name(value, hint); }
Expr from_bits(Expr bits) { return bits.builder->bit_cast(bits, f32); }

/// Lowest power first. Horner's rule in x * x over pairs of terms has half the latency of the plain one.
Expr polynomial(Expr x, Coefficients c) {
  const auto pair = [&](std::size_t i) {
    return i + 1 < c.size() ? fma(x, c[i + 1], c[i]) : x.builder->constant(x.dtype(), c[i]);
  };
  const Expr square = x * x;
  std::size_t i = (c.size() - 1) / 2 * 2;
  Expr sum = pair(i);
  while (i > 0) {
    i -= 2;
    sum = fma(sum, square, pair(i));
  }
  return name(sum, "series");
}

/// A power as 2^n times a power of `rest`. The low bits of `shifted` hold n - `least_power`.
struct Reduced {
  Expr shifted;
  Expr rest;
};

/// Powers of two from here down round to zero.
constexpr int least_power = -152;
constexpr float exponent_shifter = integer_shifter - least_power;

/// x = n ln 2 + rest, with |rest| <= ln 2 / 2.
Reduced reduce_by_ln2(Expr x) {
  constexpr Split ln2(std::numbers::ln2);
  const Expr shifted = name(fma(x, std::numbers::log2e_v<float>, exponent_shifter), "shifted");
  const Expr n = name(shifted - exponent_shifter, "n");
  return {.shifted = shifted, .rest = name(fma(n, -ln2.low, fma(n, -ln2.high, x)), "rest")};
}

/// 2^n as two factors, so that subnormal results and overflow come out right. The first is zero at
/// `least_power`: a product that underflows would take a CPU several times as long.
std::array<Expr, 2> power_factors(Expr shifted) {
  const Expr count = name(bits_of(shifted), "count");
  const Expr part = name(count >> 1, "part");
  const Expr rest = count + ((2 * exponent_bias) + least_power) - part;
  return {name(from_bits(part << fraction_bits), "first"), name(from_bits(rest << fraction_bits), "second")};
}

Expr scale(Expr value, Expr shifted) {
  const auto [first, second] = power_factors(shifted);
  return value * first * second;
}

Expr expm1_of_rest(Expr r) {
  // (e^r - 1 - r) / r^2 on |r| <= ln 2 / 2.
  constexpr std::array terms{0.49999997F, 0.16666546F, 0.041667435F, 0.00836626F, 0.0013870663F};
  const Expr series = polynomial(r, terms);
  return name(fma(series, r * r, r), "excess");
}

Expr exp(Expr x) {
  const auto [shifted, r] = reduce_by_ln2(name(at_most(at_least(x, -105.25), 89), "clamped"));
  const auto [first, second] = power_factors(shifted);
  return fma(expm1_of_rest(r), first, first) * second;
}

Expr exp2_slope(Expr r) {
  // (2^r - 1) / r on |r| <= 1 / 2.
  constexpr std::array terms{0.6931472F,   0.24022648F,   0.0555036F,
                             0.009618506F, 0.0013390806F, 0.00015326471F};
  return polynomial(r, terms);
}

/// x = n + rest, with |rest| <= 1 / 2. `x` is f32 or f64.
Reduced reduce_by_one(Expr x) {
  kir::Builder& b = *x.builder;
  const Expr shifted = name(b.cast(x, f32) + exponent_shifter, "shifted");
  return {.shifted = shifted,
          .rest = name(b.cast(x - b.cast(shifted - exponent_shifter, x.dtype()), f32), "rest")};
}

Expr exp2(Expr x) {
  const auto [shifted, r] = reduce_by_one(name(at_most(at_least(x, least_power), 129), "clamped"));
  return scale(fma(exp2_slope(r), r, 1), shifted);
}

/// (1 + excess) 2^n for n <= 0. Nothing can overflow, so the second factor is a constant.
Expr scale_down(Expr excess, Expr shifted) {
  const Expr power = name(from_bits(bits_of(shifted) << fraction_bits), "power");
  return fma(excess, power, power) * std::ldexp(1.0, least_power + exponent_bias);
}

Expr exp_of_nonpositive(Expr x) {
  const auto [shifted, r] = reduce_by_ln2(name(at_least(x, -105.25), "clamped"));
  return scale_down(expm1_of_rest(r), shifted);
}

Expr exp2_of_nonpositive(Expr x) {
  const auto [shifted, r] = reduce_by_one(name(at_least(x, least_power), "clamped"));
  return scale_down(exp2_slope(r) * r, shifted);
}

Expr expm1(Expr x) {
  const auto [shifted, r] = reduce_by_ln2(name(at_most(at_least(x, -18), 89), "clamped"));
  // Half of 2^n, as 2^128 is no float. Halving would cost the tiniest inputs a bit, and -0 its sign.
  const Expr field = (bits_of(shifted) - (1 - exponent_bias - least_power)) << fraction_bits;
  const Expr power = name(from_bits(field), "power");
  const Expr result = fma(power, expm1_of_rest(r), power - 0.5) * 2;
  return select(fabs(x) < 0x1p-25, x, result);
}

/// The bits of 2^n less those of 1, for the n that brings `x`, a normal float, into [sqrt(1/2), sqrt(2)).
Expr exponent_field(Expr x) {
  constexpr std::uint32_t root_half_bits = 0x3F3504F3;
  return name((bits_of(x) - root_half_bits) & (~0U << fraction_bits), "field");
}

Expr exponent_of(Expr field) {
  kir::Builder& b = *field.builder;
  return b.cast(b.bit_cast(field, i32) >> fraction_bits, f32);
}

Expr divide_by_power(Expr x, Expr field) { return from_bits(bits_of(x) - field); }

/// The logarithm of 2^n (1 + f), in the base whose logarithm of e is `unit`.
Expr log_of_parts(Expr n, Expr f, double unit) {
  // (ln(1 + f) - f) / f^2 on [sqrt(1/2) - 1, sqrt(2) - 1].
  constexpr std::array terms{-0.49999988F, 0.33333325F,  -0.2500161F, 0.20002005F,  -0.16608411F,
                             0.14180854F,  -0.13248068F, 0.12912941F, -0.076190524F};
  const Expr series = polynomial(f, terms);
  const Split of_e(unit);
  const Split of_two(unit * std::numbers::ln2);
  if (unit == 1) return fma(n, of_two.high, fma(series, f * f, f));
  Expr tail = f * fma(series * f, of_e.high, of_e.low);
  if (of_two.high != 1) tail = fma(n, of_two.low, tail);
  return fma(n, of_two.high, fma(f, of_e.high, tail));
}

/// `result` where `x` is positive and finite.
Expr with_log_limits(Expr x, Expr result) {
  const Expr finite = select(x < infinity, result, x);
  const Expr real = select(x < 0, not_a_number, finite);
  return select(eq(x, 0), -infinity, real);
}

/// A positive, finite x as 2^n (1 + f).
struct Parts {
  Expr n;
  Expr f;
};

Parts parts_of(Expr x) {
  const Expr subnormal = name(x < std::numeric_limits<float>::min(), "subnormal");
  const Expr normal = name(select(subnormal, x * 0x1p23, x), "normal");
  const Expr field = exponent_field(normal);
  const Expr correction = select(subnormal, x.builder->constant(f32, fraction_bits), 0);
  return {.n = name(exponent_of(field) - correction, "n"),
          .f = name(divide_by_power(normal, field) - 1, "f")};
}

Expr logarithm(Expr x, double unit) {
  const auto [n, f] = parts_of(x);
  return with_log_limits(x, name(log_of_parts(n, f, unit), "result"));
}

Expr log1p(Expr x) {
  const Expr sum = name(x + 1, "sum");
  const Expr field = exponent_field(sum);
  // f = x / 2^n + (1 / 2^n - 1) is free of the rounding in `sum`. 4 / 2^n is normal for every n.
  const Expr offset = fma(divide_by_power(x.builder->constant(f32, 4), field), 0.25, -1);
  const Expr f = name(divide_by_power(x, field) + offset, "f");
  const Expr result = name(log_of_parts(exponent_of(field), f, 1), "result");
  const Expr limited = with_log_limits(sum, result);
  return select(eq(x, 0), x, limited);
}

/// u / sqrt(1 + u^2), for u = x + x * excess. Unlike a ratio of polynomials it never passes 1, reaches 1
/// exactly, and damps the errors of u as u grows. The root and the division run beside the multipliers.
Expr sigmoid_of(Expr x, Expr excess) {
  const Expr u = name(fma(x, excess, x), "u");
  return u / x.builder->op(Opcode::sqrt, {fma(u, u, 1)});
}

Expr tanh(Expr x) {
  // u is sinh: (u / x - 1) / x^2, in x^2, on |x| <= 9.1.
  constexpr std::array terms{0.16666663F,    0.008333437F,   0.00019834324F,
                             2.7727003e-06F, 2.3359279e-08F, 2.2760818e-10F};
  const Expr clamped = name(at_most(at_least(x, -11), 11), "clamped");
  const Expr square = name(clamped * clamped, "square");
  return sigmoid_of(clamped, polynomial(square, terms) * square);
}

Expr erf(Expr x) {
  // u is erf / sqrt(1 - erf^2): u / x - 1, in x^2, on |x| <= 4.
  constexpr std::array terms{0.12837921F,   0.34221974F,    0.08048014F,     0.012590064F,  0.0014599712F,
                             9.343356e-05F, 2.5103649e-05F, -1.5907124e-06F, 2.1870974e-07F};
  const Expr clamped = name(at_most(at_least(x, -4.5), 4.5), "clamped");
  return sigmoid_of(clamped, polynomial(name(clamped * clamped, "square"), terms));
}

Expr erfc(Expr x) {
  // (1 + 2a) e^(a^2) erfc(a) - 1, in (a - 2) / (a + 2), on 0 <= a <= 10.1.
  constexpr std::array terms{0.2769784F,    -0.09276384F, -0.16603142F,  0.16405372F,    -0.05420539F,
                             -0.008054555F, 0.008636939F, 0.0013089329F, -0.0012365956F, -0.0004023071F};
  const Expr a = name(at_most(fabs(x), 10.25), "a");
  const Expr square = name(a * a, "square");
  const auto [shifted, r] = reduce_by_ln2(-square);
  // The exponential would multiply the rounding error of the square by up to 100.
  const Expr gauss = name(expm1_of_rest(name(r - fma(a, a, -square), "exact_rest")) + 1, "gauss");
  const Expr above = a + 2;
  const Expr series = polynomial(name((a - 2) / above, "q"), terms);
  const Expr numerator = fma(series, gauss, gauss);
  const Expr tail = name(scale(numerator / fma(a, 2, 1), shifted), "tail");
  const Expr mirrored = 2 - tail;
  return select(x < 0, mirrored, tail);
}

/// In f64, good to 36 bits: `pow` multiplies its error by up to 150.
Expr wide_log2(Expr x) {
  kir::Builder& b = *x.builder;
  const auto [n, f] = parts_of(x);
  const Expr wide = name(b.cast(f, f64), "wide");
  // ln(1 + f) = 2 atanh(s), by its Taylor series.
  const Expr s = name(wide / (wide + 2), "s");
  const Expr square = name(s * s, "square");
  Expr sum = b.constant(f64, 2 * std::numbers::log2e / 13);
  for (int power = 11; power > 0; power -= 2) sum = fma(sum, square, 2 * std::numbers::log2e / power);
  return fma(name(sum, "atanh_series"), s, b.cast(with_log_limits(x, n), f64));
}

Expr pow(Expr x, Expr y) {
  kir::Builder& b = *x.builder;
  const auto is_whole = [&](Expr v) { return eq(float_arithmetic(b, Opcode::rint, std::array{v}), v); };
  const Expr base = name(fabs(x), "base");
  const Expr logarithm = name(wide_log2(base), "logarithm");
  const Expr power = name(exp2(logarithm * b.cast(y, f64)), "power");
  // These are 1 even beside an infinity or a NaN.
  const Expr unit_base = eq(base, 1);
  const Expr magnitude = name(select(unit_base | eq(y, 0), 1, power), "magnitude");
  const Expr whole = name(is_whole(y), "whole");
  const Expr odd = name(whole & ~is_whole(y * 0.5), "odd");
  const Expr result = select(odd, b.op(Opcode::copysign, {magnitude, x}), magnitude);
  const Expr negative = x < 0;
  const Expr finite = x > -infinity;
  return select(negative & finite & ~whole, not_a_number, result);
}

/// x / (2 pi) less a whole number, in f64, for any x. The result is within 0.54 of zero.
Expr turns_of(Expr x) {
  // A float from `from` up is a multiple of from / 2^23, so the bits of 1 / (2 pi) above 2^23 / from add only
  // whole turns. Each row holds the next 106 bits.
  struct Band {
    double from;
    double high;
    double low;
  };
  constexpr std::array bands{Band{0x1p50, 0x1.b9391054a7f0ap-28, -0x1.505c1596447e5p-83},
                             Band{0x1p77, 0x1.4a7f09d5f47d5p-56, -0x1.6447e493ad4cep-111},
                             Band{0x1p104, 0x1.57d1f534ddc0ep-82, -0x1.275a99b0ef1bfp-136}};
  kir::Builder& b = *x.builder;
  const Expr wide = name(b.cast(x, f64), "wide");
  Expr high = b.constant(f64, 0x1.45f306dc9c883p-3);
  Expr low = b.constant(f64, -0x1.6b01ec5417056p-57);
  for (const Band& band : bands) {
    const Expr reached = fabs(wide) >= band.from;
    high = select(reached, band.high, high);
    low = select(reached, band.low, low);
  }
  high = name(high, "high");
  low = name(low, "low");
  const Expr minus_whole = 0x1.8p52 - fma(wide, high, 0x1.8p52);
  return name(fma(wide, low, fma(wide, high, minus_whole)), "turns");
}

/// sin(2 pi turns) as a `type`, for |turns| <= 3 / 4.
Expr sine_of_turns(Expr turns, DType type) {
  // (sin r - r) / r^3, in r^2, on |r| <= pi / 2.
  constexpr std::array terms{-0.1666666F, 0.008333069F, -0.00019809777F, 2.6060957e-06F};
  const Expr below = at_most(turns, 0.5 - turns);
  const Expr quarter = at_least(below, -0.5 - below);
  const Expr r = name(turns.builder->cast(quarter * (2 * std::numbers::pi), type), "r");
  const Expr square = name(r * r, "square");
  const Expr series = polynomial(square, terms);
  return at_most(at_least(fma(series, square * r, r), -1), 1);
}

Expr sin(Expr x) {
  const Expr result = sine_of_turns(turns_of(x), f32);
  return select(eq(x, 0), x, result);
}

Expr cos(Expr x) { return sine_of_turns(0.25 - fabs(turns_of(x)), f32); }

Expr tan(Expr x) {
  const Expr turns = turns_of(x);
  const Expr sine = name(sine_of_turns(turns, f64), "sine");
  const Expr cosine = name(sine_of_turns(0.25 - fabs(turns), f64), "cosine");
  const Expr result = x.builder->cast(sine / cosine, f32);
  return select(eq(x, 0), x, result);
}

Expr with_f64(Opcode opcode, std::span<const Expr> operands) {
  switch (opcode) {
    case Opcode::pow: return named("ckw_pow", operands[0], operands[1], pow);
    case Opcode::sin: return named("ckw_sin", operands[0], sin);
    case Opcode::cos: return named("ckw_cos", operands[0], cos);
    case Opcode::tan: return named("ckw_tan", operands[0], tan);
    default: return {};
  }
}

}  // namespace

Expr power_of_nonpositive(Opcode opcode, Expr x) {
  return opcode == Opcode::exp ? named("ckw_exp_nonpositive", x, exp_of_nonpositive)
                               : named("ckw_exp2_nonpositive", x, exp2_of_nonpositive);
}

Expr cpu_maths(Opcode opcode, std::span<const Expr> operands) {
  const Expr x = operands[0];
  switch (opcode) {
    case Opcode::exp: return named("ckw_exp", x, exp);
    case Opcode::exp2: return named("ckw_exp2", x, exp2);
    case Opcode::expm1: return named("ckw_expm1", x, expm1);
    case Opcode::log: return named("ckw_log", x, [](Expr v) { return logarithm(v, 1); });
    case Opcode::log2: return named("ckw_log2", x, [](Expr v) { return logarithm(v, std::numbers::log2e); });
    case Opcode::log10:
      return named("ckw_log10", x, [](Expr v) { return logarithm(v, std::numbers::log10e); });
    case Opcode::log1p: return named("ckw_log1p", x, log1p);
    case Opcode::tanh: return named("ckw_tanh", x, tanh);
    case Opcode::erf: return named("ckw_erf", x, erf);
    case Opcode::erfc: return named("ckw_erfc", x, erfc);
    default: return x.builder->target().has_f64 ? with_f64(opcode, operands) : Expr{};
  }
}

}  // namespace ckw::lower
