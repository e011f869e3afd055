// Several devices of one process that build and run the same kernel at once.
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <functional>
#include <future>
#include <vector>

#include "ckw/writer.h"
#include "support/caches.h"
#include "support/scoped_variable.h"

namespace ckw::test {
namespace {

/// x += 1. The first group also waits for many steps of a generator, whose state goes to `noise`.
Kernel count_slowly(const Target& target, int threads) {
  KernelWriter w("count_slowly", target, {.threads = threads});
  const Tensor x = w.inout("x", {u32, {"n"}});

  const Tile i = w.grid_index(x.dim(0));
  const Tile before = w.load(x, {i});
  const Var state = w.var("state", before);
  w.if_(i == 0, [&] { w.for_(0, 10'000'000 / threads, [&](const Tile&) { state.set(state * state + 3); }); });
  w.store(w.output("noise", {u32, {"n"}}), {i}, state);
  w.store(x, {i}, before + 1);
  return w.finish();
}

/// The kernel on one device, with tensors of its own.
class Counter {
 public:
  Counter(const Device& device, const Kernel& kernel, int n)
      : x_(device.tensor(u32, {n}, std::vector(n, 0U))),
        noise_(device.tensor(u32, {n})),
        program_(device.build(kernel)) {}

  void launch() {
    program_.launch({x_, noise_});
    ++launches_;
  }

  void expect_every_launch_counted() const { EXPECT_THAT(x_.download<unsigned>(), testing::Each(launches_)); }

 private:
  TensorView x_;
  TensorView noise_;
  Program program_;
  unsigned launches_ = 0;
};

class Queues : public WithCache {
 protected:
  void SetUp() override {
    WithCache::SetUp();
    if (GetParam().kind == Rig::Kind::emulator)
      GTEST_SKIP() << "the emulator takes too long over the slow kernel";
  }

  /// In a new process, where PoCL has compiled nothing yet and has a worker for each queue.
  void expect_to_survive(const std::function<void()>& work) const {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const ScopedVariable workers("POCL_MAX_PTHREAD_COUNT", "4");
    const ScopedVariable cold("POCL_CACHE_DIR", folder.path() + "/pocl");
    EXPECT_EXIT((work(), _exit(HasFailure() ? 1 : 0)), testing::ExitedWithCode(0), "");
  }
};
INSTANTIATE_TEST_SUITE_P(, Queues, each_back_end(), device_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Queues);

TEST_P(Queues, OfTwoThreadsFillACacheAndRunTheKernel) {
  expect_to_survive([&] {
    const Device without_cache = reopen();
    without_cache.set_cache(Cache({.folder = ""}));
    // With one thread, the two builds would differ in their source.
    for (const int threads : {32, 64, 96}) {
      const Kernel kernel = count_slowly(target(), threads);
      Counter busy(without_cache, kernel, 1);
      const auto launch = [&] {
        busy.launch();
        busy.launch();
        busy.expect_every_launch_counted();
      };
      launch();
      std::future<Counter> building =
          std::async(std::launch::async, [&] { return Counter(reopen(), kernel, 1); });
      while (building.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) launch();
      Counter later = building.get();
      later.launch();
      later.expect_every_launch_counted();
    }
  });
}

TEST_P(Queues, RunOneKernelAtOnceOnGrowingGrids) {
  expect_to_survive([&] {
    const Kernel kernel = count_slowly(target(), target().cpu ? 1 : 32);
    const std::array devices{reopen(), reopen(), reopen(), reopen()};
    int n = 0;
    for (int round = 0; round < 12; ++round) {
      std::vector<Counter> counters;
      counters.reserve(devices.size());
      for (const Device& device : devices) counters.emplace_back(device, kernel, ++n);
      for (Counter& counter : counters) counter.launch();
      for (const Counter& counter : counters) counter.expect_every_launch_counted();
    }
  });
}

}  // namespace
}  // namespace ckw::test
