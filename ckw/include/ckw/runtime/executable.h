// A plan that is built for a device, with its constants in place, and ready to run.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ckw/graph.h"
#include "ckw/runtime/device.h"

namespace ckw::graph {

/// Is told how many of the kernels have been built.
using BuildProgress = std::function<void(int done, int total)>;

/// A handle. Several host threads may run it at once; their runs take turns on the device's queue.
class Executable {
 public:
  /// Builds the kernels, uploads the constants and runs the setup steps. It lets go of each constant's host
  /// bytes once they are on the device.
  Executable(const Device& device, Plan plan, const BuildProgress& progress = {},
             Where where = Where::current());

  /// Without the constants' bytes.
  [[nodiscard]] const Plan& plan() const;
  [[nodiscard]] const Device& device() const;

  /// Queues a run and does not wait. The tensors are in the order of the plan's ports, each dense in its
  /// layout and at a multiple of `port_alignment`. No output overlaps another tensor. Nothing is allocated,
  /// unless the dims need a larger arena than any run or `reserve` before.
  void run(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
           Where where = Where::current()) const;
  void run(std::initializer_list<TensorView> inputs, std::initializer_list<TensorView> outputs,
           Where where = Where::current()) const {
    run(std::span(inputs.begin(), inputs.size()), std::span(outputs.begin(), outputs.size()), where);
  }
  /// Runs into new outputs.
  [[nodiscard]] std::vector<TensorView> operator()(const std::vector<TensorView>& inputs,
                                                   Where where = Where::current()) const;

  /// New tensors, with undefined contents, of the shapes that these inputs give.
  [[nodiscard]] std::vector<TensorView> new_outputs(std::span<const TensorView> inputs,
                                                    Where where = Where::current()) const;
  /// Grows the arena for these dims. Call it with the largest before a CUDA graph captures a run: an arena
  /// that grows later moves.
  void reserve(const DimValues& dims, Where where = Where::current()) const;

  /// Runs once, and gives the seconds that each step took on the device.
  [[nodiscard]] std::vector<double> profile(std::span<const TensorView> inputs,
                                            std::span<const TensorView> outputs,
                                            Where where = Where::current()) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

struct CompileOptions {
  /// Unset for the device's own.
  std::optional<Target> target{};
  /// Without `tuned`, the device's stored tuning results are used.
  PlanOptions plan{};
  BuildProgress progress{};
};

/// `plan`, and then `Executable`. Given the last handle to a graph, it frees each constant once uploaded.
[[nodiscard]] Executable compile(Graph graph, const Device& device, const CompileOptions& options = {},
                                 Where where = Where::current());

}  // namespace ckw::graph
