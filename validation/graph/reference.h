// Evaluates a graph on the host, node by node, from the definitions of its operators. It shares no logic with
// the library: it takes each node's result type from the graph, and works out shapes and values itself.
//
// Each element carries a bound on how far a right kernel may be from it. So one comparison serves graphs of
// any depth and type, and holds integers and plain copies to exactness.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "ckw/graph/graph.h"

namespace ckw::graph::test {

/// Holds any 64-bit integer.
using Real = long double;
using Extents = std::vector<std::int64_t>;

/// The error of an element that may be anything, as when rounding decides a comparison.
inline constexpr double unknown = std::numeric_limits<double>::infinity();

struct Bounded {
  Real value = 0;
  double error = 0;
};

/// A tensor, in row-major order.
struct Estimate {
  DType dtype = f32;
  Extents dims{};
  std::vector<Bounded> elements{};

  [[nodiscard]] int rank() const { return static_cast<int>(dims.size()); }
  /// It broadcasts to the rank of `index`.
  [[nodiscard]] const Bounded& at(const Extents& index) const;
};

/// What users' nodes compute, by name. Operands that a node lacks are 0.
using HostFunction = std::function<Real(Real, Real, Real)>;
using HostFunctions = std::map<std::string, HostFunction>;

/// The graph's outputs.
[[nodiscard]] std::vector<Estimate> evaluate(const Graph& graph, const std::vector<Estimate>& inputs,
                                             const DimValues& dims, const HostFunctions& functions = {});

[[nodiscard]] std::int64_t evaluate(const Dim& dim, const DimValues& dims);
[[nodiscard]] Extents evaluate(const Dims& shape, const DimValues& dims);

[[nodiscard]] std::int64_t count_of(const Extents& dims);

/// The value of `dtype` that a cast gives.
[[nodiscard]] Real converted(Real value, DType dtype, Rounding rounding = Rounding::standard);

}  // namespace ckw::graph::test
