// Operators that move elements. A source here is a view: `map` copies it, and any operator can read it.
// The others declare the grid.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ckw/ops/domain.h"

namespace ckw::ops {

/// Axis i of the view is axis `order[i]` of `x`.
[[nodiscard]] Source transposed(Source x, std::vector<int> order, Where where = Where::current());
/// Copies that view of `x`, whose domain this is, in blocks that suit both sides.
void transpose(KernelWriter& w, const Domain& domain, const std::vector<int>& order, const Source& x,
               const Sink& out);

/// Position i along an axis is `start + i * step` of `x`. A step may be negative.
[[nodiscard]] Source sliced(KernelWriter& w, Source x, Operands starts, Operands steps = {},
                            Where where = Where::current());

/// `x` with `before[i]` positions in front along axis i, and any number behind, filled by the options'
/// border.
[[nodiscard]] Source padded(KernelWriter& w, const Tensor& x, Operands before,
                            AccessOptions options = {.border = Border::constant},
                            Where where = Where::current());

template <typename Callback>
struct Part {
  /// Along the axis.
  Operand size;
  Callback callback;
};

/// `domain` is that of the whole, which the parts' sizes must add up to.
void concat(KernelWriter& w, const Domain& domain, int axis, const std::vector<Part<Source>>& parts,
            const Sink& out);
void split(KernelWriter& w, const Domain& domain, int axis, const Source& x,
           const std::vector<Part<Sink>>& parts);

// A negative index counts from the end. One that is still outside reads 0 and writes nothing.

/// Takes slices of `x` along `axis`. In the view, the axes of the indices stand in place of that one.
[[nodiscard]] Source gathered(KernelWriter& w, const Tensor& x, int axis, Source indices, int index_rank,
                              Where where = Where::current());
/// Takes single elements: each position has its own index along `axis`.
[[nodiscard]] Source gathered_elements(KernelWriter& w, const Tensor& x, int axis, Source indices,
                                       Where where = Where::current());

/// The reverse of `gathered_elements`, over the domain of the indices. With `combine`, it updates `y`
/// atomically; without, any one of several updates for one element is kept.
void scatter_elements(KernelWriter& w, const Domain& domain, const Tensor& y, int axis, const Source& indices,
                      const Source& updates, std::optional<Atomic> combine = {});

/// x / scale, rounded to nearest even, plus the zero point, saturated to `type`.
[[nodiscard]] Tile quantize(const Operand& x, const Operand& scale, const Operand& zero_point, DType type);
[[nodiscard]] Tile dequantize(const Operand& q, const Operand& scale, const Operand& zero_point);

}  // namespace ckw::ops
