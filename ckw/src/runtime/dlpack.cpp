#include "ckw/runtime/dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "ckw/runtime/native.h"
#include "core/dense.h"
#include "core/fail.h"
#include "runtime/backend.h"

namespace ckw {
namespace {

using Ints = std::vector<std::int64_t>;

/// kDLBool, which headers before 0.8 lack.
constexpr std::uint8_t bool_code = 6;
/// kDLFloat8_e4m3fn and kDLFloat8_e5m2, which headers before 1.1 lack.
constexpr std::uint8_t e4m3_code = 10;
constexpr std::uint8_t e5m2_code = 12;
/// What a `TensorSpec` expects of a buffer unless it is told otherwise.
constexpr std::uint64_t buffer_alignment = 16;

struct TypeCode {
  DType dtype;
  std::uint8_t code;
  std::uint8_t bits;
};

constexpr auto type_codes = std::to_array<TypeCode>({{boolean, bool_code, 8},
                                                     {i8, kDLInt, 8},
                                                     {i16, kDLInt, 16},
                                                     {i32, kDLInt, 32},
                                                     {i64, kDLInt, 64},
                                                     {u8, kDLUInt, 8},
                                                     {u16, kDLUInt, 16},
                                                     {u32, kDLUInt, 32},
                                                     {u64, kDLUInt, 64},
                                                     {f8e4m3, e4m3_code, 8},
                                                     {f8e5m2, e5m2_code, 8},
                                                     {f16, kDLFloat, 16},
                                                     {bf16, kDLBfloat, 16},
                                                     {f32, kDLFloat, 32},
                                                     {f64, kDLFloat, 64}});

DType dtype_of(const DLDataType& type, Where where) {
  const auto* const found = std::ranges::find_if(
      type_codes, [&](const TypeCode& known) { return known.code == type.code && known.bits == type.bits; });
  if (found == type_codes.end() || type.lanes == 0) {
    fail(where, "DLPack's type code {} with {} bits and {} lanes has no dtype", type.code, type.bits,
         type.lanes);
  }
  return found->dtype;
}

/// Its offset counts from `DLTensor::data`.
TensorDesc describe(const DLManagedTensor* managed, Where where) {
  if (managed == nullptr) fail(where, "the DLPack tensor is null");
  const DLTensor& tensor = managed->dl_tensor;
  const DType dtype = dtype_of(tensor.dtype, where);
  check_tensor_type(dtype, tensor.ndim, where);
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail(where, "the DLPack tensor has no shape");
  if (!std::in_range<std::int64_t>(tensor.byte_offset)) fail(where, "the DLPack tensor's offset overflows");
  const auto offset = static_cast<std::int64_t>(tensor.byte_offset);

  Ints dims(tensor.shape, tensor.shape + tensor.ndim);
  if (tensor.dtype.lanes > 1) dims.push_back(tensor.dtype.lanes);
  if (tensor.strides == nullptr) return TensorDesc(dtype, dims, where).with_offset(offset, where);
  Ints strides(dims.size(), size_of(dtype));
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (__builtin_mul_overflow(tensor.strides[axis], size_of(dtype) * tensor.dtype.lanes, &strides[axis])) {
      fail(where, "stride {} of the DLPack tensor overflows 64 bits", axis);
    }
  }
  return {dtype, dims, strides, offset, where};
}

/// A tensor that an import takes over only when nothing can fail any more.
class Import {
 public:
  Import(DLManagedTensor* tensor, Where where)
      : tensor_(tensor), where_(where), desc_(describe(tensor, where)) {
    if (data() == nullptr && desc_.elements() > 0) fail(where, "the DLPack tensor has elements but no data");
  }

  [[nodiscard]] bool on_host() const {
    return place().device_type == kDLCPU || place().device_type == kDLCUDAHost;
  }

  /// Every CUDA device reaches pinned and managed memory at the host's addresses.
  [[nodiscard]] bool belongs_to(const Device& device) const {
    const DLDeviceType type = place().device_type;
    if (device.target().language == Language::opencl) return type == kDLOpenCL;
    return type == kDLCUDAHost || type == kDLCUDAManaged ||
           (type == kDLCUDA && place().device_id == device.backend().ordinal);
  }

  HostTensor in_host_memory(const Device* device) {
    if (!on_host()) {
      fail(where_, "DLPack's device type {} is not host memory; pass the Device that it belongs to",
           static_cast<int>(place().device_type));
    }
    const std::span memory(static_cast<std::byte*>(data()) + desc_.first_byte(),
                           desc_.end_byte() - desc_.first_byte());
    const TensorDesc desc = starting_at(desc_.first_byte());
    return take(device != nullptr ? HostTensor::adopt(*device, memory, desc, owner_, where_)
                                  : HostTensor::adopt(memory, desc, owner_, where_));
  }

  HostTensor in_device_memory(const Device& device) {
    if (!belongs_to(device)) {
      fail(where_, "the DLPack tensor is on device {} of type {}, which is not {}", place().device_id,
           static_cast<int>(place().device_type), device.info().id);
    }
    if (desc_.elements() == 0) return hold({device.allocate(0, where_), desc_});
    if (place().device_type == kDLOpenCL)
      return hold({opencl::adopt_buffer(device, static_cast<_cl_mem*>(data()), where_), desc_});

    // The buffer starts on a boundary, so that any misalignment is in the offset, where a spec can see it.
    const auto address = reinterpret_cast<std::uint64_t>(data());
    if (address % size_of(desc_.dtype()) != 0)
      fail(where_, "the DLPack tensor is not aligned to its elements");
    const std::uint64_t start = (address + desc_.first_byte()) / buffer_alignment * buffer_alignment;
    const TensorDesc desc = starting_at(static_cast<std::int64_t>(start - address));
    return hold({cuda::adopt_buffer(device, start, desc.end_byte(), where_), desc});
  }

 private:
  struct Owner {
    Owner() = default;
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    ~Owner() {
      if (tensor != nullptr && tensor->deleter != nullptr) tensor->deleter(tensor);
    }
    DLManagedTensor* tensor = nullptr;
  };

  [[nodiscard]] void* data() const { return tensor_->dl_tensor.data; }
  [[nodiscard]] DLDevice place() const { return tensor_->dl_tensor.device; }

  /// In a buffer that starts at this byte from `data`.
  [[nodiscard]] TensorDesc starting_at(std::int64_t byte) const {
    return desc_.with_offset(desc_.offset() - byte, where_);
  }

  HostTensor hold(const TensorView& view) {
    const auto memory = std::make_shared<backend::Memory>(view.buffer.memory());
    backend::keep_until_idle(*memory, owner_);
    return take(HostTensor::adopt({Buffer(memory), view.desc}, where_));
  }

  HostTensor take(HostTensor result) {
    owner_->tensor = tensor_;
    return result;
  }

  DLManagedTensor* tensor_;
  Where where_;
  TensorDesc desc_;
  std::shared_ptr<Owner> owner_ = std::make_shared<Owner>();
};

struct Export {
  HostTensor kept;
  Ints shape;
  Ints strides;
  DLManagedTensor managed{.dl_tensor = {.device = {kDLCPU, 0}}};
};

DLDataType type_code_of(const TensorDesc& desc, Where where) {
  const auto* const found = std::ranges::find(type_codes, desc.dtype(), &TypeCode::dtype);
  if (found == type_codes.end()) fail(where, "DLPack has no code for {}", to_string(desc.dtype()));
  return {.code = found->code, .bits = found->bits, .lanes = 1};
}

/// Pointers go out with the offset added, since some consumers ignore `byte_offset`.
void locate(const HostTensor& tensor, DLTensor& out, Where where) {
  const std::int64_t offset = tensor.desc().elements() == 0 ? 0 : tensor.desc().offset();
  if (tensor.properties().storage == HostTensor::Storage::host) {
    const std::optional<HostTensor::Lock> lock = tensor.try_lock(where);
    if (!lock) fail(where, "cannot export a tensor while it is locked");
    out.data = lock->bytes(where).data() + offset;
    out.device = {kDLCPU, 0};
    return;
  }
  const Buffer& buffer = tensor.view(where).buffer;
  backend::check_unlocked(buffer.memory(), "the exported tensor", where);
  backend::Backend& device = *buffer.memory().device;
  device.finish(where);
  if (device.info.target.language == Language::cuda) {
    out.data = reinterpret_cast<void*>(cuda::address_of(buffer, where) + offset);  // NOLINT(*-no-int-to-ptr)
    out.device = {kDLCUDA, device.ordinal};
  } else {
    out.data = opencl::memory_of(buffer, where);
    out.byte_offset = offset;
    out.device = {kDLOpenCL, device.ordinal};
  }
}

}  // namespace

HostTensor from_dlpack(DLManagedTensor* tensor, Where where) {
  return Import(tensor, where).in_host_memory(nullptr);
}

HostTensor from_dlpack(const Device& device, DLManagedTensor* tensor, Where where) {
  Import taken(tensor, where);
  return taken.on_host() && !taken.belongs_to(device) ? taken.in_host_memory(&device)
                                                      : taken.in_device_memory(device);
}

DLManagedTensor* to_dlpack(const TensorView& view, Where where) {
  backend::check_unlocked(view.buffer.memory(), "the exported tensor", where);
  return to_dlpack(HostTensor::adopt(view, where), where);
}

DLManagedTensor* to_dlpack(const HostTensor& tensor, Where where) {
  const TensorDesc& desc = tensor.desc();
  if (!desc.blocks().empty()) {
    fail(where, "DLPack has no blocks, so it cannot describe {}; export its unblocked() view",
         to_string(desc));
  }
  auto exported = std::make_unique<Export>(Export{.kept = tensor,
                                                  .shape = {desc.dims().begin(), desc.dims().end()},
                                                  .strides = {desc.strides().begin(), desc.strides().end()}});
  for (std::int64_t& stride : exported->strides) stride /= size_of(desc.dtype());
  DLTensor& out = exported->managed.dl_tensor;
  out.ndim = desc.rank();
  out.dtype = type_code_of(desc, where);
  out.shape = exported->shape.data();
  out.strides = exported->strides.data();
  locate(tensor, out, where);
  if (desc.elements() == 0) out.data = nullptr;
  exported->managed.manager_ctx = exported.get();
  exported->managed.deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &exported.release()->managed;
}

}  // namespace ckw
