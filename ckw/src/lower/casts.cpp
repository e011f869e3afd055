// Conversions between dtypes. Every target rounds to nearest even; the other modes correct that result.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <string>

#include "lower/arithmetic.h"
#include "lower/formula.h"

namespace ckw::lower {
namespace {

using kir::Expr;

bool is_half(DType type) { return type != compute_type(type); }

/// The bits of a float's significand, the hidden one included.
int precision(DType type) {
  switch (type) {
    case bf16: return 8;
    case f16: return 11;
    case f32: return 24;
    default: return 53;
  }
}

/// One more than an integer type's greatest value, which unlike that value is exact in any float.
double limit_of(DType type) { return std::ldexp(1.0, 8 * size_of(type) - (is_signed(type) ? 1 : 0)); }

std::string function_name(DType to, Rounding rounding) {
  constexpr std::array suffixes{"", "_nearest", "_toward_zero", "_up", "_down"};
  return fmt::format("ckw_to_{}{}", to_string(to), suffixes.at(static_cast<std::size_t>(rounding)));
}

Expr saturate_integer(Expr x, DType to) {
  kir::Builder& b = *x.builder;
  if (x.dtype() == idx) x = b.cast(x, i64);
  const Facts known = bounds(x);
  const bool may_exceed_i64 = x.dtype() == u64 && known.max == Facts{}.max;
  if (known.min < lowest(to).integer()) x = max(x, lowest(to).integer());
  if (to != u64 && (may_exceed_i64 || known.max > highest(to).integer())) x = min(x, highest(to).integer());
  return b.cast(x, to);
}

Expr round_to_whole(Expr x, Rounding rounding) {
  kir::Builder& b = *x.builder;
  switch (rounding) {
    case Rounding::nearest_even: return float_arithmetic(b, Opcode::rint, std::array{x});
    case Rounding::up: return float_arithmetic(b, Opcode::ceil, std::array{x});
    case Rounding::down: return float_arithmetic(b, Opcode::floor, std::array{x});
    default: return x;
  }
}

/// C's conversion is undefined out of range, so the value is clamped while it is a float.
Expr float_to_integer(Expr x, DType to, Rounding rounding) {
  kir::Builder& b = *x.builder;
  const double limit = limit_of(to);
  const double spacing = std::ldexp(limit, -precision(x.dtype()));
  const Expr number = select(is_nan(x), 0, x);
  const Expr clamped = at_most(at_least(number, lowest(to).real()), limit - std::fmax(spacing, 1));
  if (rounding == Rounding::nearest_even && x.dtype() == f32 && size_of(to) < 4) {
    return b.cast(bits_of(clamped + integer_shifter), to);
  }
  const Expr result = b.cast(round_to_whole(clamped, rounding), to);
  return spacing > 1 ? select(x >= limit, b.constant(to, highest(to)), result) : result;
}

/// A value rounded to the nearest float, and on which side of the exact value that lies. Neither, for NaN.
struct Rounded {
  Expr nearest;
  Expr above;
  Expr below;
};

Expr round_to_nearest(Expr x, DType to) {
  return is_half(to) ? narrow_to_half(x.builder->cast(x, f32), to) : x.builder->cast(x, to);
}

Rounded round_and_compare(Expr x, DType to) {
  kir::Builder& b = *x.builder;
  const Expr nearest = round_to_nearest(x, to);
  const Expr back = convert(b, nearest, x.dtype());
  Rounded result{.nearest = nearest, .above = back > x, .below = back < x};
  // The greatest integers round to a float that saturates on the way back.
  if (is_integer(x.dtype())) result.above = result.above | (nearest >= limit_of(x.dtype()));
  return result;
}

/// Neighbouring floats have neighbouring bits, from zero up to infinity.
Expr directed_bits(const Rounded& rounded, Rounding rounding) {
  kir::Builder& b = *rounded.nearest.builder;
  const Expr bits = bits_of(rounded.nearest);
  const DType type = bits.dtype();
  const Expr negative = bits > highest(integer_type(size_of(type), true)).integer();
  const Expr inward = bits - 1;
  const Expr outward = bits + 1;
  if (rounding == Rounding::toward_zero) {
    return bits - b.cast(select(negative, rounded.below, rounded.above), type);
  }
  if (rounding == Rounding::up) return select(rounded.below, select(negative, inward, outward), bits);
  return select(rounded.above, select(negative, outward, inward), bits);
}

/// An inexact result keeps its last bit set, so that rounding it again to a shorter float is rounding once.
Expr round_to_odd_f32(Expr x) {
  kir::Builder& b = *x.builder;
  const Rounded rounded = round_and_compare(x, f32);
  const Expr truncated = directed_bits(rounded, Rounding::toward_zero);
  return b.bit_cast(truncated | b.cast(rounded.above | rounded.below, u32), f32);
}

bool is_exact_in(Expr x, DType to) {
  if (is_float(x.dtype())) return precision(x.dtype()) <= precision(to);
  if (x.dtype() == boolean) return true;
  const std::int64_t limit = std::int64_t{1} << precision(to);
  return bounds(x).min >= -limit && bounds(x).max <= limit;
}

Expr to_float(Expr x, DType to, Rounding rounding) {
  kir::Builder& b = *x.builder;
  const bool nearest = rounding == Rounding::standard || rounding == Rounding::nearest_even;
  if (is_exact_in(x, to) || (nearest && !is_half(to))) return round_to_nearest(x, to);
  if (is_half(to) && x.dtype() != f32) {
    // An integer that f32 has to round is far beyond the range of f16.
    const bool rounds_once = is_exact_in(x, f32) || (to == f16 && is_integer(x.dtype()));
    if (x.dtype() == idx && !rounds_once) x = b.cast(x, i64);
    x = rounds_once ? b.cast(x, f32) : named("ckw_to_f32_odd", x, round_to_odd_f32);
  }
  if (nearest) return round_to_nearest(x, to);
  if (x.dtype() == idx) x = b.cast(x, i64);
  return named(function_name(to, rounding), x,
               [&](Expr v) { return b.bit_cast(directed_bits(round_and_compare(v, to), rounding), to); });
}

}  // namespace

Expr convert(kir::Builder& b, Expr value, DType to, Rounding rounding, bool saturate) {
  if (value.dtype() == to) return value;
  if (is_half(value.dtype())) return convert(b, widen_half(value), to, rounding, saturate);
  if (to == boolean) return ne(value, 0);
  if (is_float(to)) return to_float(value, to, rounding);
  if (!is_float(value.dtype())) {
    return saturate && value.dtype() != boolean ? saturate_integer(value, to) : b.cast(value, to);
  }
  if (to == idx) return b.cast(convert(b, value, i32, rounding), idx);
  if (rounding == Rounding::toward_zero) rounding = Rounding::standard;
  return named(function_name(to, rounding), value, [&](Expr x) { return float_to_integer(x, to, rounding); });
}

}  // namespace ckw::lower
