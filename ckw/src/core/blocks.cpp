#include "core/blocks.h"

#include <ranges>

#include "core/carriers.h"
#include "core/fail.h"

namespace ckw {
namespace {

constexpr std::int64_t most_brick_elements = std::int64_t{1} << 20;

}  // namespace

int AxisName::number(int rank, std::string_view letters, Where where) const {
  if (!is_letter_) {
    if (name_ < -rank || name_ >= rank) fail(where, "there is no axis {}: the rank is {}.", name_, rank);
    return name_ < 0 ? name_ + rank : name_;
  }
  const auto letter = static_cast<char>(name_);
  if (letters.empty()) fail(where, "there is no axis '{}': the tensor's axes have no letters.", letter);
  const std::size_t axis = letters.find(letter);
  if (axis == std::string_view::npos) fail(where, "there is no axis '{}': the axes are {}.", letter, letters);
  return static_cast<int>(axis);
}

std::int64_t block_size(std::span<const InnerBlock> blocks, int axis) {
  std::int64_t size = 1;
  for (const InnerBlock& block : blocks) size *= block.axis == axis ? block.size : 1;
  return size;
}

std::int64_t block_elements(std::span<const InnerBlock> blocks) {
  std::int64_t elements = 1;
  for (const InnerBlock& block : blocks) elements *= block.size;
  return elements;
}

BlockDigit block_digit(std::span<const InnerBlock> blocks, std::size_t block) {
  const std::span<const InnerBlock> inner = blocks.subspan(block + 1);
  return {.unit = block_size(inner, blocks[block].axis),
          .size = blocks[block].size,
          .stride = block_elements(inner)};
}

std::int64_t bricks_along(const TensorDesc& desc, int axis) {
  const std::int64_t dim = desc.dims()[axis];
  return desc.blocks().empty() ? dim : divide_up(dim, block_size(desc.blocks(), axis));
}

std::int64_t brick_bytes(DType dtype, std::span<const InnerBlock> blocks) {
  return divide_up(block_elements(blocks) * bit_size(dtype), 8);
}

std::int64_t bytes_along(const TensorDesc& desc, int axis, std::int64_t position) {
  std::int64_t bits = 0;
  std::int64_t stride = bit_size(desc.dtype());
  for (const InnerBlock& block : std::views::reverse(desc.blocks())) {
    if (block.axis == axis) {
      bits += position % block.size * stride;
      position /= block.size;
    }
    stride *= block.size;
  }
  return (bits / 8) + (position * desc.strides()[axis]);
}

std::vector<InnerBlock> with_pairs(DType type, std::span<const InnerBlock> blocks, int rank, Where where) {
  if (!is_nibble(type)) return {blocks.begin(), blocks.end()};
  if (rank == 0)
    fail(where, "a tensor of {} needs an axis along which to pair its elements", to_string(type));
  if (blocks.empty()) return {{.axis = rank - 1, .size = 2}};
  if (blocks.back().size % 2 != 0) {
    fail(where, "a tensor of {} needs an innermost block of even size, not {}", to_string(type),
         blocks.back().size);
  }
  return {blocks.begin(), blocks.end()};
}

void check_blocks(std::span<const InnerBlock> blocks, int rank, Where where) {
  if (blocks.size() > max_inner_blocks) {
    fail(where, "a tensor has at most {} inner blocks, not {}", max_inner_blocks, blocks.size());
  }
  std::int64_t elements = 1;
  for (const InnerBlock& block : blocks) {
    if (block.axis < 0 || block.axis >= rank) {
      fail(where, "an inner block lies along axis {}, but the rank is {}", block.axis, rank);
    }
    if (block.size < 1) fail(where, "an inner block's size must be positive, not {}", block.size);
    elements *= block.size;
    if (elements > most_brick_elements) {
      fail(where, "the inner blocks hold more than {} elements together", most_brick_elements);
    }
  }
}

void check_letters(std::string_view letters, int rank, Where where) {
  const auto valid = [&](char letter) {
    return letter >= 'a' && letter <= 'z' && std::ranges::count(letters, letter) == 1;
  };
  if (!letters.empty() && (std::ssize(letters) != rank || !std::ranges::all_of(letters, valid))) {
    fail(where, "{} axes need as many different lower-case letters, not \"{}\"", rank, letters);
  }
}

std::string describe_blocks(std::span<const InnerBlock> blocks, std::string_view letters) {
  std::string text = blocks.empty() ? "" : " in blocks ";
  for (const InnerBlock& block : blocks) {
    // A spec may be printed before it is checked.
    const bool named = static_cast<std::size_t>(block.axis) < letters.size();
    text +=
        fmt::format("{}{}", block.size, named ? letters[block.axis] : static_cast<char>('a' + block.axis));
  }
  return text;
}

}  // namespace ckw
