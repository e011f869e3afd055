// Running a plan. The tests share one graph, so that its kernels are compiled once.
#include <array>
#include <thread>

#include "ckw/runtime/native.h"
#include "graph/fixture.h"
#include "support/allocations.h"

#if CKW_HAS_OPENCL
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#endif
#if CKW_HAS_CUDA
#include "emulator/tests/gpu.h"
#endif

namespace ckw::graph::test {
namespace {

using ckw::test::count_allocations;

/// Two steps, with the arena between them.
Case two_layers() {
  Case c;
  const Value x = c.input(f32, {"n", 16});
  const Value gate = c.input(f32, {"n", 1});
  const Value hidden = relu(matmul(x, c.weights(f32, {16, 32})));
  c.output(matmul(hidden, c.weights(f32, {32, 8})) * gate);
  return c;
}

/// The tensors of one run of `two_layers`.
struct Job {
  Job(const Device& device, const Case& c, int n) : expected(c.outputs({{"n", n}})[0]) {
    for (const Estimate& input : c.inputs({{"n", n}})) {
      inputs.push_back(device.tensor(f32, input.dims));
      inputs.back().buffer.write(to_array(input).bytes());
    }
    outputs = {device.tensor(f32, expected.dims)};
    outputs[0].buffer.write(Array(f32, expected.dims).bytes());
  }

  void operator()(const Executable& executable) const { executable.run(inputs, outputs); }

  [[nodiscard]] testing::AssertionResult is_right() const {
    Array result(f32, expected.dims);
    outputs[0].buffer.read(result.bytes());
    return agrees(result, expected);
  }

  Estimate expected;
  std::vector<TensorView> inputs;
  std::vector<TensorView> outputs;
};

class Executables : public OnGraphs {
 public:
  Case c = two_layers();
};
INSTANTIATE_TEST_SUITE_P(, Executables, every_device(), device_name);

TEST_P(Executables, BuildEachKernelOnceForAllSizes) {
  std::vector<std::pair<int, int>> told;
  const auto progress = [&](int done, int total) { told.emplace_back(done, total); };
  const Executable executable = compile(c.graph, device(), {.target = target(), .progress = progress});
  const auto kernels = static_cast<int>(executable.plan().kernels.size());
  ASSERT_FALSE(told.empty());
  EXPECT_EQ(told.back(), std::pair(kernels, kernels));

  told.clear();
  c.sizes = {{{"n", 3}}, {{"n", 300}}, {{"n", 0}}, {{"n", 1}}, {{"n", 301}}, {{"n", 3}}};
  check(c, {executable});
  EXPECT_TRUE(told.empty());
}

// A build allocates, so this also shows that there is none.
TEST_P(Executables, RunWithoutAllocatingAtNewSizes) {
  if (simulated()) GTEST_SKIP() << "a simulator's own allocations would be counted";
  const Executable executable = compiled(c.graph);
  const std::array runs{Job(device(), c, 40), Job(device(), c, 7), Job(device(), c, 7), Job(device(), c, 41)};
  executable.reserve({{"n", 40}});
  for (const Job& run : runs) {
    const bool grows_arena = &run == &runs.back();
    EXPECT_EQ(count_allocations([&] { run(executable); }) > 0, grows_arena) << "run " << &run - runs.data();
    EXPECT_TRUE(run.is_right());
  }
}

TEST_P(Executables, MakeOutputsProfileAndOutliveTheGraph) {
  Job run(device(), c, 5);
  const Executable executable = compiled(std::exchange(c, Case()).graph);
  for (const PlanConstant& constant : executable.plan().constants)
    EXPECT_TRUE(constant.bytes.value_or(Bytes()).data.empty());
  const std::vector<double> seconds = executable.profile(run.inputs, run.outputs);
  EXPECT_TRUE(run.is_right());
  ASSERT_EQ(seconds.size(), 2U);
  EXPECT_GT(seconds[1], 0);
  run.outputs = executable(run.inputs);
  EXPECT_TRUE(run.is_right());
}

TEST_P(Executables, TakeTensorsInsideTheCallersBuffers) {
  const Job run(device(), c, 4);
  const Buffer all = device().allocate(1024);
  const TensorView x{all, TensorDesc(f32, {4, 16}).with_offset(16)};
  const TensorView y{all, TensorDesc(f32, {4, 8}).with_offset(528)};
  x.upload(run.inputs[0].download<float>());
  compiled(c.graph).run({x, run.inputs[1]}, {y});
  run.outputs[0].upload(y.download<float>());
  EXPECT_TRUE(run.is_right());
}

TEST_P(Executables, AreSafeFromSeveralThreads) {
  if (GetParam().kind == Rig::Kind::oclgrind) GTEST_SKIP() << "Oclgrind's queues are not thread-safe";
  const Executable executable = compiled(c.graph);
  const int rounds = simulated() ? 3 : 50;
  std::array<std::jthread, 4> threads;
  for (int t = 0; t < std::ssize(threads); ++t) {
    threads[t] = std::jthread([&, t] {
      // The sizes grow, and so does the arena.
      for (int round = 0; round < rounds; ++round) {
        const Job run(device(), c, 1 + t + (round / 2));
        run(executable);
        ASSERT_TRUE(run.is_right());
      }
    });
  }
}

TEST_P(Executables, RefuseBadArguments) {
  const Executable executable = compiled(c.graph);
  const Job run(device(), c, 4);
  const TensorView x = run.inputs[0];
  const TensorView gate = run.inputs[1];
  const TensorView y = run.outputs[0];
  const auto fails = [&](const std::vector<TensorView>& in, const std::vector<TensorView>& out,
                         const char* text) { return refuses([&] { executable.run(in, out); }, text); };
  EXPECT_TRUE(fails({x}, {y}, "2 inputs"));
  EXPECT_TRUE(fails({x, gate}, {}, "1 output"));
  EXPECT_TRUE(fails({device().tensor(f16, {4, 16}), gate}, {y}, "x0"));
  EXPECT_TRUE(fails({x.reshape({64}), gate}, {y}, "x0"));
  EXPECT_TRUE(fails({x.reshape({16, 4}).permute({1, 0}), gate}, {y}, "x0"));
  EXPECT_TRUE(fails({x, gate.slice(0, 0, 3)}, {y}, "x1"));
  EXPECT_TRUE(fails({x, gate}, {y.slice(0, 0, 3)}, "y0"));
  EXPECT_TRUE(fails({x, gate}, {{device().allocate(256), y.desc.with_offset(4)}}, "16"));
  EXPECT_TRUE(fails({x, gate}, {{device().allocate(64), y.desc}}, "buffer"));
  EXPECT_TRUE(fails({x, gate}, {{x.buffer, y.desc}}, "overlap"));
  const Device other = Device::open(GetParam().device, GetParam().libraries);
  EXPECT_TRUE(fails({x, gate}, {other.tensor(y.desc)}, "another Device"));
  EXPECT_TRUE(refuses([&] { executable.reserve({{"m", 1}}); }, "'m'"));
  run(executable);
  EXPECT_TRUE(run.is_right());
}

TEST_P(Executables, CheckWhatTheGraphRequires) {
  c.graph.require({"n", Requirement::Kind::at_most, 8, "a batch has at most 8 rows"});
  const Executable executable = compiled(c.graph);
  const Job good(device(), c, 8);
  const Job bad(device(), c, 9);
  for (int again = 0; again < 2; ++again)
    EXPECT_TRUE(refuses([&] { bad(executable); }, "a batch has at most 8 rows"));
  good(executable);
  EXPECT_TRUE(good.is_right());
}

#if CKW_HAS_OPENCL
TEST(Executable, WorksOnTheCallersOpenclQueue) {
  const Device pocl = Device::open("Portable Computing Language");
  const cl::Device hardware = cl::CommandQueue(opencl::queue_of(pocl), true).getInfo<CL_QUEUE_DEVICE>();
  const cl::Context context(hardware);
  const cl::CommandQueue queue(context, hardware);
  const Device device = opencl::adopt_queue(queue());
  const Case c = two_layers();
  const Executable executable = compile(c.graph, device);
  const Job run(device, c, 4);
  Array result(f32, {4, 8});
  const cl::Buffer memory(context, CL_MEM_READ_WRITE, result.bytes().size());

  // If the run waited for the queue, it would never return.
  cl::UserEvent gate(context);
  const std::vector<cl::Event> waits{gate};
  queue.enqueueBarrierWithWaitList(&waits);
  executable.run(run.inputs, std::array{TensorView{opencl::adopt_buffer(device, memory()), result.desc()}});
  gate.setStatus(CL_COMPLETE);
  queue.enqueueReadBuffer(memory, CL_TRUE, 0, result.bytes().size(), result.bytes().data());
  EXPECT_TRUE(agrees(result, run.expected));
}
#endif

#if CKW_HAS_CUDA
/// The caller's side: a stream of its own, which it captures.
class CudaGraphs : public Executables {
 protected:
  void SetUp() override {
    Executables::SetUp();
    if (IsSkipped()) return;
    const std::string& path = GetParam().libraries.driver;
    driver = dlopen(path.empty() ? "libcuda.so.1" : path.c_str(), RTLD_NOW);
    ASSERT_EQ(CKW_CALL(driver, cuCtxPushCurrent, cuda::context_of(device())), CUDA_SUCCESS);
    ASSERT_EQ(CKW_CALL(driver, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
  }

  void TearDown() override {
    if (stream != nullptr) {
      EXPECT_EQ(CKW_CALL(driver, cuStreamDestroy, stream), CUDA_SUCCESS);
      EXPECT_EQ(CKW_CALL(driver, cuCtxPopCurrent, nullptr), CUDA_SUCCESS);
    }
    Executables::TearDown();
  }

  [[nodiscard]] Device adopted() const {
    return cuda::adopt_stream(cuda::context_of(device()), stream, GetParam().libraries);
  }

  /// Null if the capture fails.
  [[nodiscard]] CUgraphExec capture(const std::function<void()>& work) const {
    EXPECT_EQ(CKW_CALL(driver, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    EXPECT_NO_THROW(work());
    CUgraph graph = nullptr;
    if (CKW_CALL(driver, cuStreamEndCapture, stream, &graph) != CUDA_SUCCESS) return nullptr;
    CUgraphExec instance = nullptr;
    EXPECT_EQ(CKW_CALL(driver, cuGraphInstantiate, &instance, graph, 0), CUDA_SUCCESS);
    EXPECT_EQ(CKW_CALL(driver, cuGraphDestroy, graph), CUDA_SUCCESS);
    return instance;
  }

  void* driver = nullptr;
  CUstream stream = nullptr;
};

std::vector<Rig> cuda_rigs() {
  std::vector<Rig> rigs = ckw::test::all_rigs();
  std::erase_if(rigs, [](const Rig& rig) { return !rig.device.starts_with("cuda"); });
  return rigs;
}
INSTANTIATE_TEST_SUITE_P(, CudaGraphs, testing::ValuesIn(cuda_rigs()), device_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CudaGraphs);

TEST_P(CudaGraphs, CaptureRunsOfTwoSizes) {
  const Device own = adopted();
  const Executable executable = compile(c.graph, own, {.target = target()});
  const std::array runs{Job(own, c, 3), Job(own, c, 20)};
  executable.reserve({{"n", 20}});
  CUgraphExec instance = capture([&] {
    for (const Job& run : runs) run(executable);
  });
  ASSERT_NE(instance, nullptr);
  EXPECT_FALSE(runs[0].is_right());

  // A run in between must not change what was captured.
  const Job between(own, c, 11);
  between(executable);
  EXPECT_EQ(CKW_CALL(driver, cuGraphLaunch, instance, stream), CUDA_SUCCESS);
  for (const Job& run : runs) EXPECT_TRUE(run.is_right());
  EXPECT_EQ(CKW_CALL(driver, cuGraphExecDestroy, instance), CUDA_SUCCESS);
}

TEST_P(CudaGraphs, CannotCaptureAllocationsCopiesOrWaits) {
  const Device own = adopted();
  const Executable executable = compile(c.graph, own, {.target = target()});
  const Job run(own, c, 20);
  const std::vector<std::function<void()>> unsafe{[&] { run(executable); }, [&] { (void)run.is_right(); },
                                                  [&] { own.finish(); }};
  for (const std::function<void()>& work : unsafe)
    EXPECT_EQ(capture([&] { EXPECT_TRUE(refuses(work, "CAPTURE", ErrorKind::device)); }), nullptr);
  run(executable);
  EXPECT_TRUE(run.is_right());
}
#endif

}  // namespace
}  // namespace ckw::graph::test
