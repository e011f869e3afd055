// The runtime in long use, and when memory runs out. CKW_LONG_RUN asks for 1,000 real compiles.
#include <gmock/gmock.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "ckw/runtime/executable.h"
#include "suite/adding.h"
#include "support/caches.h"
#include "support/outer_sum.h"

namespace ckw::test {
namespace {

using testing::ElementsAre;

using Leaks = WithCache;
INSTANTIATE_TEST_SUITE_P(, Leaks, each_back_end(), device_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Leaks);

bool is_long_run() { return std::getenv("CKW_LONG_RUN") != nullptr; }

/// Of the heap, and 4096 for each open file.
std::int64_t bytes_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  const std::int64_t files = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd) + (4096 * files);
}

/// The bytes that each of `count` calls leaves behind. The allocator's own caches fill up at first, where a
/// leak shows in every tenth of the calls.
std::int64_t leak_of(int count, const std::function<void()>& action) {
  std::array<std::int64_t, 10> growth{};
  for (std::int64_t& bytes : growth) {
    const std::int64_t before = bytes_in_use();
    for (int i = 0; i < count / 10; ++i) action();
    bytes = bytes_in_use() - before;
  }
  if (is_long_run())
    std::cout << "Bytes kept by each tenth of " << count << " calls: " << testing::PrintToString(growth)
              << "\n";
  std::ranges::sort(growth);
  return growth[2] / (count / 10);
}

TEST_P(Leaks, NoneFromWritingAndLoadingKernels) {
  const Device own = reopen();
  const auto cycle = [&] { EXPECT_EQ(step_of(own, add_step(target(), 1)), 1); };
  // PoCL itself keeps about 130 bytes of each program until its context goes.
  EXPECT_LT(leak_of(1000, cycle), target().cpu ? 256 : 16);
  EXPECT_EQ(own.cache().status().hits, 999);
}

TEST_P(Leaks, NoneFromCompilingKernels) {
  const Device own = reopen();
  int step = 0;
  const auto compile_new = [&] {
    ++step;
    EXPECT_EQ(step_of(own, add_step(target(), step)), step);
  };
  // PoCL keeps about 8 kB for each source that it has not seen before.
  const int fresh = is_long_run() ? 1000 : 10;
  EXPECT_LT(leak_of(fresh, compile_new), 64 << 10);

  // ckw takes the same steps here, while the driver finds the source in its own cache.
  const auto compile_again = [&] {
    own.cache().clear_binaries();
    EXPECT_EQ(step_of(own, add_step(target(), 1)), 1);
  };
  // So few calls leave the allocator some noise, but far less than a program or a binary.
  constexpr int repeats = 50;
  EXPECT_LT(leak_of(repeats, compile_again), target().cpu ? 4096 : 128);
  EXPECT_EQ(own.cache().status().misses, fresh + repeats);
}

TEST_P(Leaks, NoneFromLaunches) {
  const Program program = device().build(add_step(target(), 1));
  const TensorView x = device().tensor(i32, {1}, std::vector{0});
  const auto hundred_launches = [&] {
    for (int i = 0; i < 100; ++i) program.launch({x});
    device().finish();
  };
  constexpr int hundreds = 1000;
  EXPECT_LT(leak_of(hundreds, hundred_launches), 100);
  EXPECT_THAT(x.download<int>(), ElementsAre(100 * hundreds));
}

using OutOfMemory = OnDevice;
INSTANTIATE_TEST_SUITE_P(, OutOfMemory, each_back_end(), device_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OutOfMemory);

/// For a device that uses the host's memory.
void leave_room_for(std::int64_t bytes) {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t most = (pages * getpagesize()) + bytes;
  const rlimit limit{most, most};
  setrlimit(RLIMIT_AS, &limit);
}

/// Ends the process, with 0 if all holds.
[[noreturn]] void run_out_and_go_on(const Device& device, const Target& target) {
  const auto require = [](const testing::AssertionResult& holds) {
    if (holds) return;
    std::cerr << holds.message();
    _exit(1);
  };
  const Program program = device.build(add_step(target, 1));
  const graph::Executable sums(device, outer_sum(target));
  const TensorView earlier = device.tensor(f32, {3}, std::vector{1, 2, 3});
  const auto works = [&] {
    return testing::AssertionResult(step_of(device, program) == 1 &&
                                    earlier.download<int>() == std::vector{1, 2, 3} &&
                                    sums({earlier})[0].download<int>() == std::vector{6, 12, 18})
           << "a result is wrong";
  };
  require(works());

  const std::int64_t largest = device.info().max_buffer_bytes;
  if (target.cpu) leave_room_for(largest / 2);
  std::vector<Buffer> held;
  const auto exhaust = [&] {
    while (held.size() < 64) {
      held.push_back(device.allocate(largest / 2));
      program.launch({TensorView{held.back(), {i32, {1}}}});
      device.finish();
    }
  };
  require(refuses(exhaust, "out of memory", ErrorKind::device));
  const auto reserve = [&] {
    sums.reserve({{"n", static_cast<std::int64_t>(std::sqrt(static_cast<double>(largest) / 5))}});
  };
  require(refuses(reserve, "intermediate tensors need an arena", ErrorKind::device));
  require(refuses(reserve, "out of memory", ErrorKind::device));
  held.clear();
  require(works());
  _exit(0);
}

TEST_P(OutOfMemory, LeavesBuffersProgramsAndGraphsAsTheyWere) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // A sanitizer's malloc should fail as the plain one does.
  for (const char* name : {"ASAN_OPTIONS", "TSAN_OPTIONS"}) setenv(name, "allocator_may_return_null=1", 1);
  EXPECT_EXIT(run_out_and_go_on(device(), target()), testing::ExitedWithCode(0), "");
}

TEST_P(OutOfMemory, ARunWhoseArenaIsPastTheLargestBufferWritesNothing) {
  const graph::Executable sums(device(), outer_sum(target()));
  constexpr int n = 1 << 19;
  const std::vector<int> ones(n, 1);
  const TensorView x = device().tensor(f32, {n}, ones), y = device().tensor(f32, {n, 1}, ones);
  for (const char* text : {"need an arena of 1099511627776 bytes", "max_buffer_bytes", "smaller inputs"})
    EXPECT_TRUE(refuses([&] { sums.run({x}, {y}); }, text, ErrorKind::device));
  EXPECT_TRUE(y.download<int>() == ones);
  EXPECT_THAT(sums({x.slice(0, 0, 3)})[0].download<int>(), ElementsAre(3, 3, 3));
}

}  // namespace
}  // namespace ckw::test
