#include "runtime/opencl/images.h"

#include <algorithm>

#include "core/fail.h"
#include "core/images.h"

namespace ckw::opencl {
namespace {

/// OpenCL has no empty images.
cl::array<cl::size_type, 3> region_of(const TensorDesc& desc, Where where) {
  const ImageExtent extent = desc.elements() == 0 ? ImageExtent() : image_extent(desc, where);
  return {static_cast<cl::size_type>(extent.width), static_cast<cl::size_type>(extent.height), 1};
}

template <cl_uint name>
auto query_image(const cl::Image2D& image, Where where) {
  cl_int status = CL_SUCCESS;
  const auto value = image.getImageInfo<name>(&status);
  check(status, "clGetImageInfo", where);
  return value;
}

}  // namespace

cl::Image2D create_image(const cl::CommandQueue& queue, const TensorDesc& desc, Where where) {
  const cl::Device device = query<CL_QUEUE_DEVICE>(queue, where);
  if (query<CL_DEVICE_IMAGE_SUPPORT>(device, where) == CL_FALSE)
    fail(ErrorKind::device, where, "this device has no images");
  const auto region = region_of(desc, where);
  const cl::size_type width = query<CL_DEVICE_IMAGE2D_MAX_WIDTH>(device, where);
  const cl::size_type height = query<CL_DEVICE_IMAGE2D_MAX_HEIGHT>(device, where);
  if (region[0] > width || region[1] > height) {
    fail(ErrorKind::does_not_fit, where,
         "{} needs an image of {} x {} texels, past this device's limit of {} x {}", to_string(desc),
         region[0], region[1], width, height);
  }
  cl_int status = CL_SUCCESS;
  const cl::ImageFormat format(CL_RGBA, desc.dtype() == f16 ? CL_HALF_FLOAT : CL_FLOAT);
  cl::Image2D image(query<CL_QUEUE_CONTEXT>(queue, where), memory_flags(queue, where), format, region[0],
                    region[1], 0, nullptr, &status);
  check(status, "clCreateImage", where);
  return image;
}

TensorDesc tensor_in_image(const cl::CommandQueue& queue, const cl::Image2D& image,
                           const std::vector<std::int64_t>& dims, Where where) {
  if (query<CL_MEM_TYPE>(image, where) != CL_MEM_OBJECT_IMAGE2D) fail(where, "the cl_mem is not a 2-D image");
  if (query<CL_MEM_CONTEXT>(image, where)() != query<CL_QUEUE_CONTEXT>(queue, where)()) {
    fail(where, "the image belongs to another context than the device's queue");
  }
  const auto [order, type] = query_image<CL_IMAGE_FORMAT>(image, where);
  if (order != CL_RGBA || (type != CL_FLOAT && type != CL_HALF_FLOAT)) {
    fail(where, "the image must be CL_RGBA, of CL_FLOAT or CL_HALF_FLOAT");
  }
  const TensorDesc desc(type == CL_FLOAT ? f32 : f16, dims, where);
  const auto region = region_of(desc, where);
  const cl::size_type width = query_image<CL_IMAGE_WIDTH>(image, where);
  const cl::size_type height = query_image<CL_IMAGE_HEIGHT>(image, where);
  if (region[0] != width || region[1] != height) {
    fail(where, "{} needs an image of {} x {} texels, not {} x {}", to_string(desc), region[0], region[1],
         width, height);
  }
  return desc;
}

backend::Memory image_memory(std::shared_ptr<backend::Backend> device, const cl::Image2D& image,
                             const TensorDesc& desc) {
  return {.device = std::move(device),
          .allocation = std::make_shared<cl::Image2D>(image),
          .bytes = desc.end_byte(),
          .space = image(),
          .image = std::make_shared<TensorDesc>(desc)};
}

const cl::Image2D& image_of(const backend::Memory& memory) {
  return *static_cast<const cl::Image2D*>(memory.allocation.get());
}

void write_image(const cl::CommandQueue& queue, const backend::Memory& memory,
                 std::span<const std::byte> bytes, Where where) {
  check(queue.enqueueWriteImage(image_of(memory), CL_TRUE, {}, region_of(*memory.image, where), 0, 0,
                                bytes.data()),
        "clEnqueueWriteImage", where);
}

void read_image(const cl::CommandQueue& queue, const backend::Memory& memory, std::span<std::byte> bytes,
                Where where) {
  check(queue.enqueueReadImage(image_of(memory), CL_TRUE, {}, region_of(*memory.image, where), 0, 0,
                               bytes.data()),
        "clEnqueueReadImage", where);
}

}  // namespace ckw::opencl
