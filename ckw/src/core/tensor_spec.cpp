#include "ckw/tensor_spec.h"

#include <fmt/ranges.h>

#include <cstdlib>
#include <numeric>

#include "core/blocks.h"
#include "core/carriers.h"
#include "core/dense.h"

namespace ckw {
namespace {

/// The widest access of any target that needs its address aligned.
constexpr std::int64_t widest_access = 16;

Extent aligned_like(std::int64_t bytes) { return dynamic(std::gcd(bytes, widest_access)); }

Extent stride_like(std::int64_t stride, std::int64_t dim, std::int64_t brick) {
  if (stride == brick || (stride == 0 && dim > 1)) return stride;
  Extent extent = aligned_like(stride);
  extent.positive = stride > 0;
  return extent;
}

std::string describe(const Extent& extent) {
  if (extent.value) return std::to_string(*extent.value);
  return extent.name.empty() ? "?" : extent.name;
}

}  // namespace

int TensorSpec::contiguous_axis() const {
  if (!blocks.empty()) return blocks.back().axis;
  if (strides.empty()) return rank() - 1;
  // An axis of size 1 may have a unit stride too.
  int found = -1;
  for (int axis = 0; axis < rank(); ++axis) {
    const bool unit = std::abs(strides[axis].value.value_or(0)) == size_of(dtype);
    if (unit && (found < 0 || dims[axis].value != 1)) found = axis;
  }
  return found;
}

TensorSpec TensorSpec::exactly(const TensorDesc& desc) {
  return {.dtype = desc.dtype(),
          .dims = {desc.dims().begin(), desc.dims().end()},
          .strides = {desc.strides().begin(), desc.strides().end()},
          .offset = desc.offset(),
          .blocks = {desc.blocks().begin(), desc.blocks().end()},
          .letters = std::string(desc.letters())};
}

TensorSpec TensorSpec::like(const TensorDesc& desc) {
  const std::int64_t element_bytes = size_of(desc.dtype());
  TensorSpec spec{.dtype = desc.dtype(),
                  .dims = std::vector<Extent>(desc.rank()),
                  .offset = aligned_like(desc.offset()),
                  .blocks = {desc.blocks().begin(), desc.blocks().end()},
                  .letters = std::string(desc.letters())};
  if (!is_dense(desc)) {
    for (int axis = 0; axis < desc.rank(); ++axis) {
      spec.strides.push_back(
          stride_like(desc.strides()[axis], desc.dims()[axis], brick_bytes(spec.dtype, spec.blocks)));
      const std::int64_t block = block_size(spec.blocks, axis);
      if (desc.dims()[axis] % block == 0) spec.dims[axis] = dynamic(block);
    }
  } else if (desc.rank() > 1) {
    // Dense rows are as aligned as their length makes them.
    spec.dims.back() =
        dynamic(std::gcd(desc.dims().back(), widest_access / std::gcd(widest_access, element_bytes)));
  }
  return spec;
}

TensorSpec TensorSpec::any(DType dtype, int rank, Where where) {
  check_tensor_type(dtype, rank, where);
  const Extent whole_elements = dynamic(stride_unit(dtype));
  return {.dtype = dtype,
          .dims = std::vector<Extent>(rank),
          .strides = std::vector<Extent>(rank, whole_elements),
          .offset = whole_elements,
          .alignment = stride_unit(dtype)};
}

std::string to_string(const TensorSpec& spec) {
  std::vector<std::string> dims;
  dims.reserve(spec.dims.size());
  for (const Extent& dim : spec.dims) dims.push_back(describe(dim));
  return fmt::format("{}[{}]{}", to_string(spec.dtype), fmt::join(dims, ", "),
                     describe_blocks(spec.blocks, spec.letters));
}

}  // namespace ckw
