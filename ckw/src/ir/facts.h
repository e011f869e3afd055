// What is known of an integer: an interval and a congruence. For a vector, of every lane.
#pragma once

#include <cstdint>
#include <limits>

namespace ckw {

struct Facts {
  /// The ends of int64 stand for "unbounded".
  std::int64_t min = std::numeric_limits<std::int64_t>::min();
  std::int64_t max = std::numeric_limits<std::int64_t>::max();
  /// The value is `remainder` plus a multiple of `modulus`; a modulus of 0 makes it exactly `remainder`.
  std::int64_t modulus = 1;
  std::int64_t remainder = 0;

  [[nodiscard]] bool multiple_of(std::int64_t n) const { return modulus % n == 0 && remainder % n == 0; }
};

}  // namespace ckw
