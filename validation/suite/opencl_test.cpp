// Adopting what the caller made with the OpenCL API.
#if CKW_HAS_OPENCL

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <algorithm>
#include <array>
#include <numeric>

#include "ckw/writer.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

class OpenclAdoption : public testing::Test {
 public:
  Device own = Device::open(all_rigs().front().device);
  cl::Device hardware = cl::CommandQueue(opencl::queue_of(own), true).getInfo<CL_QUEUE_DEVICE>();
  cl::Context context{hardware};
};

TEST_F(OpenclAdoption, RetainsTheCallersObjects) {
  alignas(128) std::array<int, 3> host{7, 8, 9};
  const Device device = opencl::adopt_queue(cl::CommandQueue(context, hardware)());
  const Buffer buffer =
      opencl::adopt_buffer(device, cl::Buffer(context, CL_MEM_USE_HOST_PTR, sizeof(host), host.data())());
  EXPECT_EQ(buffer.size(), 12);
  EXPECT_EQ((TensorView{buffer, {i32, {3}}}.download<int>()), (std::vector{7, 8, 9}));
  EXPECT_TRUE(refuses([&] { (void)device.time([] {}); }, "CL_QUEUE_PROFILING_ENABLE"));
}

TEST_F(OpenclAdoption, RefusesWhatItCannotUse) {
  const cl::CommandQueue unordered(context, hardware, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const cl::Buffer foreign(context, CL_MEM_READ_WRITE, 4);
  EXPECT_TRUE(refuses([&] { (void)opencl::adopt_queue(unordered()); }, "out-of-order"));
  EXPECT_TRUE(refuses([&] { (void)opencl::adopt_queue(nullptr); }, "null queue"));
  EXPECT_TRUE(refuses([&] { (void)opencl::adopt_buffer(own, foreign()); }, "another context"));
  if (CKW_HAS_CUDA) {
    EXPECT_TRUE(refuses([&] { (void)cuda::stream_of(own); }, "is not a CUDA device"));
  }
}

TEST_F(OpenclAdoption, AnImageOverABufferSharesItsMemory) {
  if (hardware.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_khr_image2d_from_buffer") == std::string::npos)
    GTEST_SKIP() << "this OpenCL runtime makes no images from buffers";
  std::vector<float> values(512);
  std::iota(values.begin(), values.end(), 0.0F);
  const TensorView plain = own.tensor(f32, {2, 256}, values);
  const cl_image_format format{CL_RGBA, CL_FLOAT};
  cl_image_desc shape{.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 64, .image_height = 2};
  shape.buffer = opencl::memory_of(plain.buffer);
  const cl::Context shared = cl::CommandQueue(opencl::queue_of(own), true).getInfo<CL_QUEUE_CONTEXT>();
  const cl::Image2D texels(clCreateImage(shared(), CL_MEM_READ_ONLY, &format, &shape, nullptr, nullptr));
  const TensorView image = opencl::adopt_image(own, texels(), {2, 256});

  KernelWriter w("flip", own.target());
  const Tensor x = w.input("x", {.dtype = f32, .dims = {2, 256}, .storage = TensorStorage::image});
  const auto [rows, columns] = w.grid({2, 1}, {256, 64});
  w.store(w.output("y", {f32, {2, 256}}), {rows, columns}, w.load(x, {1 - rows, columns}));
  const Program flip = own.build(w.finish());
  const TensorView y = own.tensor(f32, {2, 256});
  flip.launch({image, y});
  std::ranges::rotate(values, values.begin() + 256);
  EXPECT_EQ(y.download<float>(), values);
  EXPECT_TRUE(refuses([&] { flip.launch({image, plain}); }, "overlaps"));
}

}  // namespace
}  // namespace ckw::test

#endif
