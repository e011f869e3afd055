// The calls to OpenCL.
typedef struct ckw_device {
  cl_command_queue queue;
  cl_context context;
  cl_device_id id;
  cl_device_type type;
  cl_kernel kernels[CKW_KERNELS + 1][2];
} ckw_device;

static inline ckw_status ckw_check(ckw_state* s, const char* call, cl_int code) {
  if (code == CL_SUCCESS) return CKW_OK;
  ckw_status status = CKW_DEVICE_ERROR;
  if (code == CL_INVALID_MEM_OBJECT || code == CL_INVALID_COMMAND_QUEUE) status = CKW_INVALID_ARGUMENT;
  if (code == CL_INVALID_WORK_GROUP_SIZE) status = CKW_DOES_NOT_FIT;
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
      code == CL_INVALID_BUFFER_SIZE) {
    status = CKW_OUT_OF_MEMORY;
  }
  return ckw_fail(s, status, "%s failed with %d", call, (int)code);
}

#define CKW_QUERY(call, object, name, value) \
  CKW_TRY(ckw_check(s, #call, call(object, name, sizeof(value), &(value), NULL)))

static inline ckw_status ckw_open(ckw_state* s, cl_command_queue queue) {
  ckw_device* const device = s->device;
  cl_command_queue_properties properties = 0;
  CKW_QUERY(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, properties);
  if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
    return ckw_fail(s, CKW_INVALID_ARGUMENT, "the queue must be in order");
  }
  CKW_TRY(ckw_check(s, "clRetainCommandQueue", clRetainCommandQueue(queue)));
  device->queue = queue;
  cl_uint units = 0;
  // A size for each of the device's axes, of which there are usually three. Launches use the first.
  size_t threads = 0, axes[32] = {0};
  cl_ulong shared = 0;
  CKW_QUERY(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, device->context);
  CKW_QUERY(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device->id);
  CKW_QUERY(clGetDeviceInfo, device->id, CL_DEVICE_TYPE, device->type);
  CKW_QUERY(clGetDeviceInfo, device->id, CL_DEVICE_MAX_COMPUTE_UNITS, units);
  CKW_QUERY(clGetDeviceInfo, device->id, CL_DEVICE_MAX_WORK_GROUP_SIZE, threads);
  CKW_QUERY(clGetDeviceInfo, device->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, axes);
  CKW_QUERY(clGetDeviceInfo, device->id, CL_DEVICE_LOCAL_MEM_SIZE, shared);
  s->compute_units = units;
  s->max_threads = ckw_min((int64_t)threads, (int64_t)axes[0]);
  s->max_shared_bytes = (int64_t)shared;
  return CKW_OK;
}

static inline ckw_status ckw_finish(ckw_state* s) {
  return ckw_check(s, "clFinish", clFinish(s->device->queue));
}

static inline void ckw_close(ckw_state* s) {
  ckw_device* const device = s->device;
  if (device != NULL && device->queue != NULL) {
    clFinish(device->queue);
    for (int i = 0; i < 2 * CKW_KERNELS; ++i) {
      if (device->kernels[i / 2][i % 2] != NULL) clReleaseKernel(device->kernels[i / 2][i % 2]);
    }
    clReleaseCommandQueue(device->queue);
  }
  free(device);
}

static inline ckw_status ckw_compile(ckw_state* s, cl_program program) {
  char* const options = ckw_join(s->kernel->options, ckw_option_count(s->kernel), " ");
  if (options == NULL) return ckw_no_memory(s);
  const cl_int code = clBuildProgram(program, 1, &s->device->id, options, NULL, NULL);
  free(options);
  if (code != CL_BUILD_PROGRAM_FAILURE) return ckw_check(s, "clBuildProgram", code);
  size_t size = 0;
  clGetProgramBuildInfo(program, s->device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char* const log = calloc(size + 1, 1);
  if (log == NULL) return ckw_no_memory(s);
  clGetProgramBuildInfo(program, s->device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  ckw_fail(s, CKW_DEVICE_ERROR, "the OpenCL compiler rejected it:\n%s", log);
  free(log);
  return CKW_DEVICE_ERROR;
}

// Builds a form of the current kernel, unless it is built.
static inline ckw_status ckw_build(ckw_state* s, int wide) {
  cl_kernel* const built = &s->device->kernels[s->kernel->number][wide];
  if (*built != NULL) return CKW_OK;
  const ckw_source* const source = s->kernel->sources[wide];
  cl_int code = CL_SUCCESS;
  const cl_program program =
      clCreateProgramWithSource(s->device->context, (cl_uint)source->line_count, source->lines, NULL, &code);
  CKW_TRY(ckw_check(s, "clCreateProgramWithSource", code));
  const ckw_status status = ckw_compile(s, program);
  if (status == CKW_OK) *built = clCreateKernel(program, source->symbol, &code);
  clReleaseProgram(program);
  return status != CKW_OK ? status : ckw_check(s, "clCreateKernel", code);
}

// Explains a launch that failed because the kernel's registers allow it fewer threads than the device has.
static inline ckw_status ckw_check_group(ckw_state* s, cl_kernel kernel) {
  size_t most = 0;
  CKW_TRY(ckw_check(
      s, "clGetKernelWorkGroupInfo",
      clGetKernelWorkGroupInfo(kernel, s->device->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL)));
  if ((size_t)s->kernel->threads <= most) return CKW_OK;
  return ckw_fail(
      s, CKW_DOES_NOT_FIT,
      "it needs %d threads, past its CL_KERNEL_WORK_GROUP_SIZE, %d. Generate it for a target with "
      "that max_threads",
      s->kernel->threads, (int)most);
}

static inline ckw_status ckw_enqueue(ckw_state* s, int wide, const ckw_argument* arguments, int64_t groups) {
  const cl_kernel kernel = s->device->kernels[s->kernel->number][wide];
  for (cl_uint i = 0; arguments[i].size != 0; ++i) {
    CKW_TRY(ckw_check(s, "clSetKernelArg", clSetKernelArg(kernel, i, arguments[i].size, arguments[i].data)));
  }
  const size_t local = (size_t)s->kernel->threads, global = local * (size_t)groups;
  const cl_int code =
      clEnqueueNDRangeKernel(s->device->queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL);
  if (code == CL_INVALID_WORK_GROUP_SIZE || code == CL_OUT_OF_RESOURCES) CKW_TRY(ckw_check_group(s, kernel));
  return ckw_check(s, "clEnqueueNDRangeKernel", code);
}

// Finds where a buffer lies, and how large it is.
static inline ckw_status ckw_locate(ckw_state* s, const char* name, ckw_value* v) {
  v->space = v->memory;
  v->address = v->capacity = 0;
  if (v->memory == NULL) return CKW_OK;
  cl_mem_object_type type = 0;
  cl_context context = NULL;
  CKW_QUERY(clGetMemObjectInfo, v->memory, CL_MEM_TYPE, type);
  CKW_QUERY(clGetMemObjectInfo, v->memory, CL_MEM_CONTEXT, context);
  if (type != CL_MEM_OBJECT_BUFFER || context != s->device->context) {
    return ckw_fail(s, CKW_INVALID_ARGUMENT, "%s must be a buffer of the queue's context", name);
  }
  size_t size = 0, origin = 0;
  cl_mem root = NULL;
  void* host = NULL;
  CKW_QUERY(clGetMemObjectInfo, v->memory, CL_MEM_SIZE, size);
  CKW_QUERY(clGetMemObjectInfo, v->memory, CL_MEM_OFFSET, origin);
  CKW_QUERY(clGetMemObjectInfo, v->memory, CL_MEM_ASSOCIATED_MEMOBJECT, root);
  if (root == NULL) root = v->memory;
  // Buffers over the caller's own arrays are only as aligned as those, and can overlap each other.
  cl_mem_flags flags = 0;
  CKW_QUERY(clGetMemObjectInfo, root, CL_MEM_FLAGS, flags);
  if (flags & CL_MEM_USE_HOST_PTR) CKW_QUERY(clGetMemObjectInfo, root, CL_MEM_HOST_PTR, host);
  v->space = host != NULL ? NULL : root;
  v->address = (int64_t)((uintptr_t)host + origin);
  v->capacity = (int64_t)size;
  return CKW_OK;
}

// The last two dims, or below rank 3 the last, make a row of the image.
static inline ckw_status ckw_locate_image(ckw_state* s, const ckw_parameter* p, ckw_value* v) {
  cl_image_format format;
  size_t width = 0, height = 0;
  CKW_QUERY(clGetImageInfo, v->memory, CL_IMAGE_FORMAT, format);
  CKW_QUERY(clGetImageInfo, v->memory, CL_IMAGE_WIDTH, width);
  CKW_QUERY(clGetImageInfo, v->memory, CL_IMAGE_HEIGHT, height);
  int64_t row = 1;
  for (int axis = 0; axis < CKW_RANK; ++axis) {
    if (axis == p->rank - 1 || (axis == p->rank - 2 && axis > 0)) row = ckw_mul(row, v->dims[axis]);
  }
  const int fits = v->elements == 0 || (row == 4 * (int64_t)width && v->elements / row == (int64_t)height);
  if (!fits || v->offset != 0 || format.image_channel_order != CL_RGBA ||
      format.image_channel_data_type != (p->unit == 2 ? CL_HALF_FLOAT : CL_FLOAT)) {
    return ckw_fail(s, CKW_INVALID_ARGUMENT, "%s must be an RGBA image of just its type and size", p->name);
  }
  v->space = v->memory;
  v->address = 0;
  v->capacity = v->end;
  return CKW_OK;
}

// `bytes` may be NULL. OpenCL has no empty buffers.
static inline ckw_status ckw_allocate(ckw_state* s, int64_t size, const void* bytes, cl_mem* memory) {
  cl_int code = CL_SUCCESS;
  // Unless it is asked for host memory, PoCL allocates at the first use, and aborts the process if it cannot.
  const cl_mem_flags flags =
      CL_MEM_READ_WRITE | (s->device->type == CL_DEVICE_TYPE_CPU ? CL_MEM_ALLOC_HOST_PTR : 0);
  *memory = clCreateBuffer(s->device->context, flags, (size_t)ckw_max(size, 1), NULL, &code);
  CKW_TRY(ckw_check(s, "clCreateBuffer", code));
  if (bytes == NULL || size == 0) return CKW_OK;
  return ckw_check(
      s, "clEnqueueWriteBuffer",
      clEnqueueWriteBuffer(s->device->queue, *memory, CL_TRUE, 0, (size_t)size, bytes, 0, NULL, NULL));
}

// The buffer lasts until the kernels that are queued have run.
static inline void ckw_release(ckw_state* s, cl_mem* memory) {
  (void)s;
  if (*memory != NULL) clReleaseMemObject(*memory);
  *memory = NULL;
}
