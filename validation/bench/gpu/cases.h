// What is timed on a GPU. peers/torch_gpu.py gives its peers inputs of the same kind.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "bench/checks.h"

namespace ckw::bench {

/// A kernel, its arguments, and what the last of them must hold afterwards.
struct Job {
  Kernel kernel;
  std::vector<TensorView> tensors;
  Reference expected;
  double tolerance = 0;
};

struct GpuCase {
  std::string operation;
  /// Of the result.
  std::vector<std::int64_t> dims;
  /// One of these is 0: that which does not limit the speed.
  std::int64_t flops = 0;
  std::int64_t bytes = 0;
  std::function<Job(const Device&, const Target&)> prepare;
};

/// `tiny` gives sizes for the emulator.
[[nodiscard]] std::vector<GpuCase> gpu_cases(bool tiny);

/// Checks the kernel's result, then gives the median seconds of a launch, from device events around batches.
[[nodiscard]] double check_and_time(const Device& device, const Job& job, bool tiny);

}  // namespace ckw::bench
