// What OpenCL and CUDA each implement. The layer above checks the caller's input before it calls any of this.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ckw/kernel.h"
#include "ckw/runtime/device.h"
#include "runtime/builder.h"

namespace ckw::backend {

class Backend;

/// A range of device memory.
struct Memory {
  std::shared_ptr<Backend> device;
  /// Holds memory that is someone else's. It is released after `allocation`.
  std::shared_ptr<void> owner{};
  /// Releases the allocation when the last range of it is gone. In OpenCL it points to this range's cl_mem.
  /// It comes after `device`, so that it is released first.
  std::shared_ptr<void> allocation;
  std::int64_t bytes = 0;
  /// As in `Binding`.
  std::uint64_t address = 0;
  const void* space = nullptr;
  /// Set for a `HostTensor`'s memory: whether the host has it.
  std::shared_ptr<std::atomic<bool>> locked{};
  /// For an OpenCL image, the tensor that it holds.
  std::shared_ptr<const TensorDesc> image{};
};

/// Holds `owner` until the memory and its slices are gone and the device has finished with them.
void keep_until_idle(Memory& memory, std::shared_ptr<void> owner);
void check_unlocked(const Memory& memory, std::string_view name, Where where);

/// A launch that has passed its checks and has at least one group.
struct Launch {
  /// For each parameter.
  std::span<const Binding> bindings;
  /// For each argument that is a pointer or an image.
  std::span<const Memory* const> memories;
  /// For each argument that is a scalar or a component, its bits.
  std::span<const std::uint64_t> values;
  std::int64_t groups = 0;
};

/// Launches one of a kernel's two sources. One thread at a time calls it.
class Module {
 public:
  virtual ~Module() = default;
  virtual void launch(const Launch& launch, Where where) = 0;
};

/// A source, built. Programs share it, and the back end outlives it.
class Code {
 public:
  virtual ~Code() = default;
  /// For a kernel with this source. That and the code outlive the module.
  [[nodiscard]] virtual std::unique_ptr<Module> module(const Kernel& kernel, bool wide,
                                                       Where where) const = 0;

  std::string log;
};

/// Code as the cache holds it.
struct Binary {
  std::string image{};
  std::string log{};
};

class Backend : public std::enable_shared_from_this<Backend> {
 public:
  virtual ~Backend() = default;

  virtual Memory allocate(std::int64_t bytes, Where where) = 0;
  /// For a tensor with `TensorStorage::image`.
  virtual Memory allocate_image(const TensorDesc& desc, Where where) {
    return allocate(desc.end_byte(), where);
  }
  /// Neither these ranges nor those of `write` and `read` are empty.
  virtual Memory slice(const Memory& whole, std::int64_t offset, std::int64_t bytes, Where where) = 0;
  virtual void write(const Memory& memory, std::int64_t offset, std::span<const std::byte> bytes,
                     Where where) = 0;
  virtual void read(const Memory& memory, std::int64_t offset, std::span<std::byte> bytes, Where where) = 0;

  /// Lets kernels address host memory, which is not empty. The host may then touch it only between `map`,
  /// which waits for the queue, and `unmap`.
  virtual Memory share(std::span<std::byte> host, Where where) = 0;
  virtual void map(const Memory& shared, Where where) = 0;
  virtual void unmap(const Memory& shared, std::byte* host, Where where) = 0;

  /// Several threads may call these two at once. A binary can cost time, so `binary` may be null.
  virtual std::shared_ptr<Code> compile(const Kernel& kernel, bool wide, Binary* binary, Where where) = 0;
  virtual std::shared_ptr<Code> load(const Kernel& kernel, const Binary& binary, Where where) = 0;

  virtual void finish(Where where) = 0;
  virtual double time(const std::function<void()>& work, Where where) = 0;

  DeviceInfo info;
  /// The driver and its compiler, with their versions.
  std::string compiler;
  Builder builder{*this};
  /// The device's number in its API, or 0 for an adopted OpenCL queue.
  int ordinal = 0;
};

/// A device that can be opened.
struct Candidate {
  DeviceInfo info;
  std::function<std::shared_ptr<Backend>(Where)> open;
};

/// These find at least one device, or throw a device error that says what to install.
[[nodiscard]] std::vector<Candidate> find_opencl_devices(Where where);
[[nodiscard]] std::vector<Candidate> find_cuda_devices(const CudaLibraries& libraries, Where where);

}  // namespace ckw::backend
