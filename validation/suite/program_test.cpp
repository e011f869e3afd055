// Building and launching: what the execution layer does with a kernel.
#include <array>
#include <thread>

#include "ckw/ckw.h"
#include "support/allocations.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using Programs = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Programs, every_device(), device_name);

/// y = x + k, for matrices of one size with any strides. All tests share it, so that it is compiled once.
Kernel add_constant(const Target& target) {
  TensorSpec matrix = TensorSpec::any(i32, 2);
  matrix.dims = {"m", "n"};
  KernelWriter w("add_constant", target);
  const Tensor x = w.input("x", matrix);
  const Tensor y = w.output("y", matrix);
  const Tile k = w.scalar("k", i32);
  const auto [rows, columns] = w.grid({y.dim(0), 4}, {y.dim(1), 8});
  w.store(y, {rows, columns}, w.load(x, {rows, columns}) + k);
  return w.finish();
}

TensorView one_to_six(const Device& device) {
  return device.tensor(i32, {2, 3}, std::array{1, 2, 3, 4, 5, 6});
}

TEST_P(Programs, BindEachLaunchAnewWithEitherIndexWidth) {
  for (const bool wide : {false, true}) {
    const Program program = build(add_constant(target()), {.wide = wide});
    for (const int m : {5, 0, 1, 5}) {
      const Array x = integers(i32, {m, 9}, -99, 99).placed({.strides = {-1, 7}, .offset = 3, .misalign = 1});
      Array y(i32, {m, 9}, {.strides = {10 + m, 1}, .offset = 1});
      run(program, {x, y, m});
      EXPECT_TRUE(equals(y, [&](std::int64_t i) { return x[i] + m; }));
    }
  }
}

TEST_P(Programs, RefuseBadArgumentsAndStayUsable) {
  const Program program = device().build(add_constant(target()));
  const TensorView x = one_to_six(device());
  const TensorView y = device().tensor(i32, {2, 3});
  const auto rejects = [&](std::initializer_list<LaunchArgument> arguments, const std::string& text,
                           Where where = Where::current()) {
    const auto launch = [&] { program.launch(arguments, where); };
    const testing::AssertionResult placed =
        refuses(launch, "program_test.cpp:" + std::to_string(where.line()));
    return placed ? refuses(launch, text) : placed;
  };
  const Device other = Device::open(GetParam().device, GetParam().libraries);
  EXPECT_TRUE(rejects({x, y}, "expected 3 arguments (x, y, k), but got 2"));
  EXPECT_TRUE(rejects({x, 1, 1}, "but got y = 1"));
  EXPECT_TRUE(rejects({x, y, x}, "expected a number"));
  EXPECT_TRUE(rejects({x, y, 0.5}, "k = 0.5"));
  EXPECT_TRUE(rejects({x, y, 1U << 31}, "k = 2147483648"));
  EXPECT_TRUE(rejects({TensorView{x.buffer, {f32, {2, 3}}}, y, 1}, "x = f32[2, 3]"));
  EXPECT_TRUE(
      rejects({TensorView{x.buffer, {i32, {3, 2}}}, y, 1}, "but it was given x = i32[3, 2]; y = i32[2, 3]"));
  EXPECT_TRUE(
      rejects({TensorView{x.buffer, {i32, {2, 3}, {12, 4}, 4}}, y, 1}, "outside its buffer of 24 bytes"));
  EXPECT_TRUE(rejects({TensorView{x.buffer, {i32, {2, 3}, {-12, 4}}}, y, 1}, "reaches bytes [-12, 12)"));
  EXPECT_TRUE(rejects({one_to_six(other), y, 1}, "belongs to another Device"));

  program.launch({x, y, 1});
  EXPECT_EQ(y.download<int>(), (std::vector{2, 3, 4, 5, 6, 7}));
}

TEST_P(Programs, RefuseHandlesThatWereMovedFrom) {
  Program program = device().build(add_constant(target()));
  TensorView x = one_to_six(device());
  const Program kept = std::move(program);
  const TensorView y = std::move(x);
  // NOLINTBEGIN(bugprone-use-after-move)
  EXPECT_TRUE(refuses([&] { program.launch({y, y, 1}); }, "Program was moved from"));
  EXPECT_TRUE(refuses([&] { kept.launch({x, y, 1}); }, "TensorView was moved from"));
  EXPECT_TRUE(refuses([&] { (void)x.download<int>(); }, "TensorView was moved from"));
  // NOLINTEND(bugprone-use-after-move)
  EXPECT_TRUE(refuses([&] { y.upload(std::array{1, 2}); }, "has 6 elements, but the host array has 2"));
}

TEST_P(Programs, WriteInPlaceOrBesideAnInputButNotAcrossIt) {
  const Program program = device().build(add_constant(target()));
  const TensorView x = one_to_six(device());
  const auto column = [&](int index) { return TensorView{x.buffer, {i32, {2, 1}, {12, 4}, 4 * index}}; };
  program.launch({x, x, 10});
  program.launch({column(0), column(1), 100});
  EXPECT_EQ(x.download<int>(), (std::vector{11, 111, 13, 14, 114, 16}));

  const TensorView transposed{x.buffer, {i32, {2, 3}, {4, 8}}};
  EXPECT_TRUE(refuses([&] { program.launch({x, transposed, 0}); }, "overlaps x"));
  const TensorView broadcast{device().allocate(8), {i32, {2, 3}, {4, 0}}};
  EXPECT_TRUE(refuses([&] { program.launch({x, broadcast, 0}); }, "must not overlap each other"));
}

TEST_P(Programs, SeeOverlapBetweenSlices) {
  const Program program = device().build(add_constant(target()));
  const std::int64_t step = std::max<std::int64_t>(device().info().slice_alignment, 16);
  const Buffer whole = device().allocate(3 * step);
  const TensorDesc row(i32, {1, step / 2});
  const auto launch = [&] {
    program.launch({TensorView{whole, row}, TensorView{whole.slice(step, 2 * step), row}, 0});
  };
  EXPECT_TRUE(refuses(launch, "overlaps x"));
}

TEST_P(Programs, AreSafeFromSeveralThreads) {
  if (GetParam().kind == Rig::Kind::oclgrind) GTEST_SKIP() << "Oclgrind's queues are not thread-safe";
  const Program program = device().build(add_constant(target()));
  const int launches = simulated() ? 20 : 1000;
  std::array<std::vector<int>, 8> results;
  {
    std::array<std::jthread, results.size()> threads;
    for (int t = 0; t < std::ssize(results); ++t) {
      threads[t] = std::jthread([&, t] {
        const TensorView own = device().tensor(i32, {1, t + 1}, std::vector(t + 1, 0));
        for (int i = 0; i < launches; ++i) program.launch({own, own, t + 1});
        results[t] = own.download<int>();
      });
    }
  }
  for (int t = 0; t < std::ssize(results); ++t) EXPECT_EQ(results[t], std::vector(t + 1, launches * (t + 1)));
}

TEST_P(Programs, LaunchWithoutAllocating) {
  if (simulated()) GTEST_SKIP() << "a simulator's own allocations would be counted";
  const Program program = device().build(add_constant(target()));
  const TensorView x = one_to_six(device());
  EXPECT_GT(count_allocations([&] { (void)one_to_six(device()); }), 0);
  EXPECT_EQ(count_allocations([&] { program.launch({x, x, 1}); }), 0);
  EXPECT_EQ(x.download<int>()[0], 2);
}

TEST_P(Programs, KeepWhatTheirLaunchesNeed) {
  const TensorView y = [&] {
    const Device brief = Device::open(GetParam().device, GetParam().libraries);
    TensorView result = brief.tensor(i32, {2, 3});
    brief.build(add_constant(target())).launch({one_to_six(brief), result, -1});
    return result;
  }();
  EXPECT_EQ(y.download<int>(), (std::vector{0, 1, 2, 3, 4, 5}));
}

TEST_P(Programs, AreTimedByEvents) {
  const Program program = device().build(add_constant(target()));
  const TensorView x = one_to_six(device());
  EXPECT_GT(device().time([&] { program.launch({x, x, 1}); }), 0);
  EXPECT_EQ(x.download<int>()[0], 2);
}

TEST_P(Programs, ExplainAFailedBuild) {
  const Kernel good = add_constant(target());
  const auto rejects = [&](const std::function<void(Kernel&)>& change, const char* text, ErrorKind kind) {
    Kernel kernel = good;
    change(kernel);
    return refuses([&] { (void)device().build(kernel); }, text, kind);
  };
  EXPECT_TRUE(rejects([](Kernel& k) { k.source += "#error planted\n"; }, "planted", ErrorKind::device));
  EXPECT_TRUE(rejects([](Kernel& k) { k.threads = 1 << 20; }, "max_threads", ErrorKind::does_not_fit));
  EXPECT_TRUE(
      rejects([](Kernel& k) { k.shared_bytes = 1 << 30; }, "max_shared_bytes", ErrorKind::does_not_fit));
  const Target foreign = Target::named(target().language == Language::cuda ? "opencl-gpu" : "cuda-sm80");
  EXPECT_TRUE(rejects([&](Kernel& k) { k.target = foreign; }, "cannot run on", ErrorKind::usage));
}

TEST_P(Programs, RunOnAnAdoptedQueueAndBuffer) {
  const TensorView x = one_to_six(device());
  {
    const bool is_cuda = target().language == Language::cuda;
    const Device guest = is_cuda ? cuda::adopt_stream(cuda::context_of(device()), cuda::stream_of(device()),
                                                      GetParam().libraries)
                                 : opencl::adopt_queue(opencl::queue_of(device()));
    const auto adopt = [&] {
      return is_cuda ? cuda::adopt_buffer(guest, cuda::address_of(x.buffer), x.buffer.size())
                     : opencl::adopt_buffer(guest, opencl::memory_of(x.buffer));
    };
    const Program program = guest.build(add_constant(target()));
    const TensorView borrowed{adopt(), x.desc};
    program.launch({borrowed, borrowed, 1});
    EXPECT_TRUE(refuses([&] { program.launch({borrowed, TensorView{adopt(), {i32, {2, 3}, {4, 8}}}, 1}); },
                        "overlaps"));
  }
  // The guest is gone, and has left the queue and the memory to their owner.
  EXPECT_EQ(x.download<int>(), (std::vector{2, 3, 4, 5, 6, 7}));
}

}  // namespace
}  // namespace ckw::test
