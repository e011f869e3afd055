// Offering an operator's tile sizes to a `Chooser`. Without one, these return `initial`.
#pragma once

#include "ckw/ops/attention.h"
#include "ckw/ops/matmul.h"

namespace ckw::ops {

[[nodiscard]] MatmulTiling chosen_tiling(const Chooser& choose, const Target& target,
                                         const MatmulProblem& problem, const MatmulTiling& initial);

/// For `MatmulOptions` or `ConvOptions`: their own tiling, else what they choose.
template <typename Options>
[[nodiscard]] MatmulTiling tiling_for(const Options& options, const Target& target,
                                      const MatmulProblem& problem) {
  if (options.tiling) return *options.tiling;
  return chosen_tiling(options.choose, target, problem, matmul_tiling(target, problem));
}

[[nodiscard]] AttentionTiling chosen_tiling(const Chooser& choose, KernelWriter& w, const AttentionDims& dims,
                                            const AttentionTiling& initial);

}  // namespace ckw::ops
