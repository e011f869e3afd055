#include "ckw/host_data.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "ckw/number.h"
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
  std::int64_t from_byte = from.offset();
  std::int64_t to_byte = to.offset();
  if (from.dtype() == to.dtype() && is_dense(from) && is_dense(to)) {
    std::memcpy(&destination[to_byte], &source[from_byte], from.elements() * from_size);
    return;
  }

  std::array<std::int64_t, max_tensor_rank> index{};
  for (std::int64_t element = 0; element < from.elements(); ++element) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &source[from_byte], from_size);
    bits = convert(bits, from.dtype(), to.dtype(), where);
    std::memcpy(&destination[to_byte], &bits, to_size);

    for (int axis = from.rank() - 1; axis >= 0; --axis) {
      const bool wraps = index[axis] + 1 == from.dims()[axis];
      const std::int64_t step = wraps ? -index[axis] : 1;
      index[axis] += step;
      from_byte += step * from.strides()[axis];
      to_byte += step * to.strides()[axis];
      if (!wraps) break;
    }
  }
}

}  // namespace ckw
