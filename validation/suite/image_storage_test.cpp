// Tensors that OpenCL holds in images.
#include "ckw/ckw.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

class ImageStorage : public OnDevice {
 protected:
  void SetUp() override {
    if (GetParam().kind == Rig::Kind::oclgrind)
      GTEST_SKIP() << "Oclgrind takes an uploaded image for uninitialised";
    OnDevice::SetUp();
  }
};
INSTANTIATE_TEST_SUITE_P(, ImageStorage, every_device(), device_name);

TensorSpec image_spec(DType dtype, std::vector<Extent> dims) {
  return {.dtype = dtype, .dims = std::move(dims), .storage = TensorStorage::image};
}

TensorView image_of(const Device& device, const Array& values) {
  const TensorView image = device.image(values.dtype(), values.dims());
  image.upload(values.values());
  return image;
}

TEST_P(ImageStorage, WholeTexelsAndSingleElements) {
  KernelWriter w("differences", target());
  const Tensor x = w.input("x", image_spec(f16, {"h", "w", "c"}));
  const Tensor y = w.output("y", image_spec(f16, {"h", "w", "c"}));
  const Tile row = w.grid_index(y.dim(0));
  const auto [columns, channels] = w.grid({y.dim(1), 2}, {y.dim(2), 8});
  const Tile before = w.load(x, {row - 1, columns, channels - 1},
                             {.border = {Border::wrap, Border::checked, Border::constant}, .fill = 9});
  w.store(y, {row, columns, channels}, w.load(x, {row, columns, channels}) - before);
  const Program program = build(w.finish());

  for (const Dims& dims : {Dims{3, 5, 12}, {1, 1, 4}, {2, 0, 4}}) {
    const Array values = integers(f16, dims, -99, 99);
    const TensorView result = device().image(f16, dims);
    program.launch({image_of(device(), values), result});
    std::vector<double> expected = values.values();
    const std::int64_t size = values.size();
    for (std::int64_t i = 0; i < size; ++i) {
      expected[i] -= i % dims[2] == 0 ? 9 : values[(i - 1 + size - (dims[1] * dims[2])) % size];
    }
    EXPECT_EQ(result.download<double>(), expected);
  }

  const TensorView image = device().image(f16, {1, 2, 4});
  EXPECT_TRUE(refuses([&] { program.launch({image, image}); }, "overlaps"));
  if (target().language == Language::cuda) return;
  const TensorView plain = device().tensor(f16, {1, 2, 4});
  EXPECT_TRUE(refuses([&] { program.launch({plain, image}); }, "x must be an image from Device::image"));
  EXPECT_TRUE(refuses([&] { program.launch({TensorView{image.buffer, TensorDesc(f16, {1, 1, 8})}, image}); },
                      "an image has no views"));
  const TensorView adopted = opencl::adopt_image(device(), opencl::memory_of(image.buffer), {1, 8});
  adopted.upload(std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_EQ(image.download<float>().back(), 8);
  EXPECT_TRUE(refuses(
      [&] { static_cast<void>(opencl::adopt_image(device(), opencl::memory_of(image.buffer), {2, 4})); },
      "not 2 x 1"));
  EXPECT_TRUE(refuses([&] { static_cast<void>(device().image(f32, {1 << 24, 4})); },
                      "past this device's limit", ErrorKind::does_not_fit));
}

TEST_P(ImageStorage, AProductOfABufferAndAnImage) {
  KernelWriter w("product", target());
  const Tensor a = w.input("a", {f32, {"m", 5}});
  const Tensor b = w.input("b", image_spec(f32, {5, "n"}));
  const Tensor c = w.output("c", image_spec(f32, {"m", "n"}));
  const auto [m, n] = w.grid({c.dim(0), 8}, {c.dim(1), 16});
  const Span k = w.span(0, 5);
  w.store(c, {m, n}, dot(w.load(a, {m, k}), w.load(b, {k, n})));

  const Array lhs = integers(f32, {11, 5}, -9, 9);
  const Array rhs = integers(f32, {5, 20}, -9, 9);
  const TensorView product = device().image(f32, {11, 20});
  build(w.finish()).launch({device().tensor(f32, {11, 5}, lhs.values()), image_of(device(), rhs), product});
  std::vector<double> expected(220);
  for (int i = 0; i < 220 * 5; ++i) expected[i / 5] += lhs.at({i / 100, i % 5}) * rhs.at({i % 5, i / 5 % 20});
  EXPECT_EQ(product.download<double>(), expected);
}

}  // namespace
}  // namespace ckw::test
