// What the test programs need of OpenCL or CUDA. They include a launcher's header first.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds)                                       \
  do {                                                     \
    if (holds) break;                                      \
    printf("%s:%d: not %s\n", __FILE__, __LINE__, #holds); \
    exit(1);                                               \
  } while (0)

// The call gives this status, and an error that contains the text. There is a `context`.
#define EXPECT(call, status, text)                                                          \
  do {                                                                                      \
    const ckw_status got = (call);                                                          \
    if (got != (status) || !strstr(model_error(context), text)) puts(model_error(context)); \
    CHECK(got == (status) && strstr(model_error(context), text));                           \
  } while (0)

#ifdef CUDA_VERSION
typedef CUdeviceptr memory;
static CUstream queue;

// The last device that is no newer than compute capability SM.
static inline void open_device(void) {
  int count = 0, major = 0, minor = 0;
  CUdevice chosen = 0;
  CUcontext context = NULL;
  CHECK(cuInit(0) == 0 && cuDeviceGetCount(&count) == 0);
  for (int i = 0; i < count; ++i) {
    CUdevice device = 0;
    CHECK(cuDeviceGet(&device, i) == 0);
    cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    if (10 * major + minor <= SM) chosen = device;
  }
  CHECK(cuDevicePrimaryCtxRetain(&context, chosen) == 0 && cuCtxPushCurrent(context) == 0);
  CHECK(cuStreamCreate(&queue, CU_STREAM_NON_BLOCKING) == 0);
}

static inline memory upload(void* bytes, size_t size) {
  memory buffer = 0;
  if (size == 0) return buffer;
  CHECK(cuMemAlloc(&buffer, size) == 0 && cuMemcpyHtoDAsync(buffer, bytes, size, queue) == 0);
  CHECK(cuStreamSynchronize(queue) == 0);
  return buffer;
}

static inline void download(memory buffer, void* bytes, size_t size) {
  CHECK(size == 0 || (cuMemcpyDtoHAsync(bytes, buffer, size, queue) == 0 && cuStreamSynchronize(queue) == 0));
}
#else
typedef cl_mem memory;
static cl_context opencl;
static cl_command_queue queue;

static inline void open_device(void) {
  cl_platform_id platform = NULL;
  cl_device_id device = NULL;
  CHECK(clGetPlatformIDs(1, &platform, NULL) == 0);
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == 0);
  opencl = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(opencl, device, 0, NULL);
  CHECK(queue != NULL);
}

static inline memory upload(void* bytes, size_t size) {
  return size == 0 ? NULL : clCreateBuffer(opencl, CL_MEM_COPY_HOST_PTR, size, bytes, NULL);
}

static inline void download(memory buffer, void* bytes, size_t size) {
  CHECK(size == 0 || clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, bytes, 0, NULL, NULL) == 0);
}
#endif
