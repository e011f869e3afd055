// Tensors that are held in 2-D images.
#pragma once

#include "runtime/backend.h"
#include "runtime/opencl/api.h"

namespace ckw::opencl {

/// Refuses a size past the device's limits.
[[nodiscard]] cl::Image2D create_image(const cl::CommandQueue& queue, const TensorDesc& desc, Where where);
/// Refuses an image of another context, format or size than such a tensor needs.
[[nodiscard]] TensorDesc tensor_in_image(const cl::CommandQueue& queue, const cl::Image2D& image,
                                         const std::vector<std::int64_t>& dims, Where where);

[[nodiscard]] backend::Memory image_memory(std::shared_ptr<backend::Backend> device, const cl::Image2D& image,
                                           const TensorDesc& desc);
[[nodiscard]] const cl::Image2D& image_of(const backend::Memory& memory);

/// These move the whole image, and wait.
void write_image(const cl::CommandQueue& queue, const backend::Memory& memory,
                 std::span<const std::byte> bytes, Where where);
void read_image(const cl::CommandQueue& queue, const backend::Memory& memory, std::span<std::byte> bytes,
                Where where);

}  // namespace ckw::opencl
