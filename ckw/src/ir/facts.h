// What is known of an integer: an interval and a congruence. For a vector, of every lane.
#pragma once

#include <cstdint>
#include <limits>

#include "ckw/dtype.h"
#include "ir/opcode.h"

namespace ckw {

struct Facts {
  /// The ends of int64 stand for "unbounded".
  std::int64_t min = std::numeric_limits<std::int64_t>::min();
  std::int64_t max = std::numeric_limits<std::int64_t>::max();
  /// The value is `remainder` plus a multiple of `modulus`; a modulus of 0 makes it exactly `remainder`.
  std::int64_t modulus = 1;
  std::int64_t remainder = 0;

  [[nodiscard]] bool multiple_of(std::int64_t n) const { return modulus % n == 0 && remainder % n == 0; }
  [[nodiscard]] bool within(std::int64_t low, std::int64_t high) const { return min >= low && max <= high; }

  [[nodiscard]] static Facts exactly(std::int64_t value) { return {value, value, 0, value}; }
  /// Every value of a type. The facts of a u64 describe its bits read as an i64.
  [[nodiscard]] static Facts of_type(DType dtype);
};

/// What holds of a value of which both hold.
[[nodiscard]] Facts intersect(const Facts& a, const Facts& b);
/// What holds of a value of which either holds.
[[nodiscard]] Facts unite(const Facts& a, const Facts& b);

/// Of an operation's result in `dtype`: `idx` never overflows, the others wrap. A unary one ignores `b`.
[[nodiscard]] Facts result_facts(Opcode opcode, DType dtype, const Facts& a, const Facts& b);
/// Of an integer after conversion to `dtype`.
[[nodiscard]] Facts converted_facts(const Facts& a, DType dtype);

/// The remainder in [0, m), for m > 0.
[[nodiscard]] inline std::int64_t modulo(std::int64_t value, std::int64_t m) {
  const std::int64_t rest = value % m;
  return rest < 0 ? rest + m : rest;
}

}  // namespace ckw
