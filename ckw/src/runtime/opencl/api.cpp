#include "runtime/opencl/api.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace ckw::opencl {
namespace {

/// The failures that ckw's own checks cannot rule out.
std::string_view status_name(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "CL_DEVICE_NOT_AVAILABLE";
    case CL_COMPILER_NOT_AVAILABLE: return "CL_COMPILER_NOT_AVAILABLE";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return "CL_MEM_OBJECT_ALLOCATION_FAILURE: the device is out of memory";
    case CL_OUT_OF_RESOURCES: return "CL_OUT_OF_RESOURCES";
    case CL_OUT_OF_HOST_MEMORY: return "CL_OUT_OF_HOST_MEMORY: the host is out of memory";
    case CL_INVALID_COMMAND_QUEUE: return "CL_INVALID_COMMAND_QUEUE";
    case CL_INVALID_MEM_OBJECT: return "CL_INVALID_MEM_OBJECT";
    case CL_INVALID_BUILD_OPTIONS: return "CL_INVALID_BUILD_OPTIONS";
    case CL_INVALID_KERNEL_NAME: return "CL_INVALID_KERNEL_NAME";
    case CL_INVALID_WORK_GROUP_SIZE: return "CL_INVALID_WORK_GROUP_SIZE";
    case CL_INVALID_GLOBAL_WORK_SIZE: return "CL_INVALID_GLOBAL_WORK_SIZE";
    default: return "an OpenCL error";
  }
}

int to_int(std::size_t value) { return static_cast<int>(std::min<std::size_t>(value, CL_INT_MAX)); }

/// 16 where the device lets a kernel require it, else the largest that it does; 1 without Intel's subgroups.
int subgroup_size(const cl::Device& device, Where where) {
  const std::string extensions = fmt::format(" {} ", query<CL_DEVICE_EXTENSIONS>(device, where));
  for (const char* needed : {" cl_intel_subgroups ", " cl_intel_required_subgroup_size "}) {
    if (extensions.find(needed) == std::string::npos) return 1;
  }
  std::vector<std::size_t> sizes;
  check(device.getInfo(CL_DEVICE_SUB_GROUP_SIZES_INTEL, &sizes), "clGetDeviceInfo", where);
  if (sizes.empty()) return 1;
  return std::ranges::find(sizes, 16) != sizes.end() ? 16 : to_int(std::ranges::max(sizes));
}

}  // namespace

void fail_call(cl_int status, const char* call, Where where) {
  const ErrorKind kind = status == CL_INVALID_WORK_GROUP_SIZE ? ErrorKind::does_not_fit : ErrorKind::device;
  fail(kind, where, "{} failed with {} ({})", call, status_name(status), status);
}

cl_mem_flags memory_flags(const cl::CommandQueue& queue, Where where) {
  // Unless it is asked for host memory, PoCL allocates at the first use, and aborts the process if it cannot.
  const bool cpu = query<CL_DEVICE_TYPE>(query<CL_QUEUE_DEVICE>(queue, where), where) == CL_DEVICE_TYPE_CPU;
  return cpu ? CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR : CL_MEM_READ_WRITE;
}

DeviceInfo describe(const cl::Device& device, std::string id, Where where) {
  const cl::Platform platform(query<CL_DEVICE_PLATFORM>(device, where));
  const cl_device_type type = query<CL_DEVICE_TYPE>(device, where);
  const bool gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
  const bool cpu = !gpu && (type & CL_DEVICE_TYPE_CPU) != 0;
  const int max_threads = to_int(std::min(query<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device, where),
                                          query<CL_DEVICE_MAX_WORK_ITEM_SIZES>(device, where).at(0)));

  Target target = Target::named(cpu ? "opencl-cpu" : "opencl-gpu");
  if (cpu) {
    target.vector_bytes =
        std::clamp(4 * to_int(query<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(device, where)), 16, 64);
  }
  // PoCL 7.1 makes shuffles of barriers, and then runs code that only some work-items should.
  const bool emulates_shuffles =
      cpu && query<CL_PLATFORM_NAME>(platform, where) == "Portable Computing Language";
  target.subgroup_size = emulates_shuffles ? 1 : subgroup_size(device, where);
  target.max_threads = max_threads;
  target.compute_units = to_int(query<CL_DEVICE_MAX_COMPUTE_UNITS>(device, where));
  target.max_shared_bytes = to_int(query<CL_DEVICE_LOCAL_MEM_SIZE>(device, where));
  target.max_argument_bytes = to_int(query<CL_DEVICE_MAX_PARAMETER_SIZE>(device, where));
  target.has_f64 = query<CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE>(device, where) != 0;

  return {.id = std::move(id),
          .name = query<CL_DEVICE_NAME>(device, where),
          .driver = fmt::format("{}, {}", query<CL_PLATFORM_NAME>(platform, where),
                                query<CL_DEVICE_VERSION>(device, where)),
          .gpu = gpu,
          .max_buffer_bytes = static_cast<std::int64_t>(query<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(device, where)),
          .slice_alignment = query<CL_DEVICE_MEM_BASE_ADDR_ALIGN>(device, where) / 8,
          .target = std::move(target)};
}

}  // namespace ckw::opencl
