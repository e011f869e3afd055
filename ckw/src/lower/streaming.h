// Stores that bypass a CPU's caches. A plain store first reads the line that it overwrites, which is a third
// of a copy's traffic, and an output that is too large to stay in the cache gains nothing from having been
// there.
#pragma once

#include "lower/lowering.h"

namespace ckw::lower {

[[nodiscard]] bool may_outgrow_caches(const TensorSpec& spec);

/// Fills in OpPlan::may_stream, for a CPU.
void plan_streams(const tir::Program& program, Plan& plan);

/// Lowers the store and gives true, if it may stream and its nest has the plain form.
[[nodiscard]] bool store_streaming(Lowering& l, Id store);

}  // namespace ckw::lower
