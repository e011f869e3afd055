// The checks of a graph's buffers and constants.
typedef struct ckw_port {
  const char* name;
  int written;
  int64_t bytes;
  ckw_value value;
} ckw_port;

static inline ckw_status ckw_check_size(ckw_state* s, const char* name, int64_t bytes) {
  if (bytes <= CKW_HUGE) return CKW_OK;
  return ckw_fail(s, CKW_INVALID_ARGUMENT, "these dims make %s too large", name);
}

static inline ckw_status ckw_check_ports(ckw_state* s, ckw_port* ports, int count) {
  for (ckw_port* port = ports; port < ports + count; ++port) {
    port->value.end = port->bytes;
    CKW_TRY(ckw_locate(s, port->name, &port->value));
    CKW_TRY(ckw_check_in_buffer(s, port->name, &port->value));
    if (port->value.address % CKW_PORT_ALIGNMENT != 0) {
      return ckw_fail(s, CKW_BROKEN_ASSUMPTION, "%s is not aligned to %d bytes", port->name,
                      CKW_PORT_ALIGNMENT);
    }
    // The outputs come last.
    for (const ckw_port* other = ports; port->written && other < port; ++other) {
      if (!ckw_ranges_meet(&port->value, &other->value)) continue;
      return ckw_fail(s, CKW_INVALID_ARGUMENT, "the output %s overlaps %s", port->name, other->name);
    }
  }
  return CKW_OK;
}

// It reads a byte more than is expected, to notice a longer file. The caller frees the bytes.
static inline ckw_status ckw_read(ckw_state* s, const char* path, int64_t expected, unsigned char** bytes,
                                  size_t* size) {
  *bytes = malloc((size_t)expected + 1);
  if (*bytes == NULL) return ckw_no_memory(s);
  FILE* const file = fopen(path, "rb");
  if (file == NULL) return ckw_fail(s, CKW_BAD_CONSTANTS, "cannot open %s", path);
  *size = fread(*bytes, 1, (size_t)expected + 1, file);
  fclose(file);
  return CKW_OK;
}

// The checksum is 64-bit FNV-1a.
static inline ckw_status ckw_check_constants(ckw_state* s, const unsigned char* bytes, size_t size,
                                             int64_t expected, uint64_t checksum) {
  if (bytes == NULL)
    return ckw_fail(s, CKW_BAD_CONSTANTS, "the constants are not compiled in: pass constants.bin");
  uint64_t sum = UINT64_C(0xCBF29CE484222325);
  for (size_t i = 0; i < size; ++i) sum = (sum ^ bytes[i]) * UINT64_C(0x100000001B3);
  if (size == (size_t)expected && sum == checksum) return CKW_OK;
  return ckw_fail(s, CKW_BAD_CONSTANTS,
                  "the constants are damaged, or not the %lld bytes of this folder's constants.bin",
                  (long long)expected);
}
