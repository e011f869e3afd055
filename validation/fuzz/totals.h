// Float sums and products that a device may take in any order.
#pragma once

#include <limits>

#include "fuzz/element.h"

namespace ckw::fuzz {

/// Exact if every partial sum is, and otherwise within the bound that holds for every order.
class FloatSum {
 public:
  explicit FloatSum(DType type) : type_(type) {}

  /// Adds `a * b`, which may or may not be rounded first.
  void add(const Element& a, const Element& b = Element::exactly(1));
  [[nodiscard]] Element total() const;

 private:
  DType type_;
  int terms_ = 0;
  bool known_ = true;
  long double sum_ = 0;
  /// The sum of the terms that are infinite or NaN.
  double wild_ = 0;
  long double magnitude_ = 0;
  /// How far the terms' own ranges reach.
  long double spread_ = 0;
  /// Every term is a multiple of 2 to this power.
  int unit_ = std::numeric_limits<int>::max() / 2;
};

/// Unknown if some order could overflow or underflow.
class FloatProduct {
 public:
  explicit FloatProduct(DType type) : type_(type) {}

  void multiply(const Element& x);
  [[nodiscard]] Element total() const;

 private:
  DType type_;
  int terms_ = 0;
  bool known_ = true;
  long double product_ = 1;
  /// No partial product needs more significant bits than this, or an exponent further from 0.
  int bits_ = 1;
  int exponents_ = 0;
};

}  // namespace ckw::fuzz
