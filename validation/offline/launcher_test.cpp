// Generated C launchers, compiled with the programs in drivers/ and no part of ckw. OpenCL runs on PoCL, and
// CUDA in the emulator.
#include <fmt/format.h>

#include "ckw/ckw.h"
#include "scratch.h"

namespace ckw::test {
namespace {

using namespace offline;

constexpr std::string_view drivers = CKW_SOURCE_DIR "/validation/offline/drivers";
constexpr std::string_view strict = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror";

// NOLINTNEXTLINE(misc-multiple-inheritance): this is how GoogleTest gives a fixture a parameter.
class Launcher : public InScratch, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (target.language == Language::cuda && std::string_view(CKW_EMULATOR_PATH).empty())
      GTEST_SKIP() << "the emulator needs the CUDA Toolkit";
  }

  /// Builds it with the folder `out`, and runs it.
  static testing::AssertionResult passes(std::string_view driver, const Target& device) {
    const std::string libraries =
        device.language == Language::opencl
            ? "-lOpenCL"
            : fmt::format("-DSM={} -isystem '{}' '{}' '-Wl,-rpath,{}'", device.sm, CKW_CUDA_INCLUDE,
                          CKW_EMULATOR_PATH, fs::path(CKW_EMULATOR_PATH).parent_path().string());
    return succeeds(
        fmt::format("'{}' -std=c99 {} -fsanitize=undefined -fno-sanitize-recover=all -Iout '{}/{}' "
                    "out/model.c -o program {} && ./program",
                    CKW_CC, strict, drivers, driver, libraries));
  }

  const Target target = Target::named(GetParam());
};

INSTANTIATE_TEST_SUITE_P(, Launcher, testing::Values("opencl-cpu", "opencl-gpu", "cuda-sm80", "cuda-sm90a"),
                         [](const auto& given) { return replaced(given.param, "-", "_"); });

std::vector<Kernel> own_kernels(const Target& target) {
  KernelWriter affine("affine", target);
  {
    KernelWriter& w = affine;
    const Tensor x = w.input("context", TensorSpec::any(f32, 2)), y = w.output("y", TensorSpec::any(f32, 2));
    const Tile scale = w.scalar("float", f32), shift = w.scalar("шаг\n", i8), on = w.scalar("on", boolean);
    w.require(shift < 50, R"(the "shift" */ is small??/)");
    const auto [rows, columns] = w.grid({y.dim(0), 4}, {y.dim(1), 32});
    w.store(y, {rows, columns}, w.load(x, {rows, columns}) * scale + cast(shift, f32) * cast(on, f32));
  }
  KernelWriter stride_of("stride_of", target);
  {
    KernelWriter& w = stride_of;
    const Tensor x = w.input("x", TensorSpec::any(f32, 2)), y = w.output("y", {i64, {1}});
    w.store(y, {w.grid(y.dim(0))}, cast(x.stride(0), i64));
  }
  KernelWriter negate("negate", target);
  {
    KernelWriter& w = negate;
    const Tensor x = w.input("x", {.dtype = f32, .dims = {"h", {"w", 4}}, .storage = TensorStorage::image});
    const Tensor y = w.output("y", {f32, {"h", "w"}});
    const auto [rows, columns] = w.grid({y.dim(0), 4}, {y.dim(1), 8});
    w.store(y, {rows, columns}, -w.load(x, {rows, columns}));
  }
  return {affine.finish(), stride_of.finish(), negate.finish()};
}

TEST_P(Launcher, LaunchesOwnKernels) {
  generate("out", own_kernels(target));
  EXPECT_TRUE(passes("own_kernels.c", target));
}

TEST_P(Launcher, RunsAGraph) {
  const TwoLayers layers;
  const graph::Plan plan = graph::plan(layers.graph(), target);
  EXPECT_FALSE(plan.setup.empty());
  if (target.hopper) {
    EXPECT_TRUE(std::ranges::any_of(plan.kernels, [](const Kernel& kernel) {
      return kernel.shared_bytes > 48 * 1024 &&
             std::ranges::count(kernel.arguments, Argument::Kind::tensor_map, &Argument::kind) > 0;
    })) << "no kernel needs a tensor map and the opt-in for shared memory";
  }
  generate("out", plan);
  std::string damaged = read("out/constants.bin");
  damaged[damaged.size() / 2] ^= 1;
  write("damaged.bin", damaged);
  const std::vector<float> x = small_integers(200 * TwoLayers::inputs, 5);
  write("x.bin", {reinterpret_cast<const char*>(x.data()), x.size() * sizeof(float)});

  ASSERT_TRUE(passes("two_layers.c", target));
  for (const int rows : {0, 3, 200}) {
    const std::vector<float> first(x.begin(), x.begin() + rows * TwoLayers::inputs);
    EXPECT_EQ(floats_of(read(fmt::format("y{}.bin", rows))), layers.y(first));
    EXPECT_EQ(floats_of(read(fmt::format("totals{}.bin", rows))), layers.totals(first));
  }
  if (target.hopper) {
    EXPECT_THAT(passes("two_layers.c", Target::named("cuda-sm80")).message(),
                HasSubstr("cannot run on sm_80"));
  }
}

using LauncherText = InScratch;

TEST_F(LauncherText, CompilesAsCAndCppWhateverTheNames) {
  const graph::Graph g;
  const graph::Value a = g.input("int", f32, {"class", "*/ \\"}),
                     b = g.input("名前\n?\?/", f32, {"2 n", 1, 1});
  g.output("int", a + 1);
  g.output("scratch_bytes", b);
  g.output("NULL", g.constant(u8, {3}, std::vector{0, 200, 7}));
  generate("a", graph::plan(g, Target::named("opencl-cpu")), {.name = "3 string.h"});
  generate("b", graph::plan(g, Target::named("opencl-gpu")), {.name = "string"});
  write("main.cpp", R"(#include "model_3_string_h.h"
                       #include "model_string.h"
                       static_assert(!MODEL_STRING_NEEDS_CONSTANTS);
                       int main() { model_string_destroy(nullptr); model_3_string_h_destroy(nullptr); })");
  EXPECT_TRUE(
      succeeds(fmt::format("'{}' -O3 {} -Ia -Ib main.cpp a/*.c b/*.c -lOpenCL && ./a.out", CKW_CC, strict)));
}

TEST_F(LauncherText, CompilesAndLinksWithNvcc) {
  if (std::string_view(CKW_NVCC).empty()) GTEST_SKIP() << "nvcc is part of the CUDA Toolkit";
  const graph::Graph g;
  const graph::Value x = g.input("x", f16, {"rows", 128});
  g.output("y", matmul(x, g.input("w", f16, {128, 128})));
  generate("out", graph::plan(g, Target::named("cuda-sm90a")));
  write("main.c",
        "#include \"model.h\"\nint main(void) { model_context* c; return model_create(&c, 0, 0); }\n");
  const std::string nvcc = "'" CKW_NVCC "' -Iout main.c out/model.c -lcuda ";
  EXPECT_TRUE(succeeds(nvcc + "-lnvrtc"));
  EXPECT_TRUE(
      succeeds(nvcc + "-DCKW_PRECOMPILED --fmad=false -gencode=arch=compute_90a,code=sm_90a out/*.cu"));
}

}  // namespace
}  // namespace ckw::test
