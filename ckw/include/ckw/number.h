// A number on the host: a literal in a kernel, or a scalar argument at launch.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "ckw/dtype.h"

namespace ckw {

/// Holds any C++ arithmetic value exactly.
class Number {
 public:
  Number() = default;
  template <std::same_as<bool> T>
  Number(T value) : type_(boolean), integer_(value ? 1 : 0) {}
  template <std::signed_integral T>
  Number(T value) : integer_(value) {}
  template <std::unsigned_integral T>
    requires(!std::same_as<T, bool>)
  Number(T value) : type_(u64), integer_(static_cast<std::int64_t>(value)) {}
  template <std::floating_point T>
  Number(T value) : type_(f64), real_(static_cast<double>(value)) {}

  /// One of boolean, i64, u64 and f64.
  [[nodiscard]] DType type() const { return type_; }
  /// The bits of an integer or boolean; 0 for a float.
  [[nodiscard]] std::int64_t integer() const { return integer_; }
  [[nodiscard]] double real() const;

  /// Whether `type` can take it: any number for a float type, a whole number in range otherwise.
  /// The range of a 128-bit type ends, for a Number, with those of i64 and u64.
  [[nodiscard]] bool fits(DType type) const;

  /// Its representation as `type`, in the low bytes. Floats round to nearest even. Needs `fits(type)`.
  /// The 8-bit floats saturate. Of a 128-bit type, the bits are the low word.
  [[nodiscard]] std::uint64_t to_bits(DType type) const;
  [[nodiscard]] static Number from_bits(DType type, std::uint64_t bits);

 private:
  DType type_ = i64;
  std::int64_t integer_ = 0;
  double real_ = 0;
};

[[nodiscard]] std::string to_string(Number number);

/// The least and the greatest finite value of a type. For `idx`, those of i32; for a 128-bit type, the
/// least and the greatest that a Number can hold.
[[nodiscard]] Number lowest(DType type);
[[nodiscard]] Number highest(DType type);

}  // namespace ckw
