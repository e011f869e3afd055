// One argument of a random kernel on a device, and the comparison of what a launch leaves in it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuzz/memory.h"
#include "support/guarded.h"

namespace ckw::fuzz {

class Placed {
 public:
  /// `parameter` and `arrays` must outlast it.
  Placed(const Device& device, const Parameter& parameter, const std::vector<test::Array>& arrays,
         bool without_guards);

  [[nodiscard]] LaunchArgument argument() const;
  /// Empty if nothing is wrong.
  [[nodiscard]] std::string fault(const Tensors& expected) const;

 private:
  /// Where a sample's array starts in the batch's buffer.
  [[nodiscard]] std::int64_t start_of(int sample) const;
  void place_samples(const Device& device);
  [[nodiscard]] std::string fault_in_samples(const Tensors& expected) const;

  const Parameter& parameter_;
  const std::vector<test::Array>& arrays_;
  std::optional<test::Guarded> buffer_;
  std::optional<TensorView> image_;
  std::optional<TensorBatch> batch_;
};

}  // namespace ckw::fuzz
