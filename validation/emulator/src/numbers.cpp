#include "numbers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace emu {
namespace {

struct Traits {
  std::string_view name;
  int bytes;
  int fraction_bits = 0;
  int max_exponent = 0;
};

// In the order of Format.
constexpr std::array<Traits, 8> traits = {{{"f16", 2, 10, 15},
                                           {"bf16", 2, 7, 127},
                                           {"tf32", 4, 10, 127},
                                           {"f32", 4, 23, 127},
                                           {"f64", 8},
                                           {"s8", 1},
                                           {"u8", 1},
                                           {"s32", 4}}};

const Traits& traits_of(Format format) { return traits[static_cast<size_t>(format)]; }

// An f16 shifted into an f32's fields has the same value but for this factor, subnormals included.
constexpr float half_scale = 0x1p112F;

float from_half(uint32_t bits) {
  const uint32_t sign = (bits & 0x8000) << 16;
  const uint32_t rest = (bits & 0x7fff) << 13;
  if ((bits & 0x7c00) == 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | rest);
  return std::bit_cast<float>(sign | rest) * half_scale;
}

// `value` must be one that f16 has.
uint32_t to_half(float value) {
  const auto bits = std::bit_cast<uint32_t>(value / half_scale);
  return (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff);
}

float round_to(double value, const Traits& to, Rounding rounding) {
  if (value == 0 || std::isinf(value)) return static_cast<float>(value);
  const double unit = std::ldexp(1, std::max(std::ilogb(value), 1 - to.max_exponent) - to.fraction_bits);
  const double rounded = round_to_integer(value / unit, rounding) * unit;
  const double largest = std::ldexp(2 - std::ldexp(1, -to.fraction_bits), to.max_exponent);
  if (std::abs(rounded) <= largest) return static_cast<float>(rounded);
  const bool inwards = rounding == Rounding::zero || rounding == (value > 0 ? Rounding::down : Rounding::up);
  return static_cast<float>(std::copysign(inwards ? largest : HUGE_VAL, value));
}

}  // namespace

Format format_of(std::string_view type) {
  if (type.ends_with("x2")) type.remove_suffix(2);
  return static_cast<Format>(std::ranges::find(traits, type, &Traits::name) - traits.begin());
}

int bytes_of(Format format) { return traits_of(format).bytes; }

double decode(uint64_t bits, Format format) {
  const auto low = static_cast<uint32_t>(bits);
  switch (format) {
    case Format::f16: return from_half(low);
    case Format::bf16: return std::bit_cast<float>(low << 16);
    case Format::tf32: return std::bit_cast<float>(low & ~0x1fffU);
    case Format::f32: return std::bit_cast<float>(low);
    case Format::f64: return std::bit_cast<double>(bits);
    case Format::s8: return static_cast<int8_t>(low);
    case Format::u8: return static_cast<uint8_t>(low);
    case Format::s32: break;
  }
  return static_cast<int32_t>(low);
}

double round_to_integer(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest_even: return std::nearbyint(value);
    case Rounding::nearest_away: return std::round(value);
    case Rounding::zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: break;
  }
  return std::ceil(value);
}

uint64_t encode(double value, Format format, Rounding rounding) {
  if (format == Format::f64) return std::bit_cast<uint64_t>(value);
  if (format == Format::s32) return static_cast<uint32_t>(static_cast<int64_t>(value));
  if (std::isnan(value)) return bytes_of(format) == 2 ? 0x7fff : 0x7fffffff;
  const bool host_rounds = format == Format::f32 && rounding == Rounding::nearest_even;
  const float rounded =
      host_rounds ? static_cast<float>(value) : round_to(value, traits_of(format), rounding);
  if (format == Format::f16) return to_half(rounded);
  return std::bit_cast<uint32_t>(rounded) >> (format == Format::bf16 ? 16 : 0);
}

}  // namespace emu
