// An operator reads and writes through callbacks, so that the caller's own code fuses into it.
#pragma once

#include <functional>

#include "ckw/writer.h"

namespace ckw::ops {

/// Gives a block of a matrix.
using Source = std::function<Tile(Span rows, Span columns)>;
/// Takes a block of a result.
using Sink = std::function<void(Span rows, Span columns, Tile values)>;

/// Plain loads and stores of a matrix. They refer to `w`.
[[nodiscard]] Source from(KernelWriter& w, const Tensor& matrix, Where where = Where::current());
[[nodiscard]] Sink into(KernelWriter& w, const Tensor& matrix, Where where = Where::current());

}  // namespace ckw::ops
