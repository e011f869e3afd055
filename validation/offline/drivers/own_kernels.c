// Launches the kernels of `own_kernels`, and checks their results and the launcher's refusals.
#include "model.h"

#include "device.h"

#define LIST(...) ((const int64_t[]){__VA_ARGS__})

static float values[24];

static model_tensor matrix(memory buffer, const int64_t* dims, const int64_t* strides, int64_t offset) {
  return (model_tensor){.buffer = buffer, .rank = 2, .dims = dims, .strides = strides, .offset = offset};
}

static memory counting(void) {
  for (int i = 0; i < 24; ++i) values[i] = (float)i;
  return upload(values, sizeof values);
}

static ckw_status affine(model_context* context, model_tensor x, model_tensor y) {
  return model_launch_affine(context, x, y, 0.5F, -3, 7);
}

static void check_views(model_context* context) {
  const memory x = counting(), y = counting();
  // From the transpose, with its rows in reverse.
  EXPECT(affine(context, matrix(x, LIST(6, 4), LIST(-4, 24), 20), matrix(y, LIST(6, 4), NULL, 0)), CKW_OK, "");
  download(y, values, sizeof values);
  for (int i = 0; i < 24; ++i) CHECK(values[i] == 0.5F * (float)(5 - i / 4 + i % 4 * 6) - 3);

  // From the left half of a matrix to its right half, and then the left half in place.
  const model_tensor left = matrix(x, LIST(4, 3), LIST(24, 4), 0), right = matrix(x, LIST(4, 3), LIST(24, 4), 12);
  EXPECT(affine(context, left, right), CKW_OK, "");
  EXPECT(affine(context, left, left), CKW_OK, "");
  download(x, values, sizeof values);
  for (int i = 0; i < 24; ++i) CHECK(values[i] == 0.5F * (float)(i / 6 * 6 + i % 3) - 3);

  EXPECT(affine(context, matrix(0, LIST(0, 3), NULL, 0), matrix(0, LIST(0, 3), NULL, 0)), CKW_OK, "");
  EXPECT(affine(context, left, matrix(x, LIST(4, 3), LIST(24, 4), 8)), CKW_INVALID_ARGUMENT, "y overlaps");
  EXPECT(affine(context, left, matrix(y, LIST(4, 3), LIST(0, 4), 0)), CKW_INVALID_ARGUMENT, "overlap each other");
  EXPECT(affine(context, left, matrix(y, LIST(4, 3), LIST(24, 4), 2)), CKW_INVALID_ARGUMENT, "not whole elements");
  EXPECT(affine(context, left, matrix(y, LIST(4, 3), LIST(-24, 4), 0)), CKW_INVALID_ARGUMENT, "outside its buffer");
  EXPECT(affine(context, left, matrix(y, LIST(INT64_MAX, 3), NULL, 0)), CKW_INVALID_ARGUMENT, "a huge size");
  EXPECT(affine(context, left, (model_tensor){.buffer = y}), CKW_INVALID_ARGUMENT, "y needs 2 dims");
  EXPECT(affine(context, left, matrix(y, LIST(4, 4), NULL, 0)), CKW_BROKEN_ASSUMPTION, "affine: it does not hold");
  EXPECT(model_launch_affine(context, left, left, 1, 100, 1), CKW_BROKEN_ASSUMPTION, "the \"shift\" */ is small?\?/");
}

// A stride of 2^33 reaches the kernel only in its 64-bit form.
static void check_wide_form(model_context* context) {
  const memory x = counting(), y = counting();
  const int64_t strides[] = {24, INT64_C(1) << 33, 48};
  for (int i = 0; i < 3; ++i) {
    int64_t seen = 0;
    EXPECT(model_launch_stride_of(context, matrix(x, LIST(1, 6), LIST(strides[i], 4), 0),
                                  (model_tensor){.buffer = y, .rank = 1, .dims = LIST(1)}),
           CKW_OK, "");
    download(y, &seen, sizeof seen);
    CHECK(seen == strides[i]);
  }
}

static void check_image(model_context* context) {
  const memory y = counting();
#ifdef CUDA_VERSION
  const memory image = counting();
#else
  const cl_image_format format = {CL_RGBA, CL_FLOAT};
  const cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 2, .image_height = 3};
  const memory image = clCreateImage(opencl, CL_MEM_COPY_HOST_PTR, &format, &shape, values, NULL);
  EXPECT(model_launch_negate(context, matrix(image, LIST(2, 12), NULL, 0), matrix(y, LIST(2, 12), NULL, 0)),
         CKW_INVALID_ARGUMENT, "must be an RGBA image");
  EXPECT(affine(context, matrix(image, LIST(3, 8), NULL, 0), matrix(y, LIST(3, 8), NULL, 0)), CKW_INVALID_ARGUMENT,
         "must be a buffer");
#endif
  EXPECT(model_launch_negate(context, matrix(image, LIST(3, 8), NULL, 0), matrix(y, LIST(3, 8), NULL, 0)), CKW_OK, "");
  download(y, values, sizeof values);
  for (int i = 0; i < 24; ++i) CHECK(values[i] == (float)-i);
}

int main(void) {
  open_device();
  model_context* context = NULL;
  EXPECT(model_create(&context, queue), CKW_OK, "");
  check_views(context);
  check_wide_form(context);
  check_image(context);
  model_destroy(context);
  return 0;
}
