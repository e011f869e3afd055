// The host's arithmetic for the probes, and the whole GEMMs.

#include "probes.h"

#include <array>
#include <bit>
#include <numeric>
#include <random>

namespace probes {
namespace {

Probe gemm(const std::string& name, int n, const Element& element, Job job) {
  const Operand a(n, n, 1);
  const Operand b(n, n, 2);
  job.buffers = {a.encode(element), b.encode(element), Bytes(sizeof(float) * n * n)};
  if (job.blocks == 0) {
    job.blocks = n / 64 * (n / 64);
    job.arguments = {Buffer{0}, Buffer{1}, Buffer{2}, n};
  }
  return {name, job, encode_sums(product(a, element, b, element), element)};
}

}  // namespace

Bytes noise(size_t size) {
  std::minstd_rand random(7);
  Bytes bytes(size);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random() >> 8);
  return bytes;
}

Bytes Element::encode(int value) const {
  constexpr std::array<uint32_t, 5> halves = {0, 0x3c00, 0x4000, 0x4200, 0x4400};
  auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  if (name == "bf16") bits >>= 16;
  if (name == "f16") bits = halves.at(std::abs(value)) | (value < 0 ? 0x8000 : 0);
  if (bytes == 1) bits = value;
  Bytes result = to_bytes(std::vector{bits});
  result.resize(bytes);
  return result;
}

Operand::Operand(int rows, int columns, unsigned seed)
    : depth(columns), values(static_cast<size_t>(rows) * columns) {
  std::minstd_rand random(seed);
  for (int& value : values) value = static_cast<int>(random() % 9) - 4;
}

Bytes Operand::encode(const Element& element) const {
  Bytes result;
  for (const int value : values) {
    for (const uint8_t byte : element.encode(value)) result.push_back(byte);
  }
  return result;
}

std::vector<int> product(const Operand& a, const Element& a_type, const Operand& b, const Element& b_type) {
  const auto as_read = [](Operand operand, const Element& type) {
    for (int& value : operand.values) value = type.read_as(value);
    return operand.values;
  };
  const std::vector<int> left = as_read(a, a_type);
  const std::vector<int> right = as_read(b, b_type);
  std::vector<int> sums;
  for (const int* row = left.data(); row != left.data() + left.size(); row += a.depth) {
    for (const int* column = right.data(); column != right.data() + right.size(); column += a.depth) {
      sums.push_back(std::inner_product(row, row + a.depth, column, 0));
    }
  }
  return sums;
}

Bytes encode_sums(const std::vector<int>& sums, const Element& input) {
  return input.bytes == 1 ? to_bytes(sums) : to_bytes(std::vector<float>(sums.begin(), sums.end()));
}

size_t swizzle(size_t offset, int bytes) {
  const size_t mask = bytes / 16 - 1;
  return offset ^ (((offset >> 7) & mask) << 4);
}

Probe fma_gemm(int n, const Changes& changes) {
  return gemm(
      "gemm_fma", n, {"f32", 4},
      {.source = kernel_text("gemm_fma", changes), .blocks = 0, .threads = 256, .shared_bytes = 8192});
}

Probe mma_gemm(int n, const Changes& changes) {
  return gemm("gemm_mma", n, {"bf16", 2},
              {.source = kernel_text("gemm_mma", changes),
               .capability = 80,
               .blocks = 0,
               .threads = 128,
               .shared_bytes = 49152});
}

Probe wgmma_gemm(int n, const Changes& changes) {
  const cuuint64_t size = n;
  const auto input = [&](size_t buffer, cuuint32_t rows) {
    return TensorMap{buffer,     0,          CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, {size, size},
                     {2 * size}, {64, rows}, CU_TENSOR_MAP_SWIZZLE_128B};
  };
  const TensorMap output{2, 0, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, {size, size}, {4 * size}, {32, 64}};
  return gemm("gemm_wgmma", n, {"bf16", 2},
              {.source = kernel_text("hopper") + kernel_text("gemm_wgmma", changes),
               .capability = 90,
               .blocks = 3,
               .threads = 256,
               .shared_bytes = 32800,
               .arguments = {input(0, 64), input(1, 32), output, n}});
}

std::vector<Probe> all_probes() {
  std::vector<Probe> probes = {fma_gemm(128), mma_gemm(256), wgmma_gemm(192)};
  add_basic_probes(probes);
  add_matrix_probes(probes);
  add_tma_probes(probes);
  return probes;
}

}  // namespace probes
