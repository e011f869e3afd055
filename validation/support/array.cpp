#include "support/array.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "ckw/host_data.h"
#include "ckw/layout.h"

namespace ckw::test {
namespace {

int word_bytes(DType dtype) { return std::min(size_of(dtype), 8); }

std::uint64_t poison_bits(DType dtype) {
  switch (dtype) {
    case f16:
    case bf16: return 0x7FE5;
    case f8e4m3: return 0xFF;
    case f8e5m2: return 0xFD;
    case f32: return 0x7FE5A5A5;
    case f64: return 0x7FFDA5A5A5A5A5A5;
    default: return 0xA5A5A5A5A5A5A5A5 >> (64 - (8 * word_bytes(dtype)));
  }
}

/// How far up its byte an element of a 4-bit array lies.
int nibble_shift(const TensorDesc& desc, std::int64_t flat) {
  const int paired = desc.blocks().back().axis;
  for (int axis = desc.rank() - 1; axis > paired; --axis) flat /= desc.dims()[axis];
  return flat % desc.dims()[paired] % 2 == 0 ? 0 : 4;
}

TensorDesc place(DType dtype, const Dims& dims, const Placement& placement) {
  const TensorDesc dense(dtype, dims);
  std::vector<std::int64_t> strides = placement.strides;
  for (std::int64_t& stride : strides) stride *= size_of(dtype);
  if (strides.empty()) strides.assign(dense.strides().begin(), dense.strides().end());
  const std::int64_t lowest_byte = TensorDesc(dtype, dims, strides).first_byte();
  return {dtype, dims, strides, (placement.offset * size_of(dtype)) - lowest_byte};
}

}  // namespace

std::vector<std::byte> poison(DType dtype, std::int64_t size) {
  const std::uint64_t bits = poison_bits(dtype);
  const int element = word_bytes(dtype);
  std::vector<std::byte> bytes(size);
  for (std::int64_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>(bits >> (8 * (i % element)));
  return bytes;
}

Array::Array(DType dtype, const Dims& dims, const Placement& placement)
    : desc_(place(dtype, dims, placement)),
      misalign_(placement.misalign),
      bytes_(poison(dtype, desc_.end_byte())) {}

Array::Array(const TensorDesc& desc)
    : desc_(desc), misalign_(0), bytes_(poison(desc.dtype(), desc.end_byte())) {}

Array Array::in_layout(std::string_view tag) const {
  Array array(Layout(tag).desc(dtype(), dims()));
  copy_elements(desc_, bytes_, array.desc_, array.bytes_);
  return array;
}

Array Array::of(DType dtype, const Dims& dims, const std::vector<Number>& values) {
  if (std::ssize(values) != TensorDesc(dtype, dims).elements()) {
    throw std::invalid_argument("Array::of: the values do not fill the dims");
  }
  return from(dtype, dims, [&](std::int64_t flat) { return values[flat]; });
}

Array Array::from(DType dtype, const Dims& dims, const std::function<Number(std::int64_t)>& value_at) {
  Array array(dtype, dims);
  for (std::int64_t flat = 0; flat < array.size(); ++flat) array.set(flat, value_at(flat));
  return array;
}

Array Array::laid_out(const TensorDesc& desc) const {
  Array result(desc);
  std::ranges::fill(result.bytes_, std::byte{0});
  copy_elements(desc_, bytes_, desc, result.bytes_);
  return result;
}

Array Array::placed(const Placement& placement) const {
  Array array(dtype(), dims(), placement);
  for (std::int64_t flat = 0; flat < size(); ++flat) {
    std::copy_n(&bytes_[byte_of(flat)], size_of(dtype()), &array.bytes_[array.byte_of(flat)]);
  }
  return array;
}

std::int64_t Array::byte_of(std::int64_t flat) const {
  if (flat < 0 || flat >= size())
    throw std::out_of_range("element " + std::to_string(flat) + " of " + to_string(desc_));
  std::array<std::int64_t, max_tensor_rank> index;
  std::int64_t byte = desc_.offset();
  for (int axis = desc_.rank() - 1; axis >= 0; --axis) {
    index[axis] = flat % desc_.dims()[axis];
    byte += index[axis] * desc_.strides()[axis];
    flat /= desc_.dims()[axis];
  }
  return desc_.blocks().empty() ? byte : desc_.offset_of(std::span(index).first(desc_.rank()));
}

double Array::at(const Dims& index) const {
  static_cast<void>(desc_.offset_of(index));
  std::int64_t flat = 0;
  for (int axis = 0; axis < desc_.rank(); ++axis) flat = (flat * desc_.dims()[axis]) + index[axis];
  return (*this)[flat];
}

std::uint64_t Array::bits(std::int64_t flat) const {
  std::uint64_t element = 0;
  std::memcpy(&element, &bytes_[byte_of(flat)], word_bytes(dtype()));
  return bit_size(dtype()) == 4 ? (element >> nibble_shift(desc_, flat)) & 0xF : element;
}

std::vector<double> Array::values() const {
  std::vector<double> result(size());
  for (std::int64_t flat = 0; flat < size(); ++flat) result[flat] = (*this)[flat];
  return result;
}

bool Array::is_poison(std::int64_t flat) const { return bits(flat) == poison_bits(dtype()); }

void Array::set(std::int64_t flat, Number value) {
  if (!value.fits(dtype()))
    throw std::invalid_argument(to_string(desc_) + " cannot hold " + to_string(value));
  set_bits(flat, value.to_bits(dtype()));
  if (size_of(dtype()) == 16) std::memset(&bytes_[byte_of(flat) + 8], value.real() < 0 ? 0xFF : 0, 8);
}

void Array::set_bits(std::int64_t flat, std::uint64_t bits) {
  std::byte& first = bytes_[byte_of(flat)];
  if (bit_size(dtype()) == 4) {
    const int shift = nibble_shift(desc_, flat);
    bits = ((bits & 0xF) << shift) | (std::to_integer<unsigned>(first) & (0xF0U >> shift));
  }
  std::memcpy(&first, &bits, word_bytes(dtype()));
}

}  // namespace ckw::test
