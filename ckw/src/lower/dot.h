// What the ways of computing a dot have in common.
#pragma once

#include "lower/nest.h"

namespace ckw::lower {

/// A dot while it is lowered.
struct Dot {
  Lowering& l;
  Id id;
  /// The result's.
  tir::Type type;
  /// Holds the addend, unless `uniform_addend` is set.
  Piece result;
  Expr uniform_addend;
  /// How many elements exist along the inner axis.
  Expr depth;

  /// An element or vector of operand 0 or 1, in the result's type.
  [[nodiscard]] Expr factor(int side, Expr row, Expr column) const;
  [[nodiscard]] Expr multiply_add(Expr a, Expr b, Expr sum) const;
};

void lower_cpu_dot(const Dot& dot);

}  // namespace ckw::lower
