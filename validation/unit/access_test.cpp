// What the writer makes of borders, samples and images, and what it refuses.
#include <gmock/gmock.h>

#include "ckw/ckw.h"
#include "support/refusal.h"

namespace ckw::test {
namespace {

using testing::HasSubstr;

KernelWriter writer(const char* target = "opencl-cpu") { return {"kernel", Target::named(target)}; }

TensorSpec image(DType dtype, std::vector<Extent> dims) {
  return {.dtype = dtype, .dims = std::move(dims), .storage = TensorStorage::image};
}

TEST(Access, ARemappedLoadTakesWholeVectorsInside) {
  KernelWriter w = writer();
  const Tensor x = w.input("x", {f32, {"n"}});
  const Span i = w.grid(x.dim(0));
  w.store(w.output("y", {f32, {"n"}}), {i}, w.load(x, {i - 1}, {.border = Border::reflect}));
  const Kernel kernel = w.finish();
  EXPECT_EQ(kernel.report.accesses.at(0).vector_width, 8);
  EXPECT_TRUE(kernel.report.slow_paths.empty());
  EXPECT_TRUE(kernel.parameters[1].may_alias.empty());
}

TEST(Access, AnOverlappingBlockHasNoMaskAndCannotBeInPlace) {
  for (const char* target : {"opencl-cpu", "opencl-gpu"}) {
    KernelWriter w = writer(target);
    const Tensor x = w.input("x", {f32, {"n"}});
    const Span i = w.overlapping(w.grid(x.dim(0), 256));
    w.store(w.output("y", {f32, {"n"}}), {i}, w.load(x, {i}) + 1);
    const Kernel kernel = w.finish();
    for (const Report::Access& access : kernel.report.accesses) EXPECT_FALSE(access.masked) << kernel.source;
    EXPECT_TRUE(kernel.parameters[1].may_alias.empty());
  }
}

TEST(Access, TensorsThatMayBeOneAreNotRestricted) {
  for (const char* target : {"opencl-cpu", "opencl-gpu"}) {
    KernelWriter w = writer(target);
    const Tensor x = w.input("x", {i32, {4096}});
    const Span i = w.grid(4096, 1024);
    const Tile old = w.load(x, {i});
    w.store(w.output("y", x.spec()), {i}, 0);
    w.atomic(Atomic::add, w.inout("total", {i32, {1}}), {0}, old);
    const Kernel kernel = w.finish();
    const bool may_alias = !kernel.parameters[1].may_alias.empty();
    EXPECT_TRUE(may_alias || !kernel.target.cpu);
    EXPECT_EQ(kernel.source.find("restrict y") == std::string::npos, may_alias) << kernel.source;
    EXPECT_NE(kernel.source.find("restrict total"), std::string::npos);
  }
}

TEST(Access, BadBordersAreRefused) {
  KernelWriter w = writer();
  const Tensor y = w.inout("y", {f32, {4, 4}});
  EXPECT_TRUE(refuses([&] { w.store(y, {0, 0}, 1, {.border = Border::wrap}); }, "are for loads"));
  EXPECT_TRUE(refuses([&] { w.load(y, {0, 0}, {.border = {Border::wrap, Border::wrap, Border::wrap}}); },
                      "needs 2 entries"));
  EXPECT_TRUE(refuses([&] { w.overlapping(w.span(0, 8, y.dim(0))); }, "a block of a grid or a loop"));
  EXPECT_TRUE(refuses([&] { ops::sample(w, y, {0.5}); }, "needs 2 positions"));
  EXPECT_TRUE(refuses([&] { ops::sample(w, y, {0.5, 1}, {.interpolation = ops::Interpolation::area}); },
                      "one scale for each"));
}

TEST(Access, BadSamplesAreRefused) {
  KernelWriter w = writer("opencl-gpu");
  const Batch xs = w.input_batch("xs", {f32, {"n"}});
  EXPECT_TRUE(refuses([&] { static_cast<void>(xs[w.thread_id()]); }, "differs between threads"));
  EXPECT_TRUE(refuses([&] { w.grid(xs[0].dim(0)); }, "the host must be able to compute"));
  std::optional<Tensor> escaped;
  w.for_(0, xs.count(), [&](const Tile& t) { escaped = xs[t]; });
  EXPECT_TRUE(refuses([&] { w.load(escaped.value(), {0}); }, "a block that has ended"));
  w.grid_index(3);
  EXPECT_TRUE(refuses([&] { w.grid_samples(xs); }, "the first axis of the grid"));
}

TEST(Access, AnImageIsABufferInCuda) {
  const auto source = [](const char* target) {
    KernelWriter w = writer(target);
    const Tensor x = w.input("x", image(f32, {"n"}));
    const Span i = w.grid(x.dim(0));
    w.store(w.output("y", image(f32, {"n"})), {i}, w.load(x, {i}));
    return w.finish().source;
  };
  EXPECT_THAT(source("opencl-gpu"), HasSubstr("__read_only image2d_t x, __write_only image2d_t y"));
  EXPECT_THAT(source("cuda-sm80"), HasSubstr("const float* __restrict__ x"));
}

TEST(Access, BadImagesAreRefused) {
  KernelWriter w = writer();
  EXPECT_TRUE(refuses([&] { w.input("x", image(u8, {4})); }, "holds f32 or f16"));
  EXPECT_TRUE(refuses([&] { w.input("x", image(f32, {4, 6})); }, "a multiple of 4"));
  EXPECT_TRUE(refuses([&] { w.inout("x", image(f32, {4})); }, "but not both"));
  EXPECT_TRUE(refuses([&] { w.input_batch("x", image(f32, {4})); }, "cannot be images"));
  const Tensor y = w.output("y", image(f32, {8}));
  EXPECT_TRUE(refuses([&] { w.load(y, {0}); }, "cannot be read"));
  EXPECT_TRUE(refuses([&] { w.atomic(Atomic::add, y, {0}, 1); }, "no atomics"));
  w.store(y, {w.span(1, 4)}, 1);
  EXPECT_TRUE(refuses([&] { w.finish(); }, "written in whole texels"));
}

}  // namespace
}  // namespace ckw::test
