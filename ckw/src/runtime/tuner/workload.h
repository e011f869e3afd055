// The arguments on which candidates run, and the check of what they write.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ckw/runtime/device.h"
#include "ckw/runtime/tensor_batch.h"

namespace ckw::tuner {

/// It reads the caller's inputs where they lie, and has its own copy of each tensor that the kernel writes.
class Workload {
 public:
  /// What `initial` writes becomes the reference. The arguments outlive the workload.
  Workload(Device device, const Program& initial, std::span<const LaunchArgument> arguments,
           std::optional<double> tolerance, Where where);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  /// Runs it once. Gives how its output differs from the reference, or nothing.
  [[nodiscard]] std::optional<std::string> difference(const Program& program) const;

  /// Seconds for one launch, out of so many in a row.
  [[nodiscard]] double time(const Program& program, int launches) const;

 private:
  /// The bytes are those from the view's first to its last.
  struct Written {
    std::string name;
    TensorView view;
    double tolerance;
    std::vector<std::byte> before;
    std::vector<std::byte> expected{};
    /// The elements of `expected`, if they are floats.
    std::vector<double> values{};
  };

  const TensorView& copy(const Parameter& parameter, const TensorView& given, const Buffer& buffer,
                         double tolerance);
  const TensorBatch& copy(const Parameter& parameter, const TensorBatch& given, double tolerance);
  void run_afresh(const Program& program) const;
  [[nodiscard]] std::vector<std::byte> bytes_of(const TensorView& view) const;

  Device device_;
  Where where_;
  // `arguments_` points into these.
  std::deque<Written> written_;
  std::deque<TensorBatch> batches_;
  std::vector<LaunchArgument> arguments_;
};

}  // namespace ckw::tuner
