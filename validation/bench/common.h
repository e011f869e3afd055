// Contenders and set-up that the groups share.
#pragma once

#include <CL/cl.h>
#include <sched.h>

#include <vector>

#include "bench/checks.h"
#include "bench/contest.h"
#include "peers/onednn_layers.h"

namespace ckw::bench {

/// Every contender's workers are pinned, one to a core. Left alone, Linux often wakes two on one core and
/// keeps them there for longer than a run lasts.
[[nodiscard]] cpu_set_t only_core(std::size_t core);
/// To be called before any other use of oneDNN.
void pin_onednn_workers();
/// The caller is oneDNN's last thread, so it is pinned too while this runs.
[[nodiscard]] Contender onednn_contender(std::function<void()> run, std::function<void()> check);

/// Throws unless an OpenCL or CLBlast status is 0.
void check_status(int status, const char* call);

[[nodiscard]] Contender onednn_contender(const peers::OneDnnJob& job, Reference expected, double tolerance);

/// Each run does the job this many times.
[[nodiscard]] Contender repeated(Contender contender, int times);

/// Launches `kernel` on `tensors`, of which the last is the output, and waits.
[[nodiscard]] Contender kernel_contender(std::string name, const Device& device, Kernel kernel,
                                         const std::vector<TensorView>& tensors, Reference expected,
                                         double tolerance, int launches = 1);

}  // namespace ckw::bench
