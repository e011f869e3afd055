// The part of the launcher that is the same for all kernels. First, its types, errors and arithmetic.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CKW_COUNT(array) ((int)(sizeof(array) / sizeof(array)[0]))
#define CKW_TRY(call)                      \
  do {                                     \
    const ckw_status outcome = (call);     \
    if (outcome != CKW_OK) return outcome; \
  } while (0)

// No size is larger, so that sums of a few cannot overflow.
#define CKW_HUGE (INT64_C(1) << 58)

typedef struct ckw_source {
  const char* symbol;
  const char** lines;
  int line_count;
  void (*compiled)(void);
} ckw_source;

// A list of them ends with one that has no name.
typedef struct ckw_parameter {
  const char* name;
  int is_tensor, is_image, rank;
  // What its strides and its offset are multiples of.
  int64_t unit;
  // The bytes that a stride steps between: those of an element, or of all the inner blocks.
  int64_t brick_bytes;
  // The positions of each axis in a brick, or zeros if there are no blocks.
  int64_t blocks[CKW_RANK];
  // NULL unless it is written. Then it has a '1' for each parameter that may be the very same view.
  const char* aliases;
} ckw_parameter;

typedef struct ckw_kernel {
  const char* entry;
  int number, threads;
  int64_t shared_bytes;
  // With 32-bit and with 64-bit indices. One may be NULL.
  const ckw_source* sources[2];
  const char* const* options;
  const ckw_parameter* parameters;
} ckw_kernel;

// What is passed for a parameter: a tensor or a number.
typedef struct ckw_value {
  ckw_memory memory;
  int64_t offset, dims[CKW_RANK], strides[CKW_RANK];
  int64_t scalar;
  union {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
  } as;
  // The launch works these out. Addresses compare within one space, and the tensor spans [first, end).
  const void* space;
  int64_t address, capacity, elements, dense, first, end;
} ckw_value;

// An argument of an entry point. An index has no data until its width is known. A list ends with a size of 0.
typedef struct ckw_argument {
  size_t size;
  void* data;
  int64_t wide;
  int32_t narrow;
} ckw_argument;

typedef struct ckw_state {
  int ready;
  struct ckw_device* device;
  int64_t compute_units, max_threads, max_shared_bytes;
  // That which is being built or launched.
  const ckw_kernel* kernel;
  char error[4096];
} ckw_state;

static inline ckw_status ckw_fail(ckw_state* s, ckw_status status, const char* format, ...) {
  const int used = s->kernel != NULL ? snprintf(s->error, sizeof s->error, "%.200s: ", s->kernel->entry) : 0;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(s->error + used, sizeof s->error - (size_t)used, format, arguments);
  va_end(arguments);
  return status;
}

static inline ckw_status ckw_no_memory(ckw_state* s) {
  return ckw_fail(s, CKW_OUT_OF_MEMORY, "the host is out of memory");
}

static inline ckw_status ckw_assume(ckw_state* s, const char* claim, int64_t holds) {
  return holds ? CKW_OK : ckw_fail(s, CKW_BROKEN_ASSUMPTION, "it does not hold that %s", claim);
}

// These saturate where they would overflow, and a divisor of 0 gives 0.
static inline int64_t ckw_add(int64_t a, int64_t b) {
  if (b > 0) return a > INT64_MAX - b ? INT64_MAX : a + b;
  return a < INT64_MIN - b ? INT64_MIN : a + b;
}
static inline int64_t ckw_sub(int64_t a, int64_t b) {
  if (b < 0) return a > INT64_MAX + b ? INT64_MAX : a - b;
  return a < INT64_MIN + b ? INT64_MIN : a - b;
}
static inline int64_t ckw_mul(int64_t a, int64_t b) {
  const uint64_t x = a < 0 ? 0 - (uint64_t)a : (uint64_t)a, y = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
  if ((x | y) >> 31 == 0 || y == 0 || x <= INT64_MAX / y) return a * b;
  return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}
static inline int64_t ckw_div(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? ckw_sub(0, a) : a / b; }
static inline int64_t ckw_mod(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
static inline int64_t ckw_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t ckw_max(int64_t a, int64_t b) { return a < b ? b : a; }
static inline int64_t ckw_equal(int64_t a, int64_t b) { return a == b; }
static inline int64_t ckw_less(int64_t a, int64_t b) { return a < b; }
static inline int64_t ckw_less_equal(int64_t a, int64_t b) { return a <= b; }
static inline int64_t ckw_both(int64_t a, int64_t b) { return a && b; }
static inline int64_t ckw_either(int64_t a, int64_t b) { return a || b; }
static inline int64_t ckw_abs(int64_t a) { return ckw_max(a, ckw_sub(0, a)); }
static inline int64_t ckw_saturate(uint64_t a) { return a > INT64_MAX ? INT64_MAX : (int64_t)a; }

// Some strings, with a separator after each, in memory that the caller frees. NULL if there is no memory.
static inline char* ckw_join(const char* const* parts, int count, const char* separator) {
  size_t size = 1;
  for (int i = 0; i < count; ++i) size += strlen(parts[i]) + strlen(separator);
  char* const text = calloc(size, 1);
  for (size_t i = 0, used = 0; text != NULL && i < (size_t)count; ++i) {
    used += (size_t)snprintf(text + used, size - used, "%s%s", parts[i], separator);
  }
  return text;
}

static inline int ckw_option_count(const ckw_kernel* kernel) {
  int count = 0;
  while (kernel->options[count] != NULL) ++count;
  return count;
}
