// The Khronos C++ bindings, for OpenCL 1.2 and with error codes instead of exceptions.
#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "ckw/runtime/device.h"

namespace ckw::opencl {

[[noreturn]] void fail_call(cl_int status, const char* call, Where where);

inline void check(cl_int status, const char* call, Where where) {
  if (status != CL_SUCCESS) fail_call(status, call, where);
}

/// One property of a platform, device, queue or buffer.
template <cl_uint name, typename Object>
auto query(const Object& object, Where where) {
  cl_int status = CL_SUCCESS;
  auto value = object.template getInfo<name>(&status);
  check(status, "an OpenCL query", where);
  return value;
}

/// For new buffers and images.
[[nodiscard]] cl_mem_flags memory_flags(const cl::CommandQueue& queue, Where where);

[[nodiscard]] DeviceInfo describe(const cl::Device& device, std::string id, Where where);

}  // namespace ckw::opencl
