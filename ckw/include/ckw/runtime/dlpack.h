// Exchanging tensors with other libraries through DLPack, with no copy. The caller includes
// <dlpack/dlpack.h>.
#pragma once

#include "ckw/runtime/host_tensor.h"

struct DLManagedTensor;

namespace ckw {

// Importing takes over `tensor`: its deleter runs once the last handle to the memory is gone and the device
// is idle. If the import is refused, the tensor is still the caller's. DLPack carries no stream, so the
// producer's work on it must be finished, or on the device's own queue. A vector dtype becomes a last axis.

/// Host memory, as host storage.
[[nodiscard]] HostTensor from_dlpack(DLManagedTensor* tensor, Where where = Where::current());
/// Memory of this CUDA device or OpenCL context as device storage, or host memory as mapped storage.
[[nodiscard]] HostTensor from_dlpack(const Device& device, DLManagedTensor* tensor,
                                     Where where = Where::current());

// Exporting waits for the device. The result keeps the memory alive until the consumer calls its deleter.
// DLPack has no blocks: export a view of `TensorDesc::unblocked`.

[[nodiscard]] DLManagedTensor* to_dlpack(const TensorView& view, Where where = Where::current());
/// Mapped storage goes out as the device's memory. The consumer does not take part in locking.
[[nodiscard]] DLManagedTensor* to_dlpack(const HostTensor& tensor, Where where = Where::current());

}  // namespace ckw
