// Faults planted in kernels that are otherwise right. Each must be caught under every order of threads.

#include <cstdlib>

#include "emulated.h"

namespace probes {
namespace {

using testing::AllOf;
using testing::HasSubstr;

void expect_fault(const Job& job, const std::string& pattern) {
  for (const char* order : {"forward", "reverse", "warps", "random"}) {
    setenv("CKW_EMULATOR_ORDER", order, 1);
    EXPECT_THAT(fault_of(job), testing::ContainsRegex(pattern)) << order;
  }
  unsetenv("CKW_EMULATOR_ORDER");
}

TEST(Fault, NamesThreadLineAndAddressAndLeavesTheDeviceUsable) {
  const Gpu gpu = emulated(75);
  EXPECT_THAT(
      [&] { return gpu.run(small_job("out[t == 7 ? 256 : t] = 1;")); },
      testing::ThrowsMessage<std::runtime_error>(
          AllOf(HasSubstr("out of bounds: store of 4 bytes"),
                HasSubstr("offset 1024 of a global buffer of 1024 bytes"),
                HasSubstr("block 0 of kernel kernel, thread 7"), HasSubstr(": out[t == 7 ? 256 : t] = 1;"))));
  EXPECT_EQ(gpu.run(hand_over().job), hand_over().expected);
}

TEST(Fault, MissingBarrier) {
  expect_fault(fma_gemm(64, {{"__syncthreads();  // Filled.", ""}}).job, "^(race|uninitialised): load");
  expect_fault(fma_gemm(64, {{"__syncthreads();  // Used up.", ""}}).job,
               "^race: (load|store).*has no barrier after.*the other is thread");
  expect_fault(mma_gemm(128, {{"__syncthreads();", ""}}).job, "^(race|uninitialised): ldmatrix");
  expect_fault(hand_over({{"__syncwarp();", ""}}).job, "^(race|uninitialised): load");
  expect_fault(small_job("shared[t] = t; __syncwarp(); out[t] = shared[t ^ 32];", 64),
               "^(race|uninitialised): load");
  expect_fault(
      small_job(
          "shared[t] = t; __syncthreads(); out[t] = shared[0]; __syncwarp(); if (t == 0) shared[0] = 1;", 64),
      "^race: (store.*after a read|load.*after a write)");
  expect_fault(small_job("((char*)shared)[t / 2] = 1;"), "^race: store of 1 bytes");
  EXPECT_EQ(fault_of(small_job("((char*)shared)[t] = 1; __syncwarp(); out[t] = shared[t / 4];")), "no fault");
}

TEST(Fault, WrongWaitCount) {
  expect_fault(mma_gemm(128, {{"(stages - 2)", "(stages - 1)"}}).job,
               "^race: ldmatrix.*no wait has covered.*cp.async");
  // Without empty groups in the tail, the count no longer covers the last copy.
  expect_fault(
      mma_gemm(128, {{"asm volatile(\"cp.async.commit", "if (step < n / 64) asm volatile(\"cp.async.commit"}})
          .job,
      "^race: ldmatrix.*no wait has covered");
  expect_fault(wgmma_gemm(64, {{"aligned 0;", "aligned 1;"}}).job, "^race: an accumulator");
  expect_fault(wgmma_gemm(128, {{"wait_group.read 0", "wait_group.read 1"}}).job,
               "^race: store.*asynchronous read");
  expect_fault(wgmma_gemm(64, {{"wait_group.read 0", "wait_group.read 1"}}).job, "^race: the block ends");
}

TEST(Fault, EarlySlotReuse) {
  expect_fault(mma_gemm(256, {{"step % stages", "step % 2"}}).job, "^race: (cp.async|ldmatrix)");
  expect_fault(wgmma_gemm(192, {{"aligned 1;", "aligned 2;"}}).job, "^race: TMA write");
  expect_fault(wgmma_gemm(192, {{"wait(empty(turn), turn / 2 % 2 ^ 1);", ""}}).job,
               "^(race: TMA write|too many arrivals)");
}

TEST(Fault, WrongMbarrierUse) {
  expect_fault(wgmma_gemm(64, {{"expect(full(turn), slot_bytes)", "expect(full(turn), 8192)"}}).job,
               "^race: wgmma's read of B");
  expect_fault(wgmma_gemm(64, {{"wait(full(turn), turn / 2 % 2)", "wait(full(turn), 1)"}}).job,
               "^(race|uninitialised): wgmma");
  expect_fault(wgmma_gemm(64, {{"threadIdx.x < 4", "threadIdx.x < 2"}}).job, "finds no mbarrier");
}

TEST(Fault, Misalignment) {
  expect_fault(fma_gemm(64, {{"(const Four*)(a + ", "(const Four*)(a + (t == 5) + "}}).job,
               "^misaligned: load of 16 bytes");
  expect_fault(fma_gemm(64, {{"float* to = c + ", "float* to = c + (t == 5) + "}}).job,
               "^misaligned: store of 16 bytes");
  expect_fault(small_job("*(Chunk*)(shared + 4 * t + 2) = Chunk{};"), "^misaligned: store.*shared memory");
  expect_fault(mma_gemm(64, {{"i % 8 * 8;", "i % 8 * 4;"}}).job, "^misaligned: cp.async");
  expect_fault(wgmma_gemm(64, {{"load(slot(turn), a, k,", "load(slot(turn), a, k + 1,"}}).job,
               "^misaligned: a TMA box");
  expect_fault(wgmma_gemm(64, {{"slot(turn) + byte,", "slot(turn) + 128 + byte,"}}).job,
               "^misaligned: a wgmma operand");
}

TEST(Fault, OutOfBounds) {
  expect_fault(small_job("out[t] = in[t - 1];"), "^out of bounds: load.*offset -4 ");
  expect_fault(small_job("atomicAdd(out + 256, 1);"), "^out of bounds: atomic");
  expect_fault(small_job("shared[2017 + t] = 0;"), "^out of bounds: store.*offset 8192 of shared");
  expect_fault(small_job("shared[t - 1] = 0;"), "^out of bounds: store.*offset -4 of shared");
  expect_fault(small_job("*(int*)(size_t)in[0] = 0;"), "near no allocation");
  expect_fault(mma_gemm(64, {{"step < n / 64; i", "step <= n / 64; i"}}).job, "^out of bounds: cp.async");
}

TEST(Fault, UninitialisedSharedMemory) {
  Job job = small_job("if (blockIdx.x == 0) shared[t] = 1; out[t] = shared[t];");
  job.blocks = 2;
  expect_fault(job, "^uninitialised: load.*in block 1");
}

TEST(Fault, WrongSwizzle) {
  expect_fault(wgmma_gemm(64, {{"1ull << 62", "2ull << 62"}}).job,
               "^wrong swizzle.* 64 bytes on data written with 128");
  // Where a kernel works out the addresses itself, only the result can tell.
  const Probe unswizzled =
      mma_gemm(64, {{"place(step, i / 8, i % 8)", "place(step, i / 8, i % 8 ^ i / 8 % 8)"}});
  EXPECT_NE(emulate(unswizzled.job), unswizzled.expected);
}

TEST(Fault, MissingFence) {
  expect_fault(wgmma_gemm(64, {{"fence_proxy();  // Staged.", ""}}).job, "^unfenced: TMA read");
  expect_fault(wgmma_gemm(64, {{"fence_proxy();  // Staged.", "if (t == 0) fence_proxy();"}}).job,
               "^unfenced: TMA read");
  expect_fault(wgmma_gemm(64, {{"wgmma.fence.sync.aligned;", ""}}).job, "^unfenced: no wgmma.fence");
  expect_fault(wgmma_gemm(64, {{"#pragma unroll\n      for (int byte = 0;",
                                "float* sum = sums; for (int byte = *sum = 0;"}})
                   .job,
               "^unfenced: no wgmma.fence");
  // The reader may fence instead, once the barrier has put it after the writes.
  const Probe late =
      wgmma_gemm(64, {{"fence_proxy();  // Staged.", ""}, {"if (t == 0) {", "if (t == 0) { fence_proxy();"}});
  EXPECT_EQ(emulate(late.job), late.expected);
}

TEST(Fault, Deadlock) {
  expect_fault(small_job("if (t < 48) __syncthreads();", 64),
               "^deadlock.*16 of the threads from 48 to 63 have exited");
  expect_fault(hand_over({{"\"bar.arrive 3", "\"bar.arrive 4"}}).job, "^deadlock.*wait for a named barrier");
  expect_fault(
      wgmma_gemm(64, {{"expect(full(turn), slot_bytes)", "expect(full(turn), slot_bytes + 16)"}}).job,
      "^deadlock.*lacks 0 of 1 arrivals and 16 bytes");

  const std::string trade = R"(if (t < 128) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
                               else asm volatile("setmaxnreg.inc.sync.aligned.u32 )";
  EXPECT_EQ(fault_of(small_job(trade + "232;\");", 384, 90)), "no fault");
  expect_fault(small_job(trade + "240;\");", 384, 90), "^deadlock.*give up registers");
}

TEST(Fault, Divergence) {
  expect_fault(small_job("if (t % 2) __syncthreads();\nelse __syncthreads();"), "^divergence");
  expect_fault(small_job("out[t] = __shfl_sync(0xffff, t, 0);"), "leaves out the calling lane");
  expect_fault(wgmma_gemm(64, {{"slot(turn) + byte,", "slot(turn) + byte + threadIdx.x / 127 * 16,"}}).job,
               "^divergence.*wgmma");
}

TEST(Fault, DivisionByZero) { expect_fault(small_job("out[t] = t / in[0];"), "^integer division by zero"); }

TEST(Schedule, ChangesBetweenBlocksAndAtBarriers) {
  Job job = small_job(R"(for (int turn = 0; turn < 2; ++turn) {
                           atomicCAS(out + blockIdx.x * 2 + turn, 0, t + 1);
                           __syncthreads();
                         })",
                      64);
  job.blocks = 2;
  const Bytes first_threads = emulate(job);
  EXPECT_NE(first_threads[0], first_threads[4]);
  EXPECT_NE(first_threads[0], first_threads[8]);
  EXPECT_EQ(emulate(job), first_threads);
}

}  // namespace
}  // namespace probes
