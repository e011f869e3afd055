// One row of floats times quantised weights on a CPU, where the instructions that widen each weight set the
// speed.
//
// Each lane sums a few products with the stored integers, and only that sum meets the zero point and the
// scale. With 4 bits, a lane takes a word of eight weights and masks each where it lies; the power of 16 that
// this leaves is divided out of x beforehand. Either way a vector of weights costs three instructions.
#pragma once

#include "ops/product.h"
#include "ops/weights.h"

namespace ckw::ops {

/// Whether the weights' layout and groups allow it.
[[nodiscard]] bool suits_vector(const Target& target, const Weights& weights);

/// `out` takes blocks of [1, n]. Scales are applied only if they are by group.
void multiply_vector(KernelWriter& w, const Product& product, const Weights& weights, const Sink& out);

}  // namespace ckw::ops
