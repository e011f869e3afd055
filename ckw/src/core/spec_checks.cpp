#include "core/spec_checks.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/blocks.h"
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
  if (bytes.value.value_or(0) % size_of(dtype) != 0) {
    fail(where,
         "tensor '{}': strides and the offset are in bytes, and {} is no multiple of the {} bytes of {}.",
         name, *bytes.value, size_of(dtype), to_string(dtype));
  }
  bytes.multiple_of = std::lcm(bytes.multiple_of, size_of(dtype));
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

TensorSpec checked_spec(TensorSpec spec, std::string_view name, Where where) {
  check_tensor_type(spec.dtype, spec.rank(), where);
  check_dims(spec, name, where);
  check_blocks(spec.blocks, spec.rank(), where);
  check_letters(spec.letters, spec.rank(), where);
  if (!spec.blocks.empty() && spec.strides.empty()) {
    fail(where, "tensor '{}': {} needs strides. Layout::spec gives the dense ones.", name, to_string(spec));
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
  spec.alignment = std::max(spec.alignment, size_of(spec.dtype));
  return spec;
}

}  // namespace ckw
