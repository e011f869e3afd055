// Runs the launcher of `TwoLayers` on the first rows of x.bin, and writes y<rows>.bin and totals<rows>.bin.
#include "model.h"

#include "device.h"

static float host[200 * 128];

static void save(const char* name, int rows, memory buffer, int64_t bytes) {
  static float results[200 * 128];
  char path[32];
  snprintf(path, sizeof path, "%s%d.bin", name, rows);
  download(buffer, results, (size_t)bytes);
  FILE* const file = fopen(path, "wb");
  CHECK(file != NULL && fwrite(results, 1, (size_t)bytes, file) == (size_t)bytes && fclose(file) == 0);
}

static model_buffers run(model_context* context, int rows) {
  const model_dims dims = {.rows = rows};
  model_sizes sizes;
  EXPECT(model_measure(context, &dims, &sizes), CKW_OK, "");
  CHECK(sizes.y.rank == 2 && sizes.y.dims[0] == rows && sizes.y.dims[1] == 128 && sizes.totals.bytes == 4 * rows);
  CHECK((sizes.scratch_bytes > 0) == (rows > 0));
  const model_buffers buffers = {.x = upload(host, (size_t)sizes.x.bytes),
                                 .y = upload(host, (size_t)sizes.y.bytes),
                                 .totals = upload(host, (size_t)sizes.totals.bytes)};
  EXPECT(model_run(context, &dims, &buffers), CKW_OK, "");
  save("y", rows, buffers.y, sizes.y.bytes);
  save("totals", rows, buffers.totals, sizes.totals.bytes);
  return buffers;
}

int main(void) {
  FILE* const file = fopen("x.bin", "rb");
  CHECK(file != NULL && fread(host, sizeof host, 1, file) == 1 && fclose(file) == 0);
  open_device();

  model_context* context = NULL;
  CHECK(MODEL_NEEDS_CONSTANTS);
  EXPECT(model_create(&context, queue, NULL), CKW_BAD_CONSTANTS, "not compiled in");
  CHECK(model_run(context, NULL, NULL) == CKW_INVALID_ARGUMENT);
  model_destroy(context);
  EXPECT(model_create(&context, queue, "damaged.bin"), CKW_BAD_CONSTANTS, "damaged");
  model_destroy(context);
  EXPECT(model_create(&context, queue, "out/constants.bin"), CKW_OK, "");

  run(context, 0);
  const model_buffers small = run(context, 3);
  const model_buffers large = run(context, 200);

  EXPECT(model_run(context, &(model_dims){501}, &large), CKW_BROKEN_ASSUMPTION, "there are few rows");
  EXPECT(model_run(context, &(model_dims){-1}, &large), CKW_BROKEN_ASSUMPTION, "rows is not negative");
  EXPECT(model_run(context, NULL, &large), CKW_INVALID_ARGUMENT, "the dims are NULL");
  EXPECT(model_run(context, &(model_dims){3}, &(model_buffers){small.x, small.x, small.totals}), CKW_INVALID_ARGUMENT,
         "the output y overlaps x");
  EXPECT(model_run(context, &(model_dims){3}, &(model_buffers){.x = small.x, .y = small.y}), CKW_INVALID_ARGUMENT,
         "the buffer of totals is null");
#ifdef CUDA_VERSION
  EXPECT(model_run(context, &(model_dims){3}, &(model_buffers){large.x + 4, small.y, small.totals}),
         CKW_BROKEN_ASSUMPTION, "x is not aligned");
#else
  EXPECT(model_run(context, &(model_dims){4}, &small), CKW_INVALID_ARGUMENT, "outside its buffer");
#endif
  model_destroy(context);
  return 0;
}
