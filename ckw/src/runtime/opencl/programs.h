// Making OpenCL programs from source and from binaries.
#pragma once

#include <string>

#include "runtime/backend.h"
#include "runtime/opencl/api.h"

namespace ckw::opencl {

/// These build for the queue's device, in its context.
[[nodiscard]] cl::Program build_source(const cl::CommandQueue& queue, const Kernel& kernel,
                                       const std::string& source, Where where);
[[nodiscard]] cl::Program build_binary(const cl::CommandQueue& queue, const Kernel& kernel,
                                       const std::string& image, Where where);

[[nodiscard]] std::string log_of(const cl::Program& program, const cl::CommandQueue& queue, Where where);
/// Its image is empty if the driver gives none.
[[nodiscard]] backend::Binary binary_of(const cl::Program& program, const cl::CommandQueue& queue,
                                        Where where);

}  // namespace ckw::opencl
