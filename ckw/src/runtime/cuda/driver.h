// The part of the CUDA driver API that ckw calls.
#pragma once

#include <cuda.h>

#include <string>

#include "ckw/runtime/device.h"
#include "runtime/cuda/library.h"

namespace ckw::cuda {

struct Driver {
  /// Loads and initialises the driver. An empty path means the system's.
  Driver(const std::string& path, Where where);

  void check(CUresult status, const char* call, Where where) const {
    if (status != CUDA_SUCCESS) fail_call(status, call, where);
  }
  [[noreturn]] void fail_call(CUresult status, const char* call, Where where) const;

  [[nodiscard]] DeviceInfo describe(CUdevice device, std::string id, Where where) const;

  Library library;
  CKW_IMPORT(init, cuInit);
  CKW_IMPORT(get_version, cuDriverGetVersion);
  CKW_IMPORT(get_error_name, cuGetErrorName);
  CKW_IMPORT(get_error_string, cuGetErrorString);
  CKW_IMPORT(device_get_count, cuDeviceGetCount);
  CKW_IMPORT(device_get, cuDeviceGet);
  CKW_IMPORT(device_get_name, cuDeviceGetName);
  CKW_IMPORT(device_get_attribute, cuDeviceGetAttribute);
  CKW_IMPORT(device_total_mem, cuDeviceTotalMem);
  CKW_IMPORT(primary_ctx_retain, cuDevicePrimaryCtxRetain);
  CKW_IMPORT(primary_ctx_release, cuDevicePrimaryCtxRelease);
  CKW_IMPORT(ctx_get_current, cuCtxGetCurrent);
  CKW_IMPORT(ctx_push_current, cuCtxPushCurrent);
  CKW_IMPORT(ctx_pop_current, cuCtxPopCurrent);
  CKW_IMPORT(ctx_get_device, cuCtxGetDevice);
  CKW_IMPORT(stream_create, cuStreamCreate);
  CKW_IMPORT(stream_destroy, cuStreamDestroy);
  CKW_IMPORT(stream_synchronize, cuStreamSynchronize);
  CKW_IMPORT(mem_alloc, cuMemAlloc);
  CKW_IMPORT(mem_free, cuMemFree);
  CKW_IMPORT(host_register, cuMemHostRegister);
  CKW_IMPORT(host_unregister, cuMemHostUnregister);
  CKW_IMPORT(host_get_device_pointer, cuMemHostGetDevicePointer);
  CKW_IMPORT(memcpy_to_device, cuMemcpyHtoDAsync);
  CKW_IMPORT(memcpy_to_host, cuMemcpyDtoHAsync);
  CKW_IMPORT(module_load_data, cuModuleLoadData);
  CKW_IMPORT(module_unload, cuModuleUnload);
  CKW_IMPORT(module_get_function, cuModuleGetFunction);
  CKW_IMPORT(func_set_attribute, cuFuncSetAttribute);
  CKW_IMPORT(tensor_map_encode_tiled, cuTensorMapEncodeTiled);
  CKW_IMPORT(launch_kernel, cuLaunchKernel);
  CKW_IMPORT(event_create, cuEventCreate);
  CKW_IMPORT(event_destroy, cuEventDestroy);
  CKW_IMPORT(event_record, cuEventRecord);
  CKW_IMPORT(event_synchronize, cuEventSynchronize);
  CKW_IMPORT(event_elapsed_time, cuEventElapsedTime);
};

/// Makes a context current for a scope, and leaves the caller's thread as it found it. If that fails, so does
/// the next call, which reports it.
class CurrentContext {
 public:
  CurrentContext(const Driver& driver, CUcontext context) : driver_(driver) {
    CUcontext current = nullptr;
    driver.ctx_get_current(&current);
    pushed_ = current != context && driver.ctx_push_current(context) == CUDA_SUCCESS;
  }
  ~CurrentContext() {
    CUcontext popped = nullptr;
    if (pushed_) driver_.ctx_pop_current(&popped);
  }
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;

 private:
  const Driver& driver_;
  bool pushed_;
};

/// Where work goes. It owns none of these.
struct Queue {
  const Driver& driver;
  CUcontext context;
  CUstream stream;

  [[nodiscard]] CurrentContext enter() const { return {driver, context}; }
};

}  // namespace ckw::cuda
