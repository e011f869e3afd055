#include "ir/facts.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ckw {
namespace {

__extension__ using Wide = __int128;

/// Larger moduli are forgotten, so that the product of two fits in 64 bits.
constexpr std::int64_t max_modulus = std::int64_t{1} << 30;

struct Congruence {
  std::int64_t modulus = 1;
  std::int64_t remainder = 0;
};

Wide magnitude(Wide value) { return value < 0 ? -value : value; }

/// The greatest power of two, up to `max_modulus`, that divides the value.
std::int64_t power_in(Wide value) {
  return std::int64_t{1} << std::countr_zero(static_cast<std::uint64_t>(value | max_modulus));
}

std::int64_t small_divisor(Wide value) {
  const Wide size = magnitude(value);
  return size <= max_modulus ? static_cast<std::int64_t>(size) : power_in(size);
}

Congruence congruence(std::int64_t modulus, Wide remainder) {
  if (modulus <= 1) return {};
  if ((modulus & (modulus - 1)) == 0) return {modulus, static_cast<std::int64_t>(remainder & (modulus - 1))};
  return {modulus, modulo(static_cast<std::int64_t>(remainder % modulus), modulus)};
}

std::int64_t common(Wide a, Wide b) {
  return a == 1 || b == 1 ? 1 : std::gcd(small_divisor(a), small_divisor(b));
}

/// Moves the ends of the interval onto the congruence. Unbounded ends stay so.
Facts tighten(std::int64_t min, std::int64_t max, Congruence c) {
  if (c.modulus > 1) {
    const Facts all;
    const Wide low =
        Wide{min} + (min == all.min ? 0 : congruence(c.modulus, Wide{c.remainder} - min).remainder);
    const Wide high =
        Wide{max} - (max == all.max ? 0 : congruence(c.modulus, Wide{max} - c.remainder).remainder);
    if (low <= high) {
      min = static_cast<std::int64_t>(low);
      max = static_cast<std::int64_t>(high);
    }
  }
  // An empty interval belongs to code that never runs, where any value will do.
  if (min >= max) return Facts::exactly(min);
  return {min, max, c.modulus, c.remainder};
}

/// From the exact result, which may lie outside the type.
Facts fit(Wide min, Wide max, Congruence c, DType dtype) {
  const Facts range = Facts::of_type(dtype);
  if (dtype == idx || (min >= range.min && max <= range.max)) {
    return tighten(static_cast<std::int64_t>(std::clamp<Wide>(min, range.min, range.max)),
                   static_cast<std::int64_t>(std::clamp<Wide>(max, range.min, range.max)), c);
  }
  const std::int64_t survives = small_divisor(Wide{range.max} - range.min + 1);
  return tighten(range.min, range.max, congruence(std::min(power_in(c.modulus), survives), c.remainder));
}

Facts sum(const Facts& a, const Facts& b, DType dtype) {
  return fit(Wide{a.min} + b.min, Wide{a.max} + b.max,
             congruence(common(a.modulus, b.modulus), Wide{a.remainder} + b.remainder), dtype);
}

Facts difference(const Facts& a, const Facts& b, DType dtype) {
  return fit(Wide{a.min} - b.max, Wide{a.max} - b.min,
             congruence(common(a.modulus, b.modulus), Wide{a.remainder} - b.remainder), dtype);
}

Facts product(const Facts& a, const Facts& b, DType dtype) {
  const auto [min, max] =
      std::minmax({Wide{a.min} * b.min, Wide{a.min} * b.max, Wide{a.max} * b.min, Wide{a.max} * b.max});
  const std::int64_t modulus = common(common(Wide{a.modulus} * b.modulus, Wide{a.modulus} * b.remainder),
                                      Wide{b.modulus} * a.remainder);
  return fit(min, max, congruence(modulus, Wide{a.remainder} * b.remainder), dtype);
}

Facts quotient(const Facts& a, const Facts& b, DType dtype) {
  if (b.min < 0 || b.max == 0) return Facts::of_type(dtype);
  const std::int64_t least = std::max<std::int64_t>(b.min, 1);
  Congruence c;
  if (b.min == b.max && a.modulus > 0 && a.modulus % least == 0) {
    const std::int64_t remainder = modulo(a.remainder, a.modulus);
    if (a.min >= 0 || remainder % least == 0) c = congruence(a.modulus / least, remainder / least);
  }
  return tighten(a.min / (a.min < 0 ? least : b.max), a.max / (a.max < 0 ? b.max : least), c);
}

Facts rest(const Facts& a, const Facts& b, DType dtype) {
  if (b.min < 0 || b.max == 0) return Facts::of_type(dtype);
  return tighten(std::clamp<std::int64_t>(a.min, 1 - b.max, 0), std::clamp<std::int64_t>(a.max, 0, b.max - 1),
                 congruence(common(a.modulus, common(b.modulus, b.remainder)), a.remainder));
}

Facts shifted_left(const Facts& a, const Facts& b, DType dtype) {
  if (b.min != b.max || !b.within(0, 62)) return Facts::of_type(dtype);
  return product(a, Facts::exactly(std::int64_t{1} << b.min), dtype);
}

Facts shifted_right(const Facts& a, const Facts& b, DType dtype) {
  if (!b.within(0, 63)) return Facts::of_type(dtype);
  return tighten(a.min >> (a.min < 0 ? b.min : b.max), a.max >> (a.max < 0 ? b.max : b.min), {});
}

std::int64_t low_zeros(const Facts& a) { return power_in(a.modulus | a.remainder); }

Facts masked(const Facts& a, const Facts& b, DType dtype) {
  const Congruence c = congruence(std::max(low_zeros(a), low_zeros(b)), 0);
  const Facts range = Facts::of_type(dtype);
  if (a.min < 0 && b.min < 0) return tighten(range.min, range.max, c);
  return tighten(0, std::min(a.min < 0 ? range.max : a.max, b.min < 0 ? range.max : b.max), c);
}

Facts merged(const Facts& a, const Facts& b, DType dtype) {
  if (a.min < 0 || b.min < 0) return Facts::of_type(dtype);
  const std::uint64_t top = std::uint64_t{1} << std::bit_width(static_cast<std::uint64_t>(a.max | b.max));
  return tighten(0, static_cast<std::int64_t>(top - 1), congruence(std::min(low_zeros(a), low_zeros(b)), 0));
}

Congruence either(const Facts& a, const Facts& b) {
  return congruence(common(common(a.modulus, b.modulus), Wide{a.remainder} - b.remainder), a.remainder);
}

template <typename T>
Facts range_of() {
  return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
}

}  // namespace

Facts Facts::of_type(DType dtype) {
  switch (dtype) {
    case boolean: return {0, 1};
    case i8: return range_of<std::int8_t>();
    case i16: return range_of<std::int16_t>();
    case i32: return range_of<std::int32_t>();
    case u8: return range_of<std::uint8_t>();
    case u16: return range_of<std::uint16_t>();
    case u32: return range_of<std::uint32_t>();
    default: return {};
  }
}

Facts intersect(const Facts& a, const Facts& b) {
  if (a.modulus == 0) return Facts::exactly(a.remainder);
  if (b.modulus == 0) return Facts::exactly(b.remainder);
  const Facts& finer = a.modulus >= b.modulus ? a : b;
  return tighten(std::max(a.min, b.min), std::min(a.max, b.max),
                 congruence(small_divisor(finer.modulus), finer.remainder));
}

Facts unite(const Facts& a, const Facts& b) {
  return tighten(std::min(a.min, b.min), std::max(a.max, b.max), either(a, b));
}

Facts converted_facts(const Facts& a, DType dtype) {
  return fit(a.min, a.max, congruence(a.modulus == 0 ? max_modulus : a.modulus, a.remainder), dtype);
}

Facts result_facts(Opcode opcode, DType dtype, const Facts& a, const Facts& b) {
  switch (opcode) {
    case Opcode::add: return sum(a, b, dtype);
    case Opcode::sub: return difference(a, b, dtype);
    case Opcode::mul: return product(a, b, dtype);
    case Opcode::neg: return difference(Facts::exactly(0), a, dtype);
    case Opcode::shl: return shifted_left(a, b, dtype);
    case Opcode::bit_and: return masked(a, b, dtype);
    case Opcode::bit_or:
    case Opcode::bit_xor: return merged(a, b, dtype);
    case Opcode::popcount:
    case Opcode::clz: return {0, std::int64_t{8} * size_of(dtype)};
    default: break;
  }
  // The rest depend on order, which a u64 with its top bit set does not share with an i64.
  if (dtype == u64 && (a.min < 0 || b.min < 0)) return {};
  switch (opcode) {
    case Opcode::div: return quotient(a, b, dtype);
    case Opcode::rem: return rest(a, b, dtype);
    case Opcode::shr: return shifted_right(a, b, dtype);
    case Opcode::min: return tighten(std::min(a.min, b.min), std::min(a.max, b.max), either(a, b));
    case Opcode::max: return tighten(std::max(a.min, b.min), std::max(a.max, b.max), either(a, b));
    default: return Facts::of_type(dtype);
  }
}

}  // namespace ckw
