#include "ckw/tensor_desc.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include "core/blocks.h"
#include "core/carriers.h"
#include "core/dense.h"
#include "core/fail.h"

namespace ckw {
namespace {

/// Arithmetic on the sizes of one tensor, which names the tensor if it overflows.
class Sizes {
 public:
  Sizes(DType dtype, std::span<const std::int64_t> dims, Where where)
      : dtype_(dtype), dims_(dims), where_(where) {
    check_tensor_type(dtype, std::ssize(dims), where);
    if (std::ranges::any_of(dims, [](std::int64_t dim) { return dim < 0; })) refuse("a dim is negative");
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail(where_, "tensor {}[{}]: {}", to_string(dtype_), fmt::join(dims_, ", "), cause);
  }

  /// `a * b + c`. The least int64 counts as an overflow, so that results can be negated.
  [[nodiscard]] std::int64_t mul_add(std::int64_t a, std::int64_t b, std::int64_t c = 0) const {
    std::int64_t result = 0;
    if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ||
        result == std::numeric_limits<std::int64_t>::min()) {
      refuse("its size overflows 64 bits");
    }
    return result;
  }

  void check_whole(std::string_view what, std::int64_t bytes) const {
    if (mul_add(bytes, 1) % stride_unit(dtype_) == 0) return;
    refuse(fmt::format("{} of {} bytes is not a whole number of {}-byte elements", what, bytes,
                       size_of(dtype_)));
  }

 private:
  DType dtype_;
  std::span<const std::int64_t> dims_;
  Where where_;
};

std::vector<std::int64_t> dense_strides(DType dtype, const std::vector<std::int64_t>& dims, Where where) {
  const Sizes sizes(dtype, dims, where);
  std::vector<std::int64_t> strides(dims.size(), size_of(dtype));
  for (std::size_t axis = dims.size(); axis-- > 1;) {
    const bool paired = is_nibble(dtype) && axis + 1 == dims.size();
    strides[axis - 1] = sizes.mul_add(strides[axis], paired ? divide_up(dims[axis], 2) : dims[axis]);
  }
  return strides;
}

}  // namespace

void check_tensor_type(DType dtype, std::int64_t rank, Where where) {
  if (dtype > idx) fail(where, "{} is not the code of a dtype", static_cast<int>(dtype));
  if (dtype == idx) fail(where, "a tensor cannot hold idx, whose size depends on the launch; use i32 or i64");
  if (rank < 0 || rank > max_tensor_rank) {
    fail(where, "a tensor's rank is from 0 to {}, not {}", max_tensor_rank, rank);
  }
}

TensorDesc::TensorDesc(DType dtype, const std::vector<std::int64_t>& dims, Where where)
    : TensorDesc(dtype, dims, dense_strides(dtype, dims, where), 0, where) {}

TensorDesc::TensorDesc(DType dtype, const std::vector<std::int64_t>& dims,
                       const std::vector<std::int64_t>& strides, std::int64_t offset, Where where)
    : TensorDesc(dtype, dims, strides, offset, {}, where) {}

TensorDesc::TensorDesc(DType dtype, const std::vector<std::int64_t>& dims,
                       const std::vector<std::int64_t>& strides, std::int64_t offset,
                       std::span<const InnerBlock> blocks, Where where)
    : dtype_(dtype), rank_(dims.size()), offset_(offset) {
  const Sizes sizes(dtype, dims, where);
  // A graph's run describes its tensors, and must not allocate.
  std::vector<InnerBlock> paired;
  if (is_nibble(dtype) && (blocks.empty() || blocks.back().size % 2 != 0))
    blocks = paired = with_pairs(dtype, blocks, rank(), where);
  block_count_ = blocks.size();
  check_blocks(blocks, rank(), where);
  if (strides.size() != rank_)
    sizes.refuse(fmt::format("it has {} dims but {} strides", rank_, strides.size()));
  for (const std::int64_t stride : strides) sizes.check_whole("a stride", stride);
  sizes.check_whole("an offset", offset);
  std::ranges::copy(dims, dims_.begin());
  std::ranges::copy(strides, strides_.begin());
  std::ranges::copy(blocks, blocks_.begin());
  // The padded dims must fit too.
  for (int axis = 0; axis < rank(); ++axis)
    (void)sizes.mul_add(bricks_along(*this, axis), block_size(blocks, axis));

  if (std::ranges::find(dims, 0) != dims.end()) {
    elements_ = 0;
    return;
  }
  first_byte_ = offset;
  end_byte_ = sizes.mul_add(1, brick_bytes(dtype, blocks), offset);
  for (int axis = 0; axis < rank(); ++axis) {
    elements_ = sizes.mul_add(elements_, dims[axis]);
    std::int64_t& edge = strides[axis] < 0 ? first_byte_ : end_byte_;
    edge = sizes.mul_add(bricks_along(*this, axis) - 1, strides[axis], edge);
  }
}

TensorDesc TensorDesc::fastest_first(DType dtype, const std::vector<std::int64_t>& sizes,
                                     const std::vector<std::int64_t>& strides, std::int64_t offset,
                                     Where where) {
  const std::vector<std::int64_t> dims(sizes.rbegin(), sizes.rend());
  if (strides.empty()) return TensorDesc(dtype, dims, where).with_offset(offset, where);
  const Sizes checks(dtype, dims, where);
  if (strides.size() + 1 != sizes.size()) {
    checks.refuse(fmt::format("each size but the first needs a stride, but there are {}", strides.size()));
  }
  std::vector<std::int64_t> all(strides.rbegin(), strides.rend());
  all.push_back(size_of(dtype));
  return {dtype, dims, all, offset, where};
}

int TensorDesc::axis(AxisName name, Where where) const { return name.number(rank(), letters(), where); }

std::int64_t TensorDesc::dim(AxisName name, Where where) const { return dims_[axis(name, where)]; }

std::int64_t TensorDesc::padded_dim(AxisName name, Where where) const {
  const int along = axis(name, where);
  return bricks_along(*this, along) * block_size(blocks(), along);
}

std::int64_t TensorDesc::offset_of(std::span<const std::int64_t> index, Where where) const {
  const auto inside = [](std::int64_t position, std::int64_t dim) { return 0 <= position && position < dim; };
  if (!std::ranges::equal(index, dims(), inside)) {
    fail(where, "index [{}] is outside {}", fmt::join(index, ", "), to_string(*this));
  }
  std::int64_t byte = offset_;
  for (int axis = 0; axis < rank(); ++axis) byte += bytes_along(*this, axis, index[axis]);
  return byte;
}

bool is_dense(const TensorDesc& desc) {
  std::array<int, max_tensor_rank> order{};
  std::iota(order.begin(), order.end(), 0);
  return desc.blocks().empty() && is_dense_in(desc, std::span(order).first(desc.rank()));
}

bool is_dense_in(const TensorDesc& desc, std::span<const int> order) {
  if (desc.elements() == 0) return true;
  std::int64_t expected = brick_bytes(desc.dtype(), desc.blocks());
  for (const int axis : std::views::reverse(order)) {
    const std::int64_t bricks = bricks_along(desc, axis);
    if (bricks != 1 && desc.strides()[axis] != expected) return false;
    if (__builtin_mul_overflow(expected, bricks, &expected)) return false;
  }
  return true;
}

TensorDesc dense_like(const TensorDesc& desc, DType dtype, Where where) {
  return {dtype, {desc.dims().begin(), desc.dims().end()}, where};
}

std::string to_string(const TensorDesc& desc) {
  std::string text = fmt::format("{}[{}]", to_string(desc.dtype()), fmt::join(desc.dims(), ", "));
  text += describe_blocks(desc.blocks(), desc.letters());
  if (!is_dense(desc)) text += fmt::format(" with byte strides [{}]", fmt::join(desc.strides(), ", "));
  if (desc.offset() != 0) text += fmt::format(" at byte {}", desc.offset());
  return text;
}

}  // namespace ckw
