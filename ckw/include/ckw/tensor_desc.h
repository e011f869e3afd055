// Where the elements of one actual tensor lie in its buffer.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ckw/dtype.h"
#include "ckw/error.h"

namespace ckw {

inline constexpr int max_tensor_rank = 15;

/// Axes are outermost first. Strides and the offset are in bytes, and strides may be zero or negative.
/// Copying one allocates nothing.
class TensorDesc {
 public:
  /// Dense, row-major, at the start of its buffer.
  TensorDesc(DType dtype, const std::vector<std::int64_t>& dims, Where where = Where::current());
  /// `offset` is that of the element whose indices are all 0. It and the strides are whole elements.
  TensorDesc(DType dtype, const std::vector<std::int64_t>& dims, const std::vector<std::int64_t>& strides,
             std::int64_t offset = 0, Where where = Where::current());

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] int rank() const { return static_cast<int>(rank_); }
  [[nodiscard]] std::span<const std::int64_t> dims() const { return {dims_.data(), rank_}; }
  [[nodiscard]] std::span<const std::int64_t> strides() const { return {strides_.data(), rank_}; }
  [[nodiscard]] std::int64_t offset() const { return offset_; }
  [[nodiscard]] std::int64_t elements() const { return elements_; }

  /// The elements lie in bytes [first_byte, end_byte) of the buffer. Both are 0 for an empty tensor.
  [[nodiscard]] std::int64_t first_byte() const { return first_byte_; }
  [[nodiscard]] std::int64_t end_byte() const { return end_byte_; }

  /// The byte at which an element starts.
  [[nodiscard]] std::int64_t offset_of(std::span<const std::int64_t> index) const;

  /// Every launch calls this, so it looks only at the axes in use.
  friend bool operator==(const TensorDesc& a, const TensorDesc& b) {
    bool same = a.dtype_ == b.dtype_ && a.rank_ == b.rank_ && a.offset_ == b.offset_;
    for (std::size_t axis = 0; same && axis < a.rank_; ++axis) {
      same = a.dims_[axis] == b.dims_[axis] && a.strides_[axis] == b.strides_[axis];
    }
    return same;
  }

 private:
  DType dtype_;
  std::size_t rank_ = 0;
  std::array<std::int64_t, max_tensor_rank> dims_{};
  std::array<std::int64_t, max_tensor_rank> strides_{};
  std::int64_t offset_ = 0;
  std::int64_t elements_ = 1;
  std::int64_t first_byte_ = 0;
  std::int64_t end_byte_ = 0;
};

/// As in "f32[3, 4]", followed by the strides and offset if it is not dense.
[[nodiscard]] std::string to_string(const TensorDesc& desc);

}  // namespace ckw
