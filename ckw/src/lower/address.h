// Where a tensor's elements and its padding lie. Borders are settled before these are called.
#pragma once

#include <span>

#include "lower/lowering.h"

namespace ckw::lower {

/// Counts from `Arguments::data`, in its `pointee_type`. There is one `idx` coordinate, scalar or vector, for
/// each axis.
[[nodiscard]] Expr element_index(Lowering& l, int tensor, std::span<const Expr> coordinates);

/// Follows a store to these coordinates, in the lanes where `mask` holds or is unset. If that wrote the last
/// element along a padded axis, this writes zeros to the padding behind it, and to the corners.
void zero_padding(Lowering& l, int tensor, int word, std::span<const Expr> coordinates, Expr mask);

}  // namespace ckw::lower
