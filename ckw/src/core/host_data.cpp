#include "ckw/host_data.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ckw/number.h"
#include "core/blocks.h"
#include "core/dense.h"
#include "core/fail.h"
#include "core/launch.h"

namespace ckw {
namespace {

static_assert(std::endian::native == std::endian::little, "a value's low bytes are taken to come first");

std::uint64_t convert(std::uint64_t bits, DType from, DType to, Where where) {
  if (from == to) return bits;
  const Number value = Number::from_bits(from, bits);
  if (!value.fits(to)) fail(where, "{} cannot hold the element {}", to_string(to), to_string(value));
  return value.to_bits(to);
}

/// Calls `visit(a, b)` with the bytes at which each element lies in two tensors of one shape.
template <typename Visit>
void for_each_pair(const TensorDesc& first, const TensorDesc& second, int axis, std::int64_t a,
                   std::int64_t b, const Visit& visit) {
  if (axis == first.rank()) {
    visit(a, b);
    return;
  }
  for (std::int64_t i = 0; i < first.dims()[axis]; ++i) {
    for_each_pair(first, second, axis + 1, a + bytes_along(first, axis, i), b + bytes_along(second, axis, i),
                  visit);
  }
}

void zero_bricks(const TensorDesc& desc, std::span<std::byte> bytes) {
  std::vector<std::int64_t> counts(desc.rank());
  for (int axis = 0; axis < desc.rank(); ++axis) counts[axis] = bricks_along(desc, axis);
  const TensorDesc bricks(desc.dtype(), counts, {desc.strides().begin(), desc.strides().end()});
  const std::int64_t size = brick_bytes(desc.dtype(), desc.blocks());
  for_each_pair(bricks, bricks, 0, desc.offset(), 0,
                [&](std::int64_t byte, std::int64_t) { std::memset(&bytes[byte], 0, size); });
}

}  // namespace

void copy_elements(const TensorDesc& from, std::span<const std::byte> source, const TensorDesc& to,
                   std::span<std::byte> destination, Where where) {
  if (!std::ranges::equal(from.dims(), to.dims())) {
    fail(where, "cannot copy {} to {}: their dims differ", to_string(from), to_string(to));
  }
  check_in_buffer("source", from, std::ssize(source), where);
  check_in_buffer("destination", to, std::ssize(destination), where);
  if (from.elements() == 0) return;

  const std::size_t from_size = size_of(from.dtype());
  const std::size_t to_size = size_of(to.dtype());
  if (from.dtype() == to.dtype() && is_dense(from) && is_dense(to)) {
    std::memcpy(&destination[to.offset()], &source[from.offset()], from.elements() * from_size);
    return;
  }

  if (!to.blocks().empty()) zero_bricks(to, destination);
  for_each_pair(from, to, 0, from.offset(), to.offset(), [&](std::int64_t from_byte, std::int64_t to_byte) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &source[from_byte], from_size);
    bits = convert(bits, from.dtype(), to.dtype(), where);
    std::memcpy(&destination[to_byte], &bits, to_size);
  });
}

}  // namespace ckw
