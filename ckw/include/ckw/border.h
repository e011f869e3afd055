// What an access does at a position outside its tensor.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "ckw/error.h"
#include "ckw/tensor_desc.h"

namespace ckw {

enum class Border : std::uint8_t {
  /// As `constant`, but a launch is refused if the host can see that a span's limit is past the tensor's dim.
  checked,
  /// A load gives `fill` and a store does nothing.
  constant,
  /// As `constant`, but where a span runs past the end, a load's elements are missing.
  skip,
  /// The author guarantees that there is no such position.
  unchecked,

  // These are for loads, at any distance. They give `fill` only if the axis is empty.
  replicate,   ///< a a | a b c d | d d
  reflect,     ///< b a | a b c d | d c
  wrap,        ///< c d | a b c d | a b
  reflect101,  ///< c b | a b c d | c b
};

/// One rule for all axes, or a list with one for each.
class Borders {
 public:
  Borders(Border all = Border::checked) { rules_.fill(all); }
  Borders(std::initializer_list<Border> each, Where where = Where::current());

  [[nodiscard]] Border operator[](int axis) const { return rules_[axis]; }
  [[nodiscard]] bool suits_rank(int rank) const { return listed_ < 0 || listed_ == rank; }
  /// Whether the rule of this axis, or of any, moves positions into the tensor.
  [[nodiscard]] bool remaps(int axis) const { return rules_[axis] >= Border::replicate; }
  [[nodiscard]] bool remaps() const;

  friend bool operator==(const Borders&, const Borders&) = default;

 private:
  std::array<Border, max_tensor_rank> rules_{};
  int listed_ = -1;
};

}  // namespace ckw
