// Kernels that know nothing of layouts, run on blocked tensors and on views.
#include <cmath>

#include "ckw/ckw.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using Layouts = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Layouts, every_device(), device_name);

/// y = x + 1, which would leave ones in padding that it computed.
Kernel add_one(const Target& target, const TensorSpec& from, const TensorSpec& to, int block0, int block1) {
  KernelWriter w("add_one", target);
  const Tensor x = w.input("x", from);
  const Tensor y = w.output("y", to);
  const Operands at{w.grid(y.dim(0), block0), w.grid(y.dim(1), block1), w.grid_index(y.dim('h')),
                    w.grid(y.dim('w'), 4)};
  w.store(y, at, w.load(x, at) + 1);
  return w.finish();
}

TensorSpec any_size(std::string_view tag) { return Layout(tag).spec(f32, std::vector<Extent>(4)); }

TEST_P(Layouts, PaddingIsZeroAtAnySize) {
  const Program program = build(add_one(target(), any_size("nChw4c"), any_size("nChw16c"), 1, 16));
  for (const int channels : {0, 1, 3, 8, 16, 17, 24}) {
    const Array x = integers(f32, {2, channels, 2, 5}, 0, 99).in_layout("nChw4c");
    Array y(Layout("nChw16c").desc(f32, x.dims()));
    run(program, {x, y});
    EXPECT_TRUE(equals(y, [&](std::int64_t i) { return x[i] + 1; })) << channels;
  }
}

TEST_P(Layouts, CornersOfNestedBlocksAreZero) {
  const Program program =
      build(add_one(target(), any_size("oihw"), any_size("OIhw2i8o2i"), 8, 8), {.wide = true});
  for (const Dims& dims : {Dims{9, 5, 1, 3}, Dims{8, 7, 2, 1}, Dims{3, 8, 1, 5}}) {
    const Array x = integers(f32, dims, 0, 99);
    Array y(Layout("OIhw2i8o2i").desc(f32, dims));
    run(program, {x, y});
    EXPECT_TRUE(equals(y, [&](std::int64_t i) { return x[i] + 1; }));
  }
}

TEST_P(Layouts, WholeBlocksMoveAsVectorsWithNoCodeForPadding) {
  const Array x = integers(f32, {2, 32, 2, 4}, 0, 99).in_layout("nChw16c");
  Array y(Layout("nChw8c").desc(f32, x.dims()));
  const Kernel kernel = add_one(target(), x.spec(), y.spec(), 2, 32);
  for (const Report::Access& access : kernel.report.accesses) {
    EXPECT_EQ(access.vector_width, target().vector_bytes / 4) << access.tensor;
    EXPECT_FALSE(access.masked);
  }
  EXPECT_EQ(kernel.source.find("pad"), std::string::npos);
  run(kernel, {x, y});
  EXPECT_TRUE(equals(y, [&](std::int64_t i) { return x[i] + 1; }));
}

TEST_P(Layouts, MaskedScatterZeroesPadding) {
  // Lane k writes row k / 5 and column k % 5, backwards, so both coordinates differ from lane to lane.
  Array y(Layout("AB4a4b").desc(i32, {3, 5}));
  KernelWriter w("scatter", target());
  const Tile k = 15 - index(w.span(0, 16));
  w.scatter(w.output("y", y.spec()), {k / 5, k % 5}, k + 1, {.mask = k < 15});
  run(w.finish(), {y});
  EXPECT_TRUE(equals(y, [](std::int64_t i) { return i + 1; }));
}

TEST_P(Layouts, FlattenedPixelsMoveAsVectors) {
  for (const int width : {7, 4}) {
    const Array x = integers(f32, {40, width}, 0, 99);
    Array y(f32, {x.size()});
    KernelWriter w("flatten", target());
    const Tensor image = w.input("x", x.spec());
    const Span pixels = w.grid(x.size(), 128);
    const Tile values = w.gather(image, {pixels / width, pixels % width}, {.border = Border::unchecked});
    w.store(w.output("y", y.spec()), {pixels}, values);
    const Kernel kernel = w.finish();
    EXPECT_EQ(kernel.report.accesses[0].vector_width, target().vector_bytes / 4) << width;
    run(kernel, {x, y});
    EXPECT_TRUE(equals(y, x));
  }
}

TEST_P(Layouts, FewPlanesInterleaveIntoPaddedPixels) {
  const Array x = integers(f32, {3, 21}, 0, 99);
  Array y(Layout("Ab4a").desc(f32, x.dims()));
  KernelWriter w("interleave", target());
  const Tensor planes = w.input("x", x.spec());
  const Span colours = w.span(0, 3);
  const Span pixels = w.grid(21, 16);
  w.store(w.output("y", y.spec()), {colours, pixels},
          w.load(planes, {colours, pixels}) + cast(column(colours), f32));
  run(w.finish(), {x, y});
  EXPECT_TRUE(equals(y, [&](std::int64_t i) { return x[i] + std::floor(static_cast<double>(i) / 21); }));
}

TEST_P(Layouts, MatmulRunsOnBlockedFactors) {
  const Array a = integers(f16, {19, 37}, -3, 3).in_layout("AB8a16b");
  const Array b = integers(f16, {37, 21}, -3, 3).in_layout("BA8a16b2a");
  Array y(Layout("aB16b").desc(f32, {19, 21}));
  KernelWriter w("product", target());
  const Tensor lhs = w.input("a", a.spec());
  const Tensor rhs = w.input("b", b.spec());
  const Tensor out = w.output("y", y.spec());
  ops::matmul(w, lhs, rhs,
              [&](const ops::Position& at, const Tile& sum) { w.store(out, {at[0], at[1]}, sum + 1); });
  run(w.finish(), {a, b, y});
  EXPECT_TRUE(equals(y, [&](std::int64_t i) {
    double sum = 1;
    for (int k = 0; k < 37; ++k) sum += a.at({i / 21, k}) * b.at({k, i % 21});
    return sum;
  }));
}

TEST_P(Layouts, ViewsOfOneBlockedBuffer) {
  const Array values = integers(f32, {2, 20, 3, 4}, 0, 99);
  const TensorView whole = device().tensor(Layout("nChw8c").desc(f32, values.dims()));
  whole.upload(values.values());
  const TensorView x = whole.slice('n', 0, 1).slice('c', 8, 20).flip('w');
  const TensorView y = whole.slice('n', 1, 2).slice('c', 8, 20);
  const Program program = build(add_one(target(), TensorSpec::like(x.desc), TensorSpec::like(y.desc), 1, 8));
  program.launch({x, y});

  const std::vector<double> result = whole.download<double>();
  for (std::int64_t i = 0; i < 240; ++i) {
    EXPECT_EQ(result[i], values[i]);
    EXPECT_EQ(result[240 + i], i < 96 ? values[240 + i] : values[(i / 4 * 4) + 3 - (i % 4)] + 1) << i;
  }

  const TensorView plain = device().tensor(f32, {1, 12, 3, 4});
  EXPECT_TRUE(refuses([&] { program.launch({x, plain}); }, "expected a tensor f32[?, ?, ?, ?] in blocks 8c"));
  // The last element would fit, but not the padding behind it.
  const TensorView cut{device().allocate(y.desc.end_byte() - 4), y.desc};
  EXPECT_TRUE(refuses([&] { program.launch({x, cut}); }, "outside its buffer"));
}

}  // namespace
}  // namespace ckw::test
