#include "core/spec_checks.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

#include "core/blocks.h"
#include "core/carriers.h"
#include "core/dense.h"
#include "core/fail.h"

namespace ckw {
namespace {

constexpr std::int64_t largest_multiple = std::int64_t{1} << 30;

void check_multiple(const Extent& extent, std::string_view name, Where where) {
  if (extent.multiple_of < 1 || extent.multiple_of > largest_multiple) {
    fail(where, "tensor '{}': multiple_of must be from 1 to 2^30, not {}.", name, extent.multiple_of);
  }
}

void make_whole(Extent& bytes, DType dtype, std::string_view name, Where where) {
  check_multiple(bytes, name, where);
  if (bytes.value.value_or(0) % stride_unit(dtype) != 0) {
    fail(where,
         "tensor '{}': strides and the offset are in bytes, and {} is no multiple of the {} bytes of {}.",
         name, *bytes.value, size_of(dtype), to_string(dtype));
  }
  bytes.multiple_of = std::lcm(bytes.multiple_of, stride_unit(dtype));
}

void check_dims(const TensorSpec& spec, std::string_view name, Where where) {
  std::int64_t bytes = size_of(spec.dtype);
  for (const Extent& dim : spec.dims) {
    check_multiple(dim, name, where);
    if (dim.value.value_or(0) < 0) fail(where, "tensor '{}': {} has a negative dim.", name, to_string(spec));
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(dim.value.value_or(dim.multiple_of), 1),
                               &bytes)) {
      fail(where, "tensor '{}': the size of {} overflows 64 bits.", name, to_string(spec));
    }
  }
}

}  // namespace

std::vector<Extent> dense_strides(const TensorSpec& spec, std::span<const int> order, std::string_view name,
                                  Where where) {
  std::vector<Extent> strides(spec.dims.size());
  // What the next stride is, or after a run-time dim, what it is a multiple of.
  std::int64_t stride = brick_bytes(spec.dtype, spec.blocks);
  bool constant = true;
  for (const int axis : std::views::reverse(order)) {
    Extent& extent = strides[axis] = constant ? Extent(stride) : dynamic(std::gcd(stride, largest_multiple));
    extent.positive = !constant;
    const Extent& dim = spec.dims[axis];
    const std::int64_t block = block_size(spec.blocks, axis);
    const std::int64_t known_bricks = dim.multiple_of % block == 0 ? dim.multiple_of / block : 1;
    // Strides stay positive in an empty tensor.
    const std::int64_t bricks =
        dim.value ? std::max<std::int64_t>(divide_up(*dim.value, block), 1) : known_bricks;
    if (__builtin_mul_overflow(stride, bricks, &stride)) {
      fail(where, "the size of {} in layout \"{}\" overflows 64 bits", to_string(spec), name);
    }
    constant = constant && dim.value;
  }
  return strides;
}

TensorSpec checked_spec(TensorSpec spec, std::string_view name, Where where) {
  check_tensor_type(spec.dtype, spec.rank(), where);
  check_dims(spec, name, where);
  check_blocks(spec.blocks, spec.rank(), where);
  check_letters(spec.letters, spec.rank(), where);
  if (!spec.blocks.empty() && spec.strides.empty()) {
    fail(where, "tensor '{}': {} needs strides. Layout::spec gives the dense ones.", name, to_string(spec));
  }
  spec.blocks = with_pairs(spec.dtype, spec.blocks, spec.rank(), where);
  if (!spec.blocks.empty() && spec.strides.empty()) {
    std::vector<int> order(spec.rank());
    std::iota(order.begin(), order.end(), 0);
    spec.strides = dense_strides(spec, order, name, where);
  }
  if (!spec.strides.empty() && spec.strides.size() != spec.dims.size()) {
    fail(where, "tensor '{}': {} needs {} strides or none, not {}.", name, to_string(spec), spec.rank(),
         spec.strides.size());
  }
  for (Extent& stride : spec.strides) make_whole(stride, spec.dtype, name, where);
  make_whole(spec.offset, spec.dtype, name, where);
  if (spec.alignment < 1 || !std::has_single_bit(static_cast<unsigned>(spec.alignment))) {
    fail(where, "tensor '{}': the alignment must be a power of two, not {}.", name, spec.alignment);
  }
  spec.alignment = std::max(spec.alignment, stride_unit(spec.dtype));
  return spec;
}

}  // namespace ckw
