// Stands in front of OpenCL to give it the limits of a small GPU, which PoCL never has. Each applies while its
// variable is set: CKW_TEST_AXIS_THREADS to the first axis of a group, and CKW_TEST_KERNEL_THREADS to each kernel.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#define REAL(name) (__extension__(__typeof__(&name)) dlsym(RTLD_NEXT, #name))

static size_t limit(const char* variable) {
  const char* const text = getenv(variable);
  return text != NULL ? strtoul(text, NULL, 10) : SIZE_MAX;
}

static void lower(size_t* value, const char* variable) {
  if (value != NULL && *value > limit(variable)) *value = limit(variable);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value, size_t* needed) {
  const cl_int status = REAL(clGetDeviceInfo)(device, name, size, value, needed);
  if (status == CL_SUCCESS && name == CL_DEVICE_MAX_WORK_ITEM_SIZES) lower(value, "CKW_TEST_AXIS_THREADS");
  return status;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name, size_t size,
                                void* value, size_t* needed) {
  const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, name, size, value, needed);
  if (status == CL_SUCCESS && name == CL_KERNEL_WORK_GROUP_SIZE) lower(value, "CKW_TEST_KERNEL_THREADS");
  return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint waits, const cl_event* events,
                              cl_event* event) {
  if (local[0] > limit("CKW_TEST_AXIS_THREADS")) return CL_INVALID_WORK_ITEM_SIZE;
  if (local[0] > limit("CKW_TEST_KERNEL_THREADS")) return CL_INVALID_WORK_GROUP_SIZE;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, global, local, waits, events, event);
}
