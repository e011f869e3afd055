// The fixture of the suite that runs on every device:
//
//   using Copy = OnDevice;
//   INSTANTIATE_TEST_SUITE_P(, Copy, every_device(), device_name);
//
//   TEST_P(Copy, AnyLength) {
//     KernelWriter w("copy", target());
//     ...
//     const Program copy = build(w.finish());
//     for (const int n : {0, 1, 1000}) {
//       const Array x = uniform(f32, {n});
//       Array y(f32, {n});
//       run(copy, {x, y});
//       EXPECT_TRUE(equals(y, x));
//     }
//   }
//
// `ckw_suite --gtest_filter='Copy.*/pocl_cpu'` picks a device: pocl_cpu, pocl_gpu, emu_sm75, emu_sm80,
// emu_sm90a, or for real GPUs gpu_*. Under Oclgrind the devices are oclgrind_cpu and oclgrind_gpu, and a test
// whose name starts with `Large` is skipped. A test that fails saves its kernels' source and says where.
#pragma once

#include <gtest/gtest.h>

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ckw/runtime.h"
#include "support/array.h"
#include "support/refusal.h"

namespace ckw::test {

/// A device, and the target whose code it runs.
struct Rig {
  enum class Kind : std::uint8_t { pocl, oclgrind, emulator, gpu };

  std::string name;
  Kind kind = Kind::pocl;
  /// For `Device::open`.
  std::string device{};
  CudaLibraries libraries{};
  /// Empty for the device's own.
  std::string target{};
  /// Why this build cannot run it, if it cannot.
  std::string missing{};
};

void PrintTo(const Rig& rig, std::ostream* out);
[[nodiscard]] const std::vector<Rig>& all_rigs();
[[nodiscard]] inline auto every_device() { return testing::ValuesIn(all_rigs()); }
[[nodiscard]] std::string device_name(const testing::TestParamInfo<Rig>& info);

struct BuildOptions {
  /// Runs the form with 64-bit indices, however small the tensors.
  bool wide = false;
  /// For a CUDA kernel that needs a stack frame, as the slow paths of sin and tan do.
  bool allow_stack = false;
  bool allow_spills = false;
};

/// An array or a number. Only an array that is not const can be written.
struct Passed {
  Passed(Array& value) : array(&value), writable(&value) {}
  Passed(const Array& value) : array(&value) {}
  template <std::convertible_to<Number> T>
  Passed(T value) : scalar(value) {}

  const Array* array = nullptr;
  Array* writable = nullptr;
  Number scalar{};
};

class OnDevice : public testing::TestWithParam<Rig> {
 public:
  OnDevice();
  ~OnDevice() override;

  [[nodiscard]] const Device& device() const;
  [[nodiscard]] const Target& target() const;
  /// Whether the device is Oclgrind or the emulator, which take long over large sizes.
  [[nodiscard]] static bool simulated();

  /// Fails the test on a compiler's warning. A CUDA kernel also goes through the real NVRTC, and fails the
  /// test on spills, a stack frame or a C75xx line.
  Program build(Kernel kernel, const BuildOptions& options = {}, Where where = Where::current());

  /// Uploads each array between guards, launches, and downloads what the kernel writes. It fails the test if
  /// a guard, a gap or an input has changed, or if an output's padding is not zero. An array that is passed
  /// twice is one buffer.
  void run(const Program& program, const std::vector<Passed>& arguments,
           Where where = Where::current()) const;
  void run(Kernel kernel, const std::vector<Passed>& arguments, Where where = Where::current());

  // Random arrays. The seed is the test's name, so every device sees the same data.

  /// From `low` to `high`; whole numbers for an integer dtype.
  [[nodiscard]] Array uniform(DType dtype, const Dims& dims, double low = -1, double high = 1);
  /// Whole numbers from `low` to `high` in any dtype. Their float sums are exact in any order.
  [[nodiscard]] Array integers(DType dtype, const Dims& dims, std::int64_t low, std::int64_t high);
  /// Any value of the dtype, NaN and infinities included.
  [[nodiscard]] Array any_values(DType dtype, const Dims& dims);

  /// What Oclgrind has reported since the last call. Whatever is left at the end fails the test.
  [[nodiscard]] std::string take_oclgrind_log();

 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ckw::test
