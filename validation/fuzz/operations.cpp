// The elementwise operations, as docs/semantics.md states them.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>

#include "fuzz/element.h"
#include "support/float_format.h"

namespace ckw::fuzz {
namespace {

using enum Opcode;

template <typename T>
bool compare(Opcode opcode, T a, T b) {
  switch (opcode) {
    case eq: return a == b;
    case ne: return a != b;
    case lt: return a < b;
    case le: return a <= b;
    case gt: return a > b;
    default: return a >= b;
  }
}

Wide divide(Opcode opcode, Wide a, Wide b) {
  if (b == 0) return 0;
  const Wide left = a % b;
  const bool below = left != 0 && (left < 0) != (b < 0);
  switch (opcode) {
    case Opcode::div: return a / b;
    case rem: return left;
    case Opcode::floor_div: return (a / b) - (below ? 1 : 0);
    case Opcode::floor_mod: return below ? left + b : left;
    default: return (a / b) + (left != 0 && !below ? 1 : 0);
  }
}

/// The result before it wraps.
Wide on_integers(Opcode opcode, DType type, Wide a, Wide b) {
  const auto x = static_cast<UnsignedWide>(a);
  const auto y = static_cast<UnsignedWide>(b);
  const int bits = bit_size(type);
  const auto holds = [&](Opcode test) { return type == u128 ? compare(test, x, y) : compare(test, a, b); };
  const bool negative = a < 0 && type != u128;
  const auto word = [&] { return static_cast<std::uint64_t>(x) << (64 - bits); };
  switch (opcode) {
    case add: return x + y;
    case sub: return x - y;
    case mul: return x * y;
    case Opcode::div:
    case rem:
    case Opcode::floor_div:
    case Opcode::floor_mod:
    case Opcode::ceil_div: return divide(opcode, a, b);
    case neg: return -x;
    case Opcode::abs: return negative ? -x : x;
    case Opcode::sign: return std::clamp<Wide>(a, -1, 1);
    case Opcode::min: return holds(lt) ? a : b;
    case Opcode::max: return holds(gt) ? a : b;
    case Opcode::mul_hi: return static_cast<Wide>(x * y) >> bits;
    case shl: return b < 0 || b >= bits ? 0 : x << y;
    case shr:
      if (b < 0 || b >= bits) return negative ? -1 : 0;
      return negative ? a >> b : x >> y;
    case Opcode::popcount: return std::popcount(word());
    case Opcode::clz: return std::min(std::countl_zero(word()), bits);
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case bit_not: return ~a;
    default: return holds(opcode) ? 1 : 0;
  }
}

bool test_float(Opcode opcode, double a, double b) {
  switch (opcode) {
    case Opcode::isnan: return std::isnan(a);
    case Opcode::isinf: return std::isinf(a);
    case Opcode::isfinite: return std::isfinite(a);
    case Opcode::signbit: return std::signbit(a);
    default: return compare(opcode, a, b);
  }
}

/// NumPy's divmod.
template <typename T>
T floored(Opcode opcode, T a, T b) {
  const T left = std::fmod(a, b);
  if (b == 0) return opcode == Opcode::floor_mod ? left : a / b;
  const bool below = left != 0 && (left < 0) != (b < 0);
  if (opcode == Opcode::floor_mod) return left == 0 ? std::copysign(T{0}, b) : (below ? left + b : left);
  const T quotient = ((a - left) / b) - (below ? 1 : 0);
  if (quotient == 0) return std::copysign(T{0}, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > T{0.5} ? 1 : 0);
}

/// The operations that round once, or not at all.
template <typename T>
T on_floats(Opcode opcode, T a, T b, T c) {
  switch (opcode) {
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case Opcode::div: return a / b;
    case rem: return std::fmod(a, b);
    case Opcode::floor_div:
    case Opcode::floor_mod: return floored(opcode, a, b);
    case neg: return -a;
    case Opcode::abs: return std::fabs(a);
    case Opcode::sign: return a == 0 || std::isnan(a) ? a : std::copysign(T{1}, a);
    case Opcode::min: return std::isnan(a) || a < b ? a : b;
    case Opcode::max: return std::isnan(a) || a > b ? a : b;
    case Opcode::fma: return std::fma(a, b, c);
    case Opcode::fmin: return std::isnan(b) || a < b ? a : b;
    case Opcode::fmax: return std::isnan(b) || a > b ? a : b;
    case Opcode::copysign: return std::copysign(a, b);
    case Opcode::floor: return std::floor(a);
    case Opcode::ceil: return std::ceil(a);
    case Opcode::trunc: return std::trunc(a);
    case Opcode::rint: return std::rint(a);
    default: return std::round(a);
  }
}

long double maths(Opcode opcode, long double a, long double b) {
  switch (opcode) {
    case Opcode::div: return a / b;
    case Opcode::sqrt: return std::sqrt(a);
    case Opcode::rsqrt: return 1 / std::sqrt(a);
    case Opcode::cbrt: return std::cbrt(a);
    case Opcode::hypot: return std::hypot(a, b);
    case Opcode::pow: return std::pow(a, b);
    case Opcode::exp: return std::exp(a);
    case Opcode::exp2:
    case Opcode::exp2_flushed: return std::exp2(a);
    case Opcode::expm1: return std::expm1(a);
    case Opcode::log: return std::log(a);
    case Opcode::log2: return std::log2(a);
    case Opcode::log10: return std::log10(a);
    case Opcode::log1p: return std::log1p(a);
    case Opcode::sin: return std::sin(a);
    case Opcode::cos: return std::cos(a);
    case Opcode::tan: return std::tan(a);
    case Opcode::asin: return std::asin(a);
    case Opcode::acos: return std::acos(a);
    case Opcode::atan: return std::atan(a);
    case Opcode::atan2: return std::atan2(a, b);
    case Opcode::sinh: return std::sinh(a);
    case Opcode::cosh: return std::cosh(a);
    case Opcode::tanh: return std::tanh(a);
    case Opcode::asinh: return std::asinh(a);
    case Opcode::acosh: return std::acosh(a);
    case Opcode::atanh: return std::atanh(a);
    case Opcode::erf: return std::erf(a);
    case Opcode::erfc: return std::erfc(a);
    default: throw std::logic_error("the interpreter has no error bound for the gamma functions");
  }
}

/// Each function's own bound is tested elsewhere. This is the loosest of them.
Element within_error(Opcode opcode, DType type, double a, double b) {
  const long double value = maths(opcode, a, b);
  if (!std::isfinite(value)) return Element::exactly(static_cast<double>(value));
  const ckw::test::FloatFormat format = ckw::test::float_format(type);
  const int exponent = std::max(std::ilogb(value), format.least_exponent);
  const long double error = std::ldexp(opcode == Opcode::div ? 2.5L : 16.0L, exponent - format.bits + 1);
  const bool flushes = opcode == Opcode::exp2_flushed && exponent == format.least_exponent;
  return Element::between(rounded(flushes ? -error : value - error, type), rounded(value + error, type));
}

Element at_point(Opcode opcode, DType type, const std::array<double, 3>& x) {
  const bool needs_sign =
      (opcode == Opcode::signbit && std::isnan(x[0])) || (opcode == Opcode::copysign && std::isnan(x[1]));
  if (needs_sign) return Element::unknown();
  if (op_info(opcode).gives_boolean) return Element::whole(test_float(opcode, x[0], x[1]) ? 1 : 0, boolean);
  if (opcode >= Opcode::sqrt || (opcode == Opcode::div && type == f32))
    return within_error(opcode, type, x[0], x[1]);
  const bool picks =
      opcode == Opcode::min || opcode == Opcode::max || opcode == Opcode::fmin || opcode == Opcode::fmax;
  if (picks && x[0] == x[1]) return either(Element::exactly(x[0]), Element::exactly(x[1]));
  if (type == f64) return Element::exactly(on_floats(opcode, x[0], x[1], x[2]));
  const auto narrow = [&](int i) { return static_cast<float>(x[i]); };
  return Element::exactly(on_floats(opcode, narrow(0), narrow(1), narrow(2)));
}

/// Whether the results at the ends of an operand's range enclose those within it.
bool ends_decide(Opcode opcode, const Element& x) {
  constexpr std::array monotone{add,
                                sub,
                                mul,
                                neg,
                                Opcode::min,
                                Opcode::max,
                                lt,
                                le,
                                gt,
                                ge,
                                Opcode::isnan,
                                Opcode::isinf,
                                Opcode::fma,
                                Opcode::fmin,
                                Opcode::fmax,
                                Opcode::floor,
                                Opcode::ceil,
                                Opcode::trunc,
                                Opcode::rint,
                                Opcode::round,
                                Opcode::exp,
                                Opcode::tanh,
                                Opcode::erf};
  constexpr std::array monotone_on_each_side{Opcode::div, Opcode::abs, Opcode::sign, Opcode::sqrt,
                                             Opcode::log};
  if (!(x.low < x.high) || std::ranges::count(monotone, opcode) > 0) return true;
  return (x.low > 0 || x.high < 0) && std::ranges::count(monotone_on_each_side, opcode) > 0;
}

/// Tries both ends of each operand from `slot` on, and any zero between them.
Element over_ranges(Opcode opcode, DType type, std::span<const Element> operands, std::size_t slot,
                    std::array<double, 3>& point) {
  if (slot == operands.size()) return at_point(opcode, type, point);
  const Element& x = operands[slot];
  point[slot] = x.low;
  Element result = over_ranges(opcode, type, operands, slot + 1, point);
  if (x.exact()) return result;
  if (!ends_decide(opcode, x)) return Element::unknown();
  for (const double value : {x.high, 0.0, -0.0}) {
    point[slot] = value;
    if (x.allows(Element::exactly(value)))
      result = either(result, over_ranges(opcode, type, operands, slot + 1, point));
  }
  return result;
}

}  // namespace

Element apply(Opcode opcode, DType type, std::span<const Element> operands) {
  if (opcode == Opcode::select) {
    if (!operands[0].known()) return either(operands[1], operands[2]);
    return operands[operands[0].integer != 0 ? 1 : 2];
  }
  for (const Element& x : operands) {
    if (!x.known()) return Element::unknown();
  }
  if (is_float(type)) {
    std::array<double, 3> point{};
    return over_ranges(opcode, type, operands, 0, point);
  }
  return Element::whole(on_integers(opcode, type, operands[0].integer, operands.back().integer),
                        op_info(opcode).gives_boolean ? boolean : type);
}

}  // namespace ckw::fuzz
