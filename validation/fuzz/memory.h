// A tensor in the interpreter: its elements in row-major order, whatever its layout.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ckw/border.h"
#include "fuzz/element.h"

namespace ckw::fuzz {

/// Who makes an access. Groups run in any order, and so do the elements of one op.
struct Turn {
  std::int64_t group = -1;
  std::int64_t step = -1;
};

class Memory {
 public:
  Memory(std::vector<std::int64_t> dims, std::vector<Element> elements);

  [[nodiscard]] std::int64_t dim(int axis) const { return dims_[axis]; }
  [[nodiscard]] std::int64_t size() const { return std::ssize(elements_); }
  [[nodiscard]] const Element& operator[](std::int64_t flat) const { return elements_[flat]; }
  [[nodiscard]] bool written(std::int64_t flat) const { return writers_[flat].step >= 0; }

  /// The element at these known coordinates, if there is one.
  [[nodiscard]] std::optional<std::int64_t> find(std::span<const Element> coordinates,
                                                 const Borders& border) const;

  /// Of writes in no fixed order, any one may be kept.
  void write(std::int64_t flat, const Element& value, Turn turn);
  /// For an atomic whose result is the same in any order.
  void update(std::int64_t flat, const Element& value, Turn turn);
  /// After a write to an unknown place.
  void forget();

 private:
  std::vector<std::int64_t> dims_;
  std::vector<Element> elements_;
  std::vector<Turn> writers_;
};

/// What is passed for one parameter: a tensor, a scalar as one of rank 0, or a batch's samples.
using Tensors = std::vector<Memory>;

}  // namespace ckw::fuzz
