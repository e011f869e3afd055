// Runs two generated launchers in one program, which links no part of ckw.
#include <stdio.h>

#include "linear.h"
#include "scaling.h"

int main(void) {
  cl_platform_id platform = NULL;
  cl_device_id device = NULL;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  const cl_context opencl = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  const cl_command_queue queue = clCreateCommandQueue(opencl, device, 0, NULL);
  float values[] = {1, 2, 3, 4, 50, 6};
  const linear_buffers buffers = {.x = clCreateBuffer(opencl, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL),
                                  .y = clCreateBuffer(opencl, 0, 4 * sizeof(float), NULL, NULL)};
  const scaling_tensor y = {.buffer = buffers.y, .rank = 1, .dims = (int64_t[]){4}};

  linear_context* linear = NULL;
  scaling_context* scaling = NULL;
  if (linear_create(&linear, queue, NULL) || scaling_create(&scaling, queue) || linear_run(linear, NULL, &buffers) ||
      scaling_launch_scale(scaling, y, y)) {
    printf("%s\n%s\n", linear_error(linear), scaling_error(scaling));
    return 1;
  }
  clEnqueueReadBuffer(queue, buffers.y, CL_TRUE, 0, 4 * sizeof(float), values, 0, NULL, NULL);
  linear_destroy(linear);
  scaling_destroy(scaling);

  const float expected[] = {42, 0, 60, 72};
  for (int i = 0; i < 4; ++i) {
    if (!(values[i] > expected[i] - 1e-4F && values[i] < expected[i] + 1e-4F)) return 1;
  }
  return 0;
}
