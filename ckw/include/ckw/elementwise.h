// Elementwise operations on tiles. Shapes broadcast as in NumPy.
//
// Types: a literal takes the other operand's type and must fit it; a float literal beside an integer gives
// f32. Integers widen to a type that holds both, and beside a float become that float. Booleans count as i32
// in arithmetic, integers as f32 in float functions. Arithmetic gives its operands' `compute_type`.
#pragma once

#include <concepts>
#include <type_traits>

#include "ckw/tile.h"

namespace ckw {

// Integers wrap. `/` and `%` truncate, and an integer divided by 0 gives 0.
Tile operator+(const Operand& a, const Operand& b);
Tile operator-(const Operand& a, const Operand& b);
Tile operator*(const Operand& a, const Operand& b);
Tile operator/(const Operand& a, const Operand& b);
Tile operator%(const Operand& a, const Operand& b);
Tile operator-(const Operand& x);
Tile floor_div(const Operand& a, const Operand& b);
Tile floor_mod(const Operand& a, const Operand& b);
Tile ceil_div(const Operand& a, const Operand& b);
/// The upper half of the double-width product.
Tile mul_hi(const Operand& a, const Operand& b);
Tile abs(const Operand& x);
Tile sign(const Operand& x);

// These keep NaN; `fmin` and `fmax` ignore it.
Tile min(const Operand& a, const Operand& b);
Tile max(const Operand& a, const Operand& b);
Tile clamp(const Operand& x, const Operand& low, const Operand& high);
Tile fmin(const Operand& a, const Operand& b);
Tile fmax(const Operand& a, const Operand& b);

// A shift by a negative count, or by the width or more, gives 0 (or -1).
Tile operator&(const Operand& a, const Operand& b);
Tile operator|(const Operand& a, const Operand& b);
Tile operator^(const Operand& a, const Operand& b);
Tile operator<<(const Operand& a, const Operand& b);
Tile operator>>(const Operand& a, const Operand& b);
Tile operator~(const Operand& x);
Tile popcount(const Operand& x);
Tile clz(const Operand& x);

Tile operator==(const Operand& a, const Operand& b);
Tile operator!=(const Operand& a, const Operand& b);
Tile operator<(const Operand& a, const Operand& b);
Tile operator<=(const Operand& a, const Operand& b);
Tile operator>(const Operand& a, const Operand& b);
Tile operator>=(const Operand& a, const Operand& b);
Tile isnan(const Operand& x);
Tile isinf(const Operand& x);
Tile isfinite(const Operand& x);
Tile signbit(const Operand& x);

// Anything but zero is true. Both sides are always evaluated.
Tile operator&&(const Operand& a, const Operand& b);
Tile operator||(const Operand& a, const Operand& b);
Tile operator!(const Operand& x);
Tile select(const Operand& condition, const Operand& a, const Operand& b);

namespace detail {
template <typename T>
concept Literal = std::is_arithmetic_v<T>;
/// An operand whose errors name the line that made `tile`.
Operand at_its_own_line(const Tile& tile);
}  // namespace detail

// These outrank C++'s own `&&`, `||` and `!`, which would try to test the tile.
Tile operator&&(const std::same_as<Tile> auto& a, const Operand& b) { return Operand(a, b.where) && b; }
Tile operator||(const std::same_as<Tile> auto& a, const Operand& b) { return Operand(a, b.where) || b; }
Tile operator&&(const std::same_as<Tile> auto& a, detail::Literal auto b) {
  return detail::at_its_own_line(a) && Operand(b);
}
Tile operator||(const std::same_as<Tile> auto& a, detail::Literal auto b) {
  return detail::at_its_own_line(a) || Operand(b);
}
Tile operator&&(detail::Literal auto a, const std::same_as<Tile> auto& b) { return b && a; }
Tile operator||(detail::Literal auto a, const std::same_as<Tile> auto& b) { return b || a; }
Tile operator!(const std::same_as<Tile> auto& x) { return !detail::at_its_own_line(x); }

/// `a * b + c`, rounded once. ckw never fuses the two operations by itself.
Tile fma(const Operand& a, const Operand& b, const Operand& c);
Tile floor(const Operand& x);
Tile ceil(const Operand& x);
Tile trunc(const Operand& x);
/// Halves go to even.
Tile rint(const Operand& x);
/// Halves go away from zero.
Tile round(const Operand& x);
Tile copysign(const Operand& a, const Operand& b);
Tile hypot(const Operand& a, const Operand& b);
Tile pow(const Operand& a, const Operand& b);
Tile atan2(const Operand& a, const Operand& b);
Tile sqrt(const Operand& x);
Tile rsqrt(const Operand& x);
Tile cbrt(const Operand& x);
Tile exp(const Operand& x);
Tile exp2(const Operand& x);
/// As `exp2`, but may give 0 in place of a subnormal, which makes it one instruction in CUDA and not four.
Tile exp2_flushed(const Operand& x);
Tile expm1(const Operand& x);
Tile log(const Operand& x);
Tile log2(const Operand& x);
Tile log10(const Operand& x);
Tile log1p(const Operand& x);
Tile sin(const Operand& x);
Tile cos(const Operand& x);
Tile tan(const Operand& x);
Tile asin(const Operand& x);
Tile acos(const Operand& x);
Tile atan(const Operand& x);
Tile sinh(const Operand& x);
Tile cosh(const Operand& x);
Tile tanh(const Operand& x);
Tile asinh(const Operand& x);
Tile acosh(const Operand& x);
Tile atanh(const Operand& x);
Tile erf(const Operand& x);
Tile erfc(const Operand& x);
Tile lgamma(const Operand& x);
Tile tgamma(const Operand& x);

struct CastOptions {
  Rounding rounding = Rounding::standard;
  /// Clamps an integer to the new type's range, where it would wrap. Floats always saturate; NaN gives 0.
  bool saturate = false;
};

Tile cast(const Operand& x, DType type, CastOptions options = {});
/// Between types of one size.
Tile bit_cast(const Operand& x, DType type);

}  // namespace ckw
