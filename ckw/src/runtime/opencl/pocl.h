// Getting binaries from PoCL that need no more compiling.
//
// PoCL makes a kernel's machine code at its first launch, and a binary holds that code only if it is first
// asked for after the launch. So the kernel is launched once, in a way that makes it return at once.
#pragma once

#include "runtime/opencl/api.h"

namespace ckw::opencl::pocl {

/// Whether the device is PoCL's CPU and the kernel can have such a launch.
[[nodiscard]] bool can_prime(const DeviceInfo& device, const Kernel& kernel, bool wide);

/// As `build_source`, with that launch done. It queues nothing on `queue`.
[[nodiscard]] cl::Program build_primed(const cl::CommandQueue& queue, const Kernel& kernel, bool wide,
                                       Where where);

}  // namespace ckw::opencl::pocl
