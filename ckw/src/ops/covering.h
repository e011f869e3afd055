// Callbacks that refuse a tensor that is too small, at positions that are not plain spans.
//
// The launch checks a span's limit against the tensor's dim, but cannot tell how far a shifted or computed
// position reaches. The operator can, and says so here.
#pragma once

#include "ckw/ops/callbacks.h"

namespace ckw::ops {

/// Over the launch, each entry of the position runs up to that of `dims`; a 0 says nothing. An empty callback
/// stays empty.
[[nodiscard]] Source covering(KernelWriter& w, Source source, const Operands& dims);
[[nodiscard]] Sink covering(KernelWriter& w, Sink sink, const Operands& dims);

}  // namespace ckw::ops
