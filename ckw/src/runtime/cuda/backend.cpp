// The CUDA back end.
#include "runtime/backend.h"

#include <algorithm>
#include <optional>

#include "ckw/runtime/native.h"
#include "runtime/cuda/compiler.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/module.h"

namespace ckw::cuda {
namespace {

using backend::Memory;

struct Api {
  Api(const CudaLibraries& libraries, Where where)
      : driver(libraries.driver, where), compiler(libraries.nvrtc, where) {}

  Driver driver;
  Compiler compiler;
};

class CudaBackend final : public backend::Backend {
 public:
  explicit CudaBackend(std::shared_ptr<const Api> api)
      : api_(std::move(api)), driver_(api_->driver), queue_{driver_, nullptr, nullptr} {}

  ~CudaBackend() override {
    if (!retained_) return;
    if (queue_.stream != nullptr) {
      const CurrentContext current = queue_.enter();
      driver_.stream_destroy(queue_.stream);
    }
    driver_.primary_ctx_release(*retained_);
  }
  CudaBackend(const CudaBackend&) = delete;
  CudaBackend& operator=(const CudaBackend&) = delete;

  /// Uses the primary context, as the CUDA runtime does, so that memory can be shared with code that uses
  /// that.
  void open(CUdevice device, std::string id, Where where) {
    describe(device, std::move(id), where);
    driver_.check(driver_.primary_ctx_retain(&queue_.context, device), "cuDevicePrimaryCtxRetain", where);
    retained_ = device;
    const CurrentContext current = queue_.enter();
    driver_.check(driver_.stream_create(&queue_.stream, CU_STREAM_DEFAULT), "cuStreamCreate", where);
  }

  void adopt(CUcontext context, CUstream stream, Where where) {
    queue_.context = context;
    queue_.stream = stream;
    const CurrentContext current = queue_.enter();
    CUdevice device = 0;
    driver_.check(driver_.ctx_get_device(&device), "cuCtxGetDevice", where);
    describe(device, "cuda", where);
  }

  [[nodiscard]] const Queue& queue() const { return queue_; }

  Memory range(std::shared_ptr<void> allocation, std::uint64_t address, std::int64_t bytes) {
    return {.device = shared_from_this(),
            .allocation = std::move(allocation),
            .bytes = bytes,
            .address = address,
            .space = this};
  }

  Memory allocate(std::int64_t bytes, Where where) override {
    const CurrentContext current = queue_.enter();
    CUdeviceptr address = 0;
    // The driver has no empty allocations.
    driver_.check(driver_.mem_alloc(&address, std::max<std::int64_t>(bytes, 1)), "cuMemAlloc", where);
    const auto release = [queue = queue_, address](void*) {
      const CurrentContext owner = queue.enter();
      // Launches that use it may still be running.
      queue.driver.stream_synchronize(queue.stream);
      queue.driver.mem_free(address);
    };
    return range(std::shared_ptr<void>(nullptr, release), address, bytes);
  }

  Memory slice(const Memory& whole, std::int64_t offset, std::int64_t bytes, Where /*where*/) override {
    return range(whole.allocation, whole.address + offset, bytes);
  }

  void write(const Memory& memory, std::int64_t offset, std::span<const std::byte> bytes,
             Where where) override {
    const CurrentContext current = queue_.enter();
    driver_.check(
        driver_.memcpy_to_device(memory.address + offset, bytes.data(), bytes.size(), queue_.stream),
        "cuMemcpyHtoDAsync", where);
    finish(where);
  }

  void read(const Memory& memory, std::int64_t offset, std::span<std::byte> bytes, Where where) override {
    const CurrentContext current = queue_.enter();
    driver_.check(driver_.memcpy_to_host(bytes.data(), memory.address + offset, bytes.size(), queue_.stream),
                  "cuMemcpyDtoHAsync", where);
    finish(where);
  }

  Memory share(std::span<std::byte> host, Where where) override {
    const CurrentContext current = queue_.enter();
    const auto release = [queue = queue_](void* data) {
      const CurrentContext owner = queue.enter();
      queue.driver.stream_synchronize(queue.stream);
      queue.driver.host_unregister(data);
    };
    driver_.check(driver_.host_register(host.data(), host.size(), CU_MEMHOSTREGISTER_DEVICEMAP),
                  "cuMemHostRegister", where);
    std::shared_ptr<void> registration(host.data(), release);
    CUdeviceptr address = 0;
    driver_.check(driver_.host_get_device_pointer(&address, host.data(), 0), "cuMemHostGetDevicePointer",
                  where);
    return range(std::move(registration), address, std::ssize(host));
  }

  void map(const Memory& /*shared*/, Where where) override { finish(where); }
  void unmap(const Memory& /*shared*/, std::byte* /*host*/, Where /*where*/) override {}

  std::shared_ptr<backend::Code> compile(const Kernel& kernel, bool wide, backend::Binary* binary,
                                         Where where) override {
    // A cubin for an older architecture would not load, so it is built for the device's own.
    const Cubin cubin = api_->compiler.compile(kernel, wide, info.target.sm, {}, where);
    const backend::Binary built{.image = {cubin.image.begin(), cubin.image.end()}, .log = cubin.log};
    if (binary != nullptr) *binary = built;
    return load(kernel, built, where);
  }

  std::shared_ptr<backend::Code> load(const Kernel& kernel, const backend::Binary& binary,
                                      Where where) override {
    return load_cubin(queue_, kernel, binary, info.target.compute_units, where);
  }

  void finish(Where where) override {
    const CurrentContext current = queue_.enter();
    driver_.check(driver_.stream_synchronize(queue_.stream), "cuStreamSynchronize", where);
  }

  double time(const std::function<void()>& work, Where where) override {
    const CurrentContext current = queue_.enter();
    const Event start = make_event(where);
    const Event stop = make_event(where);
    driver_.check(driver_.event_record(start.get(), queue_.stream), "cuEventRecord", where);
    work();
    driver_.check(driver_.event_record(stop.get(), queue_.stream), "cuEventRecord", where);
    driver_.check(driver_.event_synchronize(stop.get()), "cuEventSynchronize", where);
    float milliseconds = 0;
    driver_.check(driver_.event_elapsed_time(&milliseconds, start.get(), stop.get()), "cuEventElapsedTime",
                  where);
    return milliseconds * 1e-3;
  }

 private:
  using Event = std::unique_ptr<CUevent_st, CUresult (*)(CUevent)>;

  void describe(CUdevice device, std::string id, Where where) {
    info = driver_.describe(device, std::move(id), where);
    compiler = fmt::format("{}, {}", info.driver, api_->compiler.name());
    ordinal = device;
  }

  Event make_event(Where where) const {
    CUevent event = nullptr;
    driver_.check(driver_.event_create(&event, CU_EVENT_DEFAULT), "cuEventCreate", where);
    return {event, driver_.event_destroy};
  }

  std::shared_ptr<const Api> api_;
  const Driver& driver_;
  Queue queue_;
  /// The device whose primary context this holds. Empty if the context and stream are the caller's.
  std::optional<CUdevice> retained_;
};

CudaBackend& as_cuda(backend::Backend& device, Where where) {
  if (device.info.target.language != Language::cuda) fail(where, "{} is not a CUDA device", device.info.id);
  return static_cast<CudaBackend&>(device);
}

}  // namespace

Device adopt_stream(CUcontext context, CUstream stream, const CudaLibraries& libraries, Where where) {
  if (context == nullptr) fail(where, "cannot adopt a null context");
  auto backend = std::make_shared<CudaBackend>(std::make_shared<const Api>(libraries, where));
  backend->adopt(context, stream, where);
  return Device(std::move(backend));
}

Buffer adopt_buffer(const Device& device, std::uint64_t address, std::int64_t bytes, Where where) {
  CudaBackend& backend = as_cuda(device.backend(), where);
  if (bytes < 0 || (address == 0 && bytes > 0))
    fail(where, "cannot adopt {} bytes at address {:#x}", bytes, address);
  return Buffer(std::make_shared<Memory>(backend.range(nullptr, address, bytes)));
}

CUcontext context_of(const Device& device, Where where) {
  return as_cuda(device.backend(), where).queue().context;
}

CUstream stream_of(const Device& device, Where where) {
  return as_cuda(device.backend(), where).queue().stream;
}

std::uint64_t address_of(const Buffer& buffer, Where where) {
  as_cuda(*buffer.memory().device, where);
  return buffer.memory().address;
}

}  // namespace ckw::cuda

namespace ckw::backend {

std::vector<Candidate> find_cuda_devices(const CudaLibraries& libraries, Where where) {
  const auto api = std::make_shared<const cuda::Api>(libraries, where);
  const cuda::Driver& driver = api->driver;
  int count = 0;
  driver.check(driver.device_get_count(&count), "cuDeviceGetCount", where);
  if (count == 0) fail(ErrorKind::device, where, "CUDA has no device. Check that nvidia-smi lists a GPU.");

  std::vector<Candidate> found;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    driver.check(driver.device_get(&device, ordinal), "cuDeviceGet", where);
    const std::string id = fmt::format("cuda:{}", ordinal);
    const auto open = [api, device, id](Where caller) {
      auto backend = std::make_shared<cuda::CudaBackend>(api);
      backend->open(device, id, caller);
      return backend;
    };
    found.push_back({driver.describe(device, id, where), open});
  }
  return found;
}

}  // namespace ckw::backend
