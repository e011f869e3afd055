// Loads of interleaved byte pixels on a CPU.
//
// A vector along a row of such an image is a gather, which costs a CPU a load for each lane. So a nest takes
// all the channels of a vector of pixels together, and each lane loads its whole pixel once, as a word.
#pragma once

#include <span>

#include "lower/lowering.h"

namespace ckw::lower {

/// The axis of a load's tile that runs over the 2 to 4 channels of such pixels, and over nothing else; or -1.
[[nodiscard]] int channel_axis(const Lowering& l, Id load);

/// Whether the tensor is not empty, and each of its pixels has a word around it that lies within its span.
[[nodiscard]] Expr has_room_for_words(Lowering& l, int tensor);

/// Needs that room. A vector of one channel, at `idx` coordinates that lie inside the tensor where `mask`
/// holds. The channel is a scalar that is known to exist.
[[nodiscard]] Expr load_channel(Lowering& l, Id load, const Point& position,
                                std::span<const Expr> coordinates, Expr mask);

}  // namespace ckw::lower
