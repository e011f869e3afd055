// Inputs and checks that the groups share.
#pragma once

#include <CL/cl.h>
#include <sched.h>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "bench/contest.h"
#include "peers/onednn_layers.h"

namespace ckw::bench {

/// From -1 to 1.
[[nodiscard]] std::vector<float> random_floats(std::int64_t count, unsigned seed);

/// An f32 tensor of NaN, so that a check sees what a contender leaves unwritten.
[[nodiscard]] TensorView blank(const Device& device, const std::vector<std::int64_t>& dims);

/// The right value of the element at a flat index.
using Reference = std::function<double(std::int64_t)>;

/// Throws if one of the first, the last and a few thousand scattered elements is off by more than
/// `tolerance`, or if any element at all is NaN.
void check_close(std::span<const float> actual, const Reference& expected, double tolerance);

/// Every contender's workers are pinned, one to a core. Left alone, Linux often wakes two on one core and
/// keeps them there for longer than a run lasts.
[[nodiscard]] cpu_set_t only_core(std::size_t core);

/// Throws unless an OpenCL or CLBlast status is 0.
void check_status(int status, const char* call);

[[nodiscard]] Contender onednn_contender(const peers::OneDnnJob& job, Reference expected, double tolerance);

/// Launches `kernel` on `tensors`, of which the last is the output, and waits.
[[nodiscard]] Contender kernel_contender(std::string name, const Device& device, Kernel kernel,
                                         const std::vector<TensorView>& tensors, Reference expected,
                                         double tolerance, int launches = 1);

}  // namespace ckw::bench
