// One element in the interpreter: all the values that docs/semantics.md lets a device give for it.
//
// An integer has one value. A float has a range, in which -0 comes before +0, so a sum in any order or a
// maths function within its error bound is still checked. Where not even that is specified, as for the sign
// of a NaN, the element is unknown and matches anything.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "ckw/elementwise.h"
#include "ir/opcode.h"

namespace ckw::fuzz {

using Wide = __int128;
using UnsignedWide = unsigned __int128;

struct Element {
  enum class State : std::uint8_t { missing, unknown, known };

  /// A u128 is held as its bits.
  Wide integer = 0;
  /// Both are NaN, or neither.
  double low = 0;
  double high = 0;
  State state = State::missing;

  [[nodiscard]] static Element unknown() { return {.state = State::unknown}; }
  [[nodiscard]] static Element exactly(double value) { return {0, value, value, State::known}; }
  /// Wraps. An `idx` past 32 bits is unknown, since its width is not fixed.
  [[nodiscard]] static Element whole(Wide value, DType type);
  /// Unknown if only one end is infinite or NaN.
  [[nodiscard]] static Element between(double low, double high);
  /// Rounds to nearest even.
  [[nodiscard]] static Element of(Number number, DType type);

  [[nodiscard]] bool known() const { return state == State::known; }
  /// Whether it has a single value.
  [[nodiscard]] bool exact() const;
  [[nodiscard]] bool allows(const Element& value) const;
};

[[nodiscard]] std::string to_string(const Element& element, DType type);

/// The least range that has the values of both.
[[nodiscard]] Element either(const Element& a, const Element& b);

[[nodiscard]] double rounded(long double value, DType type, Rounding mode = Rounding::nearest_even);

[[nodiscard]] Element convert(const Element& x, DType from, DType to, CastOptions options = {});
[[nodiscard]] Element reinterpret(const Element& x, DType from, DType to);
/// `type` is that of the last operand.
[[nodiscard]] Element apply(Opcode opcode, DType type, std::span<const Element> operands);

}  // namespace ckw::fuzz
