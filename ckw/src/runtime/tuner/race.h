// Timing programs against each other. They take turns, so that a busy machine or a changing clock slows all
// alike.
#pragma once

#include <vector>

#include "runtime/tuner/workload.h"

namespace ckw::tuner {

/// The median seconds of a launch of each program. It takes fewer rounds if the launches are long, or if the
/// first program is plainly slower than the second. `expected` is about how long a launch takes.
[[nodiscard]] std::vector<double> race(const Workload& workload, const std::vector<Program>& programs,
                                       double expected);

}  // namespace ckw::tuner
