// What shares a kernel, and that the shared kernel is right.
#include <cmath>

#include "ckw/runtime/cubin.h"
#include "graph/fixture.h"
#include "support/compiler_log.h"

namespace ckw::graph::test {
namespace {

const Attributes same_size{{"pad_before", Dims{1, 1}}, {"pad_after", Dims{1, 1}}};

Case residual_block(DType dtype) {
  Case c;
  c.sizes = {{{"n", 2}}};
  const Value x = c.input(dtype, {"n", 32, 9, 10}, {}, "nhwc");
  const Value sums = conv(x, c.weights(dtype, {32, 32, 3, 3}, {-0.1, 0.1}), same_size);
  c.output(call("reorder", {relu(c.batch_norm(sums) + x)}, {{"layout", "nhwc"}}));
  return c;
}

Case linear_gelu(DType dtype) {
  Case c;
  c.sizes = {{{"n", 37}}, {{"n", 1}}};
  const Value product = matmul(c.input(dtype, {"n", 64}), c.weights(dtype, {64, 72}, {-0.2, 0.2}));
  c.output(gelu(product + c.weights(dtype, {72})));
  return c;
}

Case residual_layer_norm(DType dtype) {
  Case c;
  c.sizes = {{{"n", 5}, {"m", 96}}, {{"n", 2}, {"m", 9001}}};
  const Values in{c.input(dtype, {"n", "m"}), c.input(dtype, {"n", "m"}), c.input(dtype, {"m"}),
                  c.input(dtype, {"m"})};
  const Value sum = in[0] + in[1];
  c.output((spelled_layer_norm(sum) * in[2]) + in[3]);
  c.output(sum);
  return c;
}

Case primitive_softmax(DType dtype) {
  Case c;
  c.sizes = {{{"n", 7}, {"m", 100}}, {{"n", 40}, {"m", 1}}, {{"n", 2}, {"m", 9001}}};
  c.output(spelled_softmax(c.input(dtype, {"n", "m"}, {.specials = {-HUGE_VALL}})));
  return c;
}

/// With one key, some queries see none. Their result is NaN here, unlike that of the operator `attention`.
Case primitive_attention(DType dtype) {
  Case c;
  c.sizes = {{{"n", 19}, {"m", 70}}, {{"n", 40}, {"m", 1}}, {{"n", 3}, {"m", 0}}};
  const Values in{c.input(dtype, {2, 3, "n", 32}, {-1, 1}), c.input(dtype, {2, 3, "m", 32}, {-1, 1}),
                  c.input(dtype, {2, 3, "m", 32}, {0, 1}),
                  c.input(dtype, {"n", "m"}, {.specials = {-HUGE_VALL}})};
  const Value scores = (matmul(in[0], transpose(in[1], {0, 1, 3, 2})) / std::sqrt(32.0)) + in[3];
  c.output(matmul(spelled_softmax(scores), in[2]));
  return c;
}

Case gated_product(DType dtype) {
  Case c;
  const Value a = c.input(dtype, {20, 24});
  const Value x = matmul(a, c.input(dtype, {24, 40}, {-0.4, 0.4}));
  c.output(x * sigmoid(x));
  return c;
}

Case diamond_of_views(DType dtype) {
  Case c;
  const Value x = c.own("snake", {c.input(dtype, {12, 10})});
  const Value turned = transpose(reshape(x, {10, 12}), {1, 0});
  const Value y = c.own("halfway", {x, turned}) * c.input(dtype, {12, 1});
  c.output(y);
  c.output(y > slice(x, 0, 3, 4));
  return c;
}

Case pooling_between_maps(DType dtype) {
  Case c;
  const Value pooled =
      call("max_pool", {c.input(dtype, {1, 8, 6, 6}) * 2}, {{"size", Dims{2, 2}}, {"strides", Dims{2, 2}}});
  c.output(reshape(c.own("snake", {pooled}), {1, 72}));
  return c;
}

Case product_between_maps(DType dtype) {
  Case c;
  const Value a = relu(c.input(dtype, {3, 10, 16}));
  const Value heads = reshape(matmul(a, c.weights(dtype, {16, 24})) + 1, {3, 10, 2, 12});
  c.output(transpose(heads, {0, 2, 1, 3}));
  return c;
}

Case reduction_between_maps(DType dtype) {
  Case c;
  const Value x = transpose(c.input(dtype, {33, 9}), {1, 0});
  c.output(tanh(reduce_mean(abs(x), {1})));
  return c;
}

const std::map<std::string, Case (*)(DType)> one_kernel{{"conv, batch norm, residual, ReLU", residual_block},
                                                        {"matmul, bias, GELU", linear_gelu},
                                                        {"residual, layer norm", residual_layer_norm},
                                                        {"softmax", primitive_softmax},
                                                        {"attention", primitive_attention},
                                                        {"x * sigmoid(x)", gated_product},
                                                        {"a diamond of views", diamond_of_views},
                                                        {"pooling between maps", pooling_between_maps},
                                                        {"a product between maps", product_between_maps},
                                                        {"a reduction between maps", reduction_between_maps}};

Plan plan_on(const Case& c, const std::string& target = "opencl-cpu") {
  return plan(c.graph, Target::named(target));
}

TEST(Fusion, MakesOneKernelForEveryTarget) {
  for (const auto& [name, make] : one_kernel) {
    for (const std::string& target : Target::names()) {
      for (const DType dtype : {f32, f16}) {
        const Plan made = plan_on(make(dtype), target);
        EXPECT_EQ(made.steps.size(), 1U) << name << "\n" << explain(made);
        EXPECT_TRUE(made.slots.empty()) << name;
      }
    }
    EXPECT_GT(plan(make(f32).graph, Target::named("opencl-cpu"), {.fuse = false}).steps.size(), 1U) << name;
  }
}

using Fused = OnGraphs;
INSTANTIATE_TEST_SUITE_P(, Fused, every_device(), device_name);

TEST_P(Fused, KernelsAgreeWithTheReference) {
  for (const auto& [name, make] : one_kernel) {
    SCOPED_TRACE(name);
    check(make(f32));
    if (target().language == Language::cuda) check(make(f16));
  }
}

TEST_P(Fused, CastsStillRound) {
  Case c;
  const Value x = c.input(f32, {100});
  c.output(cast(cast(x, bf16), f32) - x);
  c.output(cast(cast(x * 100, i8), f32));
  check(c);
}

TEST(Fusion, KernelsPassNvrtcWithoutSpills) {
  if (!CKW_HAS_CUDA) GTEST_SKIP() << "it needs the CUDA Toolkit";
  for (const auto& [name, make] : one_kernel) {
    const Plan made = plan_on(make(f16), "cuda-sm90a");
    const std::string log = compile_cubin(made.kernels[made.steps.at(0).kernel]).log;
    // The slow path of sin needs a stack.
    EXPECT_EQ(ckw::test::faults_in_log(log, {.allow_stack = true}), "") << name;
  }
}

TEST(Fusion, RefusesAPrologueThatWouldBeComputedManyTimes) {
  const auto with_columns = [](int columns, const std::string& target) {
    Case c;
    const Value a = gelu(c.input(f32, {2048, 2048}));
    c.output(matmul(a, c.input(f32, {2048, columns})));
    return plan_on(c, target);
  };
  for (const char* target : {"opencl-cpu", "opencl-gpu"}) {
    EXPECT_EQ(with_columns(32, target).steps.size(), 1U) << target;
    const Plan wide = with_columns(8192, target);
    ASSERT_EQ(wide.steps.size(), 2U) << target;
    EXPECT_NE(wide.steps[1].reasons.at(0).find("times the cost"), std::string::npos) << explain(wide);
  }
}

TEST(Fusion, RefusesToRepeatDearWorkForEachTapOfAWindow) {
  const auto steps = [](const std::function<Value(const Value&)>& work) {
    Case c;
    c.output(call("max_pool", {work(c.input(f32, {8, 16, 64, 64}))}, {{"size", Dims{3, 3}}}));
    return plan_on(c).steps.size();
  };
  EXPECT_EQ(steps([](const Value& x) { return relu(x); }), 1U);
  EXPECT_EQ(steps([](const Value& x) { return gelu(x); }), 2U);
}

TEST_P(Fused, RefusedFusionsAgreeWithTheReference) {
  Case c;
  const Value x = erf(exp(tanh(c.input(f32, {1, 16, 24, 24}))));
  c.output(conv(x, c.weights(f32, {8, 16, 7, 7}, {-0.1, 0.1})));
  const Executable executable = compiled(c.graph);
  EXPECT_GT(executable.plan().steps.size(), 1U);
  check(c, {executable});
}

}  // namespace
}  // namespace ckw::graph::test
