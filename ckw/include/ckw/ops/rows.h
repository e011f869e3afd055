// Operators along the rows of a matrix. Each declares one grid axis.
#pragma once

#include "ckw/ops/callbacks.h"

namespace ckw::ops {

struct RowDims {
  Operand rows;
  Operand columns;
};

/// A row of only -inf gives NaN. `x` may be read twice.
void softmax(KernelWriter& w, const RowDims& dims, const Source& x, const Sink& out);

/// Hands `out` one column.
void row_sum(KernelWriter& w, const RowDims& dims, const Source& x, const Sink& out);

}  // namespace ckw::ops
