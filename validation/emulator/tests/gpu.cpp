#include "gpu.h"

#include <fmt/core.h>
#include <nvrtc.h>

#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "kernel_texts.h"

namespace probes {

std::string kernel_text(const std::string& name, const std::map<std::string, std::string>& changes) {
  std::string text = kernel_texts().at(name);
  for (const auto& [from, to] : changes) {
    if (text.find(from) == std::string::npos) throw std::logic_error(fmt::format("{} has no {}", name, from));
    boost::replace_all(text, from, to);
  }
  return text;
}

void* load_library(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return library;
}

std::string real_nvrtc_name() { return fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000); }

std::string compile(void* nvrtc, const std::string& source, int capability) {
  nvrtcProgram program = nullptr;
  CKW_CALL(nvrtc, nvrtcCreateProgram, &program, (kernel_text("prelude") + source).c_str(), "kernel.cu", 0,
           nullptr, nullptr);
  const std::string target =
      fmt::format("--gpu-architecture=sm_{}{}", capability, capability == 90 ? "a" : "");
  const char* option = target.c_str();
  const bool built = CKW_CALL(nvrtc, nvrtcCompileProgram, program, 1, &option) == NVRTC_SUCCESS;
  size_t size = 0;
  built ? CKW_CALL(nvrtc, nvrtcGetCUBINSize, program, &size)
        : CKW_CALL(nvrtc, nvrtcGetProgramLogSize, program, &size);
  std::string result(size, '\0');
  built ? CKW_CALL(nvrtc, nvrtcGetCUBIN, program, result.data())
        : CKW_CALL(nvrtc, nvrtcGetProgramLog, program, result.data());
  CKW_CALL(nvrtc, nvrtcDestroyProgram, &program);
  if (!built) throw std::runtime_error(result);
  return result;
}

Gpu::Gpu(void* driver, void* nvrtc, CUdevice device) : driver_(driver), nvrtc_(nvrtc), device_(device) {
  check(CKW_CALL(driver_, cuInit, 0));
  CUcontext context = nullptr;
  check(CKW_CALL(driver_, cuDevicePrimaryCtxRetain, &context, device));
  check(CKW_CALL(driver_, cuCtxPushCurrent, context));
}

// The context takes the buffers and modules with it.
Gpu::~Gpu() {
  CUcontext context = nullptr;
  CKW_CALL(driver_, cuCtxPopCurrent, &context);
  CKW_CALL(driver_, cuDevicePrimaryCtxRelease, device_);
}

void Gpu::check(CUresult result) const {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  CKW_CALL(driver_, cuGetErrorString, result, &text);
  throw std::runtime_error(text != nullptr ? text : fmt::format("CUDA error {}", static_cast<int>(result)));
}

int Gpu::capability() const {
  int major = 0;
  int minor = 0;
  check(
      CKW_CALL(driver_, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device_));
  check(
      CKW_CALL(driver_, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device_));
  return 10 * major + minor;
}

void Gpu::encode(CUtensorMap& result, const TensorMap& map, CUdeviceptr buffer) const {
  const std::vector<cuuint32_t> steps(map.box.size(), 1);
  std::vector<cuuint64_t> strides = map.strides;
  strides.push_back(0);  // Never a null array.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* base = reinterpret_cast<void*>(buffer + map.offset);
  check(CKW_CALL(driver_, cuTensorMapEncodeTiled, &result, map.type, static_cast<cuuint32_t>(map.box.size()),
                 base, map.extents.data(), strides.data(), map.box.data(), steps.data(),
                 CU_TENSOR_MAP_INTERLEAVE_NONE, map.swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

Bytes Gpu::run(const Job& job) const {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(CKW_CALL(driver_, cuModuleLoadData, &module, compile(nvrtc_, job.source, capability()).data()));
  check(CKW_CALL(driver_, cuModuleGetFunction, &function, module, "kernel"));
  if (job.opts_in) {
    check(CKW_CALL(driver_, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   static_cast<int>(job.shared_bytes)));
  }

  std::vector<CUdeviceptr> buffers;
  for (const Bytes& bytes : job.buffers) {
    check(CKW_CALL(driver_, cuMemAlloc, &buffers.emplace_back(), bytes.size()));
    check(CKW_CALL(driver_, cuMemcpyHtoDAsync, buffers.back(), bytes.data(), bytes.size(), nullptr));
  }
  std::vector<CUtensorMap> values(job.arguments.size());  // Room for an argument of any kind.
  std::vector<void*> arguments;
  for (const auto& argument : job.arguments) {
    CUtensorMap& value = values[arguments.size()];
    if (const auto* buffer = std::get_if<Buffer>(&argument)) value.opaque[0] = buffers[buffer->index];
    if (const auto* number = std::get_if<int>(&argument)) value.opaque[0] = *number;
    if (const auto* map = std::get_if<TensorMap>(&argument)) encode(value, *map, buffers[map->buffer]);
    arguments.push_back(&value);
  }
  check(CKW_CALL(driver_, cuLaunchKernel, function, job.blocks, 1, 1, job.threads, 1, 1, job.shared_bytes,
                 nullptr, arguments.data(), nullptr));

  Bytes result(job.buffers.back().size());
  check(CKW_CALL(driver_, cuMemcpyDtoHAsync, result.data(), buffers.back(), result.size(), nullptr));
  check(CKW_CALL(driver_, cuStreamSynchronize, nullptr));
  return result;
}

}  // namespace probes
