// Devices, their drivers, buffers and transfers.
#include <elf.h>

#include <array>
#include <cstring>

#include "suite/adding.h"
#include "support/harness.h"
#include "support/scoped_variable.h"

namespace ckw::test {
namespace {

using Devices = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Devices, every_device(), device_name);

TEST_P(Devices, AreListedAndPickedByName) {
  const DeviceInfo& info = device().info();
  const CudaLibraries& libraries = GetParam().libraries;
  int listed = 0;
  for (const DeviceInfo& other : Device::list(libraries))
    listed += other.id == info.id && other.name == info.name;
  EXPECT_EQ(listed, 1);
  EXPECT_EQ(Device::open(info.id, libraries).info().name, info.name);
  EXPECT_EQ(Device::open(info.name.substr(1), libraries).info().name, info.name);
  EXPECT_TRUE(refuses([&] { (void)Device::open("no such card", libraries); }, info.id + ": " + info.name,
                      ErrorKind::device));
}

TEST_P(Devices, ClampNamedTargets) {
  const Target& own = device().target();
  EXPECT_FALSE(own.hopper);
  EXPECT_EQ(own.cpu, GetParam().kind == Rig::Kind::pocl);
  EXPECT_LE(target().max_shared_bytes, own.max_shared_bytes);
  EXPECT_LE(target().max_threads, device().target().max_threads);
  EXPECT_EQ(target().compute_units, own.compute_units);
  const char* foreign = own.language == Language::cuda ? "opencl-gpu" : "cuda-sm80";
  EXPECT_TRUE(refuses([&] { (void)device().target(foreign); }, "cannot run on"));
}

TEST_P(Devices, RefuseRangesOutsideABuffer) {
  const Buffer buffer = device().allocate(16);
  std::array<std::byte, 8> bytes{};
  EXPECT_TRUE(refuses([&] { buffer.write(bytes, 9); }, "cannot write 8 bytes at byte 9 of a buffer of 16"));
  EXPECT_TRUE(refuses([&] { buffer.read(bytes, -1); }, "cannot read"));
  EXPECT_TRUE(refuses([&] { (void)buffer.slice(0, 17); }, "cannot slice"));
  EXPECT_TRUE(refuses([&] { (void)device().allocate(-1); }, "-1 bytes"));
  EXPECT_TRUE(refuses([&] { (void)device().allocate(std::int64_t{1} << 60); }, "max_buffer_bytes",
                      ErrorKind::device));
  EXPECT_TRUE(refuses([&] { (void)TensorView{buffer, {f32, {5}}}.download<float>(); }, "outside its buffer"));
}

TEST_P(Devices, HoldEmptyTensors) {
  const TensorView empty = device().tensor(f32, {0, 64}, std::vector<float>{});
  EXPECT_EQ(empty.buffer.size(), 0);
  EXPECT_TRUE(empty.download<double>().empty());
  EXPECT_EQ(empty.buffer.slice(0, 0).size(), 0);
}

TEST_P(Devices, SlicesShareTheirMemoryAndKeepIt) {
  const std::int64_t step = device().info().slice_alignment;
  const TensorView inner = [&] {
    const Buffer whole = device().allocate((2 * step) + 2);
    const Buffer part = whole.slice(step, step + 2).slice(step, 2);
    whole.write(std::array{std::byte{4}, std::byte{2}}, 2 * step);
    return TensorView{part, {u8, {2}}};
  }();
  EXPECT_EQ(inner.download<int>(), (std::vector{4, 2}));
}

TEST_P(Devices, TransfersFollowStridesAndConvert) {
  const TensorView matrix = device().tensor(f16, {2, 3}, std::vector{0.5F, 1.0F, 2.0F, 3.0F, 4.0F, 2049.0F});
  const TensorView flipped_column{matrix.buffer, {f16, {2}, {-6}, 8}};
  EXPECT_EQ(flipped_column.download<int>(), (std::vector{4, 1}));
  flipped_column.upload(std::array{7, 8});
  EXPECT_EQ(matrix.download<double>(), (std::vector<double>{0.5, 8, 2, 3, 7, 2048}));

  EXPECT_TRUE(refuses([&] { (void)matrix.download<int>(); }, "i32 cannot hold the element 0.5"));
  EXPECT_TRUE(refuses([&] { matrix.upload(std::array{1, 2}); }, "has 6 elements, but the host array has 2"));
  EXPECT_TRUE(
      refuses([&] { TensorView{matrix.buffer, {f16, {2}, {0}}}.upload(std::array{1, 2}); }, "overlap"));
}

TEST_P(Devices, StillOpenAfterADriverWasMissing) {
  const CudaLibraries missing{.driver = "/no/such/libcuda.so"};
  EXPECT_TRUE(refuses([&] { (void)Device::open("cuda:0", missing); }, "Install", ErrorKind::device));
  const bool is_cuda = target().language == Language::cuda;
  const Device opened = Device::open(GetParam().device, is_cuda ? GetParam().libraries : missing);
  EXPECT_EQ(step_of(opened, add_step(target(), 1)), 1);
}

/// PTX would leave the last step to the driver, which may be older than NVRTC.
TEST(Cubins, AreMachineCodeAndNotPtx) {
  if (!CKW_HAS_CUDA) GTEST_SKIP() << "NVRTC is part of the CUDA Toolkit";
  for (const char* name : {"cuda-sm75", "cuda-sm80", "cuda-sm90a"}) {
    const std::vector<char> image = compile_cubin(add_step(Target::named(name), 1)).image;
    Elf64_Ehdr header{};
    ASSERT_GT(image.size(), sizeof(header));
    std::memcpy(&header, image.data(), sizeof(header));
    EXPECT_EQ(std::string_view(image.data(), SELFMAG), ELFMAG);
    EXPECT_EQ(header.e_machine, EM_CUDA);
    EXPECT_TRUE(std::string_view(image.data(), image.size()).find(".text.add") != std::string_view::npos)
        << name;
  }
}

TEST(MissingDriver, TheErrorSaysWhatToInstall) {
  const auto open = [] { (void)Device::open("cuda:0", {.driver = "/no/such/libcuda.so"}); };
  EXPECT_TRUE(refuses(open, CKW_HAS_CUDA ? "Install an NVIDIA driver" : "Install the CUDA Toolkit",
                      ErrorKind::device));

  const Kernel kernel{.entry = "k", .target = Target::named("cuda-sm80"), .source = "\n"};
  const auto compile = [&] { (void)compile_cubin(kernel, {.nvrtc = "/no/such/libnvrtc.so"}); };
  EXPECT_TRUE(refuses(compile, "CUDA Toolkit", ErrorKind::device));
}

TEST(MissingDriver, WithoutAnOpenclPlatformItNamesPocl) {
  if (!CKW_HAS_OPENCL) GTEST_SKIP() << "ckw was built without OpenCL";
  // The ICD loader reads its list once, so this needs a new process.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const ScopedVariable vendors("OCL_ICD_VENDORS", "/no/such/vendors");
  const auto open = [] { (void)Device::open("opencl:0"); };
  EXPECT_EXIT(_exit(refuses(open, "pocl-opencl-icd", ErrorKind::device) ? 0 : 1), testing::ExitedWithCode(0),
              "");
}

}  // namespace
}  // namespace ckw::test
