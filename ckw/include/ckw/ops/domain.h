// The positions that an operator covers, and elementwise work over them.
#pragma once

#include <functional>
#include <initializer_list>
#include <vector>

#include "ckw/ops/callbacks.h"

namespace ckw::ops {

/// A shape, and the order of its axes in memory, from which tile shapes follow.
struct Domain {
  /// Row-major.
  Domain(Operands extents, Where site = Where::current());
  Domain(std::initializer_list<Operand> extents, Where site = Where::current())
      : Domain(Operands(extents), site) {}
  Domain(const Tensor& tensor, Where site = Where::current());

  [[nodiscard]] int rank() const { return static_cast<int>(dims.size()); }
  /// Counted from the front. `operation` is for the error.
  [[nodiscard]] int axis(int axis, std::string_view operation) const;

  Operands dims;
  /// The axes, outermost first.
  std::vector<int> order;
  Where where;
};

/// Declares the grid, and calls `body` with this group's block.
void for_each_block(KernelWriter& w, const Domain& domain, const std::function<void(const Position&)>& body);

/// Hands `out` all that `x` gives: a copy, a cast, or any elementwise function.
void map(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out);

/// Loads from a tensor whose axis i runs along axis `axes[i]` of the position, as a bias does along channels.
/// The axes ascend. The tensor is broadcast along the others, and along its own of constant size 1.
[[nodiscard]] Source along(KernelWriter& w, const Tensor& tensor, std::vector<int> axes,
                           Where where = Where::current());
/// The same along the last axes, as NumPy broadcasts.
[[nodiscard]] Source broadcast_from(KernelWriter& w, const Tensor& tensor, Where where = Where::current());

/// The coordinate along one axis of each element of a block, shaped to broadcast over the block.
[[nodiscard]] Tile coordinate(KernelWriter& w, const Position& at, int axis);

}  // namespace ckw::ops
