// Where the elements of a matrix are, in registers and in shared memory, as the PTX manual has it.
#pragma once

#include <cstdint>

namespace emu {

struct Position {
  bool operator==(const Position&) const = default;

  int row = 0;
  int column = 0;
};

// The fragments of mma.sync and wgmma. `thread` counts within the warp or the warpgroup, and `element` within
// the thread's registers, each of which holds `packed` elements.
constexpr Position a_fragment(int thread, int element, int packed) {
  const int reg = element / packed;
  return {thread / 32 * 16 + reg % 2 * 8 + thread % 32 / 4,
          (reg / 2 * 4 + thread % 4) * packed + element % packed};
}

// The row is k.
constexpr Position b_fragment(int thread, int element, int packed) {
  return {(element / packed * 4 + thread % 4) * packed + element % packed, thread / 4};
}

constexpr Position accumulator_fragment(int thread, int element) {
  return {thread / 32 * 16 + element / 2 % 2 * 8 + thread % 32 / 4,
          element / 4 * 8 + thread % 4 * 2 + element % 2};
}

// Within one 8 x 8 matrix of ldmatrix or stmatrix, whose rows are what the addresses point at.
constexpr Position matrix_fragment(int lane, int element, bool transposed) {
  const Position position = accumulator_fragment(lane, element);
  return transposed ? Position{position.column, position.row} : position;
}

// Permutes the 16-byte chunks within each `swizzle` bytes (0, 32, 64 or 128) by the number of the 128-byte
// line.
constexpr uint32_t swizzled(uint32_t address, uint32_t swizzle) {
  return swizzle == 0 ? address : address ^ (address / 128 * 16 % swizzle);
}

// A wgmma matrix descriptor, in bytes.
struct Descriptor {
  constexpr explicit Descriptor(uint64_t bits)
      : start(field(bits, 0)),
        leading(field(bits, 16)),
        stride(field(bits, 32)),
        base_offset(static_cast<uint32_t>(bits >> 49) % 8),
        swizzle(bits >> 62 == 0 ? 0 : 256U >> (bits >> 62)) {}

  // The address of the element at `mn` along M or N and `k` along K.
  [[nodiscard]] constexpr uint32_t address(uint32_t mn, uint32_t k, uint32_t element_bytes,
                                           bool mn_major) const {
    // The matrix is made of atoms: 8 lines, each as long as the swizzle, that run along the major dimension.
    const uint32_t line_bytes = swizzle == 0 ? 16 : swizzle;
    const uint32_t byte = (mn_major ? mn : k) * element_bytes;
    const uint32_t line = mn_major ? k : mn;
    const bool stride_is_along_lines = mn_major && swizzle == 0;
    const uint32_t atom = byte / line_bytes * (stride_is_along_lines ? stride : leading) +
                          line / 8 * (stride_is_along_lines ? leading : stride);
    return swizzled(start + atom + line % 8 * line_bytes + byte % line_bytes, swizzle);
  }

  static constexpr uint32_t field(uint64_t bits, int first) {
    return static_cast<uint32_t>(bits >> first) % 0x4000 * 16;
  }

  uint32_t start;
  uint32_t leading;
  uint32_t stride;
  uint32_t base_offset;
  uint32_t swizzle;
};

}  // namespace emu
