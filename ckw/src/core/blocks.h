// Arithmetic on inner blocks, and checks on them and on the letters of axes.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "ckw/tensor_desc.h"
#include "core/rounding.h"

namespace ckw {

/// Position i along the block's axis lies `i / unit % size * stride` elements into its brick.
struct BlockDigit {
  std::int64_t unit = 1;
  std::int64_t size = 1;
  std::int64_t stride = 1;
};
[[nodiscard]] BlockDigit block_digit(std::span<const InnerBlock> blocks, std::size_t block);

/// How many positions an axis's stride steps through.
[[nodiscard]] std::int64_t bricks_along(const TensorDesc& desc, int axis);
/// The bytes of a brick, which without blocks is one element.
[[nodiscard]] std::int64_t brick_bytes(DType dtype, std::span<const InnerBlock> blocks);
/// What a position along one axis adds to an element's byte offset. It may be in the padding.
[[nodiscard]] std::int64_t bytes_along(const TensorDesc& desc, int axis, std::int64_t position);

void check_blocks(std::span<const InnerBlock> blocks, int rank, Where where);
void check_letters(std::string_view letters, int rank, Where where);

/// As in " in blocks 8i16o2i", with a, b, c... if there are no letters. Empty if there are no blocks.
[[nodiscard]] std::string describe_blocks(std::span<const InnerBlock> blocks, std::string_view letters);

}  // namespace ckw
