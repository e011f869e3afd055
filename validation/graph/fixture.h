// The fixture that runs graphs on a device, and compares them with the reference.
#pragma once

#include "ckw/runtime/executable.h"
#include "graph/case.h"
#include "support/harness.h"

namespace ckw::graph::test {

using ckw::test::Array;
using ckw::test::device_name;
using ckw::test::every_device;
using ckw::test::refuses;
using ckw::test::Rig;

[[nodiscard]] Array to_array(const Estimate& tensor, const std::string& layout = "");
/// Whether each element is within its bound.
[[nodiscard]] testing::AssertionResult agrees(const Array& actual, const Estimate& expected);

class OnGraphs : public ckw::test::OnDevice {
 public:
  [[nodiscard]] Executable compiled(const Graph& graph, const PlanOptions& options = {}) const;

  /// Runs each executable at each of the case's sizes, with every tensor between guards and every output
  /// starting as poison. A failure prints the graph and its plan.
  void check(const Case& c, const std::vector<Executable>& executables);
  void check(const Case& c, const PlanOptions& options = {});

 protected:
  /// Fails a test in which too many bounds were too wide to show anything.
  void TearDown() override;

 private:
  [[nodiscard]] std::string run_once(const Executable& executable, const std::vector<Estimate>& inputs,
                                     const std::vector<Estimate>& expected) const;
  void weigh(const Estimate& expected);

  double outputs_ = 0;
  /// The sum, over the outputs, of the share of their elements.
  double loose_ = 0;
};

}  // namespace ckw::graph::test
