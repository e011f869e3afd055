// What is timed on a GPU, and read without one. peers/torch_gpu.py gives its peers inputs of the same kind.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "bench/checks.h"
#include "ckw/graph.h"
#include "ckw/writer.h"

namespace ckw::bench {

using Sizes = std::vector<std::int64_t>;
/// Each input's elements.
using HostInputs = std::vector<std::vector<float>>;

struct CaseTensor {
  Sizes dims;
  DType dtype = bf16;
  /// The axis whose size a graph with a run-time dim learns only when it runs, or -1.
  int open_axis = -1;
  /// Floats lie within this of 0. Integers lie from 0 up to it.
  float scale = 1;
};

struct GpuCase {
  std::string operation;
  /// m, n and k of a product; else the first input's.
  Sizes dims;
  /// 0 if memory limits the speed.
  std::int64_t flops = 0;
  std::vector<CaseTensor> inputs;
  CaseTensor output;

  /// With `ops`, given the inputs and then the output.
  std::function<void(KernelWriter&, const std::vector<Tensor>&)> write;
  std::function<graph::Value(const graph::Values&)> build;
  /// It may refer to the inputs.
  std::function<Reference(const HostInputs&)> reference;
  double tolerance = 0;
};

/// With `tiny`, the same list has sizes for the emulator: few blocks, but rows of the same length.
[[nodiscard]] std::vector<GpuCase> gpu_cases(bool tiny);

[[nodiscard]] GpuCase add_exp_case(std::int64_t n);

}  // namespace ckw::bench
