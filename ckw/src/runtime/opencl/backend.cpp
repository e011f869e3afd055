// The OpenCL back end.
#include "runtime/backend.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ckw/runtime/native.h"
#include "core/fail.h"
#include "core/launch.h"
#include "runtime/opencl/api.h"
#include "runtime/opencl/images.h"
#include "runtime/opencl/pocl.h"
#include "runtime/opencl/pocl_launcher.h"
#include "runtime/opencl/programs.h"

namespace ckw::opencl {
namespace {

using backend::Memory;

const cl::Buffer& buffer_of(const Memory& memory) {
  return *static_cast<const cl::Buffer*>(memory.allocation.get());
}

const cl::Memory& object_of(const Memory& memory) {
  if (memory.image) return image_of(memory);
  return buffer_of(memory);
}

/// Where a buffer or sub-buffer lies in its allocation.
struct Placement {
  cl::Buffer root;
  std::size_t origin = 0;
};

Placement place(const cl::Buffer& buffer, Where where) {
  const cl::Memory parent = query<CL_MEM_ASSOCIATED_MEMOBJECT>(buffer, where);
  if (parent() == nullptr) return {buffer};
  return {cl::Buffer(parent(), true), query<CL_MEM_OFFSET>(buffer, where)};
}

/// The back end's queue, for its code and modules.
struct SharedQueue {
  std::shared_ptr<const cl::CommandQueue> queue;
  bool on_pocl = false;
};

class OpenclModule final : public backend::Module {
 public:
  OpenclModule(const SharedQueue& shared, const cl::Program& program, const Kernel& kernel, bool wide,
               Where where)
      : queue_(*shared.queue), kernel_(kernel), wide_(wide), last_values_(kernel.arguments.size()) {
    cl_int status = CL_SUCCESS;
    entry_ = cl::Kernel(program, kernel.entry.c_str(), &status);
    check(status, "clCreateKernel", where);
    if (shared.on_pocl) pocl_.emplace(shared.queue, kernel.source_for(wide));
  }

  void launch(const backend::Launch& launch, Where where) override {
    for (cl_uint i = 0; i < kernel_.arguments.size(); ++i) {
      const Argument& argument = kernel_.arguments[i];
      if (launch.memories[i] != nullptr) {
        check(entry_.setArg(i, object_of(*launch.memories[i])), "clSetKernelArg", where);
      } else if (last_values_[i] != launch.values[i]) {
        check(entry_.setArg(i, argument_bytes(argument, wide_), &launch.values[i]), "clSetKernelArg", where);
        last_values_[i] = launch.values[i];
      }
    }
    const cl::NDRange group(kernel_.threads);
    const cl::NDRange grid(launch.groups * kernel_.threads);
    const cl_int status = pocl_ ? pocl_->enqueue(entry_, grid, group, where)
                                : queue_.enqueueNDRangeKernel(entry_, cl::NullRange, grid, group);
    if (status == CL_INVALID_WORK_GROUP_SIZE || status == CL_OUT_OF_RESOURCES) check_group_size(where);
    check(status, "clEnqueueNDRangeKernel", where);
  }

 private:
  /// A kernel's registers can allow it fewer threads than the device has, whatever size its source requires.
  /// This only explains a launch that failed, so that a driver which understates the limit loses no kernel.
  void check_group_size(Where where) const {
    std::size_t most = 0;
    check(entry_.getWorkGroupInfo(query<CL_QUEUE_DEVICE>(queue_, where), CL_KERNEL_WORK_GROUP_SIZE, &most),
          "clGetKernelWorkGroupInfo", where);
    if (std::cmp_less_equal(kernel_.threads, most)) return;
    fail(
        ErrorKind::does_not_fit, where,
        "{0} needs {1} threads a group, past the limit CL_KERNEL_WORK_GROUP_SIZE, {2}, which the driver sets "
        "for this kernel. Generate it for a target whose max_threads is {2}, or with smaller tiles.",
        kernel_.entry, kernel_.threads, most);
  }

  cl::CommandQueue queue_;
  const Kernel& kernel_;
  bool wide_;
  cl::Kernel entry_;
  std::optional<pocl::Launcher> pocl_;
  /// The numbers that `entry_` holds already. Buffers are always set: a freed one's handle can come back.
  std::vector<std::optional<std::uint64_t>> last_values_;
};

class OpenclCode final : public backend::Code {
 public:
  OpenclCode(SharedQueue queue, cl::Program program, std::string build_log)
      : queue_(std::move(queue)), program_(std::move(program)) {
    log = std::move(build_log);
  }

  [[nodiscard]] std::unique_ptr<backend::Module> module(const Kernel& kernel, bool wide,
                                                        Where where) const override {
    return std::make_unique<OpenclModule>(queue_, program_, kernel, wide, where);
  }

 private:
  SharedQueue queue_;
  cl::Program program_;
};

class OpenclBackend final : public backend::Backend {
 public:
  OpenclBackend(cl::CommandQueue queue, std::string id, Where where)
      : queue_(std::move(queue)), context_(query<CL_QUEUE_CONTEXT>(queue_, where)) {
    const cl::Device device = query<CL_QUEUE_DEVICE>(queue_, where);
    info = describe(device, std::move(id), where);
    shared_ = {.queue = std::make_shared<cl::CommandQueue>(queue_), .on_pocl = pocl::is_cpu(info)};
    const cl::Platform platform(query<CL_DEVICE_PLATFORM>(device, where));
    compiler = fmt::format("{}, {}, {}", info.driver, query<CL_DRIVER_VERSION>(device, where),
                           query<CL_PLATFORM_VERSION>(platform, where));
  }

  [[nodiscard]] const cl::CommandQueue& queue() const { return queue_; }

  Memory adopt(const cl::Buffer& buffer, Where where) {
    if (query<CL_MEM_TYPE>(buffer, where) != CL_MEM_OBJECT_BUFFER) fail(where, "the cl_mem is not a buffer");
    if (query<CL_MEM_CONTEXT>(buffer, where)() != context_()) {
      fail(where, "the cl_mem belongs to another context than the device's queue");
    }
    const Placement placement = place(buffer, where);
    Memory memory{.device = shared_from_this(),
                  .allocation = std::make_shared<cl::Buffer>(buffer),
                  .bytes = static_cast<std::int64_t>(query<CL_MEM_SIZE>(buffer, where)),
                  .address = placement.origin,
                  .space = placement.root()};
    // Buffers over the caller's own arrays are only as aligned as those, and can overlap each other.
    if ((query<CL_MEM_FLAGS>(placement.root, where) & CL_MEM_USE_HOST_PTR) != 0) {
      memory.address += reinterpret_cast<std::uintptr_t>(query<CL_MEM_HOST_PTR>(placement.root, where));
      memory.space = this;
    }
    return memory;
  }

  Memory allocate(std::int64_t bytes, Where where) override {
    cl_int status = CL_SUCCESS;
    // OpenCL has no empty buffers.
    const cl::Buffer buffer(context_, memory_flags(queue_, where), std::max<std::int64_t>(bytes, 1), nullptr,
                            &status);
    check(status, "clCreateBuffer", where);
    Memory memory = adopt(buffer, where);
    memory.bytes = bytes;
    return memory;
  }

  Memory allocate_image(const TensorDesc& desc, Where where) override {
    return image_memory(shared_from_this(), create_image(queue_, desc, where), desc);
  }

  Memory slice(const Memory& whole, std::int64_t offset, std::int64_t bytes, Where where) override {
    // A sub-buffer cannot be the parent of another.
    Placement placement = place(buffer_of(whole), where);
    const cl_buffer_region region{placement.origin + offset, static_cast<std::size_t>(bytes)};
    cl_int status = CL_SUCCESS;
    const cl::Buffer part = placement.root.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    check(status, "clCreateSubBuffer", where);
    return adopt(part, where);
  }

  void write(const Memory& memory, std::int64_t offset, std::span<const std::byte> bytes,
             Where where) override {
    if (memory.image) {
      write_image(queue_, memory, bytes, where);
      return;
    }
    check(queue_.enqueueWriteBuffer(buffer_of(memory), CL_TRUE, offset, bytes.size(), bytes.data()),
          "clEnqueueWriteBuffer", where);
  }

  void read(const Memory& memory, std::int64_t offset, std::span<std::byte> bytes, Where where) override {
    if (memory.image) {
      read_image(queue_, memory, bytes, where);
      return;
    }
    check(queue_.enqueueReadBuffer(buffer_of(memory), CL_TRUE, offset, bytes.size(), bytes.data()),
          "clEnqueueReadBuffer", where);
  }

  Memory share(std::span<std::byte> host, Where where) override {
    cl_int status = CL_SUCCESS;
    const cl::Buffer buffer(context_, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, host.size(), host.data(),
                            &status);
    check(status, "clCreateBuffer", where);
    return adopt(buffer, where);
  }

  /// With CL_MEM_USE_HOST_PTR, the mapping is the host's memory itself.
  void map(const Memory& shared, Where where) override {
    cl_int status = CL_SUCCESS;
    queue_.enqueueMapBuffer(buffer_of(shared), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, shared.bytes, nullptr,
                            nullptr, &status);
    check(status, "clEnqueueMapBuffer", where);
  }

  void unmap(const Memory& shared, std::byte* host, Where where) override {
    check(queue_.enqueueUnmapMemObject(buffer_of(shared), host), "clEnqueueUnmapMemObject", where);
  }

  std::shared_ptr<backend::Code> compile(const Kernel& kernel, bool wide, backend::Binary* binary,
                                         Where where) override {
    const cl::Program program = binary != nullptr && shared_.on_pocl
                                    ? pocl::build_for_binary(queue_, kernel, wide, where)
                                    : build_source(queue_, kernel, kernel.source_for(wide), where);
    if (binary != nullptr) *binary = binary_of(program, queue_, where);
    return std::make_shared<OpenclCode>(shared_, program, log_of(program, queue_, where));
  }

  std::shared_ptr<backend::Code> load(const Kernel& kernel, const backend::Binary& binary,
                                      Where where) override {
    return std::make_shared<OpenclCode>(shared_, build_binary(queue_, kernel, binary.image, where),
                                        binary.log);
  }

  void finish(Where where) override { check(queue_.finish(), "clFinish", where); }

  double time(const std::function<void()>& work, Where where) override {
    if ((query<CL_QUEUE_PROPERTIES>(queue_, where) & CL_QUEUE_PROFILING_ENABLE) == 0) {
      fail(where, "timing needs a queue that was made with CL_QUEUE_PROFILING_ENABLE");
    }
    const cl::Event start = mark(where);
    work();
    const cl::Event stop = mark(where);
    finish(where);
    return static_cast<double>(nanoseconds(stop, where) - nanoseconds(start, where)) * 1e-9;
  }

 private:
  cl::Event mark(Where where) {
    cl::Event event;
    check(queue_.enqueueMarkerWithWaitList(nullptr, &event), "clEnqueueMarkerWithWaitList", where);
    return event;
  }

  static std::int64_t nanoseconds(const cl::Event& event, Where where) {
    cl_ulong end = 0;
    check(event.getProfilingInfo(CL_PROFILING_COMMAND_END, &end), "clGetEventProfilingInfo", where);
    return static_cast<std::int64_t>(end);
  }

  cl::CommandQueue queue_;
  cl::Context context_;
  SharedQueue shared_;
};

std::shared_ptr<backend::Backend> open(const cl::Device& device, const std::string& id, int ordinal,
                                       Where where) {
  cl_int status = CL_SUCCESS;
  const cl::Context context(device, nullptr, nullptr, nullptr, &status);
  check(status, "clCreateContext", where);
  cl::CommandQueue queue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
  check(status, "clCreateCommandQueue", where);
  auto backend = std::make_shared<OpenclBackend>(std::move(queue), id, where);
  backend->ordinal = ordinal;
  return backend;
}

OpenclBackend& as_opencl(backend::Backend& device, Where where) {
  if (device.info.target.language != Language::opencl)
    fail(where, "{} is not an OpenCL device", device.info.id);
  return static_cast<OpenclBackend&>(device);
}

}  // namespace

Device adopt_queue(cl_command_queue queue, Where where) {
  if (queue == nullptr) fail(where, "cannot adopt a null queue");
  cl::CommandQueue retained(queue, true);
  if ((query<CL_QUEUE_PROPERTIES>(retained, where) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    fail(where, "cannot adopt an out-of-order queue: launches rely on their order");
  }
  return Device(std::make_shared<OpenclBackend>(std::move(retained), "opencl", where));
}

Buffer adopt_buffer(const Device& device, cl_mem memory, Where where) {
  OpenclBackend& backend = as_opencl(device.backend(), where);
  if (memory == nullptr) fail(where, "cannot adopt a null cl_mem");
  return Buffer(std::make_shared<Memory>(backend.adopt(cl::Buffer(memory, true), where)));
}

TensorView adopt_image(const Device& device, cl_mem image, const std::vector<std::int64_t>& dims,
                       Where where) {
  OpenclBackend& backend = as_opencl(device.backend(), where);
  if (image == nullptr) fail(where, "cannot adopt a null cl_mem");
  const cl::Image2D retained(image, true);
  const TensorDesc desc = tensor_in_image(backend.queue(), retained, dims, where);
  Memory memory = image_memory(backend.shared_from_this(), retained, desc);
  // An image that was made over a buffer overlaps the tensors in that.
  if (const cl::Memory parent = query<CL_MEM_ASSOCIATED_MEMOBJECT>(retained, where);
      parent() != nullptr && query<CL_MEM_TYPE>(parent, where) == CL_MEM_OBJECT_BUFFER) {
    const Memory under = backend.adopt(cl::Buffer(parent(), true), where);
    memory.space = under.space;
    memory.address = under.address;
  }
  return {Buffer(std::make_shared<Memory>(std::move(memory))), desc};
}

cl_command_queue queue_of(const Device& device, Where where) {
  return as_opencl(device.backend(), where).queue()();
}

cl_mem memory_of(const Buffer& buffer, Where where) {
  as_opencl(*buffer.memory().device, where);
  return object_of(buffer.memory())();
}

}  // namespace ckw::opencl

namespace ckw::backend {

std::vector<Candidate> find_opencl_devices(Where where) {
  // Having no platform, or a platform with no device, is an error code that leaves these lists empty.
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<Candidate> found;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    for (const cl::Device& device : devices) {
      const auto ordinal = static_cast<int>(found.size());
      const std::string id = fmt::format("opencl:{}", ordinal);
      found.push_back({opencl::describe(device, id, where), [device, id, ordinal](Where caller) {
                         return opencl::open(device, id, ordinal, caller);
                       }});
    }
  }
  if (found.empty()) {
    fail(ErrorKind::device, where,
         "OpenCL has no device. Install your GPU's OpenCL driver, or PoCL to run on the CPU (on Debian and "
         "Ubuntu: apt install pocl-opencl-icd).");
  }
  return found;
}

}  // namespace ckw::backend
