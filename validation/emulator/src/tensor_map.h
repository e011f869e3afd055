// The emulator's content of a CUtensorMap, which programs treat as opaque.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace emu {

struct TensorMap {
  static constexpr int max_rank = 5;
  static constexpr uint32_t mark = 0x70616d74;

  // 16 bytes of a box. Of these, `bytes` lie inside the tensor, starting at `global`.
  struct Chunk {
    uint32_t shared;
    uint32_t bytes;
    uint64_t global;
  };

  // Checks that a map is at `address`.
  static TensorMap at(uint64_t address);
  // The box that starts at `origin` in the tensor and at `shared` in shared memory.
  [[nodiscard]] std::vector<Chunk> box_at(std::span<const int32_t> origin, uint32_t shared) const;

  uint32_t marked = mark;
  uint8_t rank = 0;
  uint8_t element_bytes = 0;
  uint8_t swizzle = 0;
  uint8_t fill = 0;  // The byte read outside the tensor.
  uint64_t base = 0;
  std::array<uint64_t, max_rank> extents{};  // Innermost first.
  std::array<uint64_t, max_rank> strides{};
  std::array<uint16_t, max_rank> box{};
};

static_assert(sizeof(TensorMap) <= sizeof(CUtensorMap));

// The arguments of cuTensorMapEncodeTiled.
struct TiledRequest {
  CUtensorMapDataType type;
  uint32_t rank;
  void* base;
  const cuuint64_t* extents;
  const cuuint64_t* strides;
  const cuuint32_t* box;
  const cuuint32_t* steps;
  CUtensorMapInterleave interleave;
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion promotion;
  CUtensorMapFloatOOBfill fill;
};

void encode_tiled(CUtensorMap* result, const TiledRequest& request);

}  // namespace emu
