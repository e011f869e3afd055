#include "runtime/opencl/pocl.h"

#include <algorithm>
#include <array>
#include <memory>

#include "core/launch.h"
#include "runtime/opencl/pocl_launcher.h"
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
  // The device's own queue may be waiting for something.
  cl_int status = CL_SUCCESS;
  const auto idle = std::make_shared<const cl::CommandQueue>(query<CL_QUEUE_CONTEXT>(queue, where),
                                                             query<CL_QUEUE_DEVICE>(queue, where),
                                                             cl::QueueProperties::None, &status);
  check(status, "clCreateCommandQueue", where);
  cl::Kernel entry(program, kernel.entry.c_str(), &status);
  check(status, "clCreateKernel", where);
  const std::array<std::uint64_t, 2> zeros{};
  for (cl_uint i = 0; i < kernel.arguments.size(); ++i)
    check(entry.setArg(i, argument_bytes(kernel.arguments[i], wide), zeros.data()), "clSetKernelArg", where);
  const cl::NDRange group(1, 1);
  check(Launcher(idle, kernel.source_for(wide)).enqueue(entry, group, group, where), "clEnqueueNDRangeKernel",
        where);
  check(idle->finish(), "clFinish", where);
}

bool can_launch_idle(const Kernel& kernel, bool wide) {
  // An image cannot be null, and with several threads the guard would put every barrier under a condition.
  const auto is_image = [](const Parameter& parameter) {
    return parameter.spec.storage == TensorStorage::image;
  };
  return kernel.threads == 1 && std::ranges::none_of(kernel.parameters, is_image) &&
         opening_brace(kernel, wide) != std::string::npos;
}

}  // namespace

bool is_cpu(const DeviceInfo& device) {
  return device.target.cpu && device.driver.starts_with("Portable Computing Language");
}

cl::Program build_for_binary(const cl::CommandQueue& queue, const Kernel& kernel, bool wide, Where where) {
  // Asking for the binary adds an entry with no users to the list that pocl_launcher.h describes, under the
  // group size that the source requires. Without one, no launch takes that entry for its own.
  Kernel any_group = kernel;
  any_group.build_options.emplace_back("-Dreqd_work_group_size(x,y,z)=");
  std::string source = kernel.source_for(wide);
  if (!can_launch_idle(kernel, wide)) return build_source(queue, any_group, source, where);
  source.insert(opening_brace(kernel, wide) + 1, idle_guard);
  cl::Program program = build_source(queue, any_group, source, where);
  launch_idle(queue, program, kernel, wide, where);
  return program;
}

}  // namespace ckw::opencl::pocl
