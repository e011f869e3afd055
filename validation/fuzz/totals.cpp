#include "fuzz/totals.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/float_format.h"

namespace ckw::fuzz {
namespace {

/// The exponent of the lowest set bit of a finite number that is not zero.
int lowest_bit(double value) {
  int exponent = 0;
  const double fraction = std::frexp(std::fabs(value), &exponent);
  return exponent - 53 + std::countr_zero(static_cast<std::uint64_t>(fraction * 0x1p53));
}

Element around(long double value, long double error, DType type) {
  return Element::between(rounded(value - error, type, Rounding::down),
                          rounded(value + error, type, Rounding::up));
}

}  // namespace

void FloatSum::add(const Element& a, const Element& b) {
  ++terms_;
  const bool wild = !std::isfinite(a.low) || !std::isfinite(b.low);
  const bool ranges = a.low < a.high || b.low < b.high;
  known_ = known_ && a.known() && b.known() && (!wild || !ranges);
  if (wild) {
    wild_ += a.low * b.low;
    return;
  }
  const long double x = a.low;
  const long double y = b.low;
  sum_ += x * y;
  magnitude_ += std::fabs(x * y);
  spread_ += ((a.high - x) * (std::fabs(y) + (b.high - y))) + ((b.high - y) * std::fabs(x));
  if (x * y != 0) unit_ = std::min(unit_, lowest_bit(a.low) + lowest_bit(b.low));
}

Element FloatSum::total() const {
  const ckw::test::FloatFormat format = ckw::test::float_format(type_);
  const long double reach = magnitude_ + spread_;
  if (!known_ || reach > format.greatest / 2) return Element::unknown();
  if (wild_ != 0) return Element::exactly(wild_);
  const int least_unit = format.least_exponent - format.bits + 1;
  if (spread_ == 0 && unit_ >= least_unit && std::ldexp(magnitude_, -unit_) < std::ldexp(1.0L, format.bits))
    return sum_ == 0 ? Element::between(-0.0, 0.0) : Element::exactly(static_cast<double>(sum_));
  // Twice the usual bound, since tensor cores may truncate.
  const long double step = std::ldexp(reach, 1 - format.bits) + std::ldexp(1.0L, least_unit);
  return around(sum_, spread_ + ((terms_ + 1) * step), type_);
}

void FloatProduct::multiply(const Element& x) {
  ++terms_;
  known_ = known_ && x.exact();
  product_ *= x.low;
  if (x.low == 0 || !std::isfinite(x.low)) return;
  const int exponent = std::ilogb(x.low);
  const int bits = exponent - lowest_bit(x.low) + 1;
  bits_ += bits > 1 ? bits : 0;
  exponents_ += std::abs(exponent) + (bits > 1 ? 1 : 0);
}

Element FloatProduct::total() const {
  const ckw::test::FloatFormat format = ckw::test::float_format(type_);
  if (!known_ || exponents_ >= -format.least_exponent) return Element::unknown();
  if (bits_ <= format.bits || product_ == 0 || !std::isfinite(product_))
    return Element::exactly(static_cast<double>(product_));
  return around(product_, terms_ * std::ldexp(std::fabs(product_), 1 - format.bits), type_);
}

}  // namespace ckw::fuzz
