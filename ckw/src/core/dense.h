// Dense row-major layouts.
#pragma once

#include "ckw/tensor_desc.h"

namespace ckw {

/// Whether there are no blocks and the strides are those of a dense row-major tensor, wherever they matter:
/// the stride of an axis of size 1 does not, nor does any stride of an empty tensor. The offset may be
/// anything.
[[nodiscard]] bool is_dense(const TensorDesc& desc);
/// The same for any order of the axes in memory, outermost first, and for bricks.
[[nodiscard]] bool is_dense_in(const TensorDesc& desc, std::span<const int> order);

/// The dense tensor with the dims of `desc`.
[[nodiscard]] TensorDesc dense_like(const TensorDesc& desc, DType dtype, Where where = Where::current());

/// Refuses a dtype or rank that no tensor can have.
void check_tensor_type(DType dtype, std::int64_t rank, Where where);

}  // namespace ckw
