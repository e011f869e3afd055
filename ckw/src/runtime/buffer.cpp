#include "ckw/runtime/buffer.h"

#include "core/fail.h"
#include "runtime/backend.h"

namespace ckw {
namespace {

const backend::Memory& held(const std::shared_ptr<backend::Memory>& memory, Where where) {
  if (!memory)
    fail(where, "this Buffer or TensorView was moved from. Copy it instead: copies share the memory.");
  return *memory;
}

void check_range(const char* action, std::int64_t offset, std::int64_t bytes, const backend::Memory& memory,
                 Where where) {
  const std::int64_t size = memory.bytes;
  if (memory.image && bytes != size) fail(where, "cannot {} part of an image: it has no views", action);
  if (offset < 0 || bytes < 0 || offset > size - bytes) {
    fail(where, "cannot {} {} bytes at byte {} of a buffer of {} bytes", action, bytes, offset, size);
  }
}

}  // namespace

void backend::keep_until_idle(Memory& memory, std::shared_ptr<void> owner) {
  auto release = [device = memory.device, owner = std::move(owner)](void*) mutable {
    try {
      device->finish(Where::current());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a broken device runs nothing more.
    }
    owner.reset();
  };
  memory.owner = std::shared_ptr<void>(nullptr, std::move(release));
}

void backend::check_unlocked(const Memory& memory, std::string_view name, Where where) {
  if (memory.locked && *memory.locked) fail(where, "{} is locked by the host; end that lock first", name);
}

std::int64_t Buffer::size() const { return held(memory_, Where::current()).bytes; }

void Buffer::write(std::span<const std::byte> bytes, std::int64_t offset, Where where) const {
  check_range("write", offset, std::ssize(bytes), held(memory_, where), where);
  backend::check_unlocked(*memory_, "the buffer", where);
  if (!bytes.empty()) memory_->device->write(*memory_, offset, bytes, where);
}

void Buffer::read(std::span<std::byte> bytes, std::int64_t offset, Where where) const {
  check_range("read", offset, std::ssize(bytes), held(memory_, where), where);
  backend::check_unlocked(*memory_, "the buffer", where);
  if (!bytes.empty()) memory_->device->read(*memory_, offset, bytes, where);
}

Buffer Buffer::slice(std::int64_t offset, std::int64_t bytes, Where where) const {
  check_range("slice", offset, bytes, held(memory_, where), where);
  if (memory_->image) return *this;
  backend::Backend& device = *memory_->device;
  if (offset % device.info.slice_alignment != 0) {
    fail(where,
         "a slice on this device starts at a multiple of {} bytes, not at {}; a TensorDesc takes any offset",
         device.info.slice_alignment, offset);
  }
  const auto part = std::make_shared<backend::Memory>(
      bytes == 0 ? device.allocate(0, where) : device.slice(*memory_, offset, bytes, where));
  part->owner = memory_->owner;
  part->locked = memory_->locked;
  return Buffer(part);
}

}  // namespace ckw
