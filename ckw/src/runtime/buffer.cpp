#include "ckw/runtime/buffer.h"

#include "core/fail.h"
#include "runtime/backend.h"

namespace ckw {
namespace {

void check_range(const char* action, std::int64_t offset, std::int64_t bytes, std::int64_t size,
                 Where where) {
  if (offset < 0 || bytes < 0 || offset > size - bytes) {
    fail(where, "cannot {} {} bytes at byte {} of a buffer of {} bytes", action, bytes, offset, size);
  }
}

}  // namespace

std::int64_t Buffer::size() const { return memory_->bytes; }

void Buffer::write(std::span<const std::byte> bytes, std::int64_t offset, Where where) const {
  check_range("write", offset, std::ssize(bytes), size(), where);
  if (!bytes.empty()) memory_->device->write(*memory_, offset, bytes, where);
}

void Buffer::read(std::span<std::byte> bytes, std::int64_t offset, Where where) const {
  check_range("read", offset, std::ssize(bytes), size(), where);
  if (!bytes.empty()) memory_->device->read(*memory_, offset, bytes, where);
}

Buffer Buffer::slice(std::int64_t offset, std::int64_t bytes, Where where) const {
  check_range("slice", offset, bytes, size(), where);
  backend::Backend& device = *memory_->device;
  if (offset % device.info.slice_alignment != 0) {
    fail(where,
         "a slice on this device starts at a multiple of {} bytes, not at {}; a TensorDesc takes any offset",
         device.info.slice_alignment, offset);
  }
  return Buffer(std::make_shared<backend::Memory>(bytes == 0 ? device.allocate(0, where)
                                                             : device.slice(*memory_, offset, bytes, where)));
}

}  // namespace ckw
