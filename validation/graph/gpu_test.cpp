// What keeps kernels fast on a GPU, as far as their reports and sources show it, and that those forms are
// right.
#include <algorithm>
#include <cmath>

#include "ckw/ops.h"
#include "graph/fixture.h"

namespace ckw::graph::test {
namespace {

Plan hopper_plan(const Case& c) { return plan(c.graph, Target::named("cuda-sm90a")); }

Kernel only_kernel(const Case& c) {
  const Plan made = hopper_plan(c);
  EXPECT_EQ(made.steps.size(), 1U) << explain(made);
  return made.kernels.at(made.steps.at(0).kernel);
}

/// The elements that each load of a tensor moves at once.
std::vector<int> load_widths(const Kernel& kernel, const std::string& tensor) {
  std::vector<int> widths;
  for (const Report::Access& access : kernel.report.accesses) {
    if (access.tensor == tensor) widths.push_back(access.vector_width);
  }
  return widths;
}

TEST(OnCuda, RowsAreReadOnceIfTheyFitInRegistersAndElseTwice) {
  for (const char* op : {"softmax", "log_softmax", "layer_norm", "rms_norm", "reduce_log_sum_exp"}) {
    const bool reduces = std::string_view(op).starts_with("reduce");
    for (const int length : {128, 32000, 131072}) {
      Case c;
      c.output(
          call(op, {c.input(bf16, {"n", length})}, reduces ? Attributes{{"axes", Dims{1}}} : Attributes{}));
      EXPECT_EQ(load_widths(only_kernel(c), "x0"), std::vector(length > 32768 && !reduces ? 2 : 1, 8))
          << op << " of " << length;
    }
  }
}

TEST(OnCuda, TheOperatorsReadLongRowsNoMoreOften) {
  const auto widths = [](bool cross_entropy) {
    KernelWriter w("rows", Target::named("cuda-sm80"));
    const Tensor x = w.input("x", {bf16, {"n", 131072}});
    if (cross_entropy) {
      const Tensor labels = w.input("labels", {i32, {"n"}});
      ops::cross_entropy(w, x, ops::from(w, x), ops::from(w, labels),
                         ops::into(w, w.output("y", {f32, {"n"}})));
    } else {
      ops::layer_norm(w, x, {1}, ops::from(w, x), ops::into(w, w.output("y", x.spec())));
    }
    return load_widths(w.finish(), "x");
  };
  EXPECT_EQ(widths(false), (std::vector{8, 8}));
  EXPECT_EQ(widths(true), (std::vector{8, 1}));
}

TEST(OnCuda, AnEpilogueLoadsWidelyAndDividesWithoutABranch) {
  Case c;
  const Value a = c.input(bf16, {"n", 1024});
  const Value gate = silu(matmul(a, c.input(bf16, {1024, 1024})));
  c.output(gate * c.input(bf16, {"n", 1024}));
  const Kernel kernel = only_kernel(c);
  EXPECT_EQ(kernel.report.dots, std::vector<std::string>{"wgmma"});
  EXPECT_EQ(load_widths(kernel, "x2"), std::vector{8});
  EXPECT_NE(kernel.source.find("div.full.f32"), std::string::npos);
}

/// As in a transformer, whose heads lie inside its tokens.
Case attention_of_tokens() {
  Case c;
  c.sizes = {{{"n", 70}, {"m", 300}}, {{"n", 3}, {"m", 0}}, {{"n", 0}, {"m", 5}}, {{"n", 9}, {"m", 128}}};
  std::vector<Term> factors;
  for (const char* length : {"n", "m", "m"})
    factors.emplace_back(transpose(c.input(f16, {2, length, 2, 32}, {0, 1}), {0, 2, 1, 3}));
  c.output(call("attention", factors));
  return c;
}

TEST(OnCuda, ViewsWithRunTimeStridesComeByTma) {
  // Two dots for the whole blocks of keys, and two for the rest.
  EXPECT_EQ(only_kernel(attention_of_tokens()).report.dots, std::vector<std::string>(4, "wgmma"));
}

TEST(OnCuda, FewLongRowsAreSharedAmongTheMultiprocessors) {
  Case c;
  c.output(softmax(c.input(bf16, {4, 1 << 22})));
  const Plan made = hopper_plan(c);
  const Sizes sizes(made, {});
  constexpr int little = 1 << 16;
  EXPECT_LT(sizes.scratch_bytes(), little) << explain(made);
  for (const Step& step : made.steps) {
    const bool spread = made.kernels[step.kernel].groups.as_constant() >= made.target.compute_units;
    EXPECT_TRUE(spread || sizes(step.bytes) < little) << explain(made);
  }
}

using GpuForms = OnGraphs;
INSTANTIATE_TEST_SUITE_P(, GpuForms, every_device(), device_name);

TEST_P(GpuForms, RunTimeStridesMayBeZero) {
  if (target().sm < 80) GTEST_SKIP() << "the form is for tensor cores";
  check(attention_of_tokens());
}

TEST_P(GpuForms, OnePassKeepsRowsOfOnlyMinusInfinity) {
  Case c;
  c.sizes = {{{"n", 24}, {"m", 2100}}, {{"n", 24}, {"m", 7}}, {{"n", 2}, {"m", 0}}};
  const Value values = c.input(f32, {"n", "m"});
  const Value x = values + c.input(f32, {"n", 1}, {.specials = {-HUGE_VALL}});
  const Value peak = reduce_max(x, {1});
  c.output(peak);
  c.output(reduce_sum(exp(x - peak), {1}));
  check(c);
}

TEST_P(GpuForms, LargeSplitReductions) {
  if (target().cpu) GTEST_SKIP() << "only a GPU splits reductions";
  Case c;
  const Value x = c.input(i32, {48, 3, 1825}, {-9000, 9000});
  c.output(reduce_sum(x, {0, 1, 2}));
  c.output(reduce_max(transpose(x, {1, 2, 0}), {0, 1, 2}));
  c.output(reduce_sum(reshape(x, {-1, 3}), {0}));
  const Executable executable = compiled(c.graph);
  EXPECT_EQ(executable.plan().steps.size(), 6U) << explain(executable.plan());
  check(c, {executable});
}

}  // namespace
}  // namespace ckw::graph::test
