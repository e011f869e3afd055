// Sets of kernels, of which a launch picks one.
#include <array>
#include <numeric>
#include <thread>

#include "ckw/ckw.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using VariantSets = OnDevice;
INSTANTIATE_TEST_SUITE_P(, VariantSets, every_device(), device_name);

Kernel doubling(const Target& target, std::string_view name, const TensorSpec& from, const TensorSpec& to,
                const std::function<Tile(const Tile&)>& condition = {}) {
  KernelWriter w(name, target);
  const Tensor x = w.input("x", from);
  const Tensor y = w.output("y", to);
  if (condition) w.require(condition(y.dim(0)), name);
  const Span i = w.grid(y.dim(0), 64);
  w.store(y, {i}, 2 * w.load(x, {i}));
  return w.finish();
}

/// Gives the name of the kernel that was picked.
std::string run_doubling(const Variants& variants, const TensorView& x, const TensorView& y) {
  std::vector<float> values(x.desc.elements());
  std::iota(values.begin(), values.end(), 1.0F);
  x.upload(values);
  variants.launch({x, y});
  for (float& value : values) value *= 2;
  EXPECT_EQ(y.download<float>(), values);
  return variants.pick({x, y}).kernel().entry;
}

TEST_P(VariantSets, TheMostSpecialisedThatFitsIsBuiltAndLaunched) {
  const TensorSpec vector{f32, {"n"}};
  const auto variant = [&](std::string_view name, const std::function<Tile(const Tile&)>& condition) {
    return doubling(target(), name, vector, vector, condition);
  };
  const Variants variants(device(), {variant("by_16", [](const Tile& n) { return n % 16 == 0; }),
                                     variant("is_512", [](const Tile& n) { return n == 512; }),
                                     variant("by_64", [](const Tile& n) { return n % 64 == 0; })});
  const auto picked = [&](int n) {
    return run_doubling(variants, device().tensor(f32, {n}), device().tensor(f32, {n}));
  };
  EXPECT_EQ(variants.built(), 0);
  EXPECT_EQ(picked(128), "by_64");
  EXPECT_EQ(picked(80), "by_16");
  EXPECT_EQ(picked(0), "by_64");
  EXPECT_EQ(variants.built(), 2);
  EXPECT_TRUE(refuses([&] { picked(7); }, "none of the 3 variants fits"));
  EXPECT_TRUE(refuses([&] { picked(7); }, "assumes that by_16"));

  KernelWriter other("other", target());
  other.scalar("n", i32);
  EXPECT_TRUE(refuses([&] { variants.add(other.finish()); }, "the same kinds of parameters"));
}

TEST_P(VariantSets, AGeneratorServesAnyTensor) {
  const Variants variants(device(), [&](const std::vector<TensorSpec>& specs) {
    return doubling(target(), specs[0].strides.empty() ? "dense" : "strided", specs[0], specs[1]);
  });
  const auto picked = [&](const TensorDesc& x) {
    return run_doubling(variants, device().tensor(x), device().tensor(f32, {x.dims()[0]}));
  };
  EXPECT_EQ(picked(TensorDesc(f32, {9}, {-12}, 96)), "strided");
  EXPECT_EQ(picked(TensorDesc(f32, {70})), "dense");
  EXPECT_EQ(picked(TensorDesc(f32, {3})), "dense");
  EXPECT_EQ(variants.size(), 2);
}

TEST_P(VariantSets, GrowAndLaunchFromSeveralThreads) {
  if (GetParam().kind == Rig::Kind::oclgrind) GTEST_SKIP() << "Oclgrind's queues are not thread-safe";
  const Variants variants(device(), [&](const std::vector<TensorSpec>& specs) {
    return doubling(target(), specs[0].strides.empty() ? "dense" : "strided", specs[0], specs[1]);
  });
  const auto launch_both = [&](int first) {
    for (int i = first; i < first + 6; ++i) {
      const TensorDesc x = i % 2 == 0 ? TensorDesc(f32, {9}) : TensorDesc(f32, {9}, {-12}, 96);
      EXPECT_EQ(run_doubling(variants, device().tensor(x), device().tensor(f32, {9})),
                i % 2 == 0 ? "dense" : "strided");
    }
  };
  {
    std::array<std::jthread, 4> threads;
    for (int t = 0; t < std::ssize(threads); ++t) threads[t] = std::jthread(launch_both, t);
  }
  EXPECT_EQ(variants.size(), 2);
  EXPECT_EQ(variants.built(), 2);
}

TEST_P(VariantSets, AGeneratorGetsASpecThatCoversAllSamples) {
  std::vector<TensorSpec> seen;
  const Variants variants(device(), [&](const std::vector<TensorSpec>& specs) {
    seen = specs;
    KernelWriter w("count", target());
    const Batch xs = w.input_batch("xs", specs[0]);
    w.store(w.output("count", specs[1]), {}, xs.count());
    return w.finish();
  });
  const TensorView count = device().tensor(i32, {});
  variants.launch(
      {TensorBatch::allocate(device(), {TensorDesc(f32, {2, 8}), TensorDesc(f32, {3, 6}, {40, 4}, 8)}),
       count});
  EXPECT_EQ(count.download<int>()[0], 2);
  EXPECT_EQ(seen.at(0).strides.at(1), Extent(4));
  EXPECT_EQ(seen.at(0).offset, dynamic(8));
}

}  // namespace
}  // namespace ckw::test
