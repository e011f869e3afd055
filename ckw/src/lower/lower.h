// From Tile IR to a finished kernel.
#pragma once

#include "ckw/kernel.h"
#include "ir/tile_ir.h"

namespace ckw::lower {

/// Runs each pass once: order the ops, plan, lower to Kernel IR, print.
[[nodiscard]] Kernel generate(tir::Program& program);

/// The group size for a kernel whose tiles do not suggest one.
[[nodiscard]] int usual_threads(const Target& target);

}  // namespace ckw::lower
