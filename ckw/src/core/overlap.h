// Whether tensors share bytes, padding included. The answers are cheap and err only toward "they may".
#pragma once

#include "ckw/host_expr.h"
#include "ckw/tensor_desc.h"

namespace ckw {

/// Whether two indices may name the same element.
[[nodiscard]] bool may_overlap_itself(const TensorDesc& desc);

/// False for tensors whose byte ranges are apart, and for those that interleave with a common period, such as
/// the column halves of one matrix.
[[nodiscard]] bool may_overlap(const Binding& a, const Binding& b);

/// Whether each index names the same bytes in both.
[[nodiscard]] bool same_view(const Binding& a, const Binding& b);

}  // namespace ckw
