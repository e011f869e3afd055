#include "fuzz/random.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace ckw::fuzz {

std::vector<int> Random::order(int count) {
  std::vector<int> result(count);
  std::iota(result.begin(), result.end(), 0);
  for (int i = 1; i < count; ++i) std::swap(result[i], result[below(i + 1)]);
  return result;
}

int Random::divisor(int n) {
  std::vector<int> divisors;
  for (int candidate = 1; candidate <= n; ++candidate) {
    if (n % candidate == 0) divisors.push_back(candidate);
  }
  return pick(divisors);
}

Number Random::tame(DType type) {
  if (type == boolean) return one_in(2);
  if (is_float(type)) return between(-8, 8) / 2.0;
  return between(is_signed(type) ? -4 : 0, 7);
}

Number Random::special(DType type) {
  if (type == boolean || one_in(4)) return tame(type);
  if (one_in(8)) return one_in(2) ? lowest(type) : highest(type);
  if (!is_float(type)) {
    const std::uint64_t power = std::uint64_t{1}
                                << pick({0, 3, 4, 5, 6, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63});
    const std::uint64_t bits = power + between(-1, 1);
    return Number::from_bits(type, one_in(3) ? -bits : bits);
  }
  const double sign = one_in(2) ? -1 : 1;
  if (one_in(2)) {
    return sign *
           pick({0.0, 0.0, 1.0, 0.1, std::numeric_limits<double>::infinity(),
                 std::numeric_limits<double>::quiet_NaN(), 0x1p-149, 0x1p-126, 0x1p-25, 464.0, 65520.0});
  }
  // Next to an integer type's limit, or to a tie of a narrow float.
  const int exponent = pick({0, 3, 7, 8, 15, 16, 23, 31, 32, 63, 64, 127});
  const double scale = 1 + pick({0.0, 0.0, 0.0, -0x1p-24, 0x1p-4, 0x1p-8, 0x3p-8, 0x1p-11, 0x1.00001p-24});
  return sign * (std::ldexp(scale, exponent) + pick({0.0, 0.0, -0.5, 0.5, -1.0}));
}

}  // namespace ckw::fuzz
