#include "tensor_map.h"

#include <algorithm>
#include <cstring>

#include "devices.h"
#include "fault.h"
#include "global_memory.h"
#include "layouts.h"

namespace emu {
namespace {

constexpr uint32_t chunk_bytes = 16;
constexpr uint64_t map_alignment = 64;

void require_modelled(bool condition, const char* what) {
  if (!condition) fail(CUDA_ERROR_NOT_SUPPORTED, "the emulator does not model {}", what);
}

void encode_dimension(TensorMap& map, const TiledRequest& request, uint32_t i) {
  require(request.extents[i] != 0 && request.extents[i] <= uint64_t{1} << 32, "globalDim must be 1 to 2^32");
  require(request.box[i] != 0 && request.box[i] <= 256, "boxDim must be 1 to 256");
  require(request.steps[i] != 0 && request.steps[i] <= 8, "elementStrides must be 1 to 8");
  require_modelled(i == 0 || request.steps[i] == 1, "element strides");
  map.extents[i] = request.extents[i];
  map.box[i] = static_cast<uint16_t>(request.box[i]);
  map.strides[i] = i == 0 ? map.element_bytes : request.strides[i - 1];
  require(i == 0 || (map.strides[i] % 16 == 0 && map.strides[i] < uint64_t{1} << 40),
          "globalStrides must be multiples of 16 below 2^40");
}

}  // namespace

void encode_tiled(CUtensorMap* result, const TiledRequest& request) {
  // By CUtensorMapDataType. The types after these change the data on its way.
  constexpr std::array<uint8_t, 10> element_bytes = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
  require(result != nullptr && address_of(result) % map_alignment == 0,
          "tensorMap must be aligned to 64 bytes");
  require(request.rank != 0 && request.rank <= TensorMap::max_rank, "tensorRank must be 1 to 5");
  require(request.base != nullptr && address_of(request.base) % 16 == 0,
          "globalAddress must be aligned to 16 bytes");
  require(request.extents != nullptr && request.box != nullptr && request.steps != nullptr &&
              (request.rank == 1 || request.strides != nullptr),
          "an array is null");
  require(request.swizzle <= CU_TENSOR_MAP_SWIZZLE_128B, "the device has no such swizzle");
  require(request.promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "there is no such l2Promotion");
  require(
      request.fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE || request.type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
      "only floats can be filled with NaN");
  require_modelled(request.type < element_bytes.size(), "this data type");
  require_modelled(request.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE, "interleaved tensors");

  TensorMap map;
  map.rank = static_cast<uint8_t>(request.rank);
  map.element_bytes = element_bytes[request.type];
  map.swizzle =
      static_cast<uint8_t>(request.swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16 << request.swizzle);
  map.fill = request.fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE ? 0 : poison;
  map.base = address_of(request.base);
  for (uint32_t i = 0; i < request.rank; ++i) encode_dimension(map, request, i);

  const uint32_t row_bytes = request.box[0] * map.element_bytes;
  require(row_bytes % chunk_bytes == 0, "the box's inner dimension must be a multiple of 16 bytes");
  require(map.swizzle == 0 || row_bytes <= map.swizzle, "the box's inner dimension must fit the swizzle");
  require_modelled(row_bytes >= map.swizzle, "a box narrower than its swizzle");
  *result = {};
  std::memcpy(result, &map, sizeof(map));
}

TensorMap TensorMap::at(uint64_t address) {
  if (address % map_alignment != 0)
    fail(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: tensor map at {:#x}", address);
  TensorMap map;
  std::memcpy(&map, to_pointer(address), sizeof(map));
  if (map.marked != mark) fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "there is no tensor map at {:#x}", address);
  return map;
}

std::vector<TensorMap::Chunk> TensorMap::box_at(std::span<const int32_t> origin, uint32_t shared) const {
  if (origin.size() != rank) {
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "{} coordinates for a tensor map of rank {}", origin.size(), rank);
  }
  if (int64_t{origin[0]} * element_bytes % chunk_bytes != 0) {
    fail(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: a TMA box starts at element {}, not on 16 bytes",
         origin[0]);
  }
  if (shared % 128 != 0)
    fail(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: a TMA box in shared memory needs 128 bytes");
  uint64_t elements = 1;
  for (size_t i = 0; i < rank; ++i) elements *= box[i];
  if (elements * element_bytes > max_shared)
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: the TMA box is too large");

  std::vector<Chunk> chunks;
  for (uint32_t first = 0; first < elements; first += chunk_bytes / element_bytes) {
    Chunk chunk{swizzled(shared + first * element_bytes, swizzle), chunk_bytes, base};
    uint32_t rest = first;
    for (size_t i = 0; i < rank; rest /= box[i++]) {
      // A negative coordinate wraps to beyond any extent.
      const auto coordinate = static_cast<uint64_t>(int64_t{origin[i]} + rest % box[i]);
      const uint64_t left = coordinate < extents[i] ? extents[i] - coordinate : 0;
      if (i == 0 || left == 0)
        chunk.bytes = static_cast<uint32_t>(std::min<uint64_t>(chunk_bytes, left * element_bytes));
      chunk.global += coordinate * strides[i];
    }
    chunks.push_back(chunk);
  }
  return chunks;
}

}  // namespace emu
