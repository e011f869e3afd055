// The comparisons that array.h declares.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "support/array.h"

namespace ckw::test {
namespace {

/// The distance between neighbouring values of `dtype` around `value`.
double spacing(DType dtype, double value) {
  if (!is_float(dtype)) return 1;
  const auto number = [&](std::uint64_t bits) { return Number::from_bits(dtype, bits).real(); };
  const std::uint64_t top = highest(dtype).to_bits(dtype);
  std::uint64_t above = std::min(Number(std::abs(value)).to_bits(dtype), top);
  if (number(above) <= std::abs(value) && above < top) ++above;
  return number(above) - number(above - 1);
}

bool matches(const Array& array, std::int64_t flat, const Number& expected, const Tolerance& tolerance) {
  const DType dtype = array.dtype();
  const double got = array[flat];
  const double wanted = expected.real();
  if (is_float(dtype) && array.is_poison(flat)) return false;
  if (dtype == boolean && array.bits(flat) > 1) return false;
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) && std::isnan(wanted);
  if (expected.fits(dtype) && expected.to_bits(dtype) == array.bits(flat)) return true;

  if (got == 0 && Number::from_bits(dtype, is_float(dtype) ? expected.to_bits(dtype) : 1).real() == 0) {
    return !tolerance.signed_zeros;
  }
  if (std::isinf(got) || std::isinf(wanted)) return false;
  const double allowed = tolerance.absolute + (tolerance.relative * std::abs(wanted)) +
                         (tolerance.ulps * spacing(dtype, wanted));
  // Large integers that differ can be equal as doubles.
  return allowed > 0 && std::abs(got - wanted) <= allowed;
}

std::string describe_mismatch(const Array& array, std::int64_t flat, const Number& expected) {
  Dims index = array.dims();
  std::int64_t rest = flat;
  for (std::size_t axis = index.size(); axis-- > 0;) {
    const std::int64_t dim = index[axis];
    index[axis] = rest % dim;
    rest /= dim;
  }
  return fmt::format("\n  [{}] is {} ({:#x}{}), expected {}", fmt::join(index, ", "),
                     to_string(array.number(flat)), array.bits(flat),
                     array.is_poison(flat) ? ", poison: unwritten, or read from a gap" : "",
                     to_string(expected));
}

}  // namespace

Expected::Expected(std::initializer_list<Number> values) : Expected(std::vector<Number>(values)) {}

Expected::Expected(std::vector<Number> values) : size(std::ssize(values)) {
  value_at = [list = std::move(values)](std::int64_t flat) { return list[flat]; };
}

Expected::Expected(std::vector<double> values)
    : Expected(std::vector<Number>(values.begin(), values.end())) {}

Expected::Expected(const Array& array)
    : value_at([array](std::int64_t flat) { return array.number(flat); }), size(array.size()) {}

testing::AssertionResult equals(const Array& actual, const Expected& expected) {
  return near(actual, expected, {.signed_zeros = true});
}

testing::AssertionResult near(const Array& actual, const Expected& expected, const Tolerance& tolerance) {
  if (expected.size >= 0 && expected.size != actual.size()) {
    return testing::AssertionFailure()
           << to_string(actual.desc()) << " is compared with " << expected.size << " values";
  }
  constexpr int most_shown = 8;
  std::int64_t wrong = 0;
  std::string shown;
  for (std::int64_t flat = 0; flat < actual.size(); ++flat) {
    const Number wanted = expected.value_at(flat);
    if (matches(actual, flat, wanted, tolerance)) continue;
    if (++wrong <= most_shown) shown += describe_mismatch(actual, flat, wanted);
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format("{} of the {} elements of {} are wrong:{}", wrong,
                                                    actual.size(), to_string(actual.desc()), shown);
}

}  // namespace ckw::test
