// The image operators beside OpenCV.
#include "ckw/ckw.h"
#include "suite/opencv_reference.h"
#include "support/batches.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using ops::Interpolation;

using ImageOps = OnDevice;
INSTANTIATE_TEST_SUITE_P(, ImageOps, every_device(), device_name);

ops::ImageDims dims_of(const Tensor& image) { return {image.dim(0), image.dim(1), image.dim(2)}; }

Kernel resizing(const Target& target, DType type, int channels, Interpolation interpolation) {
  KernelWriter w("resize", target);
  const Tensor x = w.input("x", {type, {"h", "w", channels}});
  const Tensor y = w.output("y", {type, {"rows", "columns", channels}});
  ops::resize(w, dims_of(x), {y.dim(0), y.dim(1)}, interpolation, ops::from(w, x), ops::into(w, y));
  return w.finish();
}

/// Odd sources have no pixel centre on a boundary, where OpenCV's fixed-point nearest may fall either way.
void expect_like_opencv(OnDevice& test, const Program& resize, Interpolation interpolation,
                        double tolerance) {
  const TensorSpec& spec = resize.kernel().parameters[0].spec;
  const std::int64_t channels = spec.dims[2].value.value_or(0);
  for (const auto [h, w, rows, columns] :
       {std::array{1, 1, 2, 9}, {13, 47, 5, 19}, {3, 7, 8, 18}, {9, 15, 3, 5}, {5, 3, 1, 1}}) {
    const Array x = test.integers(spec.dtype, {h, w, channels}, 0, 255);
    Array y(spec.dtype, {rows, columns, channels});
    test.run(resize, {x, y});
    EXPECT_TRUE(near(y, opencv::resized(x, rows, columns, interpolation), {.absolute = tolerance}))
        << h << " x " << w;
  }
}

Array five_pixels() {
  return Array::from(u8, {1, 5, 3}, [](std::int64_t i) { return 10 * ((i / 3) + 1); });
}

TEST_P(ImageOps, ResizeNearest) {
  const Program resize = build(resizing(target(), u8, 3, Interpolation::nearest));
  expect_like_opencv(*this, resize, Interpolation::nearest, 0);
  Array y(u8, {1, 2, 3});
  run(resize, {five_pixels(), y});
  EXPECT_TRUE(equals(y, {20, 20, 20, 40, 40, 40}));
}

TEST_P(ImageOps, ResizeLinear) {
  const Program resize = build(resizing(target(), u8, 3, Interpolation::linear));
  // OpenCV has weights of 11 bits for bytes.
  expect_like_opencv(*this, resize, Interpolation::linear, 1);
  Array y(u8, {1, 2, 3});
  run(resize, {five_pixels(), y});
  EXPECT_TRUE(equals(y, {18, 18, 18, 42, 42, 42}));

  Array none(u8, {0, 4, 3});
  run(resize, {Array(u8, {0, 5, 3}), none});
  EXPECT_TRUE(refuses([&] { run(resize, {Array(u8, {0, 5, 3}), y}); }, "if it is empty itself"));
}

TEST_P(ImageOps, ResizeCubic) {
  expect_like_opencv(*this, build(resizing(target(), f32, 1, Interpolation::cubic)), Interpolation::cubic,
                     2e-3);
}

TEST_P(ImageOps, ResizeArea) {
  expect_like_opencv(*this, build(resizing(target(), u8, 4, Interpolation::area)), Interpolation::area, 1);
}

TEST_P(ImageOps, Crop) {
  KernelWriter w("crop", target());
  const Tensor x = w.input("x", {u8, {"h", "w", 3}});
  const Tensor y = w.output("y", {u8, {"rows", "columns", 3}});
  const Tile top = w.scalar("top", i32);
  const Tile left = w.scalar("left", i32);
  ops::crop(w, dims_of(x), {top, left, y.dim(0), y.dim(1)}, ops::from(w, x), ops::into(w, y));
  const Program crop = build(w.finish());

  const Array image = integers(u8, {6, 21, 3}, 0, 255);
  Array part(u8, {4, 16, 3});
  run(crop, {image, part, 2, 5});
  EXPECT_TRUE(equals(part, opencv::cropped(image, 2, 5, 4, 16)));
  EXPECT_TRUE(refuses([&] { run(crop, {image, part, 2, 6}); }, "the crop lies inside its image"));
  EXPECT_TRUE(refuses([&] { run(crop, {image, part, -1, 0}); }, "the crop lies inside its image"));
}

TEST_P(ImageOps, NormaliseAnyNumberOfChannels) {
  KernelWriter w("normalise", target());
  const Tensor x = w.input("x", {u8, {"h", "w", "c"}});
  const Tensor mean = w.input("mean", {f32, {"c"}});
  const Tensor deviation = w.input("deviation", {f32, {"c"}});
  const Tensor y = w.output("y", {f16, {"h", "w", "c"}});
  ops::normalise(w, dims_of(x), {ops::from(w, mean), ops::from(w, deviation)}, ops::from(w, x),
                 ops::into(w, y));
  const Program normalise = build(w.finish());

  for (const int channels : {1, 11}) {
    const Array image = integers(u8, {5, 7, channels}, 0, 255);
    const Array means = uniform(f32, {channels}, 100, 130);
    const Array deviations = uniform(f32, {channels}, 50, 60);
    Array result(f16, image.dims());
    run(normalise, {image, means, deviations, result});
    EXPECT_TRUE(near(result, opencv::normalised(image, means, deviations), {.absolute = 1e-6, .ulps = 1}));
  }
}

TEST_P(ImageOps, ReformatBothWays) {
  const auto reformat = [&](ops::PixelOrder to, const Array& source, Array& result) {
    KernelWriter w("reformat", target());
    const Tensor x = w.input("x", source.spec());
    const Tensor y = w.output("y", result.spec());
    ops::reformat(w, {3, 19, 3}, to, ops::from(w, x), ops::into(w, y));
    run(w.finish(), {source, result});
  };
  const Array image = integers(u8, {3, 19, 3}, 0, 255);
  Array planar(u8, {3, 3, 19});
  reformat(ops::PixelOrder::planar, image, planar);
  EXPECT_TRUE(equals(planar, opencv::planes(image)));
  Array again(u8, image.dims());
  reformat(ops::PixelOrder::interleaved, planar, again);
  EXPECT_TRUE(equals(again, image));
}

TEST_P(ImageOps, AllStepsOverARaggedBatch) {
  const Array means = Array::of(f32, {3}, {124, 116, 104});
  const Array deviations = Array::of(f32, {3}, {58, 57, 56});
  KernelWriter w("preprocess", target());
  const Batch images = w.input_batch(
      "images", {.dtype = u8, .dims = {"h", "w", 3}, .strides = {dynamic(), 3, 1}, .offset = dynamic()});
  const Tensor mean = w.input("mean", means.spec());
  const Tensor deviation = w.input("deviation", deviations.spec());
  const Tensor y = w.output("y", {f32, {"n", 3, 7, 17}});
  const Tile t = w.grid_samples(images);
  ops::preprocess(w, dims_of(images[t]),
                  {.resize = ops::ImageSize{10, 20},
                   .round_resized = true,
                   .crop = ops::centred(w, {10, 20}, {7, 17}),
                   .reverse_channels = true,
                   .normalise = ops::Normalisation{ops::from(w, mean), ops::from(w, deviation)},
                   .order = ops::PixelOrder::planar},
                  ops::from(w, images[t]), [&](const ops::Position& at, const Tile& pixels) {
                    w.store(y, {t, at[0], at[1], at[2]}, pixels);
                  });
  const Program preprocess = build(w.finish());

  const std::vector samples{TensorDesc(u8, {31, 45, 3}), TensorDesc(u8, {1, 1, 3}),
                            TensorDesc(u8, {6, 9, 3}, {-40, 3, 1}, 201), TensorDesc(u8, {4, 32, 3})};
  std::vector<Array> pictures;
  std::vector<double> expected;
  for (const TensorDesc& sample : samples) {
    const Array& image = pictures.emplace_back(integers(u8, {sample.dims()[0], sample.dims()[1], 3}, 0, 255));
    const Array small = opencv::cropped(opencv::resized(image, 10, 20, Interpolation::linear), 1, 1, 7, 17);
    std::ranges::copy(
        opencv::planes(opencv::normalised(opencv::bgr_to_rgb(small), means, deviations)).values(),
        std::back_inserter(expected));
  }
  const TensorView result = device().tensor(f32, {4, 3, 7, 17});
  preprocess.launch({batch_of(device(), samples, pictures), device().tensor(f32, {3}, means.values()),
                     device().tensor(f32, {3}, deviations.values()), result});
  Array actual(f32, {4, 3, 7, 17});
  result.download_bytes(f32, actual.bytes());
  EXPECT_TRUE(near(actual, expected, {.absolute = 1.001 / 56}));
}

}  // namespace
}  // namespace ckw::test
