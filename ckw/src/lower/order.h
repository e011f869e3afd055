// Order: drops dead ops and puts the rest in an order that does not depend on the host compiler.
//
// C++ leaves open which operand of `load(a) + load(b)` is recorded first. Between two effects, ops are sorted
// by when a depth-first search from the effects reaches them, so no read moves across a write.
#pragma once

#include "ir/tile_ir.h"

namespace ckw::lower {

void order_ops(tir::Program& program);

}  // namespace ckw::lower
