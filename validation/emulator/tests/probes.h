// Small kernels, most around one instruction, whose results are exact and so the same on every device.
#pragma once

#include "gpu.h"

namespace probes {

struct Probe {
  std::string name;
  Job job;
  Bytes expected;  // Worked out on the host, without the emulator's code.
};

std::vector<Probe> all_probes();

void add_basic_probes(std::vector<Probe>& probes);
void add_matrix_probes(std::vector<Probe>& probes);
void add_tma_probes(std::vector<Probe>& probes);

// Whole GEMMs of size n. `changes` edit the kernel's text.
using Changes = std::map<std::string, std::string>;
Probe fma_gemm(int n, const Changes& changes = {});
Probe mma_gemm(int n, const Changes& changes = {});
Probe wgmma_gemm(int n, const Changes& changes = {});
// Named barriers and __syncwarp.
Probe hand_over(const Changes& changes = {});

// Bytes that do not repeat soon.
Bytes noise(size_t size);

// An input type of the tensor cores.
struct Element {
  // The bytes of an integer from -4 to 4. For u8, that is its value modulo 256.
  [[nodiscard]] Bytes encode(int value) const;
  [[nodiscard]] int read_as(int value) const { return name == "u8" ? value & 255 : value; }

  std::string name;
  int bytes;
};

// Integers from -4 to 4, by rows.
struct Operand {
  Operand(int rows, int columns, unsigned seed);
  [[nodiscard]] int at(int row, int k) const { return values[row * depth + k]; }
  [[nodiscard]] Bytes encode(const Element& element) const;

  int depth;
  std::vector<int> values;
};

// A times the transpose of B, by rows.
std::vector<int> product(const Operand& a, const Element& a_type, const Operand& b, const Element& b_type);
// As s32 for a type of one byte, and otherwise as f32.
Bytes encode_sums(const std::vector<int>& sums, const Element& input);

// Where byte `offset` goes under a swizzle that is `bytes` wide; 16 is none.
size_t swizzle(size_t offset, int bytes);

}  // namespace probes
