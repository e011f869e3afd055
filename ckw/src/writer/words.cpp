#include "writer/words.h"

namespace ckw::detail {
namespace {

constexpr double two_to_64 = 0x1p64;

/// All ones if the top bit is set, else 0.
Tile sign_word(const Tile& word) { return cast(cast(word, i64) >> 63, u64); }

Tile is_negative(const Words& x) { return cast(x.high, i64) < 0; }

Words add(const Words& a, const Words& b) {
  const Tile low = a.low + b.low;
  return {low, a.high + b.high + (low < a.low)};
}

Words subtract(const Words& a, const Words& b) { return {a.low - b.low, a.high - b.high - (a.low < b.low)}; }

Words negate(const Words& x) { return {-x.low, -x.high - (x.low != 0)}; }

Words multiply(const Words& a, const Words& b) {
  return {a.low * b.low, mul_hi(a.low, b.low) + (a.low * b.high) + (a.high * b.low)};
}

Tile less(const Words& a, const Words& b, bool with_sign) {
  const Tile high_less = with_sign ? cast(a.high, i64) < cast(b.high, i64) : a.high < b.high;
  return high_less || (a.high == b.high && a.low < b.low);
}

/// Every count that is negative or too long becomes 128.
Tile shift_count(const Words& count) { return select(count.high == 0, min(count.low, 128), 128); }

// A count that wraps below zero shifts a word out altogether, so the terms that do not apply are 0.

Words shift_left(const Words& x, const Tile& count) {
  return {x.low << count, (x.high << count) | (x.low >> (64 - count)) | (x.low << (count - 64))};
}

Words shift_right(const Words& x, const Tile& count, bool with_sign) {
  const auto high_by = [&](const Tile& n) {
    return with_sign ? cast(cast(x.high, i64) >> cast(n, i64), u64) : x.high >> n;
  };
  return {select(count < 64, (x.low >> count) | (x.high << (64 - count)), high_by(count - 64)),
          high_by(count)};
}

Tile round_to_whole(const Tile& x, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest_even: return rint(x);
    case Rounding::up: return ceil(x);
    case Rounding::down: return floor(x);
    default: return trunc(x);
  }
}

Words from_float(const Tile& value, bool with_sign, Rounding rounding) {
  const Tile whole = round_to_whole(value, rounding);
  const Tile negative = whole < 0;
  const Tile upper = trunc(abs(whole) * (1 / two_to_64));
  const Words magnitude{cast(abs(whole) - (upper * two_to_64), u64), cast(upper, u64)};
  const Tile too_large = upper >= (with_sign ? two_to_64 / 2 : two_to_64);
  const Tile low_limit = cast(negative, u64) - 1;
  if (!with_sign) return choose(too_large || negative, {low_limit, low_limit}, magnitude);
  return choose(too_large, {low_limit, low_limit ^ lowest(i64).to_bits(i64)},
                choose(negative, negate(magnitude), magnitude));
}

Tile power_of_two(const Tile& exponent, DType type) {
  return type == f64 ? bit_cast((exponent + 1023) << 52, f64)
                     : bit_cast((cast(exponent, u32) + 127) << 23, f32);
}

/// Shifts the value into one word. The last bit stays set if any set bit is lost, so the word rounds alike.
Tile to_float(const Words& x, bool with_sign, DType to, CastOptions options) {
  const Tile sign = sign_word(x.high);
  const Tile count =
      with_sign ? select(x.high == sign_word(x.low), 0, 65 - clz(x.high ^ sign)) : 64 - clz(x.high);
  const Tile word = shift_right(x, count, with_sign).low | ((x.low << (64 - count)) != 0);
  const Tile rounded = cast(with_sign ? cast(word, i64) : word, to, options);
  return cast(rounded * power_of_two(count, compute_type(to)), to, options);
}

Tile to_integer(const Words& x, bool with_sign, DType to, CastOptions options) {
  if (!options.saturate) return cast(x.low, to);
  Tile if_positive = cast(select(x.high == 0, x.low, highest(u64)), to, options);
  if (!with_sign) return if_positive;
  const Tile fits_i64 = x.high == sign_word(x.low);
  return select(is_negative(x), cast(select(fits_i64, cast(x.low, i64), lowest(i64)), to, options),
                if_positive);
}

}  // namespace

std::optional<Words> arithmetic(Opcode opcode, const Words& a, const Words& b, bool with_sign) {
  switch (opcode) {
    case Opcode::add: return add(a, b);
    case Opcode::sub: return subtract(a, b);
    case Opcode::mul: return multiply(a, b);
    case Opcode::neg: return negate(a);
    case Opcode::abs: return with_sign ? choose(is_negative(a), negate(a), a) : a;
    case Opcode::min: return choose(less(a, b, with_sign), a, b);
    case Opcode::max: return choose(less(a, b, with_sign), b, a);
    case Opcode::shl: return shift_left(a, shift_count(b));
    case Opcode::shr: return shift_right(a, shift_count(b), with_sign);
    case Opcode::bit_and: return Words{a.low & b.low, a.high & b.high};
    case Opcode::bit_or: return Words{a.low | b.low, a.high | b.high};
    case Opcode::bit_xor: return Words{a.low ^ b.low, a.high ^ b.high};
    case Opcode::bit_not: return Words{~a.low, ~a.high};
    default: return std::nullopt;
  }
}

Tile compare(Opcode opcode, const Words& a, const Words& b, bool with_sign) {
  switch (opcode) {
    case Opcode::eq: return a.low == b.low && a.high == b.high;
    case Opcode::ne: return a.low != b.low || a.high != b.high;
    case Opcode::lt: return less(a, b, with_sign);
    case Opcode::gt: return less(b, a, with_sign);
    case Opcode::le: return !less(b, a, with_sign);
    default: return !less(a, b, with_sign);
  }
}

Words choose(const Tile& condition, const Words& a, const Words& b) {
  return {select(condition, a.low, b.low), select(condition, a.high, b.high)};
}

Words to_words(const Tile& value, bool with_sign, CastOptions options) {
  if (is_float(value.dtype())) return from_float(value, with_sign, options.rounding);
  const Tile low = cast(value, u64, {.saturate = options.saturate && !with_sign});
  const bool extends = is_signed(value.dtype()) && (with_sign || !options.saturate);
  return {low, extends ? sign_word(low) : low & 0};
}

Tile from_words(const Words& value, bool with_sign, DType to, CastOptions options) {
  if (to == boolean) return (value.low | value.high) != 0;
  return is_float(to) ? to_float(value, with_sign, to, options) : to_integer(value, with_sign, to, options);
}

Words change_sign(const Words& value, DType to, CastOptions options) {
  if (!options.saturate) return value;
  const Tile outside = is_negative(value);
  if (to == u128) return {select(outside, 0, value.low), select(outside, 0, value.high)};
  return {select(outside, highest(u64), value.low), select(outside, highest(i64), value.high)};
}

}  // namespace ckw::detail
