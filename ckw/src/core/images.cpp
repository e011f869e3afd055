#include "core/images.h"

#include "core/fail.h"

namespace ckw {

void check_image_spec(const TensorSpec& spec, std::string_view name, Where where) {
  if (spec.dtype != f32 && spec.dtype != f16) {
    fail(where, "tensor '{}': an image holds f32 or f16, not {}.", name, to_string(spec.dtype));
  }
  if (spec.rank() == 0 || spec.dims.back().value.value_or(0) % texel_elements != 0) {
    fail(where, "tensor '{}': the last dim of an image is a multiple of 4, so it cannot be {}.", name,
         to_string(spec));
  }
  if (!spec.strides.empty() || spec.offset.value.value_or(0) != 0) {
    fail(where, "tensor '{}': an image is dense, so its spec has no strides and no offset.", name);
  }
}

ImageExtent image_extent(const TensorDesc& desc, Where where) {
  check_image_spec({.dtype = desc.dtype(), .dims = {desc.dims().begin(), desc.dims().end()}}, "image", where);
  ImageExtent extent;
  for (int axis = 0; axis < desc.rank(); ++axis) {
    (axis < first_image_row_axis(desc.rank()) ? extent.height : extent.width) *= desc.dims()[axis];
  }
  extent.width /= texel_elements;
  return extent;
}

}  // namespace ckw
