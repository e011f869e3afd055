// Prefetching on a CPU. A tile that takes several passes leaves memory idle during those that only compute,
// so the costliest pass asks for what later passes will write and what the next tile will read.
#pragma once

#include "lower/lowering.h"

namespace ckw::lower {

/// Fills in OpPlan::prefetches.
void plan_prefetches(const tir::Program& program, Plan& plan);

/// Issues a nest's prefetches for one of its vectors.
void prefetch(Lowering& l, Id nest, const Position& position);

/// Asks for one element of a lazy load, or of a transpose of one. It may lie outside the tile.
void prefetch_element(Lowering& l, Id value, const Position& position);

}  // namespace ckw::lower
