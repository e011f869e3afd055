#include "runtime/cuda/driver.h"

#include <array>
#include <utility>

namespace ckw::cuda {

Driver::Driver(const std::string& path, Where where)
    : library(path.empty() ? "libcuda.so.1" : path,
              fmt::format("Install an NVIDIA driver that supports CUDA {}.", CUDA_VERSION / 1000), where) {
  const CUresult status = init(0);
  if (status != CUDA_SUCCESS) {
    fail(ErrorKind::device, where,
         "CUDA has no usable device: cuInit gave error {}. Install an NVIDIA GPU and its driver, and check "
         "that "
         "nvidia-smi lists it.",
         static_cast<int>(status));
  }
}

void Driver::fail_call(CUresult status, const char* call, Where where) const {
  const char* name = nullptr;
  get_error_name(status, &name);
  const char* text = nullptr;
  get_error_string(status, &text);
  // A kernel's registers can allow it fewer threads than the device has.
  const ErrorKind kind =
      status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ? ErrorKind::does_not_fit : ErrorKind::device;
  fail(kind, where, "{} failed with {} ({}): {}", call, name != nullptr ? name : "a CUDA error",
       static_cast<int>(status), text != nullptr ? text : "the driver has no text for it");
}

DeviceInfo Driver::describe(CUdevice device, std::string id, Where where) const {
  const auto attribute = [&](CUdevice_attribute name) {
    int value = 0;
    check(device_get_attribute(&value, name, device), "cuDeviceGetAttribute", where);
    return value;
  };
  std::array<char, 256> name{};
  check(device_get_name(name.data(), name.size() - 1, device), "cuDeviceGetName", where);
  std::size_t memory_bytes = 0;
  check(device_total_mem(&memory_bytes, device), "cuDeviceTotalMem", where);
  int version = 0;
  check(get_version(&version), "cuDriverGetVersion", where);

  // This leaves `hopper` off even on compute capability 9.0: that path has not passed on a real GPU.
  Target target = Target::named("cuda-sm80");
  target.sm = (10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) +
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  target.name = fmt::format("cuda-sm{}", target.sm);
  target.compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  target.max_threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  target.max_shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);

  return {.id = std::move(id),
          .name = name.data(),
          .driver = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10),
          .gpu = true,
          .max_buffer_bytes = static_cast<std::int64_t>(memory_bytes),
          .target = target};
}

}  // namespace ckw::cuda
