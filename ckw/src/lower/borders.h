// Borders: whether a coordinate lies inside its tensor, and where the remapping rules send one that does not.
#pragma once

#include "lower/lowering.h"

namespace ckw::lower {

/// For each lane of an access's coordinate along `axis`. What is proved, or left to the launch, is not
/// tested.
[[nodiscard]] Expr inside(Lowering& l, const tir::Op& access, int axis, Expr coordinate);

[[nodiscard]] Expr has_elements(Lowering& l, int tensor, int axis);

/// Whether a coordinate is below the tensor's dim because its own limit is, by proof or by a check at launch.
bool limited_to_dim(Lowering& l, const tir::Op& op, int axis, Expr dim);

/// The `idx` position that `border` gives a coordinate on an axis of `dim` elements; 0 if there are none.
[[nodiscard]] Expr remap(Border border, Expr coordinate, Expr dim);

}  // namespace ckw::lower
