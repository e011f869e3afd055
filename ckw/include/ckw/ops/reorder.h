// Copying a tensor from any layout and dtype to any other.
#pragma once

#include "ckw/writer.h"

namespace ckw::ops {

struct ReorderOptions {
  /// Used only if the dtypes differ.
  CastOptions cast{.rounding = Rounding::nearest_even, .saturate = true};
};

/// The dims must be equal. It declares the grid, and leaves zeros in the padding of `to` whatever that of
/// `from` holds. Constant dims and strides give the best tiles, since axes that follow each other then merge.
void reorder(KernelWriter& w, const Tensor& from, const Tensor& to, const ReorderOptions& options = {},
             Where where = Where::current());

/// A whole kernel, with the parameters (from, to).
[[nodiscard]] Kernel reorder(const Target& target, const TensorSpec& from, const TensorSpec& to,
                             const ReorderOptions& options = {}, Where where = Where::current());

}  // namespace ckw::ops
