// Matrix products over tensors of any rank: batched, broadcast, matrix-vector and gated.
#pragma once

#include <functional>

#include "ckw/ops/activations.h"
#include "ckw/ops/matmul.h"
#include "ckw/ops/windows.h"

namespace ckw::ops {

/// NumPy's `matmul`. The last two axes of each factor are a matrix, and those before them broadcast. A factor
/// of rank 1 is a vector: it is never transposed, and the result has no axis for it. Declares the grid.
///
/// Matrices of `a` that share one `b` are multiplied as one tall matrix, if `a` is a tensor that is not
/// transposed, or if each has one row. The tile sizes of a matrix-vector product need a vector, or a constant
/// count of rows or columns.
void batched_matmul(KernelWriter& w, const Input& a, const Input& b, const Sink& out,
                    const MatmulOptions& options = {}, Where where = Where::current());

struct GatedOptions {
  /// `silu` gives SwiGLU, `gelu` GeGLU and `relu` ReGLU.
  std::function<Tile(const Operand&)> activation = silu;
  /// `b` stands for both weights.
  MatmulOptions matmul{};
};

/// `activation(x gate) * (x up)`, with one read of `x`. The weights have one shape, and the products follow
/// `batched_matmul`.
void gated_matmul(KernelWriter& w, const Input& x, const Input& gate, const Input& up, const Sink& out,
                  const GatedOptions& options = {}, Where where = Where::current());

}  // namespace ckw::ops
