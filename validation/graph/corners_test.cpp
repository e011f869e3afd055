// Graphs that random ones seldom or never are: whole layers, rare types, high ranks and the limits of a
// kernel.
#include <cmath>

#include "graph/fixture.h"

namespace ckw::graph::test {
namespace {

using Corners = OnGraphs;
INSTANTIATE_TEST_SUITE_P(, Corners, every_device(), device_name);

/// For what every target plans alike, which needs no slow builds on PoCL.
using CornersOnce = OnGraphs;
std::vector<Rig> all_but_pocl() {
  std::vector<Rig> rigs = ckw::test::all_rigs();
  std::erase_if(rigs, [](const Rig& rig) { return rig.kind == Rig::Kind::pocl; });
  return rigs;
}
INSTANTIATE_TEST_SUITE_P(, CornersOnce, testing::ValuesIn(all_but_pocl()), device_name);

TEST_P(Corners, AConvolutionalNetwork) {
  Case c;
  c.sizes = {{{"n", 2}}};
  const auto layer = [&](const Value& x, const Extents& filters, int groups) {
    const Dims margin(2, filters[2] / 2);
    const Real reach = 1 / std::sqrt(static_cast<Real>(count_of(filters)) / filters[0]);
    return conv(x, c.weights(f32, filters, {-reach, reach}),
                {{"pad_before", margin}, {"pad_after", margin}, {"groups", groups}});
  };
  const Value stem = relu(c.batch_norm(layer(c.input(f32, {"n", 3, 18, 15}), {32, 3, 3, 3}, 1)));
  const Value x = call("max_pool", {stem}, {{"size", Dims{2, 2}}, {"strides", Dims{2, 2}}});
  const Value both = concat({relu(layer(x, {32, 32, 3, 3}, 1)) + x, layer(x, {32, 1, 3, 3}, 32)}, 1);
  const Value gated = both * sigmoid(reduce_mean(both, {2, 3}));
  c.output(reshape(layer(gated, {10, 64, 1, 1}, 1), {"n", 630}));
  check(c);
}

TEST_P(Corners, ATransformerLayerWithACache) {
  Case c;
  c.sizes = {{{"batch", 2}, {"length", 9}, {"past", 0}}, {{"batch", 3}, {"length", 1}, {"past", 21}}};
  const Value x = gather(c.weights(f32, {50, 32}), c.input(i64, {"batch", "length"}, {0, 49}));
  const Value all = matmul(call("rms_norm", {x}), c.weights(f32, {32, 96}, {-0.2, 0.2}));
  const auto heads = [&](int part) {
    return transpose(reshape(slice(all, 2, part * 32, (part + 1) * 32), {"batch", "length", 2, 16}),
                     {0, 2, 1, 3});
  };
  const Value k = concat({c.input(f32, {"batch", 2, "past", 16}), heads(1)}, 2);
  const Value v = concat({c.input(f32, {"batch", 2, "past", 16}), heads(2)}, 2);
  const Value keys = c.graph.node("iota", {}, {{"size", k.dim(2)}});
  const Value seen = keys <= reshape(slice(keys, 0, "past", k.dim(2)), {"length", 1});
  const Value scores = select(seen, matmul(heads(0), transpose(k, {0, 1, 3, 2})) * 0.25, -HUGE_VAL);
  c.output(reshape(transpose(matmul(softmax(scores), v), {0, 2, 1, 3}), x.shape()) + x);
  c.output(k);
  check(c);
}

TEST_P(Corners, HighRanks) {
  Case c;
  const Value x = c.input(f32, {2, 3, 2, 3, 2, 2, 5});
  c.output(relu(call("transpose", {x})) + c.input(f32, {2, 1, 3, 1, 3, 1}));
  c.output(x - reduce_sum(x, {0, 2, 4, 6}));
  c.output(matmul(x, c.input(f32, {3, 1, 3, 1, 5, 4})));
  check(c);
}

TEST_P(CornersOnce, RareTypesMove) {
  for (const DType dtype : {boolean, u24, f8e5m2, u64, i128}) {
    SCOPED_TRACE(std::string(to_string(dtype)));
    Case c;
    const Value x = c.input(dtype, {5, 7}, {-7, 7});
    c.output(x);
    c.output(transpose(x, {1, 0}));
    c.output(reshape(slice(x, 1, 1, 4), {15}));
    c.output(concat({x, c.weights(dtype, {5, 2})}, 1));
    c.output(gather(x, c.input(i32, {3}, {-6, 6}), 1));
    c.output(call("pad", {x}, {{"before", Dims{1, 1}}, {"after", Dims{0, 1}}}));
    c.output(cast(c.input(f32, {5, 7}, {0, 5}), dtype));
    EXPECT_NO_THROW(check(c));
  }
}

TEST_P(CornersOnce, RareTypesAddUp) {
  for (const DType dtype : {boolean, u24, f8e5m2, i16, i64}) {
    SCOPED_TRACE(std::string(to_string(dtype)));
    Case c;
    const Value x = c.input(dtype, {5, 7}, {is_float(dtype) ? 1.0 : -7.0, 7});
    for (const char* op : {"reduce_sum", "reduce_max", "reduce_min"})
      c.output(call(op, {x}, {{"axes", Dims{1}}}));
    c.output(call("cumsum", {x}));
    c.output(call("argmax", {x}));
    c.output(x + x);
    if (dtype != boolean) c.output(matmul(x, c.weights(dtype, {7, 18}, {1, 3})));
    EXPECT_NO_THROW(check(c));
  }
}

TEST_P(CornersOnce, FourBitTensorsAreReadAnywhereButWrittenInPairs) {
  Case c;
  const Value x = c.input(i4, {5, 7}, {-8, 7});
  c.output(cast(reshape(slice(transpose(x, {1, 0}), 0, 1, 4), {15}), i8));
  c.output(gather(x, c.input(i32, {3}, {-6, 6}), 1) + 1);
  c.output(matmul(x, c.weights(i4, {7, 18}, {-8, 7})));
  c.output(cast(c.input(f32, {5, 8}, {-9, 9}), i4));
  check(c);
  c.output(reduce_max(x, {1}));
  EXPECT_TRUE(refuses([&] { check(c); }, "two elements in each byte"));
}

TEST_P(CornersOnce, AViewOfABlockedTensorFeedsTensorCores) {
  Case c;
  const Value x = transpose(c.input(f16, {1, 16, 8, 8}, {}, "nChw8c"), {3, 1, 2, 0});
  c.output(call("conv_transpose", {broadcast(x, {8, 16, 8, 3}), c.weights(f16, {16, 16, 1, 1})}));
  check(c);
}

TEST_P(CornersOnce, ProductsOfVectorsAndOfNothing) {
  Case c;
  c.sizes = {{{"k", 9}}, {{"k", 0}}};
  const Value vector = c.input(f32, {"k"});
  c.output(matmul(vector, vector) + 1);
  c.output(matmul(vector, c.input(f32, {2, "k", 3})) + 1);
  c.output(conv(c.input(f32, {1, "k", 5}), c.input(f32, {2, "k", 3})) + 1);
  check(c);
  c.sizes = {{{"k", 0}}};
  check(c, {.dims = c.sizes[0]});
}

TEST_P(CornersOnce, MoreThanOneKernelHolds) {
  Case c;
  Values parts;
  Value x = c.input(i32, {3, 4}, {-99, 99});
  for (int i = 0; i < 150; ++i) x = (x * 3) - parts.emplace_back(c.input(i32, {3, 4}, {-99, 99}));
  for (int i = 0; i < 40; ++i)
    x = call(
        "slice", {transpose(x, {1, 0})},
        {{"starts", Dims{x.dim(1) - 1, 0}}, {"shape", Dims{x.dim(1), x.dim(0)}}, {"steps", Dims{-1, 1}}});
  for (int i = 0; i < 400; ++i) x = (x * x) + i;
  c.output(x);
  c.output(concat({parts.begin(), parts.begin() + 40}, 1) + 1);
  check(c);
}

TEST_P(CornersOnce, NamesStayText) {
  Case c;
  c.sizes = {{{"a.b", 2}, {"a_b", 3}, {"a_b * 2", 5}, {"*/ int", 4}}};
  const Value x = c.input(f32, {"a.b", "a_b", "a_b * 2", "*/ int"});
  c.output(concat({x, x}, 1).named("*/ \n") + 1);
  check(c);
}

// The peak is stored, and so rounded, while the values may be computed again in f32.
TEST_P(CornersOnce, ANarrowValueEqualsItsOwnPeak) {
  Case c;
  const Value x = c.input(f16, {8, 8}, {1, 2}) * 1.1;
  const Value turned = transpose(x, {1, 0});
  c.output(reduce_max(equal(turned, reshape(reduce_max(x, {1}), {8})), {0}));
  const TensorView input = device().tensor(f16, {8, 8});
  input.buffer.write(to_array(c.inputs({})[0]).bytes());
  EXPECT_EQ(compiled(c.graph)({input})[0].download<int>(), std::vector(8, 1));
}

TEST_P(CornersOnce, AttentionKeepsACastThatLosesBits) {
  for (const bool of_scores : {false, true}) {
    Case c;
    const auto coarse = [](const Value& x) { return cast(cast(x, f8e4m3), f32); };
    const Value q = c.input(f32, {9, 16}, {-1, 1});
    const Value scores = matmul(q, transpose(q, {1, 0}));
    c.output(matmul(of_scores ? softmax(coarse(scores)) : coarse(softmax(scores)), q));
    check(c);
  }
}

}  // namespace
}  // namespace ckw::graph::test
