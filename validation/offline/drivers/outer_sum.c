// Runs the launcher of `outer_sum` on 1, 2, 3. First it asks for an arena of 1 GiB where memory is short.
#include "model.h"

#include <sys/resource.h>
#include <unistd.h>

#include "device.h"

static void run_short_of_memory(model_context* context) {
  unsigned long pages = 0;
  FILE* const file = fopen("/proc/self/statm", "r");
  CHECK(file != NULL && fscanf(file, "%lu", &pages) == 1 && fclose(file) == 0);
  struct rlimit before;
  CHECK(getrlimit(RLIMIT_AS, &before) == 0);
  const struct rlimit tight = {pages * (rlim_t)sysconf(_SC_PAGESIZE) + (256 << 20), before.rlim_max};
  CHECK(setrlimit(RLIMIT_AS, &tight) == 0);
  EXPECT(model_reserve(context, &(model_dims){1 << 14}), CKW_OUT_OF_MEMORY, "clCreateBuffer");
  CHECK(setrlimit(RLIMIT_AS, &before) == 0);
}

static ckw_status run(model_context* context) {
  float values[] = {1, 2, 3};
  const model_buffers buffers = {.x = upload(values, sizeof values), .y = upload(values, sizeof values)};
  const ckw_status status = model_run(context, &(model_dims){3}, &buffers);
  if (status != CKW_OK) return status;
  download(buffers.y, values, sizeof values);
  CHECK(values[0] == 6 && values[1] == 12 && values[2] == 18);
  return CKW_OK;
}

int main(void) {
  open_device();
  model_context* context = NULL;
  ckw_status status = model_create(&context, queue, NULL);
  if (status == CKW_OK) {
    run_short_of_memory(context);
    status = run(context);
  }
  printf("%s%s\n", status == CKW_DOES_NOT_FIT ? "does not fit: " : "", status == CKW_OK ? "ran" : model_error(context));
  model_destroy(context);
  return 0;
}
