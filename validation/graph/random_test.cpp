// Random graphs, fused and unfused, against the reference. `CKW_GRAPHS="FIRST LAST"` runs those seeds in
// place of a device's usual ones.
#include <cstdlib>
#include <set>
#include <sstream>

#include "graph/fixture.h"
#include "graph/random_graph.h"

namespace ckw::graph::test {
namespace {

using Seeds = std::pair<unsigned, unsigned>;

Seeds seeds_or(Seeds usual) {
  const char* text = std::getenv("CKW_GRAPHS");
  if (text == nullptr) return usual;
  Seeds given;
  if (!(std::istringstream(text) >> given.first >> given.second))
    throw std::invalid_argument("CKW_GRAPHS takes the first seed and the last, as in \"1000 1099\"");
  return given;
}

/// Most of the time goes on building kernels, which the emulator does five times as fast as PoCL.
Seeds share_of(const Rig& rig) {
  if (rig.name == "pocl_cpu") return {0, 29};
  if (rig.name == "pocl_gpu") return {30, 44};
  return rig.kind == Rig::Kind::emulator ? Seeds{45, 199} : Seeds{0, 199};
}

void for_each_seed(Seeds seeds, const std::function<void(Case&, unsigned)>& test) {
  for (unsigned seed = seeds.first; seed <= seeds.second; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Case c;
    try {
      c = random_case(seed);
      test(c, seed);
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what() << "\n" << to_statements(c.graph);
    }
  }
}

/// Keeps one of the case's sizes, and gives the options that plan for that alone.
PlanOptions fix_dims(Case& c, unsigned seed) {
  c.sizes = {c.sizes[seed % c.sizes.size()]};
  PlanOptions options;
  for (const Port& port : c.graph.inputs()) {
    for (const Dim& dim : port.value.shape()) {
      if (!dim.as_constant()) options.dims[dim.form().name] = evaluate(dim, c.sizes[0]);
    }
  }
  return options;
}

using RandomGraphs = OnGraphs;
INSTANTIATE_TEST_SUITE_P(, RandomGraphs, every_device(), device_name);

TEST_P(RandomGraphs, AgreeFusedAndUnfused) {
  for_each_seed(seeds_or(share_of(GetParam())), [&](Case& c, unsigned seed) {
    check(c, {compiled(c.graph), compiled(c.graph, {.fuse = false})});
    if (c.sizes.size() > 1 && seed % 2 == 0) check(c, fix_dims(c, seed));
  });
}

// Planning is far cheaper than building, so it sees more graphs.
TEST(RandomPlans, HaveFewerStepsWhenFused) {
  const std::vector<std::string> targets = Target::names();
  std::size_t fused_steps = 0;
  std::size_t unfused_steps = 0;
  for_each_seed(seeds_or({200, 599}), [&](Case& c, unsigned seed) {
    const Target target = Target::named(targets[seed % targets.size()]);
    SCOPED_TRACE(target.name);
    const Plan fused = plan(c.graph, target);
    fused_steps += fused.steps.size();
    unfused_steps += plan(c.graph, target, {.fuse = false}).steps.size();
    EXPECT_TRUE(plan(c.graph, target, fix_dims(c, seed / 5)).dims.empty());
    std::set<std::string> entries;
    for (const Kernel& kernel : fused.kernels) EXPECT_TRUE(entries.insert(kernel.entry).second);
  });
  EXPECT_LT(fused_steps, unfused_steps * 2 / 3);
}

TEST(RandomPlans, AreTheSameEachTime) {
  const auto text = [](unsigned seed) {
    const Plan made = plan(random_case(seed).graph, Target::named("opencl-cpu"));
    std::string all = explain(made);
    for (const Kernel& kernel : made.kernels) all += kernel.source;
    return all;
  };
  for (unsigned seed = 0; seed < 30; ++seed) EXPECT_EQ(text(seed), text(seed));
}

TEST(RandomPlans, TheUsualGraphsHaveEveryKindOfNode) {
  std::set<std::string> seen;
  for_each_seed({0, 199}, [&](const Case& c, unsigned) {
    for (const Node& node : c.graph.nodes()) seen.insert(node.op);
  });
  for (const char* op :
       {"reshape",    "transpose", "broadcast", "slice", "pad",        "concat",     "split",
        "reorder",    "gather",    "scatter",   "cast",  "snake",      "reduce_sum", "softmax",
        "layer_norm", "cumsum",    "matmul",    "conv",  "batch_norm", "max_pool"}) {
    EXPECT_TRUE(seen.contains(op)) << op;
  }
}

}  // namespace
}  // namespace ckw::graph::test
