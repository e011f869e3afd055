// Many elementwise checks in one kernel, since building a kernel costs far more than running it.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "ckw/ckw.h"
#include "support/harness.h"

namespace ckw::test {

class Bundle {
 public:
  /// Scalars and vectors print differently, and in OpenCL their comparisons give different values.
  enum class Form : std::uint8_t { scalars, vectors };

  /// Inputs hold a multiple of this many elements.
  static constexpr int block = 16;

  Bundle(OnDevice& fixture, std::int64_t size, Form form = Form::vectors);

  [[nodiscard]] KernelWriter& writer() { return writer_; }
  [[nodiscard]] const Span& span() const { return span_; }
  [[nodiscard]] Tile load(const Array& values);
  /// Loads `values` over and over.
  [[nodiscard]] Tile cycle(DType type, std::vector<Number> values);
  /// `name` says which check failed.
  void expect(std::string name, const Tile& result, Expected expected,
              const Tolerance& tolerance = {.signed_zeros = true});
  /// Builds and runs the kernel, and fails the test for each result that is wrong.
  void check(bool wide = false);

 private:
  struct Check {
    std::string name;
    Expected expected;
    Tolerance tolerance;
  };
  /// A tensor with one row for each check of its dtype.
  struct Output {
    Tensor tensor;
    std::size_t parameter;
    std::vector<Check> rows;
  };

  OnDevice* fixture_;
  std::int64_t size_;
  KernelWriter writer_;
  Span span_;
  std::deque<Array> arguments_;
  std::map<DType, Output> outputs_;
};

[[nodiscard]] Expected repeating(std::vector<Number> values);

/// Zeros, the ends of the range, their neighbours and other values at which operations go wrong.
/// There are sixteen.
[[nodiscard]] std::vector<Number> awkward_values(DType type);

/// Arrays that together hold every pair of `awkward_values`.
[[nodiscard]] std::array<Array, 2> awkward_pairs(DType type);
inline constexpr int awkward_pair_count = 256;

}  // namespace ckw::test
