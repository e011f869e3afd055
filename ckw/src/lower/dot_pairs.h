// A CPU multiplies 16-bit integers two pairs at a time, and adds both products to one 32-bit sum. For that,
// the second half of a dot's depth is folded into the upper halves of the words that hold the first.
#pragma once

#include "lower/dot.h"

namespace ckw::lower {

/// Folds both stages in place if they allow it, and gives the count of words that then hold pairs. Their
/// products cover twice that depth. `columns` is how many of b's are computed.
[[nodiscard]] Expr fold_into_pairs(const Dot& dot, Expr columns);

/// `sum`, plus the products of the lower and of the upper halves of `a` and `b`.
[[nodiscard]] Expr multiply_add_pairs(Expr a, Expr b, Expr sum);

}  // namespace ckw::lower
