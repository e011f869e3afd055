#include "ckw/number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/carriers.h"
#include "core/fail.h"

namespace ckw {
namespace {

// Holds every 64-bit integer and every double, so that a conversion rounds only once.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

Exact exact(const Number& number) {
  if (number.type() == f64) return number.real();
  if (number.type() == u64) return static_cast<Exact>(static_cast<std::uint64_t>(number.integer()));
  return static_cast<Exact>(number.integer());
}

/// A float of 8 or 16 bits, for which C++20 has no type.
class NarrowFloat {
 public:
  explicit NarrowFloat(DType type)
      : type_(type),
        sign_(std::uint64_t{1} << (bit_size(type) - 1)),
        fraction_bits_(bit_size(type) - 1 - exponent_bits(type)),
        min_exponent_(2 - (1 << (exponent_bits(type) - 1))) {}

  /// The bits of the greatest finite value. Of its top exponent, f8e4m3 gives up only one code, for NaN.
  [[nodiscard]] std::uint64_t greatest() const { return type_ == f8e4m3 ? sign_ - 2 : sign_ - one() - 1; }

  [[nodiscard]] std::uint64_t encode(Exact value) const {
    return (std::signbit(value) ? sign_ : 0) | encode_magnitude(std::fabs(value));
  }

  [[nodiscard]] double decode(std::uint64_t bits) const {
    return std::copysign(decode_magnitude(bits & (sign_ - 1)), (bits & sign_) != 0 ? -1.0 : 1.0);
  }

 private:
  static int exponent_bits(DType type) {
    if (type == bf16) return 8;
    return type == f8e4m3 ? 4 : 5;
  }

  /// The implicit leading bit.
  [[nodiscard]] std::uint64_t one() const { return std::uint64_t{1} << fraction_bits_; }

  [[nodiscard]] std::uint64_t encode_magnitude(Exact value) const {
    if (std::isnan(value)) return is_fp8(type_) ? sign_ - 1 : (greatest() + 1) | (one() / 2);
    const std::uint64_t overflow = is_fp8(type_) ? greatest() : greatest() + 1;
    if (std::isinf(value)) return overflow;
    if (value == 0) return 0;
    const int exponent = std::max(std::ilogb(value), min_exponent_);
    const Exact scaled = std::ldexp(value, fraction_bits_ - exponent);
    // Unlike rint, remainder rounds to nearest even whatever the caller's rounding mode.
    const auto significand = static_cast<std::uint64_t>(scaled - std::remainder(scaled, Exact{1}));
    // The leading bit, and a carry out of the rounding, add to the exponent field.
    return std::min((static_cast<std::uint64_t>(exponent - min_exponent_) * one()) + significand, overflow);
  }

  [[nodiscard]] double decode_magnitude(std::uint64_t bits) const {
    if (bits == greatest() + 1 && type_ != f8e4m3) return std::numeric_limits<double>::infinity();
    if (bits > greatest()) return std::numeric_limits<double>::quiet_NaN();
    const auto field = static_cast<int>(bits >> fraction_bits_);
    const std::uint64_t significand = (bits & (one() - 1)) | (field > 0 ? one() : 0);
    return std::ldexp(static_cast<double>(significand),
                      std::max(field - 1, 0) + min_exponent_ - fraction_bits_);
  }

  DType type_;
  std::uint64_t sign_;
  int fraction_bits_;
  int min_exponent_;
};

int unused_bits(DType type) { return std::max(64 - bit_size(type), 0); }

std::uint64_t all_ones(DType type) { return ~std::uint64_t{0} >> unused_bits(type); }

}  // namespace

double Number::real() const { return type_ == f64 ? real_ : static_cast<double>(exact(*this)); }

bool Number::fits(DType type) const {
  if (is_float(type)) return true;
  if (type_ == f64 && std::trunc(real_) != real_) return false;
  const DType range = type == idx ? i64 : type;
  const Exact value = exact(*this);
  return exact(lowest(range)) <= value && value <= exact(highest(range));
}

std::uint64_t Number::to_bits(DType type) const {
  switch (type) {
    case f8e4m3:
    case f8e5m2:
    case f16:
    case bf16: return NarrowFloat(type).encode(exact(*this));
    case f32: return std::bit_cast<std::uint32_t>(static_cast<float>(exact(*this)));
    case f64: return std::bit_cast<std::uint64_t>(real());
    default: break;
  }
  ensure(fits(type), "a number was converted to a type that cannot hold it");
  if (type_ != f64) return static_cast<std::uint64_t>(integer_) & all_ones(type);
  if (real_ >= 0) return static_cast<std::uint64_t>(real_);
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(real_)) & all_ones(type);
}

Number Number::from_bits(DType type, std::uint64_t bits) {
  bits &= all_ones(type);
  switch (type) {
    case boolean: return bits != 0;
    case f8e4m3:
    case f8e5m2:
    case f16:
    case bf16: return NarrowFloat(type).decode(bits);
    case f32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case f64: return std::bit_cast<double>(bits);
    default: break;
  }
  if (!is_signed(type)) return bits;
  const int unused = unused_bits(type);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

std::string to_string(Number number) {
  switch (number.type()) {
    case boolean: return number.integer() != 0 ? "true" : "false";
    case u64: return fmt::format("{}", static_cast<std::uint64_t>(number.integer()));
    case f64: return fmt::format("{}", number.real());
    default: return fmt::format("{}", number.integer());
  }
}

Number lowest(DType type) {
  if (is_float(type)) return -highest(type).real();
  if (type == i128) return lowest(i64);
  return is_signed(type) ? Number(-highest(type).integer() - 1) : Number::from_bits(type, 0);
}

Number highest(DType type) {
  switch (type) {
    case f8e4m3:
    case f8e5m2:
    case f16:
    case bf16: return Number::from_bits(type, NarrowFloat(type).greatest());
    case f32: return std::numeric_limits<float>::max();
    case f64: return std::numeric_limits<double>::max();
    case idx: return highest(i32);
    case i128: return highest(u64);
    default: return Number::from_bits(type, all_ones(type) >> (is_signed(type) ? 1 : 0));
  }
}

}  // namespace ckw
