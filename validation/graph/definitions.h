// What the files of the reference share.
#pragma once

#include <optional>
#include <string_view>

#include "graph/reference.h"

namespace ckw::graph::test {

using Estimates = std::vector<Estimate>;

/// A node, with numbers for its inputs and dims.
struct Call {
  const Node& node;
  const DimValues& dims;
  Estimates inputs;
  /// Of the first result.
  DType dtype;

  [[nodiscard]] bool flag(const char* name, bool usual) const;
  [[nodiscard]] std::int64_t integer(const char* name, std::int64_t usual = 0) const;
  [[nodiscard]] double real(const char* name, double usual) const;
  [[nodiscard]] std::string text(const char* name, const char* usual) const;
  /// An empty list counts as not given.
  [[nodiscard]] Extents list(const char* name, const Extents& usual = {}) const;
  /// The attribute "axis", as an axis of the first input.
  [[nodiscard]] int axis(int usual) const;
};

using Definitions = std::map<std::string, std::function<Estimates(const Call&)>>;

void define_elementwise(Definitions& all);
void define_movement(Definitions& all);
void define_rows(Definitions& all);
void define_products(Definitions& all);

void for_each_index(const Extents& dims, const std::function<void(const Extents&)>& visit);
[[nodiscard]] Estimate tabulate(DType dtype, const Extents& dims,
                                const std::function<Bounded(const Extents&)>& element);
[[nodiscard]] std::int64_t flat_index(const Extents& index, const Extents& dims);
[[nodiscard]] Extents broadcast_dims(const Estimates& operands);
[[nodiscard]] Estimate with_dims(Estimate x, const Extents& dims);
[[nodiscard]] Estimate number(Real value);

/// Half the distance from 1 to the next value; 0 for an integer.
[[nodiscard]] double roundoff(DType dtype);
/// A kernel may or may not round a float to `dtype`, so this adds to its error. An integer wraps.
[[nodiscard]] Bounded held_as(Bounded x, DType dtype);
[[nodiscard]] Estimate held_as(Estimate x, DType dtype);

/// An elementwise operator that has no attributes.
[[nodiscard]] Estimate compute(const std::string& op, DType dtype, const Estimates& operands);
[[nodiscard]] Estimate compute(const HostFunction& function, DType dtype, const Estimates& operands);
/// With `logarithm`, log_softmax.
[[nodiscard]] Estimate softmax_of(const Estimate& x, int axis, bool logarithm = false);

/// A sum that a kernel may take in any order.
class Sum {
 public:
  void add(const Bounded& term);
  void add(const Bounded& a, const Bounded& b);
  /// Each term may be off by `relative` of itself too.
  [[nodiscard]] Bounded total(DType dtype, double relative = 0) const;

 private:
  Bounded total_;
  double magnitude_ = 0;
  double count_ = 0;
};

/// It keeps NaN.
[[nodiscard]] Bounded extreme(const std::vector<Bounded>& line, DType dtype, bool greatest);

}  // namespace ckw::graph::test
