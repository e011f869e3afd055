// A tensor that owns its memory, and that the host reaches under a lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ckw/runtime/device.h"

namespace ckw {

/// A handle: copies share the memory and its lock.
class HostTensor {
 public:
  enum class Storage : std::uint8_t {
    host,    ///< Kernels cannot reach it.
    device,  ///< A lock copies it to the host, and back at its end.
    mapped,  ///< Host memory that the device addresses too.
  };

  struct Properties {
    TensorDesc desc;
    Storage storage = Storage::host;
  };

  class Lock;

  /// These two allocate, and fill the memory with zeros.
  explicit HostTensor(const TensorDesc& desc, Where where = Where::current());
  HostTensor(const Device& device, const Properties& properties, Where where = Where::current());

  /// Over device memory, which `opencl::adopt_buffer` or `cuda::adopt_buffer` may have taken from elsewhere.
  /// The lock guards the tensor's own `view()`, not other handles to that memory.
  [[nodiscard]] static HostTensor adopt(const TensorView& view, Where where = Where::current());
  /// Over host memory. `owner`, which may be null, is held for as long as the memory is in use.
  [[nodiscard]] static HostTensor adopt(std::span<std::byte> memory, const TensorDesc& desc,
                                        std::shared_ptr<void> owner, Where where = Where::current());
  /// The same, mapped to a device. CUDA pins it, and refuses memory that is pinned already.
  [[nodiscard]] static HostTensor adopt(const Device& device, std::span<std::byte> memory,
                                        const TensorDesc& desc, std::shared_ptr<void> owner,
                                        Where where = Where::current());

  [[nodiscard]] const Properties& properties() const;
  [[nodiscard]] const TensorDesc& desc() const { return properties().desc; }
  /// For launches. It keeps the memory alive. Launches and transfers are refused while the tensor is locked.
  [[nodiscard]] const TensorView& view(Where where = Where::current()) const;

  /// Waits for any other lock to end, and then for the work that is queued on the device.
  [[nodiscard]] Lock lock(Where where = Where::current()) const;
  /// Gives nothing if another lock is held; otherwise as `lock`.
  [[nodiscard]] std::optional<Lock> try_lock(Where where = Where::current()) const;

 private:
  struct State;
  explicit HostTensor(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// The host's sole access to a tensor, until it is destroyed or unlocked. It may move to another thread.
class HostTensor::Lock {
 public:
  Lock(Lock&&) noexcept = default;
  Lock& operator=(Lock&&) = delete;
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  /// It cannot report a device's failure, as `unlock` does.
  ~Lock();

  /// From the start of the buffer, so the offsets that `TensorDesc` gives apply.
  [[nodiscard]] std::span<std::byte> bytes(Where where = Where::current()) const;

  /// The same memory, as elements of the tensor's own dtype.
  template <Element T>
  [[nodiscard]] std::span<T> elements(Where where = Where::current()) const {
    const std::span<std::byte> all = bytes_of(dtype_of<T>(), where);
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }

  void unlock(Where where = Where::current());

 private:
  friend class HostTensor;
  /// The caller has taken the lock.
  Lock(std::shared_ptr<const State> state, Where where);

  [[nodiscard]] std::span<std::byte> bytes_of(DType type, Where where) const;

  std::shared_ptr<const State> state_;
  /// The host's copy of device storage.
  mutable std::vector<std::byte> copy_;
};

}  // namespace ckw
