// Ranges, rounding and casts.
#include "fuzz/element.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/carriers.h"
#include "support/float_format.h"

namespace ckw::fuzz {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

bool before(double a, double b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }

long double to_whole(long double value, Rounding mode) {
  switch (mode) {
    case Rounding::toward_zero: return std::trunc(value);
    case Rounding::up: return std::ceil(value);
    case Rounding::down: return std::floor(value);
    default: return std::rint(value);
  }
}

bool is_negative(Wide value, DType type) { return value < 0 && type != u128; }

/// Keeps 64 bits, of which the last says whether any were lost, so that a second rounding is still right.
long double to_real(Wide value, DType type) {
  const bool negative = is_negative(value, type);
  UnsignedWide magnitude = negative ? -static_cast<UnsignedWide>(value) : value;
  int shift = 0;
  for (; (magnitude >> 64) != 0; ++shift) magnitude = (magnitude >> 1) | (magnitude & 1);
  const long double real = std::ldexp(static_cast<long double>(static_cast<std::uint64_t>(magnitude)), shift);
  return negative ? -real : real;
}

/// Without the sign.
int value_bits(DType type) { return (type == idx ? 32 : bit_size(type)) - (is_signed(type) ? 1 : 0); }
UnsignedWide greatest(DType type) { return ~UnsignedWide{0} >> (128 - value_bits(type)); }
Wide least(DType type) { return is_signed(type) ? ~greatest(type) : 0; }

Wide saturated(Wide value, DType from, DType to) {
  if (is_negative(value, from)) return std::max(value, least(to));
  return std::min<UnsignedWide>(value, greatest(to));
}

Wide float_to_integer(double value, DType to, Rounding mode) {
  if (std::isnan(value)) return 0;
  const long double whole = to_whole(value, mode == Rounding::standard ? Rounding::toward_zero : mode);
  if (whole <= static_cast<long double>(least(to))) return least(to);
  if (whole >= std::ldexp(1.0L, value_bits(to))) return greatest(to);
  return whole < 0 ? static_cast<Wide>(whole) : static_cast<UnsignedWide>(whole);
}

Element float_to(double value, DType to, Rounding mode) {
  if (to == boolean) return Element::whole(value != 0 ? 1 : 0, to);
  if (is_float(to)) return Element::exactly(rounded(value, to, mode));
  return Element::whole(float_to_integer(value, to, mode), to);
}

}  // namespace

Element Element::whole(Wide value, DType type) {
  if (type == idx && value != static_cast<std::int32_t>(value)) return unknown();
  const int unused = 128 - (type == boolean ? 1 : bit_size(type));
  const UnsignedWide top = static_cast<UnsignedWide>(value) << unused;
  return {.integer = is_signed(type) ? static_cast<Wide>(top) >> unused : static_cast<Wide>(top >> unused),
          .state = State::known};
}

Element Element::between(double low, double high) {
  const bool sound =
      low == high || (std::isnan(low) ? std::isnan(high) : std::isfinite(low) && std::isfinite(high));
  return sound ? Element{0, low, high, State::known} : unknown();
}

Element Element::of(Number number, DType type) {
  if (number.type() == f64) return convert(exactly(number.real()), f64, type);
  return convert(whole(number.integer(), number.type()), number.type(), type);
}

bool Element::exact() const { return known() && !before(low, high); }

bool Element::allows(const Element& value) const {
  if (!known()) return true;
  return integer == value.integer && std::isnan(low) == std::isnan(value.low) && !before(value.low, low) &&
         !before(high, value.low);
}

std::string to_string(const Element& element, DType type) {
  if (type == u128) return fmt::format("{}", static_cast<UnsignedWide>(element.integer));
  if (!is_float(type)) return fmt::format("{}", element.integer);
  return element.exact() ? fmt::format("{}", element.low)
                         : fmt::format("{} to {}", element.low, element.high);
}

Element either(const Element& a, const Element& b) {
  if (!a.known() || !b.known() || a.integer != b.integer || std::isnan(a.low) != std::isnan(b.low))
    return Element::unknown();
  Element both = Element::between(std::min(a.low, b.low, before), std::max(a.high, b.high, before));
  both.integer = a.integer;
  return both;
}

double rounded(long double value, DType type, Rounding mode) {
  if (value == 0 || std::isnan(value) || (std::isinf(value) && !is_fp8(type)))
    return static_cast<double>(value);
  const ckw::test::FloatFormat format = ckw::test::float_format(type);
  if (std::isfinite(value)) {
    const int unit = std::max(std::ilogb(value), format.least_exponent) - format.bits + 1;
    value = std::ldexp(to_whole(std::ldexp(value, -unit), mode), unit);
  }
  if (std::fabs(value) <= format.greatest) return static_cast<double>(value);
  const bool inward = mode == Rounding::toward_zero || mode == (value < 0 ? Rounding::up : Rounding::down);
  const double magnitude = inward || is_fp8(type) ? format.greatest : infinity;
  return value < 0 ? -magnitude : magnitude;
}

Element convert(const Element& x, DType from, DType to, CastOptions options) {
  if (!x.known() || from == to) return x;
  if (is_float(from)) {
    // All other casts keep the order, so the ends of the range decide.
    if (to == boolean && x.low < 0 && x.high > 0) return Element::unknown();
    const Element first = float_to(x.low, to, options.rounding);
    return x.exact() ? first : either(first, float_to(x.high, to, options.rounding));
  }
  if (to == boolean) return Element::whole(x.integer != 0 ? 1 : 0, to);
  if (is_float(to)) return Element::exactly(rounded(to_real(x.integer, from), to, options.rounding));
  return Element::whole(options.saturate ? saturated(x.integer, from, to) : x.integer, to);
}

Element reinterpret(const Element& x, DType from, DType to) {
  // Number would saturate the infinity of an 8-bit float.
  if (!x.exact() || std::isnan(x.low) || (is_fp8(from) && std::isinf(x.low))) return Element::unknown();
  const Wide bits = is_float(from) ? Number(x.low).to_bits(from) : x.integer;
  if (!is_float(to)) return Element::whole(bits, to);
  return Element::exactly(Number::from_bits(to, static_cast<std::uint64_t>(bits)).real());
}

}  // namespace ckw::fuzz
