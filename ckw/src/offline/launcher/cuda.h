// The calls to CUDA.
#ifdef CKW_PRECOMPILED
#include <cuda_runtime_api.h>
#else
#include <nvrtc.h>
#endif

typedef struct ckw_device {
  CUstream stream;
  int sm;
  CUmodule modules[CKW_KERNELS + 1][2];
  CUfunction functions[CKW_KERNELS + 1][2];
} ckw_device;

static inline ckw_status ckw_check(ckw_state* s, const char* call, CUresult code) {
  if (code == CUDA_SUCCESS) return CKW_OK;
  const char* name = NULL;
  cuGetErrorName(code, &name);
  ckw_status status = CKW_DEVICE_ERROR;
  if (code == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) status = CKW_DOES_NOT_FIT;
  if (code == CUDA_ERROR_OUT_OF_MEMORY) status = CKW_OUT_OF_MEMORY;
  return ckw_fail(s, status, "%s failed with %s (%d)", call, name != NULL ? name : "an error", (int)code);
}

#define CKW_CUDA(call, ...) CKW_TRY(ckw_check(s, #call, call(__VA_ARGS__)))

static inline ckw_status ckw_open(ckw_state* s, CUstream stream) {
  CUdevice id = 0;
  int major = 0, minor = 0, units = 0, threads = 0, shared = 0;
  CKW_CUDA(cuCtxGetDevice, &id);
  CKW_CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, id);
  CKW_CUDA(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, id);
  CKW_CUDA(cuDeviceGetAttribute, &units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, id);
  CKW_CUDA(cuDeviceGetAttribute, &threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, id);
  CKW_CUDA(cuDeviceGetAttribute, &shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, id);
  s->device->stream = stream;
  s->device->sm = 10 * major + minor;
  s->compute_units = units;
  s->max_threads = threads;
  s->max_shared_bytes = shared;
  if (CKW_HOPPER ? s->device->sm == CKW_SM : s->device->sm >= CKW_SM) return CKW_OK;
  return ckw_fail(s, CKW_DOES_NOT_FIT, "the kernels are for sm_%d%s, and cannot run on sm_%d", CKW_SM,
                  CKW_HOPPER ? "a" : "", s->device->sm);
}

static inline ckw_status ckw_finish(ckw_state* s) {
  CKW_CUDA(cuStreamSynchronize, s->device->stream);
  return CKW_OK;
}

static inline void ckw_close(ckw_state* s) {
  ckw_device* const device = s->device;
  if (device == NULL) return;
  cuStreamSynchronize(device->stream);
  for (int i = 0; i < 2 * CKW_KERNELS; ++i) {
    if (device->modules[i / 2][i % 2] != NULL) cuModuleUnload(device->modules[i / 2][i % 2]);
  }
  free(device);
}

#ifdef CKW_PRECOMPILED
static inline ckw_status ckw_load(ckw_state* s, int wide, CUfunction* function) {
  const cudaError_t code =
      cudaGetFuncBySymbol(function, (const void*)(uintptr_t)s->kernel->sources[wide]->compiled);
  if (code == cudaSuccess) return CKW_OK;
  return ckw_fail(s, CKW_DEVICE_ERROR, "cudaGetFuncBySymbol failed with %s", cudaGetErrorName(code));
}
#else
// `text` receives the cubin, or the log of a failure.
static inline ckw_status ckw_compile(ckw_state* s, nvrtcProgram program, char** text) {
  const int count = ckw_option_count(s->kernel);
  const char** const options = malloc(sizeof *options * (size_t)(count + 1));
  if (options == NULL) return ckw_no_memory(s);
  char architecture[48];
  snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d%s", s->device->sm,
           CKW_HOPPER ? "a" : "");
  for (int i = 0; i <= count; ++i) options[i] = i < count ? s->kernel->options[i] : architecture;
  const nvrtcResult code = nvrtcCompileProgram(program, count + 1, options);
  free(options);

  size_t size = 0;
  (code == NVRTC_SUCCESS ? nvrtcGetCUBINSize : nvrtcGetProgramLogSize)(program, &size);
  *text = calloc(size + 1, 1);
  if (*text == NULL) return ckw_no_memory(s);
  (code == NVRTC_SUCCESS ? nvrtcGetCUBIN : nvrtcGetProgramLog)(program, *text);
  if (code == NVRTC_SUCCESS) return CKW_OK;
  return ckw_fail(s, CKW_DEVICE_ERROR, "NVRTC rejected it with %s:\n%s", nvrtcGetErrorString(code), *text);
}

static inline ckw_status ckw_load(ckw_state* s, int wide, CUfunction* function) {
  const ckw_source* const source = s->kernel->sources[wide];
  CUmodule* const module = &s->device->modules[s->kernel->number][wide];
  if (*module == NULL) {
    char* const text = ckw_join(source->lines, source->line_count, "");
    if (text == NULL) return ckw_no_memory(s);
    nvrtcProgram program = NULL;
    const nvrtcResult code = nvrtcCreateProgram(&program, text, source->symbol, 0, NULL, NULL);
    free(text);
    if (code != NVRTC_SUCCESS) {
      return ckw_fail(s, CKW_DEVICE_ERROR, "nvrtcCreateProgram failed with %s", nvrtcGetErrorString(code));
    }
    char* cubin = NULL;
    ckw_status status = ckw_compile(s, program, &cubin);
    nvrtcDestroyProgram(&program);
    if (status == CKW_OK) status = ckw_check(s, "cuModuleLoadData", cuModuleLoadData(module, cubin));
    free(cubin);
    CKW_TRY(status);
  }
  CKW_CUDA(cuModuleGetFunction, function, *module, source->symbol);
  return CKW_OK;
}
#endif

// Builds a form of the current kernel, unless it is built.
static inline ckw_status ckw_build(ckw_state* s, int wide) {
  CUfunction* const built = &s->device->functions[s->kernel->number][wide];
  if (*built != NULL) return CKW_OK;
  CUfunction function = NULL;
  CKW_TRY(ckw_load(s, wide, &function));
  CKW_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
           (int)s->kernel->shared_bytes);
  *built = function;
  return CKW_OK;
}

static inline ckw_status ckw_enqueue(ckw_state* s, int wide, const ckw_argument* arguments, int64_t groups) {
  void* pointers[CKW_ARGUMENTS + 1];
  for (int i = 0; arguments[i].size != 0; ++i) pointers[i] = arguments[i].data;
  CKW_CUDA(cuLaunchKernel, s->device->functions[s->kernel->number][wide], (unsigned)groups, 1, 1,
           (unsigned)s->kernel->threads, 1, 1, (unsigned)s->kernel->shared_bytes, s->device->stream, pointers,
           NULL);
  return CKW_OK;
}

// An address does not say how much memory is behind it, so only a null one is known to be too small.
static inline ckw_status ckw_locate(ckw_state* s, const char* name, ckw_value* v) {
  v->space = NULL;
  v->address = (int64_t)v->memory;
  v->capacity = v->memory != 0 ? CKW_HUGE : 0;
  if (v->memory <= (CUdeviceptr)CKW_HUGE) return CKW_OK;
  return ckw_fail(s, CKW_INVALID_ARGUMENT, "the address of %s is not valid", name);
}

// In CUDA, an image is a buffer.
static inline ckw_status ckw_locate_image(ckw_state* s, const ckw_parameter* p, ckw_value* v) {
  return ckw_locate(s, p->name, v);
}

// `bytes` may be NULL.
static inline ckw_status ckw_allocate(ckw_state* s, int64_t size, const void* bytes, CUdeviceptr* memory) {
  CKW_CUDA(cuMemAlloc, memory, (size_t)ckw_max(size, 1));
  if (bytes == NULL || size == 0) return CKW_OK;
  CKW_CUDA(cuMemcpyHtoDAsync, *memory, bytes, (size_t)size, s->device->stream);
  return ckw_finish(s);
}

static inline void ckw_release(ckw_state* s, CUdeviceptr* memory) {
  if (*memory == 0) return;
  cuStreamSynchronize(s->device->stream);
  cuMemFree(*memory);
  *memory = 0;
}

#if CKW_HOPPER
// A TMA descriptor's axes, innermost first. There is no stride for the first.
typedef struct ckw_map_shape {
  int rank, element_bytes, swizzle_bytes;
  cuuint32_t box[5];
  int64_t dims[5], strides[5];
} ckw_map_shape;

// C99 cannot ask for a descriptor's alignment, so it goes somewhere in a larger space.
typedef struct ckw_map {
  unsigned char space[2 * sizeof(CUtensorMap)];
  void* aligned;
} ckw_map;

static inline ckw_status ckw_encode(ckw_state* s, const ckw_value* v, const ckw_map_shape* shape,
                                    ckw_map* map) {
  const cuuint32_t steps[5] = {1, 1, 1, 1, 1};
  cuuint64_t dims[5], strides[5];
  for (int axis = 0; axis < 5; ++axis) {
    // The driver refuses an empty axis, and a kernel reads nothing of an empty tensor.
    dims[axis] = (cuuint64_t)ckw_max(shape->dims[axis], 1);
    strides[axis] = (cuuint64_t)shape->strides[axis];
  }
  // TMA only moves the bits, so any type of the right size serves.
  const CUtensorMapDataType type = shape->element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : shape->element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : shape->element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                                               : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  const CUtensorMapSwizzle swizzle = shape->swizzle_bytes == 32    ? CU_TENSOR_MAP_SWIZZLE_32B
                                     : shape->swizzle_bytes == 64  ? CU_TENSOR_MAP_SWIZZLE_64B
                                     : shape->swizzle_bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B
                                                                   : CU_TENSOR_MAP_SWIZZLE_NONE;
  map->aligned = map->space + sizeof(CUtensorMap) - (uintptr_t)map->space % sizeof(CUtensorMap);
  CKW_CUDA(cuTensorMapEncodeTiled, map->aligned, type, (cuuint32_t)shape->rank,
           (void*)(uintptr_t)(v->address + v->offset), dims, strides, shape->box, steps,
           CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
           CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return CKW_OK;
}
#endif
