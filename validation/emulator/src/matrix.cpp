#include "matrix.h"

#include <algorithm>

namespace emu {

void Matrix::gather(std::span<const Thread> threads, std::span<const Slot> registers, Format format,
                    Position (*fragment)(int, int, int)) {
  const int packed = 4 / bytes_of(format);
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    int element = 0;
    for (const Slot slot : registers) {
      for (int shift = 0; shift < 32; shift += 32 / packed) {
        (*this)[fragment(thread, element++, packed)] = decode(threads[thread].u32(slot) >> shift, format);
      }
    }
  }
}

void Matrix::add_product(const Matrix& a, const Matrix& b, double scale) {
  for (ptrdiff_t row = 0; row < rows_; ++row) {
    double* sums = &values_[row * columns_];
    for (ptrdiff_t k = 0; k < a.columns_; ++k) {
      const double factor = scale * a.values_[row * a.columns_ + k];
      const double* terms = &b.values_[k * columns_];
      for (int column = 0; column < columns_; ++column) sums[column] += factor * terms[column];
    }
  }
}

ProductTypes::ProductTypes(Instruction& in)
    : d(format_of(in.one_of({"f32", "s32"}))),
      a(format_of(is_integer() ? in.one_of({"s8", "u8"}) : in.one_of({"f16", "bf16", "tf32"}))),
      b(format_of(is_integer() ? in.one_of({"s8", "u8"}) : in.one_of({"f16", "bf16", "tf32"}))),
      saturates(is_integer() && in.has("satfinite")) {
  if (!is_integer() && a != b) in.refuse("A and B must have one type");
}

uint32_t ProductTypes::encode_result(double value) const {
  return static_cast<uint32_t>(
      encode(saturates ? std::clamp<double>(value, INT32_MIN, INT32_MAX) : value, d));
}

}  // namespace emu
