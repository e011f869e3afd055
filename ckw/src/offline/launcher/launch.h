// The checks of a launch, which are those of ckw's own runtime.
static inline ckw_status ckw_start(ckw_state* s, ckw_queue queue, const ckw_kernel* const* kernels) {
  s->device = calloc(1, sizeof *s->device);
  if (s->device == NULL) return ckw_no_memory(s);
  CKW_TRY(ckw_open(s, queue));
  for (; *kernels != NULL; ++kernels) {
    const ckw_kernel* const kernel = s->kernel = *kernels;
    if (kernel->threads > s->max_threads || kernel->shared_bytes > s->max_shared_bytes) {
      return ckw_fail(s, CKW_DOES_NOT_FIT,
                      "it needs %d threads and %lld bytes of shared memory; the device has %lld and %lld",
                      kernel->threads, (long long)kernel->shared_bytes, (long long)s->max_threads,
                      (long long)s->max_shared_bytes);
    }
    CKW_TRY(ckw_build(s, kernel->sources[0] == NULL));
  }
  s->kernel = NULL;
  return CKW_OK;
}

// How many positions an axis's stride steps through.
static inline int64_t ckw_bricks(const ckw_parameter* p, const ckw_value* v, int axis) {
  const int64_t block = p->blocks[axis];
  return block > 1 ? ckw_add(v->dims[axis], block - 1) / block : v->dims[axis];
}

static inline ckw_status ckw_measure_tensor(ckw_state* s, const ckw_parameter* p, ckw_value* v) {
  int valid = v->offset % p->unit == 0 && ckw_abs(v->offset) <= CKW_HUGE;
  v->elements = 1;
  v->dense = p->blocks[0] == 0;
  v->first = v->offset;
  v->end = ckw_add(v->offset, p->brick_bytes);
  for (int axis = p->rank - 1; axis >= 0; --axis) {
    const int64_t dim = v->dims[axis], stride = v->strides[axis];
    valid = valid && dim >= 0 && stride % p->unit == 0 && ckw_abs(stride) <= CKW_HUGE;
    if (dim != 1 && stride != ckw_mul(v->elements, p->brick_bytes)) v->dense = 0;
    v->elements = ckw_mul(v->elements, dim);
    int64_t* const edge = stride < 0 ? &v->first : &v->end;
    *edge = ckw_add(*edge, ckw_mul(ckw_sub(ckw_bricks(p, v, axis), 1), stride));
  }
  if (v->elements == 0) {
    v->dense = p->blocks[0] == 0;
    v->first = v->end = 0;
  }
  if (valid && v->elements <= CKW_HUGE) return CKW_OK;
  return ckw_fail(s, CKW_INVALID_ARGUMENT,
                  "%s has a negative dim, a huge size, or a stride or offset that is not whole elements",
                  p->name);
}

static inline ckw_status ckw_check_in_buffer(ckw_state* s, const char* name, const ckw_value* v) {
  if (v->first >= 0 && v->end <= v->capacity) return CKW_OK;
  if (!v->memory) return ckw_fail(s, CKW_INVALID_ARGUMENT, "the buffer of %s is null", name);
  return ckw_fail(s, CKW_INVALID_ARGUMENT, "%s reaches bytes [%lld, %lld), outside its buffer of %lld bytes",
                  name, (long long)v->first, (long long)v->end, (long long)v->capacity);
}

static inline ckw_status ckw_begin(ckw_state* s, const ckw_kernel* kernel, ckw_value* v) {
  s->kernel = kernel;
  for (const ckw_parameter* p = kernel->parameters; p->name != NULL; ++p, ++v) {
    if (!p->is_tensor) continue;
    CKW_TRY(ckw_measure_tensor(s, p, v));
    CKW_TRY(p->is_image ? ckw_locate_image(s, p, v) : ckw_locate(s, p->name, v));
    CKW_TRY(ckw_check_in_buffer(s, p->name, v));
    if (v->address % p->unit != 0) {
      return ckw_fail(s, CKW_INVALID_ARGUMENT, "the buffer of %s is not aligned to its elements", p->name);
    }
  }
  return CKW_OK;
}

// Each axis must step past all that the axes with no greater strides reach together.
static inline int ckw_overlaps_itself(const ckw_parameter* p, const ckw_value* v) {
  for (int axis = 0; axis < p->rank; ++axis) {
    const int64_t step = ckw_abs(v->strides[axis]);
    int64_t reach = p->brick_bytes;
    for (int other = 0; other < p->rank; ++other) {
      const int64_t other_step = ckw_abs(v->strides[other]);
      if (other != axis && other_step <= step) reach += (ckw_bricks(p, v, other) - 1) * other_step;
    }
    if (ckw_bricks(p, v, axis) > 1 && step < reach) return 1;
  }
  return 0;
}

static inline int ckw_ranges_meet(const ckw_value* a, const ckw_value* b) {
  return a->space == b->space && a->first < a->end && b->first < b->end &&
         a->address + a->first < b->address + b->end && b->address + b->first < a->address + a->end;
}

// Modulo `period`, the tensor lies in the returned number of bytes from `start` on.
static inline int64_t ckw_fold(const ckw_parameter* p, const ckw_value* v, int64_t period, int64_t* start) {
  int64_t length = p->brick_bytes;
  *start = v->address + v->offset;
  for (int axis = 0; axis < p->rank; ++axis) {
    const int64_t reach =
        v->strides[axis] % period == 0 ? 0 : (ckw_bricks(p, v, axis) - 1) * v->strides[axis];
    length += ckw_abs(reach);
    *start += ckw_min(reach, 0);
  }
  *start %= period;
  return length;
}

// Whether they take turns within a stride of `a`, as the column halves of a matrix do.
static inline int ckw_interleave(const ckw_parameter* p, const ckw_value* v, int a, int b) {
  for (int axis = 0; axis < p[a].rank; ++axis) {
    const int64_t period = ckw_abs(v[a].strides[axis]);
    if (period == 0) continue;
    int64_t first = 0, second = 0;
    const int64_t first_length = ckw_fold(&p[a], &v[a], period, &first);
    const int64_t second_length = ckw_fold(&p[b], &v[b], period, &second);
    const int64_t gap = (second + period - first) % period;
    if (first_length <= gap && second_length <= period - gap) return 1;
  }
  return 0;
}

static inline int ckw_same_view(const ckw_parameter* p, const ckw_value* a, const ckw_value* b) {
  int same = a->address + a->offset == b->address + b->offset;
  for (int axis = 0; axis < p->rank; ++axis) {
    same = same && a->dims[axis] == b->dims[axis] &&
           (ckw_bricks(p, a, axis) == 1 || a->strides[axis] == b->strides[axis]);
  }
  return same;
}

static inline ckw_status ckw_check_overlap(ckw_state* s, const ckw_value* v) {
  const ckw_parameter* const p = s->kernel->parameters;
  for (int a = 0; p[a].name != NULL; ++a) {
    if (p[a].aliases == NULL || v[a].elements == 0) continue;
    if (ckw_overlaps_itself(&p[a], &v[a])) {
      return ckw_fail(s, CKW_INVALID_ARGUMENT, "the elements of the output %s overlap each other", p[a].name);
    }
    for (int b = 0; p[b].name != NULL; ++b) {
      if (b == a || !p[b].is_tensor || !ckw_ranges_meet(&v[a], &v[b])) continue;
      if (p[a].aliases[b] == '1' && ckw_same_view(&p[a], &v[a], &v[b])) continue;
      if (ckw_interleave(p, v, a, b) || ckw_interleave(p, v, b, a)) continue;
      return ckw_fail(s, CKW_INVALID_ARGUMENT, "the output %s overlaps %s", p[a].name, p[b].name);
    }
  }
  return CKW_OK;
}

static inline ckw_argument ckw_bytes(void* data, size_t size) {
  return (ckw_argument){.size = size, .data = data};
}
static inline ckw_argument ckw_buffer(ckw_value* v) { return ckw_bytes(&v->memory, sizeof v->memory); }
static inline ckw_argument ckw_index(int64_t value) { return (ckw_argument){.size = 8, .wide = value}; }

static inline int ckw_is_wide(int64_t value) { return ckw_abs(value) > CKW_MAX_NARROW_INDEX; }

static inline int ckw_needs_wide(const ckw_kernel* kernel, const ckw_value* v, const ckw_argument* arguments,
                                 const int64_t* bounds, int bound_count) {
  if (kernel->sources[0] == NULL || kernel->sources[1] == NULL) return kernel->sources[0] == NULL;
  int wide = 0;
  for (const ckw_parameter* p = kernel->parameters; p->name != NULL; ++p, ++v) {
    wide |= ckw_is_wide(v->end) | ckw_is_wide(v->offset);
    for (int axis = 0; axis < p->rank; ++axis)
      wide |= ckw_is_wide(v->dims[axis]) | ckw_is_wide(v->strides[axis]);
  }
  for (; arguments->size != 0; ++arguments) wide |= ckw_is_wide(arguments->wide);
  for (int i = 0; i < bound_count; ++i) wide |= ckw_is_wide(bounds[i]);
  return wide;
}

// The first launch that needs 64-bit indices builds that form.
static inline ckw_status ckw_launch(ckw_state* s, const ckw_value* v, ckw_argument* arguments, int64_t groups,
                                    const int64_t* bounds, int bound_count) {
  if (groups > INT32_MAX)
    return ckw_fail(s, CKW_DOES_NOT_FIT, "%lld work-groups are too many", (long long)groups);
  const int wide = ckw_needs_wide(s->kernel, v, arguments, bounds, bound_count);
  for (ckw_argument* a = arguments; a->size != 0; ++a) {
    if (a->data != NULL) continue;
    a->narrow = wide ? 0 : (int32_t)a->wide;
    a->data = wide ? (void*)&a->wide : (void*)&a->narrow;
    a->size = wide ? 8 : 4;
  }
  CKW_TRY(ckw_build(s, wide));
  return ckw_enqueue(s, wide, arguments, groups);
}
