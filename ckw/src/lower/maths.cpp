// f32 functions for CPUs, whose OpenCL drivers are several times slower at them. None has a branch.
//
// Each polynomial is a minimax fit of its function's relative error, on 1500 Chebyshev points of the interval
// stated, by linear programming. Coefficients were rounded to f32 from the lowest up, refitting the rest each
// time.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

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
    return i + 1 < c.size() ? fma(x, c[i + 1], c[i]) : x.builder->constant(f32, c[i]);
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

/// A power as 2^n times a power of `rest`. The low bits of `shifted` hold n + 254.
struct Reduced {
  Expr shifted;
  Expr rest;
};

constexpr float exponent_shifter = integer_shifter + (2 * exponent_bias);

/// x = n ln 2 + rest, with |rest| <= ln 2 / 2.
Reduced reduce_by_ln2(Expr x) {
  constexpr Split ln2(std::numbers::ln2);
  const Expr shifted = name(fma(x, std::numbers::log2e_v<float>, exponent_shifter), "shifted");
  const Expr n = name(shifted - exponent_shifter, "n");
  return {.shifted = shifted, .rest = name(fma(n, -ln2.low, fma(n, -ln2.high, x)), "rest")};
}

/// Multiplies by 2^n in two halves, so that subnormal results and overflow come out right. At n = -254 the
/// halves are zero, which spares the most negative inputs the slow path that some CPUs take for subnormals.
Expr scale(Expr value, Expr shifted) {
  const Expr biased = name(bits_of(shifted), "biased");
  const Expr half = name(biased >> 1, "half_biased");
  const Expr partly = value * from_bits(half << fraction_bits);
  return partly * from_bits((biased - half) << fraction_bits);
}

Expr exp(Expr x) {
  // (e^r - 1 - r) / r^2 on |r| <= ln 2 / 2.
  constexpr std::array terms{0.49999994F, 0.16666521F, 0.041668262F, 0.008368675F, 0.0013821055F};
  const auto [shifted, r] = reduce_by_ln2(name(at_most(at_least(x, -176), 89), "clamped"));
  const Expr series = polynomial(r, terms);
  return scale(fma(series, r * r, r) + 1, shifted);
}

Expr exp2(Expr x) {
  // (2^r - 1) / r on |r| <= 1 / 2.
  constexpr std::array terms{0.6931472F,   0.24022648F,   0.0555036F,
                             0.009618506F, 0.0013390806F, 0.00015326471F};
  const Expr clamped = name(at_most(at_least(x, -254), 129), "clamped");
  const Expr shifted = name(clamped + exponent_shifter, "shifted");
  const Expr r = name(clamped - (shifted - exponent_shifter), "rest");
  return scale(fma(polynomial(r, terms), r, 1), shifted);
}

Expr expm1(Expr x) {
  // (e^r - 1 - r) / r^2 on |r| <= ln 2 / 2.
  constexpr std::array terms{0.49999997F, 0.16666546F, 0.041667435F, 0.00836626F, 0.0013870663F};
  const auto [shifted, r] = reduce_by_ln2(name(at_most(at_least(x, -18), 89), "clamped"));
  const Expr series = polynomial(r, terms);
  const Expr small = fma(series, r * r, r);
  // Half of 2^n, as 2^128 is no float. Halving would cost the tiniest inputs a bit, and -0 its sign.
  const Expr half_power =
      name(from_bits((bits_of(shifted) - (exponent_bias + 1)) << fraction_bits), "half_power");
  const Expr result = fma(half_power, small, half_power - 0.5) * 2;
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

Expr logarithm(Expr x, double unit) {
  kir::Builder& b = *x.builder;
  const Expr subnormal = name(x < std::numeric_limits<float>::min(), "subnormal");
  // The other lanes may overflow here, unused.
  const Expr normal = name(select(subnormal, x * 0x1p23, x), "normal");
  const Expr field = exponent_field(normal);
  const Expr correction = select(subnormal, b.constant(f32, fraction_bits), 0);
  const Expr n = name(exponent_of(field) - correction, "n");
  const Expr f = name(divide_by_power(normal, field) - 1, "f");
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

}  // namespace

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
    default: return {};
  }
}

}  // namespace ckw::lower
