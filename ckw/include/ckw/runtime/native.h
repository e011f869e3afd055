// Sharing queues, streams and memory with code that calls OpenCL or CUDA itself.
#pragma once

#include <cstdint>

#include "ckw/error.h"
#include "ckw/runtime/buffer.h"
#include "ckw/runtime/device.h"

// What cl_command_queue, cl_mem, CUcontext and CUstream point to, so that neither API's header is needed.
// NOLINTBEGIN(readability-identifier-naming)
struct _cl_command_queue;
struct _cl_mem;
struct CUctx_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace ckw::opencl {

/// Retains an in-order queue and uses its context and device. `Device::time` needs it to have profiling on.
[[nodiscard]] Device adopt_queue(_cl_command_queue* queue, Where where = Where::current());
/// Retains a buffer or sub-buffer of the device's context.
[[nodiscard]] Buffer adopt_buffer(const Device& device, _cl_mem* memory, Where where = Where::current());
/// Retains a 2-D CL_RGBA image of CL_FLOAT or CL_HALF_FLOAT, of the size that `TensorStorage::image` gives
/// `dims`.
[[nodiscard]] TensorView adopt_image(const Device& device, _cl_mem* image,
                                     const std::vector<std::int64_t>& dims, Where where = Where::current());

/// These handles are borrowed, not retained.
[[nodiscard]] _cl_command_queue* queue_of(const Device& device, Where where = Where::current());
[[nodiscard]] _cl_mem* memory_of(const Buffer& buffer, Where where = Where::current());

}  // namespace ckw::opencl

namespace ckw::cuda {

/// The context and the stream, which may be null for the default one, stay the caller's. They must outlive
/// the device and its buffers and programs.
[[nodiscard]] Device adopt_stream(CUctx_st* context, CUstream_st* stream, const CudaLibraries& libraries = {},
                                  Where where = Where::current());
/// The memory stays the caller's, and must outlive the work that uses it.
[[nodiscard]] Buffer adopt_buffer(const Device& device, std::uint64_t address, std::int64_t bytes,
                                  Where where = Where::current());

[[nodiscard]] CUctx_st* context_of(const Device& device, Where where = Where::current());
[[nodiscard]] CUstream_st* stream_of(const Device& device, Where where = Where::current());
[[nodiscard]] std::uint64_t address_of(const Buffer& buffer, Where where = Where::current());

}  // namespace ckw::cuda
