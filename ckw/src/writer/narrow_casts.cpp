#include "writer/narrow_casts.h"

#include "core/carriers.h"

namespace ckw::detail {
namespace {

constexpr int f32_fraction_bits = 23;
constexpr int f32_bias = 127;
constexpr int fp8_nan = 0x7F;

/// Its fields, put in an f16, give the value over 2^8, subnormals included.
Tile from_e4m3(const Tile& carrier) {
  // Extending the sign fills the top bit of the exponent too, which the mask clears.
  const Tile bits = (cast(cast(carrier, i8), u16) << 7) & 0xBF80;
  const Tile is_nan = (bits & 0x3F80) == 0x3F80;
  return bit_cast(select(is_nan, 0x7E00, bits), f16) * 256;
}

/// An inexact result keeps its last bit set, so that rounding it again is rounding once.
Tile to_odd_f32(const Tile& x) {
  const Tile truncated = cast(x, f32, {.rounding = Rounding::toward_zero});
  return bit_cast(bit_cast(truncated, u32) | (truncated != x), f32);
}

Tile to_fp8(const Tile& value, DType type, Rounding rounding) {
  const int fraction_bits = type == f8e4m3 ? 3 : 2;
  const int least_field = f32_bias + (type == f8e4m3 ? -6 : -14);
  if (rounding == Rounding::standard) rounding = Rounding::nearest_even;
  // An integer that f32 has to round saturates anyway.
  const Tile x = value.dtype() == f64 ? to_odd_f32(value) : cast(value, f32);
  const Tile bits = bit_cast(x, u32);
  const Tile magnitude = min(bits & 0x7FFFFFFF, highest(type).to_bits(f32));
  const Tile sign = bits & 0x80000000;
  const Tile field = max(magnitude >> f32_fraction_bits, least_field);
  // This scales the spacing of the result to 1. The leading bit, and a carry, then add to the exponent field.
  const Tile scale = bit_cast(((2 * f32_bias) + fraction_bits - field) << f32_fraction_bits, f32);
  const Tile significand = abs(cast(bit_cast(magnitude | sign, f32) * scale, i16, {.rounding = rounding}));
  const Tile code = ((field - least_field) << fraction_bits) + cast(significand, u32);
  return cast(select(isnan(x), fp8_nan, code | (sign >> 24)), u8);
}

Tile to_narrow_integer(const Tile& value, DType type, CastOptions options) {
  const Tile carrier = cast(value, carrier_type(type), options);
  if (options.saturate || is_float(value.dtype())) return clamp(carrier, lowest(type), highest(type));
  if (!is_signed(type)) return carrier & highest(type);
  const int spare = bit_size(carrier.dtype()) - bit_size(type);
  return (carrier << spare) >> spare;
}

}  // namespace

Tile from_carrier(const Tile& carrier, DType type) {
  if (type == f8e5m2) return bit_cast(cast(carrier, u16) << 8, f16);
  return type == f8e4m3 ? from_e4m3(carrier) : carrier;
}

Tile to_carrier(const Tile& value, DType type, CastOptions options) {
  if (is_fp8(type)) return to_fp8(value, type, options.rounding);
  return carrier_type(type) == type ? cast(value, type, options) : to_narrow_integer(value, type, options);
}

DType stepping_stone(DType type) { return is_fp8(type) ? f32 : carrier_type(type); }

}  // namespace ckw::detail
