#include "runtime/opencl/pocl.h"

#include <algorithm>
#include <array>

#include "core/launch.h"
#include "runtime/opencl/programs.h"

namespace ckw::opencl::pocl {
namespace {

/// Real launches have one dimension. It adds no line, so the compiler's messages keep their numbers.
constexpr std::string_view idle_guard = " if (get_work_dim() == 2) return;";

/// Where the entry point's body opens, or `npos`.
std::size_t opening_brace(const Kernel& kernel, bool wide) {
  const std::string& source = kernel.source_for(wide);
  return source.find('{', source.find("\nvoid " + kernel.entry + "("));
}

/// One group, in two dimensions, with null buffers and zeros.
void launch_idle(const cl::CommandQueue& queue, const cl::Program& program, const Kernel& kernel, bool wide,
                 Where where) {
  cl_int status = CL_SUCCESS;
  cl::Kernel entry(program, kernel.entry.c_str(), &status);
  check(status, "clCreateKernel", where);
  const std::array<std::uint64_t, 2> zeros{};
  for (cl_uint i = 0; i < kernel.arguments.size(); ++i)
    check(entry.setArg(i, argument_bytes(kernel.arguments[i], wide), zeros.data()), "clSetKernelArg", where);
  const cl::NDRange group(1, 1);
  check(queue.enqueueNDRangeKernel(entry, cl::NullRange, group, group), "clEnqueueNDRangeKernel", where);
  check(queue.finish(), "clFinish", where);
}

}  // namespace

bool can_prime(const DeviceInfo& device, const Kernel& kernel, bool wide) {
  // An image cannot be null, and with several threads the guard would put every barrier under a condition.
  const auto is_image = [](const Parameter& parameter) {
    return parameter.spec.storage == TensorStorage::image;
  };
  return device.target.cpu && device.driver.starts_with("Portable Computing Language") &&
         kernel.threads == 1 && std::ranges::none_of(kernel.parameters, is_image) &&
         opening_brace(kernel, wide) != std::string::npos;
}

cl::Program build_primed(const cl::CommandQueue& queue, const Kernel& kernel, bool wide, Where where) {
  std::string source = kernel.source_for(wide);
  source.insert(opening_brace(kernel, wide) + 1, idle_guard);
  cl::Program program = build_source(queue, kernel, source, where);

  // The device's own queue may be waiting for something.
  cl_int status = CL_SUCCESS;
  const cl::CommandQueue idle(query<CL_QUEUE_CONTEXT>(queue, where), query<CL_QUEUE_DEVICE>(queue, where), 0,
                              &status);
  check(status, "clCreateCommandQueue", where);
  launch_idle(idle, program, kernel, wide, where);
  return program;
}

}  // namespace ckw::opencl::pocl
