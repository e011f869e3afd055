#include "ckw/host_data.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "ckw/number.h"
#include "core/blocks.h"
#include "core/carriers.h"
#include "core/dense.h"
#include "core/fail.h"
#include "core/launch.h"

namespace ckw {
namespace {

static_assert(std::endian::native == std::endian::little, "a value's low bytes are taken to come first");

/// An element's bits, the low word first.
using Bits = std::array<std::uint64_t, 2>;

Number number_from(const Bits& bits, DType type, Where where) {
  if (!is_128_bit(type)) return Number::from_bits(type, bits[0]);
  if (bits[1] == 0) return bits[0];
  const auto low = static_cast<std::int64_t>(bits[0]);
  if (type == i128 && low < 0 && ~bits[1] == 0) return low;
  fail(where, "an element of {} that needs more than 64 bits can be copied only to {}", to_string(type),
       to_string(type));
}

Bits convert(const Bits& bits, DType from, DType to, Where where) {
  if (from == to) return bits;
  const Number value = number_from(bits, from, where);
  if (!value.fits(to)) fail(where, "{} cannot hold the element {}", to_string(to), to_string(value));
  return {value.to_bits(to), value.real() < 0 ? ~std::uint64_t{0} : 0};
}

/// Where an element starts.
struct Place {
  std::int64_t byte = 0;
  int bit = 0;

  [[nodiscard]] Place moved(const TensorDesc& desc, int axis, std::int64_t position) const {
    const bool high_nibble =
        is_nibble(desc.dtype()) && axis == desc.blocks().back().axis && position % 2 == 1;
    return {.byte = byte + bytes_along(desc, axis, position), .bit = high_nibble ? 4 : bit};
  }
};

Bits read(std::span<const std::byte> bytes, Place place, DType type) {
  Bits bits{};
  std::memcpy(bits.data(), &bytes[place.byte], size_of(type));
  if (is_nibble(type)) bits[0] = (bits[0] >> place.bit) & 0xF;
  return bits;
}

void write(std::span<std::byte> bytes, Place place, DType type, Bits bits) {
  if (is_nibble(type)) {
    bits[0] = (bits[0] << place.bit) | (std::to_integer<unsigned>(bytes[place.byte]) & (0xF0U >> place.bit));
  }
  std::memcpy(&bytes[place.byte], bits.data(), size_of(type));
}

/// Calls `visit(a, b)` with the places at which each element lies in two tensors of one shape.
template <typename Visit>
void for_each_pair(const TensorDesc& first, const TensorDesc& second, int axis, Place a, Place b,
                   const Visit& visit) {
  if (axis == first.rank()) {
    visit(a, b);
    return;
  }
  for (std::int64_t i = 0; i < first.dims()[axis]; ++i) {
    for_each_pair(first, second, axis + 1, a.moved(first, axis, i), b.moved(second, axis, i), visit);
  }
}

void zero_bricks(const TensorDesc& desc, std::span<std::byte> bytes) {
  std::vector<std::int64_t> counts(desc.rank());
  for (int axis = 0; axis < desc.rank(); ++axis) counts[axis] = bricks_along(desc, axis);
  const TensorDesc bricks(u8, counts, {desc.strides().begin(), desc.strides().end()});
  const std::int64_t size = brick_bytes(desc.dtype(), desc.blocks());
  for_each_pair(bricks, bricks, 0, {.byte = desc.offset()}, {},
                [&](Place brick, Place) { std::memset(&bytes[brick.byte], 0, size); });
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

  if (from.dtype() == to.dtype() && is_dense(from) && is_dense(to)) {
    std::memcpy(&destination[to.offset()], &source[from.offset()], from.elements() * size_of(from.dtype()));
    return;
  }

  const int last = from.rank() - 1;
  const auto has_dense_rows = [&](const TensorDesc& desc) {
    return desc.blocks().empty() && desc.strides()[last] == size_of(desc.dtype());
  };
  if (from.dtype() == to.dtype() && has_dense_rows(from) && has_dense_rows(to)) {
    const std::int64_t bytes = from.dims()[last] * size_of(from.dtype());
    for_each_pair(from.slice(last, 0, 1), to, 0, {.byte = from.offset()}, {.byte = to.offset()},
                  [&](Place a, Place b) { std::memcpy(&destination[b.byte], &source[a.byte], bytes); });
    return;
  }

  if (!to.blocks().empty()) zero_bricks(to, destination);
  for_each_pair(from, to, 0, {.byte = from.offset()}, {.byte = to.offset()}, [&](Place a, Place b) {
    write(destination, b, to.dtype(),
          convert(read(source, a, from.dtype()), from.dtype(), to.dtype(), where));
  });
}

}  // namespace ckw
