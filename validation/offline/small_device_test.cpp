// The runtime and the C launcher on an OpenCL device with small limits, which drivers/small_device.c plays.
#include <fmt/format.h>

#include <cstdlib>

#include "ckw/runtime/executable.h"
#include "scratch.h"
#include "support/outer_sum.h"

namespace ckw::test {
namespace {

class SmallDevice : public InScratch {
 protected:
  ~SmallDevice() override {
    unsetenv(axis_limit);
    unsetenv(kernel_limit);
  }

  static Target with_threads(int most) {
    Target target = Target::named("opencl-gpu");
    target.max_threads = most;
    return target;
  }

  static std::vector<int> run(const Device& device, const Target& target) {
    const graph::Executable executable(device, outer_sum(target));
    return executable({device.tensor(f32, {3}, std::vector{1, 2, 3})})[0].download<int>();
  }

  /// What drivers/outer_sum.c prints.
  static std::string run_in_c(const Target& target) {
    offline::generate("out", outer_sum(target));
    return shell(fmt::format(
                     "'{0}' -Iout '{1}/outer_sum.c' '{1}/small_device.c' out/model.c -lOpenCL && ./a.out",
                     CKW_CC, CKW_SOURCE_DIR "/validation/offline/drivers"))
        .text;
  }

  static constexpr const char* axis_limit = "CKW_TEST_AXIS_THREADS";
  static constexpr const char* kernel_limit = "CKW_TEST_KERNEL_THREADS";
  const std::vector<int> sums{6, 12, 18};
};

TEST_F(SmallDevice, TheFirstAxisLimitsAGroup) {
  setenv(axis_limit, "32", 1);
  const Device device = Device::open("opencl:");
  EXPECT_TRUE(refuses([&] { run(device, with_threads(256)); }, "max_threads, 32", ErrorKind::does_not_fit));
  EXPECT_EQ(run(device, device.target("opencl-gpu")), sums);
  EXPECT_THAT(run_in_c(with_threads(256)), testing::ContainsRegex("^does not fit: .* the device has 32 and"));
}

TEST_F(SmallDevice, AKernelsOwnLimitIsNamedAndItsAdviceWorks) {
  setenv(kernel_limit, "32", 1);
  const Device device = Device::open("opencl:");
  EXPECT_TRUE(
      refuses([&] { run(device, with_threads(256)); },
              "CL_KERNEL_WORK_GROUP_SIZE, 32, which the driver sets for this kernel. Generate it for a "
              "target whose max_threads is 32",
              ErrorKind::does_not_fit));
  EXPECT_EQ(run(device, with_threads(32)), sums);
  EXPECT_THAT(run_in_c(with_threads(256)),
              testing::ContainsRegex("^does not fit: .*CL_KERNEL_WORK_GROUP_SIZE, 32. .*max_threads"));
  EXPECT_EQ(run_in_c(with_threads(32)), "ran\n");
}

}  // namespace
}  // namespace ckw::test
