// Memory on a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "ckw/error.h"

namespace ckw {
namespace backend {
struct Memory;
}

/// A handle: copies share the memory, which lives until the last of them and of its slices is gone.
/// Transfers are ordered with the device's launches.
class Buffer {
 public:
  explicit Buffer(std::shared_ptr<backend::Memory> memory) : memory_(std::move(memory)) {}

  /// In bytes.
  [[nodiscard]] std::int64_t size() const;

  /// Copies host bytes to the buffer, from byte `offset` of it on, and waits.
  void write(std::span<const std::byte> bytes, std::int64_t offset = 0, Where where = Where::current()) const;
  /// Fills `bytes` from the buffer, from byte `offset` of it on, and waits.
  void read(std::span<std::byte> bytes, std::int64_t offset = 0, Where where = Where::current()) const;

  /// Part of the same memory. `offset` is a multiple of `DeviceInfo::slice_alignment`.
  [[nodiscard]] Buffer slice(std::int64_t offset, std::int64_t bytes, Where where = Where::current()) const;

  [[nodiscard]] const backend::Memory& memory() const { return *memory_; }

 private:
  std::shared_ptr<backend::Memory> memory_;
};

}  // namespace ckw
