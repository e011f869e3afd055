// A test in ONNX's own format: a folder with model.onnx and, for each set of inputs and expected outputs, a
// folder test_data_set_N.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ckw/onnx/session.h"

namespace ckw::test {

/// The first two are those of ONNX's own runner.
struct OnnxTolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
  /// Of the largest expected magnitude.
  double of_largest = 0;
};

class OnnxCase {
 public:
  explicit OnnxCase(const std::string& folder);

  [[nodiscard]] const onnx::Model& model() const { return model_; }
  /// With the first set's values for the inputs that need them.
  [[nodiscard]] onnx::ImportOptions import_options() const;

  /// Runs every set through one session, and describes the first difference, if there is one.
  [[nodiscard]] std::optional<std::string> difference(const Device& device, const Target& target,
                                                      const OnnxTolerance& tolerance = {}) const;

 private:
  [[nodiscard]] onnx::Tensors inputs_of(const std::string& set, const Device& device) const;

  onnx::Model model_;
  std::vector<std::string> sets_;
};

/// In the order of their names.
[[nodiscard]] std::vector<std::string> folders_in(const std::string& folder);

}  // namespace ckw::test
