// Pairs of reductions in which the second needs the first, and that one pass over the rows can still compute:
// a maximum with the sum of exp(x - maximum), and a sum with the sum of (x - mean)^2.
#pragma once

#include <optional>

#include "graph/groups.h"
#include "ops/sweep.h"

namespace ckw::graph {

struct JointFold {
  /// The member that is the second reduction.
  int second = 0;
  Tile first_result;
  Tile second_result;
};

/// Writes the pair that the reduction `first` of `x` starts. Unset, with nothing written, if there is none,
/// or if it would save nothing.
[[nodiscard]] std::optional<JointFold> fold_jointly(const Grouping& grouping, int first,
                                                    const ops::Sweep& sweep, const ops::Source& x);

}  // namespace ckw::graph
