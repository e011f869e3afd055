// The core of every matrix product, for operators that multiply one matrix by several.
#pragma once

#include <vector>

#include "ckw/ops/matmul.h"

namespace ckw::ops {

/// One group's block of some products.
struct MatmulBlock {
  Position at;
  Tiles sums;
};

/// Declares two grid axes, and multiplies `a` by each of `bs`, reading it once.
[[nodiscard]] MatmulBlock matmul_block(KernelWriter& w, const MatmulDims& dims, const MatmulTiling& tiling,
                                       const Source& a, const std::vector<Source>& bs, DotOptions options);

}  // namespace ckw::ops
