// Where the elements of one actual tensor lie in its buffer.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/dtype.h"
#include "ckw/error.h"

namespace ckw {

inline constexpr int max_tensor_rank = 15;
inline constexpr int max_inner_blocks = 12;

/// An axis by number, where -1 is the last, or by letter, as in 'c'.
class AxisName {
 public:
  template <std::integral T>
  AxisName(T name) : name_(static_cast<int>(name)), is_letter_(std::same_as<T, char>) {}

  /// From 0 to `rank - 1`. `letters` has one for each axis, or none.
  [[nodiscard]] int number(int rank, std::string_view letters, Where where = Where::current()) const;

 private:
  int name_;
  bool is_letter_;
};

/// `size` neighbouring positions along `axis` that are stored together.
struct InnerBlock {
  int axis = 0;
  int size = 1;

  friend bool operator==(const InnerBlock&, const InnerBlock&) = default;
};

/// The product of the sizes of the blocks along `axis`.
[[nodiscard]] std::int64_t block_size(std::span<const InnerBlock> blocks, int axis);
/// The product of the sizes of all the blocks.
[[nodiscard]] std::int64_t block_elements(std::span<const InnerBlock> blocks);

/// A walk along one axis: item k, below `count`, is at `offset + k * stride` in the buffer.
struct LayoutView {
  std::int64_t offset_bytes = 0;
  std::int64_t stride_bytes = 0;
  std::int64_t offset_elements = 0;
  std::int64_t stride_elements = 0;
  std::int64_t count = 0;

  friend bool operator==(const LayoutView&, const LayoutView&) = default;
};

/// Axes are outermost first. Strides and the offset are in bytes, and strides may be zero or negative.
///
/// Inner blocks, outermost first, make up a dense brick, and the strides then step from brick to brick. Each
/// blocked dim is padded to whole bricks, and the padding holds zeros. `Layout` makes such tensors from tags.
///
/// Copying one allocates nothing.
class TensorDesc {
 public:
  /// Dense, row-major, at the start of its buffer.
  TensorDesc(DType dtype, const std::vector<std::int64_t>& dims, Where where = Where::current());
  /// `offset` is that of the element whose indices are all 0. It and the strides are whole elements,
  /// or for u24 any bytes. The last stride of a 4-bit tensor steps from pair to pair.
  TensorDesc(DType dtype, const std::vector<std::int64_t>& dims, const std::vector<std::int64_t>& strides,
             std::int64_t offset = 0, Where where = Where::current());
  TensorDesc(DType dtype, const std::vector<std::int64_t>& dims, const std::vector<std::int64_t>& strides,
             std::int64_t offset, std::span<const InnerBlock> blocks, Where where = Where::current());

  /// From sizes that are listed fastest first, so that `sizes[0]` becomes the last dim. That one is dense,
  /// and `strides` has the byte strides of the others in the same order, or none if they are dense too.
  [[nodiscard]] static TensorDesc fastest_first(DType dtype, const std::vector<std::int64_t>& sizes,
                                                const std::vector<std::int64_t>& strides = {},
                                                std::int64_t offset = 0, Where where = Where::current());

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] int rank() const { return static_cast<int>(rank_); }
  [[nodiscard]] std::span<const std::int64_t> dims() const { return {dims_.data(), rank_}; }
  [[nodiscard]] std::span<const std::int64_t> strides() const { return {strides_.data(), rank_}; }
  [[nodiscard]] std::span<const InnerBlock> blocks() const { return {blocks_.data(), block_count_}; }
  /// One for each axis, or none. They name axes, and neither `==` nor a launch compares them.
  [[nodiscard]] std::string_view letters() const { return letters_.data(); }
  [[nodiscard]] std::int64_t offset() const { return offset_; }
  /// Without the padding.
  [[nodiscard]] std::int64_t elements() const { return elements_; }

  [[nodiscard]] int axis(AxisName name, Where where = Where::current()) const;
  [[nodiscard]] std::int64_t dim(AxisName name, Where where = Where::current()) const;
  [[nodiscard]] std::int64_t padded_dim(AxisName name, Where where = Where::current()) const;

  /// Elements and padding lie in bytes [first_byte, end_byte) of the buffer. Both are 0 for an empty tensor.
  [[nodiscard]] std::int64_t first_byte() const { return first_byte_; }
  [[nodiscard]] std::int64_t end_byte() const { return end_byte_; }

  /// The byte at which an element starts.
  [[nodiscard]] std::int64_t offset_of(std::span<const std::int64_t> index,
                                       Where where = Where::current()) const;
  /// The elements along an axis without blocks, at `index` on the other axes. Its own index is ignored.
  [[nodiscard]] LayoutView layout_view(std::vector<std::int64_t> index, AxisName along,
                                       Where where = Where::current()) const;

  // Views of the same bytes. Each refuses what strides and blocks cannot express.

  /// Positions `begin`, `begin + step`, ... below `end`. A blocked axis is cut only between bricks.
  [[nodiscard]] TensorDesc slice(AxisName name, std::int64_t begin, std::int64_t end, std::int64_t step = 1,
                                 Where where = Where::current()) const;
  /// Axis i of the result is axis `order[i]`.
  [[nodiscard]] TensorDesc permute(const std::vector<AxisName>& order, Where where = Where::current()) const;
  /// The same elements in row-major order. One dim may be -1, for what is left. The result has no letters.
  [[nodiscard]] TensorDesc reshape(std::vector<std::int64_t> dims, Where where = Where::current()) const;
  [[nodiscard]] TensorDesc flip(AxisName name, Where where = Where::current()) const;
  /// As in NumPy. New axes leave the result with no letters.
  [[nodiscard]] TensorDesc broadcast(const std::vector<std::int64_t>& dims,
                                     Where where = Where::current()) const;
  /// Plain strides over the elements and the padding: each dim counts bricks, and each block is a further
  /// axis.
  [[nodiscard]] TensorDesc unblocked(Where where = Where::current()) const;
  /// `letters` has a different lower-case letter for each axis, or none.
  [[nodiscard]] TensorDesc with_letters(std::string_view letters, Where where = Where::current()) const;
  [[nodiscard]] TensorDesc with_offset(std::int64_t offset, Where where = Where::current()) const;

  /// Every launch calls this, so it looks only at the axes in use.
  friend bool operator==(const TensorDesc& a, const TensorDesc& b) {
    bool same = a.dtype_ == b.dtype_ && a.rank_ == b.rank_ && a.offset_ == b.offset_ &&
                a.block_count_ == b.block_count_;
    for (std::size_t axis = 0; same && axis < a.rank_; ++axis) {
      same = a.dims_[axis] == b.dims_[axis] && a.strides_[axis] == b.strides_[axis];
    }
    return same && (a.block_count_ == 0 || a.blocks_ == b.blocks_);
  }

 private:
  DType dtype_;
  std::size_t rank_ = 0;
  std::size_t block_count_ = 0;
  std::int64_t offset_ = 0;
  std::int64_t elements_ = 1;
  std::int64_t first_byte_ = 0;
  std::int64_t end_byte_ = 0;
  std::array<std::int64_t, max_tensor_rank> dims_{};
  std::array<std::int64_t, max_tensor_rank> strides_{};
  std::array<InnerBlock, max_inner_blocks> blocks_{};
  std::array<char, max_tensor_rank + 1> letters_{};
};

/// As in "f32[3, 4]", followed by the blocks, strides and offset if it is not dense.
[[nodiscard]] std::string to_string(const TensorDesc& desc);

}  // namespace ckw
