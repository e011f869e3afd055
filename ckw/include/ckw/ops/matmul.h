// Matrix products, and the tile sizes that suit them.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "ckw/chooser.h"
#include "ckw/ops/callbacks.h"

namespace ckw::ops {

/// What the choice of tile sizes depends on. An unset size is taken to be large.
struct MatmulProblem {
  std::optional<std::int64_t> m{};
  std::optional<std::int64_t> n{};
  std::optional<std::int64_t> k{};
  /// Of the factors.
  DType dtype = f32;
  /// Whether each factor is contiguous along k.
  bool a_along_k = true;
  bool b_along_k = false;
  DotOptions dot{};
  /// Whether a is gathered or computed, and whether b has the layout of `packed_weights`.
  bool a_computed = false;
  bool b_packed = false;
  /// Whether the blocks go to `dot`, and not to `matmul`, which on a GPU has a form without it for few rows
  /// or columns.
  bool for_dot = false;
  /// How many blocks of results a group holds at once.
  int results = 1;
};

/// A group computes an m x n block of the result, in steps of k.
struct MatmulTiling {
  int m = 1;
  int n = 1;
  int k = 1;
};

[[nodiscard]] MatmulTiling matmul_tiling(const Target& target, const MatmulProblem& problem);

/// A layout for constant weights, which `reorder` fills once and products then read without copying. `axis`
/// is that of the result's columns or channels, and the previous or else the next axis that of the depth.
[[nodiscard]] TensorDesc packed_weights(const Target& target, const TensorDesc& weights, int axis,
                                        Where where = Where::current());
[[nodiscard]] bool is_packed(const Target& target, const TensorSpec& weights, int axis);

struct MatmulOptions {
  /// Whether a is stored as [k, m], and b as [n, k].
  bool transpose_a = false;
  bool transpose_b = false;
  DotOptions dot{};
  /// Unset for `matmul_tiling`'s.
  std::optional<MatmulTiling> tiling{};
  /// Without `tiling`, it is offered the default tile sizes and others, as "m", "n" and "k".
  Chooser choose{};
};

struct MatmulDims {
  Operand m;
  Operand n;
  Operand k;
};

/// The two grid axes of a product, in the order that suits the target: this group's rows and columns.
[[nodiscard]] std::pair<Span, Span> declare_grid(KernelWriter& w, const MatmulDims& dims,
                                                 const MatmulTiling& tiling);

/// Declares two grid axes, and hands `out` each block of a [m, k] times b [k, n].
void matmul(KernelWriter& w, const MatmulDims& dims, const MatmulTiling& tiling, const Source& a,
            const Source& b, const Sink& out, DotOptions options = {});
/// The same for two matrices in memory.
void matmul(KernelWriter& w, const Tensor& a, const Tensor& b, const Sink& out,
            const MatmulOptions& options = {}, Where where = Where::current());

}  // namespace ckw::ops
