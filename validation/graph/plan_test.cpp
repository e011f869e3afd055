// What a plan does beyond fusion. None of it needs a device.
#include <gtest/gtest.h>

#include <algorithm>

#include "graph/case.h"

namespace ckw::graph::test {
namespace {

using Place = PlanTensor::Place;

Plan plan_for(const Case& c, const PlanOptions& options = {}) {
  return plan(c.graph, Target::named("opencl-cpu"), options);
}

std::vector<PlanTensor> tensors_of(const Step& step, Place place) {
  std::vector<PlanTensor> tensors;
  for (const Step::Argument& argument : step.arguments) {
    if (argument.tensor && argument.tensor->place == place) tensors.push_back(*argument.tensor);
  }
  return tensors;
}

testing::AssertionResult has(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "there is no '" << part << "' in:\n" << text;
}

/// Each layer has weights of its own.
Case perceptron(int layers) {
  Case c;
  Value x = c.input(f32, {"n", 64});
  for (int layer = 0; layer < layers; ++layer) x = relu(matmul(x, c.weights(f32, {64, 64})));
  c.output(x);
  return c;
}

TEST(Plans, FoldConstantsAndDropDeadNodes) {
  Case c;
  const Value x = c.input(f32, {"n", 8});
  const Value table = c.weights(f32, {8, 8});
  (void)tanh(x);
  c.output(x + reduce_sum(exp(matmul(table, table)), {0}));
  const Plan made = plan_for(c);
  ASSERT_EQ(made.steps.size(), 1U) << explain(made);
  EXPECT_FALSE(made.setup.empty());
  const std::string& source = made.kernels[made.steps[0].kernel].source;
  EXPECT_FALSE(has(source, "exp"));
  EXPECT_FALSE(has(source, "tanh"));
  const auto kept = [](const PlanConstant& constant) { return constant.kept; };
  ASSERT_EQ(std::ranges::count_if(made.constants, kept), 1);
  EXPECT_EQ(std::ranges::find_if(made.constants, kept)->size, 8 * 4);
}

TEST(Plans, FoldABatchNormIntoTheWeights) {
  Case c;
  const Value x = c.input(f32, {1, 16, 8, 8}, {}, "nhwc");
  c.output(c.batch_norm(conv(x, c.weights(f32, {32, 16, 1, 1}))));
  const Plan made = plan_for(c);
  ASSERT_EQ(made.steps.size(), 1U) << explain(made);
  // The weights and a shift: no scale is left.
  EXPECT_EQ(tensors_of(made.steps[0], Place::constant).size(), 2U) << explain(made);
}

TEST(Plans, PackSharedWeightsOnce) {
  Case c;
  const Value weights = c.weights(f32, {128, 128});
  c.output(matmul(relu(matmul(c.input(f32, {"n", 128}), weights)), weights));
  const Plan made = plan_for(c);
  ASSERT_EQ(made.setup.size(), 1U) << explain(made);
  ASSERT_EQ(made.steps.size(), 2U);
  const PlanTensor packed = tensors_of(made.steps[0], Place::constant).at(0);
  EXPECT_FALSE(packed.blocks.empty());
  EXPECT_FALSE(made.constants[packed.index].bytes);
  EXPECT_EQ(tensors_of(made.steps[1], Place::constant).at(0).index, packed.index);
}

TEST(Plans, KeepChannelsLastBetweenConvolutions) {
  Case c;
  Value x = c.input(f32, {1, 3, 32, 32});
  x = relu(conv(x, c.weights(f32, {32, 3, 3, 3})));
  x = call("max_pool", {x}, {{"size", Dims{2, 2}}, {"strides", Dims{2, 2}}});
  x = relu(conv(x, c.weights(f32, {32, 1, 3, 3}), {{"groups", 32}}));
  c.output(conv(x, c.weights(f32, {64, 32, 1, 1})));
  const Plan made = plan_for(c);
  ASSERT_EQ(made.steps.size(), 4U) << explain(made);
  const Sizes sizes(made, {});
  for (const Step& step : made.steps) {
    for (const PlanTensor& tensor : tensors_of(step, Place::scratch))
      EXPECT_EQ(sizes(tensor.strides.at(1)), 4) << tensor.name;
  }
}

TEST(Plans, ReuseTheArena) {
  const Plan made = plan_for(perceptron(12));
  ASSERT_EQ(made.steps.size(), 12U);
  for (const int n : {1, 100}) EXPECT_EQ(Sizes(made, {{"n", n}}).scratch_bytes(), 2 * n * 64 * 4);
}

TEST(Plans, WriteIdenticalKernelsOnce) {
  // The first and the last layer may differ from the rest, as their tensors are the caller's.
  EXPECT_EQ(plan_for(perceptron(12)).kernels.size(), plan_for(perceptron(3)).kernels.size());
  EXPECT_LE(plan_for(perceptron(12)).kernels.size(), 4U);
}

TEST(Plans, FixTheDimsThatTheyAreGiven) {
  EXPECT_EQ(plan_for(perceptron(1)).dims, std::vector<std::string>{"n"});
  const Plan fixed = plan_for(perceptron(1), {.dims = {{"n", 7}}});
  EXPECT_TRUE(fixed.dims.empty());
  EXPECT_EQ(Sizes(fixed, {}).desc(fixed.outputs[0].tensor), TensorDesc(f32, {7, 64}));
}

TEST(Plans, ExplainThemselves) {
  Case c;
  const Value x = c.input(f32, {"n", 64});
  const Value hidden = gelu(matmul(x, c.weights(f32, {64, 64})).named("up")).named("hidden");
  c.output(matmul(hidden, c.weights(f32, {64, 64})).named(R"(say "down"\)"));
  const Plan made = plan_for(c);
  ASSERT_EQ(made.steps.size(), 2U);
  ASSERT_EQ(made.steps[0].nodes.size(), 2U);
  EXPECT_TRUE(has(made.steps[0].nodes[0], "up"));
  EXPECT_TRUE(has(made.steps[0].nodes[1], "hidden"));
  EXPECT_TRUE(has(made.steps[1].reasons.at(0), "one product"));

  const std::string text = explain(made);
  EXPECT_TRUE(has(text, made.steps[0].nodes[1]));
  EXPECT_TRUE(has(text, made.steps[1].reasons[0]));
  EXPECT_GT(explain(made, true).size(), text.size());

  const std::string picture = to_graphviz(made);
  EXPECT_TRUE(picture.starts_with("digraph"));
  EXPECT_TRUE(has(picture, "->"));
  EXPECT_TRUE(has(picture, "one product"));
  EXPECT_TRUE(has(picture, R"(say \"down\"\\)"));
}

TEST(Plans, ListOnlyTheNodesThatAStepComputes) {
  Case c;
  for (int i = 0; i < 3; ++i) c.output(reduce_mean(c.input(f32, {"n", 64}), {1}));
  const Plan made = plan_for(c);
  ASSERT_EQ(made.steps.size(), 3U);
  for (const Step& step : made.steps) EXPECT_EQ(step.nodes.size(), 1U) << explain(made);
}

// A pass that recursed along the graph, or a destructor that did, would overflow the stack.
TEST(Plans, TakeADeepGraph) {
  Case c;
  Value x = c.input(f32, {"n", 4});
  for (int i = 0; i < 25'000; ++i) x = transpose(x + x, {1, 0});
  for (int i = 0; i < 25'000; ++i) x = abs(x) - x;
  c.output(x);
  const Plan made = plan_for(c);
  EXPECT_LT(made.steps.size(), 1000U);
  EXPECT_LT(made.kernels.size(), 20U);
  EXPECT_LE(made.slots.size(), 4U);
}

TEST(Plans, SplitAWideGraphToFitTheArguments) {
  Case c;
  Values parts;
  Value total = c.input(f32, {8});
  for (int i = 0; i < 1000; ++i) total = total + parts.emplace_back(c.input(f32, {8}));
  c.output(total);
  c.output(concat(parts, 0));
  for (int i = 0; i < 300; ++i) c.output(total * parts[i]);
  const Plan made = plan_for(c);
  EXPECT_LT(made.steps.size(), 300U);
  for (const Kernel& kernel : made.kernels)
    EXPECT_LE(std::ssize(kernel.arguments) * 8, made.target.max_argument_bytes);
}

}  // namespace
}  // namespace ckw::graph::test
