// Getting binaries from PoCL's CPU device that need no more compiling.
//
// PoCL makes a kernel's machine code at its first launch, and a binary holds that code only if it is first
// asked for after the launch. So where it can be, the kernel is launched once, in a way that makes it return
// at once.
#pragma once

#include "runtime/opencl/api.h"

namespace ckw::opencl::pocl {

[[nodiscard]] bool is_cpu(const DeviceInfo& device);

/// As `build_source`, for a program that will be asked for its binary. It queues nothing on `queue`.
[[nodiscard]] cl::Program build_for_binary(const cl::CommandQueue& queue, const Kernel& kernel, bool wide,
                                           Where where);

}  // namespace ckw::opencl::pocl
