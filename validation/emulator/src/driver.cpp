// The driver's functions for errors, devices and contexts.

#include "driver.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace emu {
namespace {

struct PerThread {
  std::vector<CUcontext> contexts;
  CUresult last_result = CUDA_SUCCESS;
  std::string last_text;
};

// Not thread_local, whose objects die before the static ones that may still call the driver.
PerThread& this_thread() {
  static auto* const states = new std::map<pid_t, PerThread>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return (*states)[gettid()];
}

const Device& device_at(CUdevice ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(devices))
    fail(CUDA_ERROR_INVALID_DEVICE, "there is no device {}", ordinal);
  return devices[ordinal];
}

CUctx_st& primary_context(Driver& driver, CUdevice ordinal) {
  device_at(ordinal);
  return driver.contexts[ordinal];
}

CUctx_st& checked(Driver& driver, CUcontext context) {
  for (CUctx_st& own : driver.contexts) {
    if (&own == context && own.retained != 0) return own;
  }
  fail(CUDA_ERROR_INVALID_CONTEXT, "the context is not alive");
}

int attribute_of(const Device& device, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return device.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return device.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return multiprocessors;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return warp_size;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return max_threads;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return registers_per_block;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return shared_without_opt_in;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return device.shared_per_block;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return device.shared_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return device.threads_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return device.blocks_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return device.l2_bytes;
    default: fail(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no attribute {}", static_cast<int>(attribute));
  }
}

const char* name_of(CUresult result) {
#define CKW_EMU_NAME(name) \
  case name: return #name
  switch (result) {
    CKW_EMU_NAME(CUDA_SUCCESS);
    CKW_EMU_NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
    CKW_EMU_NAME(CUDA_ERROR_ILLEGAL_INSTRUCTION);
    CKW_EMU_NAME(CUDA_ERROR_INVALID_ADDRESS_SPACE);
    CKW_EMU_NAME(CUDA_ERROR_INVALID_CONTEXT);
    CKW_EMU_NAME(CUDA_ERROR_INVALID_DEVICE);
    CKW_EMU_NAME(CUDA_ERROR_INVALID_HANDLE);
    CKW_EMU_NAME(CUDA_ERROR_INVALID_IMAGE);
    CKW_EMU_NAME(CUDA_ERROR_INVALID_PTX);
    CKW_EMU_NAME(CUDA_ERROR_INVALID_SOURCE);
    CKW_EMU_NAME(CUDA_ERROR_INVALID_VALUE);
    CKW_EMU_NAME(CUDA_ERROR_LAUNCH_FAILED);
    CKW_EMU_NAME(CUDA_ERROR_LAUNCH_TIMEOUT);
    CKW_EMU_NAME(CUDA_ERROR_MISALIGNED_ADDRESS);
    CKW_EMU_NAME(CUDA_ERROR_NO_BINARY_FOR_GPU);
    CKW_EMU_NAME(CUDA_ERROR_NOT_FOUND);
    CKW_EMU_NAME(CUDA_ERROR_NOT_INITIALIZED);
    CKW_EMU_NAME(CUDA_ERROR_NOT_SUPPORTED);
    CKW_EMU_NAME(CUDA_ERROR_OPERATING_SYSTEM);
    CKW_EMU_NAME(CUDA_ERROR_OUT_OF_MEMORY);
    CKW_EMU_NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    CKW_EMU_NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    default: return nullptr;
  }
#undef CKW_EMU_NAME
}

}  // namespace

// Never destroyed: a program's static objects may still free their buffers while it exits.
Driver& Driver::instance() {
  static auto* const driver = new Driver;
  return *driver;
}

CUctx_st& Driver::context() {
  if (this_thread().contexts.empty()) fail(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
  return checked(*this, this_thread().contexts.back());
}

void Driver::check_stream(CUstream stream) {
  CUctx_st& current = context();
  if (stream != nullptr) find_handle(current.streams, stream, "stream");
}

CUresult guarded(const std::function<void(Driver&)>& body) {
  try {
    Driver& driver = Driver::instance();
    const std::scoped_lock lock(driver.mutex);
    if (!driver.initialised) fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
    body(driver);
    return CUDA_SUCCESS;
  } catch (const std::exception& error) {
    const auto* fault = dynamic_cast<const Fault*>(&error);
    this_thread().last_result = fault != nullptr ? fault->code : CUDA_ERROR_OPERATING_SYSTEM;
    this_thread().last_text = error.what();
    return this_thread().last_result;
  }
}

}  // namespace emu

using emu::Driver;
using emu::guarded;
using emu::out;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  const std::scoped_lock lock(Driver::instance().mutex);
  Driver::instance().initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  if (version == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char** name) {
  *name = emu::name_of(result);
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult result, const char** text) {
  if (result != emu::this_thread().last_result) return cuGetErrorName(result, text);
  *text = emu::this_thread().last_text.c_str();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return guarded([&](Driver&) { out(count) = emu::devices.size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return guarded([&](Driver&) {
    emu::device_at(ordinal);
    out(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return guarded([&](Driver&) { std::snprintf(&out(name), length, "%s", emu::device_at(device).name); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return guarded([&](Driver&) { out(value) = emu::attribute_of(emu::device_at(device), attribute); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return guarded([&](Driver&) {
    emu::device_at(device);
    out(bytes) = emu::GlobalMemory::capacity;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return guarded([&](Driver& driver) {
    out(context) = &emu::primary_context(driver, device);
    ++(*context)->retained;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return guarded([&](Driver& driver) {
    CUctx_st& context = emu::checked(driver, &emu::primary_context(driver, device));
    if (--context.retained == 0) context = {};
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return guarded([&](Driver&) {
    out(context) = emu::this_thread().contexts.empty() ? nullptr : emu::this_thread().contexts.back();
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return guarded(
      [&](Driver& driver) { emu::this_thread().contexts.push_back(&emu::checked(driver, context)); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return guarded([&](Driver&) {
    if (emu::this_thread().contexts.empty())
      emu::fail(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
    if (context != nullptr) *context = emu::this_thread().contexts.back();
    emu::this_thread().contexts.pop_back();
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return guarded([&](Driver& driver) {
    out(device) = static_cast<CUdevice>(&driver.context() - driver.contexts.data());
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
