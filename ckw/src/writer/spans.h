// Records spans, for grids, loops and the author.
#pragma once

#include "writer/call.h"

namespace ckw::detail {

/// `size` as a span's size, checked.
int span_size(const Call& call, int size);

/// The span whose origin steps by `size` from `begin` and stays below `limit`.
Span stepped_span(Call& call, Id origin, Id begin, int size, Id limit);

}  // namespace ckw::detail
