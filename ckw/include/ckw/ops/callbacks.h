// An operator reads and writes through callbacks, so that the caller's own code fuses into it.
#pragma once

#include <functional>

#include "ckw/writer.h"

namespace ckw::ops {

using ckw::Position;

/// Gives a block of an operand.
using Source = std::function<Tile(const Position& at)>;
/// Takes a block of a result.
using Sink = std::function<void(const Position& at, const Tile& values)>;

/// Plain loads and stores. They refer to `w`.
[[nodiscard]] Source from(KernelWriter& w, const Tensor& tensor, Where where = Where::current());
[[nodiscard]] Sink into(KernelWriter& w, const Tensor& tensor, Where where = Where::current());

}  // namespace ckw::ops
