// How a tensor with `TensorStorage::image` lies in a 2-D image.
#pragma once

#include <cstdint>

#include "ckw/target.h"
#include "ckw/tensor_spec.h"

namespace ckw {

inline constexpr int texel_elements = 4;

/// The axes from this one on make a row of the image, and those before it count the rows.
[[nodiscard]] constexpr int first_image_row_axis(int rank) { return rank < 3 ? rank - 1 : rank - 2; }

/// Whether the source for this target declares the tensor as an image.
[[nodiscard]] inline bool is_image(const TensorSpec& spec, const Target& target) {
  return spec.storage == TensorStorage::image && target.language == Language::opencl;
}

/// In texels.
struct ImageExtent {
  std::int64_t width = 1;
  std::int64_t height = 1;
};

/// Refuses a dense tensor that no image can hold.
[[nodiscard]] ImageExtent image_extent(const TensorDesc& desc, Where where);

/// Refuses a spec that no image can have.
void check_image_spec(const TensorSpec& spec, std::string_view name, Where where);

}  // namespace ckw
