// Finding and opening devices.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ckw/error.h"
#include "ckw/kernel.h"
#include "ckw/runtime/buffer.h"
#include "ckw/runtime/program.h"
#include "ckw/runtime/tensor_view.h"
#include "ckw/target.h"

namespace ckw {

class Cache;

/// The libraries that the CUDA back end loads. Empty means the system's own.
struct CudaLibraries {
  std::string driver{};
  std::string nvrtc{};
};

struct DeviceInfo {
  /// As in "opencl:0" or "cuda:1". For an adopted queue or stream, "opencl" or "cuda".
  std::string id;
  std::string name;
  /// The OpenCL platform, or "CUDA", with the driver's version.
  std::string driver;
  bool gpu = false;
  /// The largest buffer, in bytes.
  std::int64_t max_buffer_bytes = 0;
  /// What the offset of a `Buffer::slice` is a multiple of.
  std::int64_t slice_alignment = 1;
  /// The kind of code that suits the device, with its real limits.
  Target target;
};

/// A handle to a device and one in-order queue or stream on it. Several host threads may use it at once.
/// Buffers and programs keep it alive, and belong to it and its copies alone.
class Device {
 public:
  /// CUDA devices, then OpenCL devices. A missing driver just adds none.
  [[nodiscard]] static std::vector<DeviceInfo> list(const CudaLibraries& libraries = {});

  /// `name` is an id, or part of a device's id, name or driver in any letter case. Of several that match, the
  /// first GPU is taken, else PoCL, else the first.
  [[nodiscard]] static Device open(std::string_view name = "", const CudaLibraries& libraries = {},
                                   Where where = Where::current());

  explicit Device(std::shared_ptr<backend::Backend> backend) : backend_(std::move(backend)) {}

  [[nodiscard]] const DeviceInfo& info() const;
  [[nodiscard]] const Target& target() const { return info().target; }
  /// `Target::named`, within this device's limits and with its compute units. An error if it cannot run here.
  [[nodiscard]] Target target(std::string_view name, Where where = Where::current()) const;

  /// Its contents are undefined. The size may be 0.
  [[nodiscard]] Buffer allocate(std::int64_t bytes, Where where = Where::current()) const;

  /// A tensor in a new buffer that is just large enough, with undefined contents.
  [[nodiscard]] TensorView tensor(const TensorDesc& desc, Where where = Where::current()) const;
  [[nodiscard]] TensorView tensor(DType dtype, const std::vector<std::int64_t>& dims,
                                  Where where = Where::current()) const {
    return tensor(TensorDesc(dtype, dims, where), where);
  }
  /// A new dense tensor that holds `values`.
  template <std::ranges::contiguous_range Values>
  [[nodiscard]] TensorView tensor(DType dtype, const std::vector<std::int64_t>& dims, const Values& values,
                                  Where where = Where::current()) const {
    TensorView view = tensor(dtype, dims, where);
    view.upload(values, where);
    return view;
  }

  /// A dense tensor for a parameter with `TensorStorage::image`, with undefined contents. It is uploaded and
  /// downloaded whole.
  [[nodiscard]] TensorView image(DType dtype, const std::vector<std::int64_t>& dims,
                                 Where where = Where::current()) const;

  /// Refuses a kernel that is past a limit of the device with `ErrorKind::does_not_fit`. The binary
  /// comes from the cache if it is there.
  [[nodiscard]] Program build(Kernel kernel, Where where = Where::current()) const;

  /// Called on the caller's thread, with counts of distinct kernels. What it throws ends the build.
  using BuildProgress = std::function<void(int done, int total)>;
  /// A program for each kernel. Kernels with the same source are built once, and the others in parallel.
  [[nodiscard]] std::vector<Program> build(std::vector<Kernel> kernels, const BuildProgress& progress = {},
                                           Where where = Where::current()) const;

  /// Unless one is set, that of `CacheOptions::from_environment`.
  [[nodiscard]] Cache cache(Where where = Where::current()) const;
  /// For this device and its copies, from now on.
  void set_cache(const Cache& cache) const;

  /// Waits for everything queued so far.
  void finish(Where where = Where::current()) const;

  /// Seconds between two device events, queued before and after whatever `work` queues. It waits for them.
  [[nodiscard]] double time(const std::function<void()>& work, Where where = Where::current()) const;

  [[nodiscard]] backend::Backend& backend() const { return *backend_; }

 private:
  std::shared_ptr<backend::Backend> backend_;
};

}  // namespace ckw
