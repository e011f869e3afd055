#include "ckw/runtime/tensor_view.h"

#include "core/dense.h"
#include "core/fail.h"
#include "core/launch.h"
#include "core/overlap.h"

namespace ckw {
namespace {

/// Checks a transfer, and describes its host side.
TensorDesc host_side(const TensorView& view, DType type, std::int64_t bytes, Where where) {
  check_in_buffer("the tensor", view.desc, view.buffer.size(), where);
  const TensorDesc host = dense_like(view.desc, type, where);
  if (bytes != host.end_byte()) {
    fail(where, "{} has {} elements, but the host array has {} ({} bytes)", to_string(view.desc),
         view.desc.elements(), bytes / size_of(type), bytes);
  }
  return host;
}

/// A host copy of the bytes that a view spans.
struct Staging {
  explicit Staging(const TensorDesc& view)
      : desc(view.with_offset(view.offset() - view.first_byte())),
        bytes(view.end_byte() - view.first_byte()) {}

  TensorDesc desc;
  std::vector<std::byte> bytes;
};

}  // namespace

void TensorView::upload_bytes(DType type, std::span<const std::byte> bytes, Where where) const {
  const TensorDesc host = host_side(*this, type, std::ssize(bytes), where);
  if (may_overlap_itself(desc)) fail(where, "cannot upload to {}: its elements overlap", to_string(desc));
  if (type == desc.dtype() && is_dense(desc)) {
    buffer.write(bytes, desc.first_byte(), where);
    return;
  }
  Staging staging(desc);
  // The gaps between the elements keep what they hold.
  if (!is_dense(desc)) buffer.read(staging.bytes, desc.first_byte(), where);
  copy_elements(host, bytes, staging.desc, staging.bytes, where);
  buffer.write(staging.bytes, desc.first_byte(), where);
}

void TensorView::download_bytes(DType type, std::span<std::byte> bytes, Where where) const {
  const TensorDesc host = host_side(*this, type, std::ssize(bytes), where);
  if (type == desc.dtype() && is_dense(desc)) {
    buffer.read(bytes, desc.first_byte(), where);
    return;
  }
  Staging staging(desc);
  buffer.read(staging.bytes, desc.first_byte(), where);
  copy_elements(staging.desc, staging.bytes, host, bytes, where);
}

}  // namespace ckw
