// An ONNX model that is compiled for a device, and runs on tensors by name.
#pragma once

#include <map>
#include <string>

#include "ckw/onnx/model.h"
#include "ckw/runtime/executable.h"

namespace ckw::onnx {

/// Each is dense and row-major, and starts at a multiple of `graph::port_alignment`.
using Tensors = std::map<std::string, TensorView, std::less<>>;

struct SessionOptions {
  ImportOptions import{};
  graph::CompileOptions compile{};
};

/// A handle. Several threads may run it at once, each with its own outputs. It does not need the model's
/// files once it is made. Named dims that the options do not fix may change from run to run.
class Session {
 public:
  Session(const Device& device, const Model& model, const SessionOptions& options = {},
          Where where = Where::current());

  /// Queues a run into the caller's tensors, and does not wait. Every input and output must be there, other
  /// than the inputs whose values the options gave.
  void run(const Tensors& inputs, const Tensors& outputs, Where where = Where::current()) const;
  /// Runs into new outputs.
  [[nodiscard]] Tensors operator()(const Tensors& inputs, Where where = Where::current()) const;

  /// New tensors, with undefined contents, of the shapes that these inputs give.
  [[nodiscard]] Tensors new_outputs(const Tensors& inputs, Where where = Where::current()) const;

  /// For its plan and profile, and for runs that take their tensors in order and allocate nothing.
  [[nodiscard]] const graph::Executable& executable() const { return executable_; }

 private:
  graph::Executable executable_;
};

}  // namespace ckw::onnx
