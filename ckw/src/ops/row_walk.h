// Sliding windows on a CPU with a constant number of channels, which lie last.
#pragma once

#include "ops/taps.h"

namespace ckw::ops {

[[nodiscard]] bool suits_row_walk(KernelWriter& w, const Domain& y, const Windows& windows);

/// As `slide`. A group takes a row of outputs, and a few of its columns at a time go through the channels, a
/// vector at a time. That reads memory in order, and the columns share their loads of inputs and weights.
void walk_rows(KernelWriter& w, const Domain& x, const Domain& y, const Windows& windows,
               const WindowFold& fold);

}  // namespace ckw::ops
