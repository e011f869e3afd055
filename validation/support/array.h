// Host tensors for tests, and comparing them with what is expected.
#pragma once

#include <gtest/gtest.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "ckw/number.h"
#include "ckw/tensor_desc.h"
#include "ckw/tensor_spec.h"

namespace ckw::test {

using Dims = std::vector<std::int64_t>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Where an array's elements lie. All of it counts elements, not bytes.
struct Placement {
  /// Any sign, or 0. Empty means dense.
  std::vector<std::int64_t> strides{};
  /// The gap between the start of the buffer and the lowest element.
  std::int64_t offset = 0;
  /// Moves the buffer's own address off its alignment, on devices whose slices can start anywhere (CUDA).
  std::int64_t misalign = 0;
};

/// A tensor with the bytes of its buffer. Flat indices count in row-major order, whatever the strides.
class Array {
 public:
  /// Full of poison, as an output should be: in floats a NaN that no arithmetic makes, else bytes of 0xA5.
  Array(DType dtype, const Dims& dims, const Placement& placement = {});
  /// Poison in the padding too.
  explicit Array(const TensorDesc& desc);
  /// Values round to the dtype. An integer dtype must hold them exactly.
  [[nodiscard]] static Array of(DType dtype, const Dims& dims, const std::vector<Number>& values);
  [[nodiscard]] static Array from(DType dtype, const Dims& dims,
                                  const std::function<Number(std::int64_t)>& value_at);

  /// The same values, placed otherwise, with poison in the gaps.
  [[nodiscard]] Array placed(const Placement& placement) const;
  /// The same values in another layout, with zeros in its padding.
  [[nodiscard]] Array laid_out(const TensorDesc& desc) const;
  /// The same values in a layout such as "nChw16c", with zeros in the padding.
  [[nodiscard]] Array in_layout(std::string_view tag) const;

  [[nodiscard]] const TensorDesc& desc() const { return desc_; }
  [[nodiscard]] TensorSpec spec() const { return TensorSpec::exactly(desc_); }
  [[nodiscard]] DType dtype() const { return desc_.dtype(); }
  [[nodiscard]] Dims dims() const { return {desc_.dims().begin(), desc_.dims().end()}; }
  [[nodiscard]] std::int64_t size() const { return desc_.elements(); }

  [[nodiscard]] double operator[](std::int64_t flat) const { return number(flat).real(); }
  [[nodiscard]] double at(const Dims& index) const;
  /// Exact, also for 64-bit integers.
  [[nodiscard]] Number number(std::int64_t flat) const { return Number::from_bits(dtype(), bits(flat)); }
  [[nodiscard]] std::uint64_t bits(std::int64_t flat) const;
  /// Much faster to index than the array itself.
  [[nodiscard]] std::vector<double> values() const;
  [[nodiscard]] bool is_poison(std::int64_t flat) const;

  void set(std::int64_t flat, Number value);
  void set_bits(std::int64_t flat, std::uint64_t bits);

  [[nodiscard]] std::int64_t byte_of(std::int64_t flat) const;
  [[nodiscard]] std::span<std::byte> bytes() { return bytes_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::int64_t misaligned_bytes() const { return misalign_ * size_of(dtype()); }

 private:
  TensorDesc desc_;
  std::int64_t misalign_;
  std::vector<std::byte> bytes_;
};

/// `size` bytes of poison for elements of `dtype`.
[[nodiscard]] std::vector<std::byte> poison(DType dtype, std::int64_t size);

/// The expected elements: a list, an array, or a function of the flat index.
struct Expected {
  Expected(std::initializer_list<Number> values);
  Expected(std::vector<Number> values);
  Expected(std::vector<double> values);
  Expected(const Array& array);
  template <std::invocable<std::int64_t> Function>
  Expected(Function function) : value_at(std::move(function)) {}

  std::function<Number(std::int64_t)> value_at;
  /// Negative for a function.
  std::int64_t size = -1;
};

/// An element may be off by the sum of these.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  /// Spacings of the array's dtype at the expected value.
  double ulps = 0;
  /// Whether a zero where a zero is expected must have its sign.
  bool signed_zeros = false;
};

// For EXPECT_TRUE. NaN matches only NaN, and an infinity only itself. A float that is still poison and a
// boolean that is neither 0 nor 1 match nothing. An expected value that rounds to the element always matches.

/// Exactly, signs of zeros included.
[[nodiscard]] testing::AssertionResult equals(const Array& actual, const Expected& expected);
[[nodiscard]] testing::AssertionResult near(const Array& actual, const Expected& expected,
                                            const Tolerance& tolerance);

}  // namespace ckw::test
