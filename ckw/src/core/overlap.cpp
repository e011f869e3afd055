#include "core/overlap.h"

#include <algorithm>
#include <cstdlib>

#include "core/blocks.h"

namespace ckw {
namespace {

/// The bytes `[start, start + length)`, modulo some period.
struct Arc {
  std::uint64_t start;
  std::uint64_t length;
};

/// Covers the tensor's addresses modulo `period`. An axis that steps by whole periods adds nothing.
Arc fold(const Binding& binding, std::int64_t period) {
  const TensorDesc& desc = *binding.tensor;
  std::uint64_t length = brick_bytes(desc.dtype(), desc.blocks());
  std::uint64_t start = binding.address + desc.offset();
  for (int axis = 0; axis < desc.rank(); ++axis) {
    if (desc.strides()[axis] % period == 0) continue;
    const std::int64_t reach = (bricks_along(desc, axis) - 1) * desc.strides()[axis];
    length += std::abs(reach);
    start += std::min<std::int64_t>(reach, 0);
  }
  return {start % period, length};
}

/// Tries each stride of `a` as the period.
bool interleave(const Binding& a, const Binding& b) {
  return std::ranges::any_of(a.tensor->strides(), [&](std::int64_t stride) {
    const std::int64_t period = std::abs(stride);
    if (period == 0) return false;
    const Arc first = fold(a, period);
    const Arc second = fold(b, period);
    const std::uint64_t gap = (second.start + period - first.start) % period;
    return first.length <= gap && second.length <= period - gap;
  });
}

}  // namespace

bool may_overlap_itself(const TensorDesc& desc) {
  if (desc.elements() == 0) return false;
  const auto strides = desc.strides();
  // Each axis must step past all that the axes with no greater strides reach together.
  for (int axis = 0; axis < desc.rank(); ++axis) {
    if (bricks_along(desc, axis) == 1) continue;
    const std::int64_t step = std::abs(strides[axis]);
    std::int64_t reach = brick_bytes(desc.dtype(), desc.blocks());
    for (int other = 0; other < desc.rank(); ++other) {
      const std::int64_t other_step = std::abs(strides[other]);
      if (other != axis && other_step <= step) reach += (bricks_along(desc, other) - 1) * other_step;
    }
    if (step < reach) return true;
  }
  return false;
}

bool may_overlap(const Binding& a, const Binding& b) {
  if (a.space != b.space || a.tensor->elements() == 0 || b.tensor->elements() == 0) return false;
  const auto before = [](const Binding& low, const Binding& high) {
    return low.address + low.tensor->end_byte() <= high.address + high.tensor->first_byte();
  };
  return !before(a, b) && !before(b, a) && !interleave(a, b) && !interleave(b, a);
}

bool same_view(const Binding& a, const Binding& b) {
  const TensorDesc& first = *a.tensor;
  const TensorDesc& second = *b.tensor;
  if (a.space != b.space || a.address + first.offset() != b.address + second.offset()) return false;
  if (bit_size(first.dtype()) != bit_size(second.dtype())) return false;
  if (!std::ranges::equal(first.dims(), second.dims())) return false;
  if (!std::ranges::equal(first.blocks(), second.blocks())) return false;
  for (int axis = 0; axis < first.rank(); ++axis) {
    if (bricks_along(first, axis) > 1 && first.strides()[axis] != second.strides()[axis]) return false;
  }
  return true;
}

}  // namespace ckw
