// The stand-ins for the driver and NVRTC refuse what the real ones do.

#include <thread>

#include "emulated.h"

namespace probes {
namespace {

using testing::HasSubstr;

TEST(Compiler, RefusesBadAssembly) {
  const auto log = [](const std::string& body) { return fault_of(small_job(body)); };
  EXPECT_THAT(log(R"(asm("frobnicate.b32 %0;" : "=r"(out[t]));)"),
              testing::ContainsRegex(R"(kernel.cu\([0-9]+\): error: frobnicate.b32: .*does not know)"));
  EXPECT_THAT(log(R"(asm("mov.odd.b32 %0, 1;" : "=r"(out[t]));)"), HasSubstr("does not know .odd"));
  EXPECT_THAT(log(R"(asm("mov.b32 %1, %0;" : "=r"(out[t]) : "r"(t));)"), HasSubstr("is not an output"));
  EXPECT_THAT(log(R"(asm("mov.b32 %0, %1;" : "=r"(out[t]));)"), HasSubstr("no operand %1"));
  EXPECT_THAT(log(R"(asm("mov.b32 %0, %1;" : "=r"(out[t]) : "l"(in));)"), HasSubstr("has 64 bits, not 32"));
  EXPECT_THAT(log(R"(asm("mov.b32 %0, %1;" : "=r"(out[t]) : "r"(in));)"),
              HasSubstr("does not fit constraint r"));
  EXPECT_THAT(log(R"(asm("mov.b32 %0, %1;" : "=r"(out[t]) : "f"(t));)"),
              HasSubstr("does not fit constraint f"));
  EXPECT_THAT(log(R"(asm("mov.b32 %0, %1;" : "=r"(out[t]) : "n"(t));)"), HasSubstr("constant expression"));
  EXPECT_THAT(log("__shared__ int fixed[4];"), HasSubstr("only the dynamic shared array"));
  EXPECT_THAT(log("undeclared();"), HasSubstr("undeclared"));
}

TEST(Compiler, LeavesCommentsAndStringsAlone) {
  testing::internal::CaptureStdout();
  emulate(small_job("// asm(\n/* __shared__ */ if (t == 3) printf(\"asm(\\\"%d\\n\", t);"));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "asm(\"3\n");
}

TEST(Driver, ChecksLaunchLimits) {
  EXPECT_THAT(fault_of(small_job("", 1025)), HasSubstr("takes 1 to 1024 threads"));
  Job job = fma_gemm(64).job;
  job.threads = 257;
  EXPECT_THAT(fault_of(job), HasSubstr("takes 1 to 256 threads"));

  job = small_job("");
  job.blocks = 0;
  EXPECT_THAT(fault_of(job), HasSubstr("a grid must have"));
  job.blocks = 1;
  for (const auto& [capability, limit] : {std::pair{75, 65536}, {80, 166912}, {90, 232448}}) {
    job.capability = capability;
    job.shared_bytes = limit;
    EXPECT_EQ(fault_of(job), "no fault");
    ++job.shared_bytes;
    EXPECT_THAT(fault_of(job), HasSubstr("a block can have"));
  }
  job.opts_in = false;
  job.shared_bytes = 49152;
  EXPECT_EQ(fault_of(job), "no fault");
  ++job.shared_bytes;
  EXPECT_THAT(fault_of(job), HasSubstr("opted in"));
}

TEST(Driver, ChecksContextsAndImages) {
  const Gpu gpu = emulated(80);
  CUdeviceptr address = 0;
  std::thread([&] { EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_INVALID_CONTEXT); }).join();
  EXPECT_EQ(cuMemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
  ASSERT_EQ(cuMemAlloc(&address, 4), CUDA_SUCCESS);
  EXPECT_EQ(cuMemcpyHtoDAsync(address, "1234", 5, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemFree(address), CUDA_SUCCESS);
  EXPECT_EQ(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);

  CUmodule module = nullptr;
  EXPECT_EQ(cuModuleLoadData(&module, "junk"), CUDA_ERROR_INVALID_IMAGE);
  EXPECT_EQ(cuModuleLoadData(&module, compile(emulator(), "", 75).data()), CUDA_ERROR_NO_BINARY_FOR_GPU);
  ASSERT_EQ(cuModuleLoadData(&module, compile(emulator(), "", 80).data()), CUDA_SUCCESS);
  CUfunction function = nullptr;
  EXPECT_EQ(cuModuleGetFunction(&function, module, "absent"), CUDA_ERROR_NOT_FOUND);
  EXPECT_EQ(cuModuleUnload(module), CUDA_SUCCESS);
  EXPECT_EQ(cuModuleUnload(module), CUDA_ERROR_INVALID_HANDLE);
}

TEST(Driver, ChecksTensorMaps) {
  const auto with = [](auto change) {
    Job job = wgmma_gemm(64).job;
    change(std::get<TensorMap>(job.arguments.front()));
    return fault_of(job);
  };
  EXPECT_THAT(with([](TensorMap& map) { map.offset = 8; }), HasSubstr("globalAddress"));
  EXPECT_THAT(with([](TensorMap& map) { map.extents[1] = 0; }), HasSubstr("globalDim"));
  EXPECT_THAT(with([](TensorMap& map) { map.strides[0] = 136; }), HasSubstr("globalStrides"));
  EXPECT_THAT(with([](TensorMap& map) { map.box[1] = 257; }), HasSubstr("boxDim"));
  EXPECT_THAT(with([](TensorMap& map) { map.box[0] = 60; }), HasSubstr("multiple of 16 bytes"));
  EXPECT_THAT(with([](TensorMap& map) { map.box[0] = 128; }), HasSubstr("fit the swizzle"));
  EXPECT_THAT(with([](TensorMap& map) { map.strides[0] = 256; }), HasSubstr("out of bounds: TMA"));
}

}  // namespace
}  // namespace probes
