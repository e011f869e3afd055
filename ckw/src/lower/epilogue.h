// Epilogues on a CPU. If a dot's result goes only to one store, the micro-kernel does that store from its
// registers, so the result is never kept, and the writes overlap with the next block's arithmetic.
#pragma once

#include "lower/lowering.h"

namespace ckw::lower {

/// Whether a micro-kernel computes each block's addend as it starts the block, so that no pass comes before
/// it.
[[nodiscard]] bool reads_addend_itself(Lowering& l, Id dot);

/// The store that this dot's micro-kernel does, or none. Such a dot is lowered in the store's place.
[[nodiscard]] Id fused_store(Lowering& l, Id dot);
/// The other way round.
[[nodiscard]] Id fused_dot(Lowering& l, Id store);

}  // namespace ckw::lower
