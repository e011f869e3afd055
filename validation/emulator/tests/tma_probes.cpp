// Probes of TMA. Each box hangs over the tensor's edge, both where it is loaded and where it is stored.

#include <fmt/core.h>

#include <algorithm>

#include "probes.h"

namespace probes {
namespace {

constexpr size_t tensor_start = 4096;

// The byte offset in the tensor of the box's element `index`, or -1 outside it.
int64_t offset_in_tensor(const TensorMap& map, const int* origin, size_t index) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < map.box.size(); index /= map.box[axis++]) {
    const int64_t coordinate = origin[axis] + static_cast<int64_t>(index % map.box[axis]);
    if (coordinate < 0 || coordinate >= static_cast<int64_t>(map.extents[axis])) return -1;
    offset += coordinate * static_cast<int64_t>(axis == 0 ? 2 : map.strides[axis - 1]);
  }
  return offset;
}

Probe tma(int rank, CUtensorMapSwizzle mode) {
  const int width = 16 << mode;
  const cuuint32_t row = width / 2;
  TensorMap map{1, tensor_start, CU_TENSOR_MAP_DATA_TYPE_UINT16, {cuuint64_t{2} * row - 3}, {}, {row}, mode};
  std::string coordinates = "%0";
  size_t elements = row;
  cuuint64_t tensor_bytes = 2 * width + 16;
  for (int axis = 1; axis < rank; ++axis) {
    map.box.push_back(rank == 2 ? 16 : 2);
    map.extents.push_back(map.box.back() + 1);
    map.strides.push_back(tensor_bytes);
    tensor_bytes *= map.extents.back();
    elements *= map.box.back();
    coordinates += fmt::format(", %{}", axis);
  }
  const int inner = static_cast<int>(row);
  const std::vector<int> input = {inner, -1, 0, 1, 2, inner, 2, 1, 0, 0, static_cast<int>(2 * elements)};

  const Bytes before = noise(tensor_start + tensor_bytes);
  Bytes expected = before;
  for (size_t index = 0; index < elements; ++index) {
    uint8_t* in_box = &expected[swizzle(2 * index, width)];
    const int64_t from = offset_in_tensor(map, input.data(), index);
    const int64_t to = offset_in_tensor(map, &input[5], index);
    std::fill_n(in_box, 2, 0);
    if (from >= 0) std::copy_n(&before[tensor_start + from], 2, in_box);
    if (to >= 0) std::copy_n(in_box, 2, &expected[tensor_start + to]);
  }
  return {fmt::format("tma_{}d_swizzle{}", rank, width == 16 ? 0 : width),
          {.source = kernel_text("hopper") +
                     kernel_text("tma", {{"$RANK", std::to_string(rank)}, {"$COORDINATES", coordinates}}),
           .capability = 90,
           .shared_bytes = 4104,
           .buffers = {to_bytes(input), before},
           .arguments = {Buffer{0}, Buffer{1}, map}},
          expected};
}

}  // namespace

void add_tma_probes(std::vector<Probe>& probes) {
  for (const int rank : {1, 2, 3, 4, 5}) probes.push_back(tma(rank, CU_TENSOR_MAP_SWIZZLE_NONE));
  for (const auto mode : {CU_TENSOR_MAP_SWIZZLE_32B, CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_SWIZZLE_128B}) {
    probes.push_back(tma(2, mode));
  }
  probes.push_back(tma(4, CU_TENSOR_MAP_SWIZZLE_128B));
}

}  // namespace probes
