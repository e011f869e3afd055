// Grows a random graph, a move at a time. A move adds a few nodes after one of the values so far.
//
// No expression here draws twice unless it is a braced list, since C++ leaves other orders open.
#pragma once

#include <initializer_list>
#include <random>

#include "graph/case.h"

namespace ckw::graph::test {

class Grower {
 public:
  explicit Grower(unsigned seed) : case_(seed), random_(seed) {}

  [[nodiscard]] Case grow();

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }
  bool one_in(int count) { return pick(count) == 0; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[pick(static_cast<int>(choices.size()))];
  }

  [[nodiscard]] Value node(const char* op, const Values& inputs, const Attributes& attributes = {}) const {
    return case_.graph.node(op, inputs, attributes);
  }
  /// At the largest sizes.
  [[nodiscard]] std::int64_t elements(const Dims& shape) const;
  [[nodiscard]] bool can_grow(const Value& x) const;
  /// x, as a float.
  [[nodiscard]] Value real(const Value& x) const;
  /// x, with leading axes added or merged.
  [[nodiscard]] static Value with_rank(const Value& x, int rank);
  /// A new input, a constant, or a view of one.
  Value fresh(DType dtype, const Dims& shape, const Range& range = {});
  /// Of x's type, and broadcasting to x: an earlier value or a fresh one.
  Value partner(const Value& x);
  std::vector<int> some_axes(const Value& x);
  Dims first_shape();
  Value next(const Value& x);

  Value unary(const Value& x);
  Value binary(const Value& x);
  Value chosen(const Value& x);
  Value own(const Value& x);
  Value retyped(const Value& x);

  Value reshaped(const Value& x);
  Value transposed(const Value& x);
  Value widened(const Value& x);
  Value sliced(const Value& x);
  Value padded(const Value& x);
  Value joined(const Value& x);
  Value parted(const Value& x);
  Value reordered(const Value& x);
  Value gathered(const Value& x);
  Value scattered(const Value& x);

  Value reduced(const Value& x);
  Value row_chain(const Value& x);
  Value ranked(const Value& x);
  Value multiplied(const Value& x);
  Value attended(const Value& x);
  Attributes window(const Value& x, Extents& size);
  Value convolved(const Value& x);
  Value pooled(const Value& x);

  Case case_;
  std::mt19937_64 random_;
  Values values_;
  DType float_type_ = f32;
  bool large_ = false;
};

}  // namespace ckw::graph::test
