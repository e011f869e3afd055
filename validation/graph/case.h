// A graph for a test, with the data to feed it and the sizes to run it at.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "ckw/graph.h"
#include "graph/reference.h"

namespace ckw::graph::test {

/// Where random elements come from. An integer type takes the whole numbers in it that it can hold.
struct Range {
  Real low = -2;
  Real high = 2;
  /// If not 0, floats are multiples of it, so that there are ties.
  Real step = 0;
  /// About one element in eight is one of these.
  std::vector<Real> specials{};
};

class Case {
 public:
  explicit Case(unsigned seed = 0) : random_(seed) {}

  Value input(DType dtype, const Dims& shape, const Range& range = {}, const std::string& layout = "");
  /// A random constant.
  Value weights(DType dtype, const Extents& dims, const Range& range = {-1, 1});
  /// A user's node: "snake" of one input, "halfway" of two or "blend" of three.
  [[nodiscard]] Value own(const std::string& name, const Values& inputs) const;
  /// A batch norm with random statistics.
  Value batch_norm(const Value& x);
  void output(const Value& value) const;

  /// The same each time.
  [[nodiscard]] std::vector<Estimate> inputs(const DimValues& dims) const;
  [[nodiscard]] std::vector<Estimate> outputs(const DimValues& dims) const;

  Graph graph;
  /// Each has a value for every named dim, and may have more.
  std::vector<DimValues> sizes{DimValues{}};

 private:
  std::mt19937_64 random_;
  std::vector<Range> ranges_;
};

[[nodiscard]] Number number_of(Real value, DType dtype);

// Spelled in primitives, over the last axis.
[[nodiscard]] Value spelled_softmax(const Value& x, int axis = -1);
[[nodiscard]] Value spelled_layer_norm(const Value& x, int axis = -1);

/// C++ statements that build the graph again, apart from the elements of large constants.
[[nodiscard]] std::string to_statements(const Graph& graph);

}  // namespace ckw::graph::test
