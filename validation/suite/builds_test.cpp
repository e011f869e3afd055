// Builds through the cache and in parallel, and the runtime under faults and long use.
#include <gmock/gmock.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <thread>

#include "ckw/writer.h"
#include "runtime/cache/store.h"
#include "support/caches.h"

namespace ckw::test {
namespace {

using testing::ElementsAre;

using Builds = WithCache;
INSTANTIATE_TEST_SUITE_P(, Builds, each_back_end(), device_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Builds);

/// x += step
Kernel add(const Target& target, int step) {
  KernelWriter w("add", target);
  const Tensor x = w.inout("x", {i32, {"n"}});
  const Span i = w.grid(x.dim(0), 32);
  w.store(x, {i}, w.load(x, {i}) + step);
  return w.finish();
}

Kernel broken(const Target& target) {
  Kernel kernel = add(target, 1);
  kernel.source += "\n#error planted\n";
  return kernel;
}

int step_of(const Device& device, const Program& program) {
  const TensorView x = device.tensor(i32, {1}, std::vector{0});
  program.launch({x});
  return x.download<int>()[0];
}

int step_of(const Device& device, const Kernel& kernel) { return step_of(device, device.build(kernel)); }

std::pair<std::int64_t, std::int64_t> hits_and_misses(const Device& device) {
  const CacheStatus status = device.cache().status();
  return {status.hits, status.misses};
}

/// Of the heap, and 4096 for each open file.
std::int64_t bytes_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  const std::int64_t files = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd) + (4096 * files);
}

TEST_P(Builds, ShareADeviceAndItsCacheBetweenThreads) {
  for (const bool cold : {true, false}) {
    const Device shared = reopen();
    const auto build_both = [&](int step) {
      const std::vector<Program> programs = shared.build({add(target(), step), add(target(), 3 - step)});
      EXPECT_EQ(step_of(shared, programs[0]), step);
      EXPECT_EQ(step_of(shared, programs[1]), 3 - step);
      EXPECT_EQ(shared.cache().status().problem, "");
    };
    {
      std::array<std::jthread, 4> threads;
      for (int t = 0; t < std::ssize(threads); ++t) threads[t] = std::jthread(build_both, 1 + (t % 2));
    }
    EXPECT_EQ(shared.cache().status().binaries, 2);
    EXPECT_EQ(shared.cache().status().misses > 0, cold);
  }
}

TEST_P(Builds, ComeFromTheCacheUntilTheSourceOrTheOptionsChange) {
  EXPECT_EQ(step_of(reopen(), add(target(), 1)), 1);
  const Device warm = reopen();
  EXPECT_EQ(step_of(warm, add(target(), 1)), 1);
  EXPECT_THAT(hits_and_misses(warm), testing::Pair(1, 0));
  EXPECT_EQ(step_of(warm, add(target(), 2)), 2);
  Kernel relaxed = add(target(), 1);
  relaxed.build_options.emplace_back(target().language == Language::cuda ? "--use_fast_math"
                                                                         : "-cl-mad-enable");
  EXPECT_EQ(step_of(warm, relaxed), 1);
  EXPECT_THAT(hits_and_misses(warm), testing::Pair(1, 2));

  const Device updated = reopen();
  updated.backend().compiler += " and a patch";
  EXPECT_EQ(step_of(updated, add(target(), 1)), 1);
  EXPECT_THAT(hits_and_misses(updated), testing::Pair(0, 1));
}

TEST_P(Builds, ReplaceABinaryThatTheDriverRefusesAndNeedNoFolder) {
  const Device own = reopen();
  EXPECT_EQ(step_of(own, add(target(), 1)), 1);
  const std::string file = folder.path() + "/cache/binaries-1.sqlite";
  const std::string key = backend::Database(file, true).query("SELECT key FROM binaries").at(0).at(0);
  own.cache().store().binaries.put(key, {.image = std::string(256, 'x')});
  EXPECT_EQ(step_of(own, add(target(), 1)), 1);
  EXPECT_GT(own.cache().status().binary_bytes, 256);

  own.set_cache(Cache({.folder = file + "/not a folder"}));
  EXPECT_EQ(step_of(own, add(target(), 1)), 1);
  EXPECT_THAT(own.cache().status().problem, testing::HasSubstr("not a folder"));
}

TEST_P(Builds, OfManyKernelsMakeEachOnceAndSurviveAFailure) {
  const Device own = reopen();
  std::vector<Kernel> kernels{add(target(), 1), add(target(), 2), add(target(), 1)};
  // The same source with another launch.
  kernels[2].groups = HostExpr::constant(0);
  std::vector<std::pair<int, int>> reports;
  std::vector<int> steps;
  for (const Program& program :
       own.build(kernels, [&](int done, int total) { reports.emplace_back(done, total); }))
    steps.push_back(step_of(own, program));
  EXPECT_THAT(steps, ElementsAre(1, 2, 0));
  EXPECT_THAT(reports, ElementsAre(std::pair(1, 2), std::pair(2, 2)));
  EXPECT_THAT(hits_and_misses(own), testing::Pair(0, 2));

  EXPECT_THROW((void)own.build(kernels, [](int, int) { throw std::logic_error("enough"); }),
               std::logic_error);
  kernels.push_back(broken(target()));
  EXPECT_TRUE(refuses([&] { (void)own.build(kernels); }, "planted", ErrorKind::device));
  EXPECT_EQ(own.cache().status().binaries, 2);
  EXPECT_EQ(step_of(own, kernels[1]), 2);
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
  std::ranges::sort(growth);
  return growth[2] / (count / 10);
}

TEST_P(Builds, AndLaunchesLeakNothing) {
  const Device own = reopen();
  const Kernel kernel = add(target(), 1);
  const TensorView x = own.tensor(i32, {1}, std::vector{0});
  const auto cycle = [&] {
    own.build(kernel).launch({x});
    own.finish();
  };
  // PoCL itself keeps about 130 bytes of each program until its context goes.
  EXPECT_LT(leak_of(1000, cycle), target().cpu ? 256 : 16);

  const Program program = own.build(kernel);
  const auto hundred_launches = [&] {
    for (int i = 0; i < 100; ++i) program.launch({x});
    own.finish();
  };
  const int hundreds = simulated() ? 10 : 1000;
  EXPECT_LT(leak_of(hundreds, hundred_launches), 100);
  EXPECT_THAT(x.download<int>(), ElementsAre(1000 + (100 * hundreds)));
}

/// Takes the largest buffers until there is no room, with the host's memory limited for a device that uses
/// it.
bool works_on_after_running_out(const Device& device, const Kernel& kernel) {
  const Program program = device.build(kernel);
  if (step_of(device, program) != 1) return false;
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = (pages * getpagesize()) + device.info().max_buffer_bytes / 2;
  const rlimit limit{bytes, bytes};
  if (device.target().cpu) setrlimit(RLIMIT_AS, &limit);
  const auto exhaust = [&] {
    std::vector<Buffer> held;
    while (held.size() < 64) {
      held.push_back(device.allocate(device.info().max_buffer_bytes));
      program.launch({TensorView{held.back(), {i32, {1}}}});
      device.finish();
    }
  };
  return refuses(exhaust, "out of memory", ErrorKind::device) && step_of(device, program) == 1;
}

TEST_P(Builds, RunOnAfterTheDeviceIsOutOfMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // A sanitizer's malloc should fail as the plain one does.
  for (const char* name : {"ASAN_OPTIONS", "TSAN_OPTIONS"}) setenv(name, "allocator_may_return_null=1", 1);
  EXPECT_EXIT(_exit(works_on_after_running_out(device(), add(target(), 1)) ? 0 : 1),
              testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace ckw::test
