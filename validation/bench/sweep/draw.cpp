#include "bench/sweep/draw.h"

#include <cmath>

namespace ckw::bench {
namespace {

bool is_prime(std::int64_t n) {
  for (std::int64_t divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) return false;
  }
  return n > 1;
}

}  // namespace

TensorDesc Form::desc(DType dtype, const std::vector<std::int64_t>& dims) const {
  const std::int64_t bytes = size_of(dtype);
  return {dtype, dims, {(dims[1] + gap) * bytes, bytes}, offset * bytes};
}

TensorSpec Form::spec(const TensorView& matrix, const char* rows, const char* columns) const {
  if (!run_time) return TensorSpec::exactly(matrix.desc);
  const int bytes = size_of(matrix.desc.dtype());
  TensorSpec result{matrix.desc.dtype(), {rows, columns}};
  if (gap > 0) result.strides = {dynamic(bytes), bytes};
  if (offset > 0) result.offset = dynamic(bytes);
  return result;
}

std::string Form::suffix() const {
  return std::string(gap > 0 ? " strided" : "") + (offset > 0 ? " misaligned" : "") +
         (run_time ? " run-time" : "");
}

std::int64_t Draw::size(std::int64_t least, std::int64_t most) {
  const double place = static_cast<double>(random_()) / std::mt19937::max();
  const auto low = static_cast<double>(least);
  return std::llround(low * std::pow(static_cast<double>(most) / low, place));
}

std::int64_t Draw::multiple(std::int64_t unit, std::int64_t least, std::int64_t most) {
  return unit * size(least / unit, most / unit);
}

std::int64_t Draw::prime(std::int64_t least, std::int64_t most) {
  std::int64_t n = size(least, most);
  while (!is_prime(n)) ++n;
  return n;
}

Form Draw::form() {
  return {.gap = among({0, 0, 0, 0, 3, 16}), .offset = among({0, 0, 0, 0, 1, 3}), .run_time = one_in(3)};
}

}  // namespace ckw::bench
