// Adopting what the caller made with the OpenCL API.
#if CKW_HAS_OPENCL

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <array>

#include "support/harness.h"

namespace ckw::test {
namespace {

class OpenclAdoption : public testing::Test {
 public:
  Device pocl = Device::open("Portable Computing Language");
  cl::Device hardware = cl::CommandQueue(opencl::queue_of(pocl), true).getInfo<CL_QUEUE_DEVICE>();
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
  EXPECT_TRUE(refuses([&] { (void)opencl::adopt_buffer(pocl, foreign()); }, "another context"));
  if (CKW_HAS_CUDA) {
    EXPECT_TRUE(refuses([&] { (void)cuda::stream_of(pocl); }, "is not a CUDA device"));
  }
}

}  // namespace
}  // namespace ckw::test

#endif
