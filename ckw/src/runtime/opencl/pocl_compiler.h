// Getting binaries from PoCL that need no more compiling.
//
// PoCL makes a kernel's machine code at its first launch, and a binary holds that code only if it is first
// asked for after the launch. So the kernel is launched once, in a way that makes it return at once. PoCL's
// compiler also has a lock for each context, so builds overlap only in different contexts.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "runtime/backend.h"
#include "runtime/opencl/api.h"

namespace ckw::opencl {

class PoclCompiler {
 public:
  PoclCompiler(const cl::CommandQueue& queue, Where where);

  /// Whether the device is PoCL's CPU and the kernel can have such a launch.
  [[nodiscard]] static bool takes(const DeviceInfo& device, const Kernel& kernel, bool wide);

  /// Several threads may call it at once. It leaves the device's own queue alone.
  [[nodiscard]] backend::Binary compile(const Kernel& kernel, bool wide, Where where);

 private:
  /// A context with a queue of its own, made when first needed.
  struct Lane {
    std::mutex mutex;
    cl::Context context;
    cl::CommandQueue queue;
  };

  [[nodiscard]] backend::Binary compile_in(Lane& lane, const Kernel& kernel, bool wide, Where where) const;

  cl::Device device_;
  /// Machine code is made under one lock for the whole process, and takes most of the time, so a third would
  /// only wait. The first has the device's context.
  std::array<Lane, 2> lanes_;
  /// Which lane a thread waits for when both are busy.
  std::atomic<unsigned> turn_ = 0;
};

}  // namespace ckw::opencl
