// Bad graphs are refused as they are built, in words that name the cause.
#include <gtest/gtest.h>

#include "ckw/tile.h"
#include "graph/case.h"
#include "support/refusal.h"

namespace ckw::graph::test {
namespace {

using ckw::test::refuses;

class BadGraphs : public testing::Test {
 public:
  testing::AssertionResult node_fails(const char* op, const Values& inputs, const Attributes& attributes,
                                      const char* text) const {
    return refuses([&] { (void)graph.apply(op, inputs, attributes); }, text);
  }
  testing::AssertionResult plan_fails(const PlanOptions& options, const char* text) const {
    return refuses([&] { (void)plan(graph, Target::named("opencl-cpu"), options); }, text);
  }

  Graph graph;
  Value x = graph.input("x", f32, {"n", 6});
  Value w = graph.input("w", f32, {5, 4});
  Value image = graph.input("image", f32, {1, 4, 8, 8});
  Value ids = graph.input("ids", i32, {3});
};

TEST_F(BadGraphs, NameTheCallTheOperandsAndTheLine) {
  const std::string place = "errors_test.cpp:" + std::to_string(__LINE__ + 1);
  EXPECT_TRUE(refuses([&] { (void)matmul(x, w); }, place + ": matmul(x: f32[n, 6], w: f32[5, 4])"));
  EXPECT_TRUE(refuses([&] { (void)matmul(x, w); }, "inner sizes"));
}

TEST_F(BadGraphs, OperatorsAndAttributes) {
  EXPECT_TRUE(node_fails("sofmax", {x}, {}, "Did you mean 'softmax'?"));
  EXPECT_TRUE(node_fails("softmax", {x}, {{"axsi", 1}}, "no attribute 'axsi'"));
  EXPECT_TRUE(node_fails("softmax", {x}, {{"axis", 0.5}}, "'axis' must be an integer"));
  EXPECT_TRUE(node_fails("softmax", {x}, {{"axis", 2}}, "no axis 2"));
  EXPECT_TRUE(node_fails("softmax", {x, x}, {}, "not 2"));
  EXPECT_TRUE(node_fails("reshape", {x}, {}, "needs the attribute 'shape'"));
  EXPECT_TRUE(node_fails("cast", {x}, {{"dtype", "f33"}}, "f33"));
  EXPECT_TRUE(node_fails("cast", {x}, {{"dtype", i8}, {"rounding", "sideways"}}, "must be one of"));
  EXPECT_TRUE(refuses([&] { (void)graph.node("top_k", {w}, {{"k", 1}}); }, "use apply"));
}

TEST_F(BadGraphs, ShapesAndTypes) {
  EXPECT_TRUE(node_fails("add", {x, w}, {}, "broadcast"));
  EXPECT_TRUE(node_fails("bit_and", {x, x}, {}, "f32"));
  EXPECT_TRUE(node_fails("softmax", {ids}, {}, "floats"));
  EXPECT_TRUE(node_fails("reshape", {w}, {{"shape", Dims{3, -1}}}, "as many elements"));
  EXPECT_TRUE(node_fails("transpose", {w}, {{"order", Dims{0, 0}}}, "twice"));
  EXPECT_TRUE(refuses([&] { (void)slice(w, 0, 2, 6); }, "within axis 0"));
  EXPECT_TRUE(node_fails("pad", {w}, {{"before", Dims{-6, 0}}, {"after", Dims{0, 0}}}, "negative"));
  EXPECT_TRUE(node_fails("concat", {x, w}, {{"axis", 0}}, "one axis alone"));
  EXPECT_TRUE(node_fails("split", {w}, {{"sizes", Dims{2, 2}}}, "add up"));
  EXPECT_TRUE(node_fails("gather", {w, x}, {}, "indices are integers"));
  EXPECT_TRUE(node_fails("top_k", {w}, {{"k", 5}}, "as many elements"));
  EXPECT_TRUE(node_fails("conv", {image, image}, {{"groups", 3}}, "groups"));
  EXPECT_TRUE(node_fails("conv", {image, image}, {{"strides", Dims{0, 1}}}, "stride"));
  EXPECT_TRUE(node_fails("reorder", {x}, {{"layout", "nhwc"}}, "nhwc"));
  EXPECT_TRUE(node_fails("broadcast", {w}, {{"shape", Dims{1L << 40, 1L << 40, 5, 4}}}, "64 bits"));
  EXPECT_TRUE(graph.nodes().empty());
}

TEST_F(BadGraphs, PortsAndValues) {
  EXPECT_TRUE(refuses([&] { (void)graph.input("x", f32, {}); }, "already has an input named 'x'"));
  EXPECT_TRUE(refuses([&] { (void)graph.input("z", f32, {Dim("n") + 1}); }, "a constant or a name"));
  EXPECT_TRUE(refuses([&] { (void)graph.input("z", f32, {-1}); }, "input 'z'"));
  EXPECT_TRUE(refuses([&] { (void)graph.constant(f32, {3}, std::vector{1, 2}); }, "3 elements, not 2"));
  EXPECT_TRUE(refuses([&] { (void)(x + Graph().input("other", f32, {})); }, "another graph"));
  EXPECT_TRUE(refuses([&] { (void)relu(Value()); }, "empty"));
  EXPECT_TRUE(refuses([&] { (void)graph.map("mine", {x}, nullptr); }, "the function is empty"));
}

TEST_F(BadGraphs, AFailedCallAddsNothing) {
  graph.output("y", relu(x));
  const std::string before = to_statements(graph) + explain(plan(graph, Target::named("opencl-cpu")));
  EXPECT_THROW((void)call("fma", {x, 1.5, w}), Error);
  const auto gives_up = [](const std::vector<Tile>&) -> Tile { throw std::range_error("no"); };
  EXPECT_THROW((void)graph.map("mine", {x}, gives_up), std::range_error);
  EXPECT_EQ(to_statements(graph) + explain(plan(graph, Target::named("opencl-cpu"))), before);
}

TEST_F(BadGraphs, Plans) {
  EXPECT_TRUE(plan_fails({}, "no output"));
  graph.output("y", slice(x, 0, 0, 4));
  EXPECT_TRUE(plan_fails({.dims = {{"n", 3}}}, "the slice lies within axis 0"));
  EXPECT_TRUE(plan_fails({.dims = {{"batch", 3}}}, "batch"));
  EXPECT_TRUE(plan_fails({.dims = {{"n", -1}}}, "-1"));
  graph.output("z", graph.node("iota", {}, {{"size", "length"}}));
  EXPECT_TRUE(plan_fails({}, "length"));
}

}  // namespace
}  // namespace ckw::graph::test
