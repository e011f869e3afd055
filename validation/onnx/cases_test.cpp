// Models against stored results: ONNX's node tests, and the small networks in cases/.
#include <map>
#include <set>

#include "case.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

/// Of the 932 in ONNX 1.12.
constexpr int least_supported_node_tests = 812;

/// Checks the case on the test's device.
class OnnxCases : public OnDevice {
 protected:
  void expect_match(const std::string& folder, const OnnxTolerance& tolerance) {
    EXPECT_EQ(OnnxCase(folder).difference(device(), target(), tolerance), std::nullopt);
  }
  void expect_own_match(const std::string& name, double of_largest = 1e-5) {
    expect_match(CKW_ONNX_OWN_CASES "/" + name, {0, 0, of_largest});
  }
};

auto rigs_named(const std::set<std::string>& names) {
  std::vector<Rig> rigs = all_rigs();
  std::erase_if(rigs,
                [&](const Rig& rig) { return rig.kind != Rig::Kind::gpu && !names.contains(rig.name); });
  return testing::ValuesIn(rigs);
}

using OnnxNetworks = OnnxCases;
INSTANTIATE_TEST_SUITE_P(, OnnxNetworks, rigs_named({"pocl_cpu", "emu_sm80"}), device_name);

TEST_P(OnnxNetworks, Transformer) { expect_own_match("transformer"); }

TEST_P(OnnxNetworks, Convolutional) { expect_own_match("convolutional"); }

// The translation is the same for every device.
using OnnxOperators = OnnxCases;
INSTANTIATE_TEST_SUITE_P(, OnnxOperators, rigs_named({"pocl_cpu"}), device_name);

TEST_P(OnnxOperators, HalfPrecisionNetwork) { expect_own_match("convolutional_f16", 3e-3); }

// A sum that rounds the other way moves a result by one of its 255 steps.
TEST_P(OnnxOperators, QuantisedNetwork) { expect_own_match("convolutional_qdq", 1e-2); }

TEST_P(OnnxOperators, ShapesFollowNamedDims) { expect_own_match("named_dims"); }

TEST_P(OnnxOperators, NewerOperators) { expect_own_match("newer_operators"); }

/// The operators of a node test, or nothing if it is unsupported.
std::optional<std::vector<std::string>> operators_in(const std::string& folder) try {
  const OnnxCase test(folder);
  const onnx::ImportOptions options = test.import_options();
  static_cast<void>(test.model().to_graph(options));
  std::vector<std::string> operators;
  for (const onnx::NodeSupport& node : test.model().support(options)) operators.push_back(node.op);
  return operators;
} catch (const onnx::Unsupported&) {
  return {};
}

// Every node test is translated or refused. The last for each operator, as a rule the one with the most
// attributes, also runs; `./dev models nodes` runs them all.
TEST_P(OnnxOperators, NodeTests) {
  int supported = 0;
  std::map<std::string, std::string> samples;
  for (const std::string& folder : folders_in(CKW_ONNX_NODE_TESTS)) {
    const auto operators = operators_in(folder);
    supported += operators ? 1 : 0;
    if (operators && operators->size() == 1) samples[operators->front()] = folder;
  }
  EXPECT_GE(supported, least_supported_node_tests);
  for (const auto& [op, folder] : samples) expect_match(folder, {});
}

}  // namespace
}  // namespace ckw::test
