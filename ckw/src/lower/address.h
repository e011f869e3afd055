// Where a tensor's elements lie. Borders are settled before these are called.
#pragma once

#include <span>

#include "lower/lowering.h"

namespace ckw::lower {

/// Counts elements from `Arguments::data`. There is one `idx` coordinate, scalar or vector, for each axis.
[[nodiscard]] Expr element_index(Lowering& l, int tensor, std::span<const Expr> coordinates);

}  // namespace ckw::lower
