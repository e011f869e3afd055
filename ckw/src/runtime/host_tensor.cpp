#include "ckw/runtime/host_tensor.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <utility>

#include "core/carriers.h"
#include "core/fail.h"
#include "core/launch.h"
#include "runtime/backend.h"

namespace ckw {
namespace {

/// Drivers share host memory without a copy only in whole pages.
constexpr std::int64_t page_bytes = 4096;

struct Pages {
  std::span<std::byte> bytes;
  std::shared_ptr<void> owner;
};

Pages zeroed_pages(const TensorDesc& desc, Where where) {
  check_in_buffer("the tensor", desc, std::max<std::int64_t>(desc.end_byte(), 0), where);
  const std::size_t size = ((static_cast<std::size_t>(desc.end_byte()) / page_bytes) + 1) * page_bytes;
  void* data = operator new(size, std::align_val_t{page_bytes}, std::nothrow);
  if (data == nullptr) fail(ErrorKind::device, where, "the host has no memory for {}", to_string(desc));
  Pages pages{{static_cast<std::byte*>(data), size},
              {data, [](void* freed) { operator delete(freed, std::align_val_t{page_bytes}); }}};
  std::ranges::fill(pages.bytes, std::byte{0});
  return pages;
}

void check_host_memory(std::span<std::byte> memory, const TensorDesc& desc, Where where) {
  check_in_buffer("the tensor", desc, std::ssize(memory), where);
  if (reinterpret_cast<std::uintptr_t>(memory.data()) % stride_unit(desc.dtype()) != 0) {
    fail(where, "the memory for {} is not aligned to its elements", to_string(desc));
  }
}

HostTensor allocate(const Device& device, const HostTensor::Properties& properties, Where where) {
  const TensorDesc& desc = properties.desc;
  if (properties.storage == HostTensor::Storage::host) return HostTensor(desc, where);
  if (properties.storage == HostTensor::Storage::mapped) {
    const Pages pages = zeroed_pages(desc, where);
    return HostTensor::adopt(device, pages.bytes, desc, pages.owner, where);
  }
  const TensorView view = device.tensor(desc, where);
  view.buffer.write(std::vector<std::byte>(desc.end_byte()), 0, where);
  return HostTensor::adopt(view, where);
}

}  // namespace

struct HostTensor::State {
  Properties properties;
  /// Empty for device storage.
  std::span<std::byte> host{};
  std::shared_ptr<void> owner{};
  /// Unset for host storage.
  std::optional<TensorView> view{};
  /// With a view, this is its memory's own.
  std::shared_ptr<std::atomic<bool>> locked;

  [[nodiscard]] bool take() const { return !locked->exchange(true); }

  void release() const {
    locked->store(false);
    locked->notify_one();
  }

  /// The part of a copy that the tensor spans. The bytes around it may be someone else's.
  [[nodiscard]] std::span<std::byte> spanned(std::span<std::byte> copy) const {
    return copy.subspan(properties.desc.first_byte());
  }

  void hand_to_host(std::vector<std::byte>& copy, Where where) const {
    if (!view) return;
    const backend::Memory& memory = view->buffer.memory();
    if (properties.desc.elements() == 0) {
      memory.device->finish(where);
    } else if (properties.storage == Storage::mapped) {
      memory.device->map(memory, where);
    } else {
      copy.resize(properties.desc.end_byte());
      memory.device->read(memory, properties.desc.first_byte(), spanned(copy), where);
    }
  }

  void hand_to_device(std::span<std::byte> copy, Where where) const {
    if (!view || properties.desc.elements() == 0) return;
    const backend::Memory& memory = view->buffer.memory();
    if (properties.storage == Storage::mapped) {
      memory.device->unmap(memory, host.data(), where);
    } else {
      memory.device->write(memory, properties.desc.first_byte(), spanned(copy), where);
    }
  }
};

HostTensor::HostTensor(const TensorDesc& desc, Where where) {
  const Pages pages = zeroed_pages(desc, where);
  *this = adopt(pages.bytes.first(desc.end_byte()), desc, pages.owner, where);
}

HostTensor::HostTensor(const Device& device, const Properties& properties, Where where)
    : HostTensor(allocate(device, properties, where)) {}

HostTensor HostTensor::adopt(const TensorView& view, Where where) {
  check_in_buffer("the tensor", view.desc, view.buffer.size(), where);
  if (view.buffer.memory().image) {
    fail(where, "{} is an OpenCL image, whose bytes have no addresses; copy it to a buffer",
         to_string(view.desc));
  }
  // A lock of its own, so that several tensors in one buffer can be locked together.
  const auto memory = std::make_shared<backend::Memory>(view.buffer.memory());
  memory->locked = std::make_shared<std::atomic<bool>>();
  return HostTensor(std::make_shared<const State>(State{.properties = {view.desc, Storage::device},
                                                        .view = TensorView{Buffer(memory), view.desc},
                                                        .locked = memory->locked}));
}

HostTensor HostTensor::adopt(std::span<std::byte> memory, const TensorDesc& desc, std::shared_ptr<void> owner,
                             Where where) {
  check_host_memory(memory, desc, where);
  return HostTensor(std::make_shared<const State>(State{.properties = {desc, Storage::host},
                                                        .host = memory,
                                                        .owner = std::move(owner),
                                                        .locked = std::make_shared<std::atomic<bool>>()}));
}

HostTensor HostTensor::adopt(const Device& device, std::span<std::byte> memory, const TensorDesc& desc,
                             std::shared_ptr<void> owner, Where where) {
  check_host_memory(memory, desc, where);
  backend::Backend& backend = device.backend();
  const auto shared = std::make_shared<backend::Memory>(memory.empty() ? backend.allocate(0, where)
                                                                       : backend.share(memory, where));
  backend::keep_until_idle(*shared, std::move(owner));
  shared->locked = std::make_shared<std::atomic<bool>>();
  return HostTensor(std::make_shared<const State>(State{.properties = {desc, Storage::mapped},
                                                        .host = memory,
                                                        .view = TensorView{Buffer(shared), desc},
                                                        .locked = shared->locked}));
}

const HostTensor::Properties& HostTensor::properties() const { return state_->properties; }

const TensorView& HostTensor::view(Where where) const {
  if (!state_->view) {
    fail(where, "{} is in host storage, which no device can reach; use mapped or device storage",
         to_string(desc()));
  }
  return *state_->view;
}

HostTensor::Lock HostTensor::lock(Where where) const {
  while (!state_->take()) state_->locked->wait(true);
  return {state_, where};
}

std::optional<HostTensor::Lock> HostTensor::try_lock(Where where) const {
  if (!state_->take()) return std::nullopt;
  return Lock(state_, where);
}

HostTensor::Lock::Lock(std::shared_ptr<const State> state, Where where) : state_(std::move(state)) {
  try {
    state_->hand_to_host(copy_, where);
  } catch (...) {
    state_->release();
    throw;
  }
}

HostTensor::Lock::~Lock() {
  try {
    unlock();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a broken device fails its next call too.
  }
}

std::span<std::byte> HostTensor::Lock::bytes(Where where) const {
  if (!state_) fail(where, "this lock has ended");
  if (state_->properties.storage == Storage::device) return copy_;
  return state_->host.first(state_->properties.desc.end_byte());
}

std::span<std::byte> HostTensor::Lock::bytes_of(DType type, Where where) const {
  const std::span<std::byte> all = bytes(where);
  const TensorDesc& desc = state_->properties.desc;
  if (type != desc.dtype()) fail(where, "the elements of {} are not {}", to_string(desc), to_string(type));
  return all;
}

void HostTensor::Lock::unlock(Where where) {
  const std::shared_ptr<const State> state = std::exchange(state_, nullptr);
  if (!state) return;
  try {
    state->hand_to_device(copy_, where);
  } catch (...) {
    state->release();
    throw;
  }
  state->release();
}

}  // namespace ckw
