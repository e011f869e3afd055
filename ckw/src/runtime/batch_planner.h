// Plans launches over ragged batches. Each sample is checked and sized as a launch of its own would be.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/passed.h"

namespace ckw::backend {

class BatchPlanner {
 public:
  /// Both outlive it.
  BatchPlanner(const Kernel& kernel, LaunchPlanner& planner) : kernel_(kernel), planner_(planner) {}

  /// Also brings the tables on the device up to date. The plan lasts until the next call.
  const LaunchPlan& plan(Passed& passed, const Device& device, Where where);

  /// For `Argument::Kind::first_groups`.
  [[nodiscard]] const Memory* first_groups() const {
    return first_groups_ ? &first_groups_->memory() : nullptr;
  }

 private:
  /// Gives each sample's first group.
  std::vector<std::int32_t> plan_samples(Passed& passed, Where where);
  void upload(std::vector<std::int32_t> firsts, const Device& device, Where where);

  const Kernel& kernel_;
  LaunchPlanner& planner_;
  LastPassed last_;
  LaunchPlan plan_;
  std::optional<Buffer> first_groups_;
  /// What that holds.
  std::vector<std::int32_t> uploaded_;
};

}  // namespace ckw::backend
