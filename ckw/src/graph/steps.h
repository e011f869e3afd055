// Fuses a net that has been arranged, and writes each piece as a step of the plan.
#pragma once

#include "graph/storage.h"

namespace ckw::graph {

/// The plan has its target and its ports already.
void write_steps(const detail::State& graph, Net net, const PlanOptions& options, Expressions& expressions,
                 Plan& plan, Where where);

}  // namespace ckw::graph
