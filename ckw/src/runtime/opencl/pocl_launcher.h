// Launching one source from several queues of PoCL's CPU device.
//
// PoCL 3.1 lists a kernel's machine code for the whole process, with a new entry whenever a grid is wider
// than all before it. A launch that ends counts down the users of the newest entry, not of its own, and
// aborts if there are none. An entry survives one such stranger. So where three queues have the same source,
// a launch that may make an entry runs alone.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "runtime/opencl/api.h"

namespace ckw::opencl::pocl {

/// For the launches of one kernel object on one queue. The queue counts for as long as it has an owner.
class Launcher {
 public:
  Launcher(std::shared_ptr<const cl::CommandQueue> queue, std::string_view source);

  /// Gives the status of `clEnqueueNDRangeKernel`. The grid's first axis is its widest.
  [[nodiscard]] cl_int enqueue(const cl::Kernel& entry, const cl::NDRange& grid, const cl::NDRange& group,
                               Where where);

 private:
  struct Sharers;
  [[nodiscard]] static Sharers& sharers_of(std::string_view source);

  std::shared_ptr<const cl::CommandQueue> queue_;
  Sharers& sharers_;
  /// PoCL has an entry for grids up to this.
  std::size_t widest_ = 0;
};

}  // namespace ckw::opencl::pocl
