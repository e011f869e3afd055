// The `ckw` command, run from a shell.
#include <fmt/format.h>

#include <numeric>

#include "scratch.h"

namespace ckw::test {
namespace {

const std::string ckw = "'" CKW_COMMAND "' ";

class Command : public InScratch {
 protected:
  Command() {
    write("affine.json", R"({"version": 1,
      "inputs": {"x": {"dtype": "f32", "shape": ["batch", 3]}, "weight": {"dtype": "f32", "shape": [3, 2]}},
      "constants": {"b": {"file": "data/b.npy"}},
      "nodes": [{"op": "matmul", "in": ["x", "weight"], "out": "h"}, {"op": "add", "in": ["h", "b"], "out": "y"}],
      "outputs": ["y"]})");
    fs::create_directory("data");
    save_floats("data/b.npy", {2}, {100, 200});
    save_floats("w.npy", {3, 2}, {1, 0, 0, 1, 1, 1});
    // NumPy's default type, for [[1, 2, 3], [4, 5, 6]].
    const std::vector<double> x{1, 2, 3, 4, 5, 6};
    write_npy("x.npy", TensorDesc(f64, {2, 3}), std::as_bytes(std::span(x)));
  }
};

TEST_F(Command, RunsAFileAndAGeneratedFolder) {
  const std::vector<float> expected{104, 205, 110, 211};
  ASSERT_TRUE(succeeds(ckw + "run --input x=x.npy -i weight=w.npy affine.json"));
  EXPECT_EQ(floats_of(read_npy("y.npy")), expected);
  ASSERT_TRUE(succeeds(ckw + "generate affine.json"));
  ASSERT_TRUE(succeeds(ckw + "run -i x=x.npy weight=w.npy affine -o a/b"));
  EXPECT_EQ(floats_of(read_npy("a/b/y.npy")), expected);

  save_floats("none.npy", {0, 3}, {});
  ASSERT_TRUE(succeeds(ckw + "run affine.json -i x=none.npy -i weight=w.npy --fixed --target opencl-gpu"));
  EXPECT_EQ(read_npy("y.npy").desc, TensorDesc(f32, {0, 2}));
}

TEST_F(Command, KeepsOddNamesInsideTheFolder) {
  const std::string long_name(300, 'n');
  write("g.json", fmt::format(R"({{"version": 1, "inputs": {{"a=ü": {{"dtype": "bf16", "shape": []}}}},
    "nodes": [{{"op": "mul", "in": ["a=ü", 2], "out": "../up"}}],
    "outputs": ["../up", {{"name": "..%2Fup", "from": "a=ü"}}, {{"name": "{}", "from": "a=ü"}}]}})",
                              long_name));
  save_floats("b=c.npy", {}, {1.5});
  ASSERT_TRUE(succeeds(ckw + "run g.json -i a=ü=b=c.npy -o out"));
  EXPECT_EQ(tree("out").size(), 3);
  EXPECT_FALSE(fs::exists("up.npy"));
  EXPECT_EQ(floats_of(read_npy("out/..%2Fup.npy")), std::vector<float>{3});
  EXPECT_EQ(floats_of(read_npy("out/..%252Fup.npy")), std::vector<float>{1.5});
}

TEST_F(Command, SavesAndTakesBlockedTensorsInTheirPhysicalOrder) {
  const std::string graph =
      R"({{"version": 1, "inputs": {{"x": {{"dtype": "f32", "shape": ["n", 3, 1, 2], "layout": "{}"}}}},
    "nodes": [{{"op": "reorder", "in": ["x"], "out": "y", "layout": "{}"}}], "outputs": ["y"]}})";
  write("block.json", fmt::format(fmt::runtime(graph), "nchw", "nChw4c"));
  write("unblock.json", fmt::format(fmt::runtime(graph), "nChw4c", "nhwc"));
  save_floats("plain.npy", {1, 3, 1, 2}, {1, 2, 3, 4, 5, 6});
  ASSERT_TRUE(succeeds(ckw + "run block.json -i plain.npy -o blocked"));
  EXPECT_EQ(read_npy("blocked/y.npy").desc, TensorDesc(f32, {1, 1, 1, 2, 4}));
  EXPECT_EQ(floats_of(read_npy("blocked/y.npy")), (std::vector<float>{1, 3, 5, 0, 2, 4, 6, 0}));
  for (const char* input : {"blocked/y.npy", "plain.npy"}) {
    ASSERT_TRUE(succeeds(ckw + "run unblock.json -i x=" + input));
    EXPECT_EQ(read_npy("y.npy").desc, TensorDesc(f32, {1, 1, 2, 3}));
    EXPECT_EQ(floats_of(read_npy("y.npy")), (std::vector<float>{1, 3, 5, 2, 4, 6}));
  }
}

TEST_F(Command, GeneratesAndExplainsWithoutOpeningADriver) {
  for (const char* arguments :
       {"generate affine.json -t cuda-sm80 --dim batch=4 --depfile deps --name mine -o out",
        "generate affine.json -t opencl-cpu -i x=x.npy", "explain affine.json -t opencl-gpu"}) {
    const Outcome outcome = shell("LD_DEBUG=files " + ckw + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.text;
    EXPECT_THAT(outcome.text, testing::Not(HasSubstr("dynamically loaded")));
  }
  EXPECT_THAT(shell("LD_DEBUG=files " + ckw + "devices").text, HasSubstr("dynamically loaded"));
  for (const char* folder : {"out", "affine"}) EXPECT_TRUE(offline::load_plan(folder).dims.empty());
  EXPECT_THAT(read("deps"), testing::ContainsRegex("ckw\\\\ test.*out/mine.c: .*affine.json .*data/b.npy"));
  EXPECT_THAT(shell(ckw + "explain out").text, HasSubstr("h = matmul, y = add"));
  EXPECT_THAT(shell(ckw + "explain affine.json --no-fuse").text, HasSubstr("Launches a run: 2"));
  EXPECT_THAT(shell(ckw + "explain affine.json --dot").text, testing::StartsWith("digraph"));
}

TEST_F(Command, Benches) {
  const Outcome json = shell(ckw + "bench affine.json --dim batch=5 --seconds 0.01 --json");
  EXPECT_THAT(json.text, testing::ContainsRegex(
                             "^\\{.*\"batch\": 5.*\"median_ms\": [0-9].*\"kernels\": 1,.*\"gflops\""));
  EXPECT_THAT(shell(ckw + "bench affine.json -i x=x.npy --seconds 0.01").text, HasSubstr("GFLOP/s"));
}

TEST_F(Command, TunesAndMovesTheResults) {
  write("product.json", R"({"version": 1,
    "inputs": {"a": {"dtype": "f32", "shape": ["m", 64]}, "b": {"dtype": "f32", "shape": [64, 64]}},
    "nodes": [{"op": "matmul", "in": ["a", "b"], "out": "c"}], "outputs": ["c"]})");
  // The budget includes building the graph, which takes long on a busy machine.
  const std::string tune =
      "CKW_CACHE_DIR=one " + ckw + "tune product.json --dim m=64 --export t.json --budget ";
  Outcome outcome = shell(tune + "2");
  if (outcome.text.starts_with("Nothing was tuned")) outcome = shell(tune + "10");
  EXPECT_THAT(outcome.text, HasSubstr("t.json: exported results: 1."));
  EXPECT_THAT(shell("CKW_CACHE_DIR=two " + ckw + "tune --merge t.json").text,
              HasSubstr("new or faster results: 1."));
}

TEST_F(Command, KeepsEarlierFilesOnAFullDisk) {
  // The drivers need files of their own, so the result is larger than any of those.
  constexpr int rows = 1 << 20;
  save_floats("many.npy", {rows, 3}, std::vector<float>(3 * rows));
  for (const char* name : {"y.npy", "t.json"}) write(name, "old");
  const auto before = tree(".");
  EXPECT_THAT(shell("ulimit -f 8000; " + ckw + "run affine.json -i x=many.npy -i weight=w.npy").text,
              HasSubstr("y.npy: cannot write it: File too large"));
  EXPECT_THAT(shell("ulimit -f 0; " + ckw + "tune --export t.json").text,
              HasSubstr("t.json: cannot write it: File too large"));
  EXPECT_TRUE(tree(".") == before);
}

TEST_F(Command, ExportsNothingButTheResultsToItsStandardOutput) {
  ASSERT_TRUE(succeeds(ckw + "tune --export plain.json"));
  for (const char* to : {"> t.json", "| cat > t.json"}) {
    EXPECT_TRUE(succeeds(ckw + "tune --export /dev/stdout " + to));
    EXPECT_EQ(read("t.json"), read("plain.json")) << to;
  }
}

TEST_F(Command, RunsAnOnnxModel) {
  if (CKW_HAS_ONNX == 0) GTEST_SKIP() << "ckw was built without ONNX";
  // Its input `shape` decides the shape of the output, so it becomes a constant.
  const std::string model = "/usr/share/libonnx-testdata/data/node/test_reshape_one_dim/model.onnx";
  std::vector<float> data(24);
  std::iota(data.begin(), data.end(), 0.0F);
  save_floats("data.npy", {2, 3, 4}, data);
  save_floats("shape.npy", {1}, {24});
  ASSERT_TRUE(succeeds(ckw + "run -i data=data.npy -i shape=shape.npy " + model));
  EXPECT_EQ(read_npy("reshaped.npy").desc, TensorDesc(f32, {24}));
  EXPECT_EQ(floats_of(read_npy("reshaped.npy")), data);
}

TEST_F(Command, ExplainsMistakesAndChangesNothing) {
  write("typo.json", replaced(read("affine.json"), "matmul", "matmal"));
  const auto before = tree(".");
  const std::vector<std::array<const char*, 2>> cases{
      {"", "Examples:"},
      {"genrate affine.json", "'genrate' is not known. Did you mean 'generate'?"},
      {"generate affine.json --traget x", "'--traget' is not known. Did you mean '--target'?"},
      {"generate", "FILE is required"},
      {"generate affine.json -t cuda-sm8", "there is no target 'cuda-sm8'. Did you mean 'cuda-sm80'?"},
      {"generate typo.json",
       "ckw: typo.json:4: nodes[0].op: there is no operator 'matmal'. Did you mean 'matmul'?"},
      {"generate missing.json", "missing.json: cannot open it: No such file or directory"},
      {"generate x.npy", "x.npy:1: it is not valid JSON"},
      {"generate affine.json --dim bach=2", "affine.json has no run-time dim 'bach'. Did you mean 'batch'?"},
      {"generate affine.json --dim batch=-2", "expected a name and a size"},
      {"run affine.json -i x=x.npy", "the input 'weight', f32[3, 2], needs a file"},
      {"run affine.json -i x=x.npy -i wieght=w.npy", "has no input 'wieght'. Did you mean 'weight'?"},
      {"run affine.json -i x=w.npy",
       "w.npy: the input 'x' has the shape [batch, 3], but the file has [3, 2]."},
      {"run affine.json -i x=x.npy --dim batch=3", "[batch = 3, 3], but the file has [2, 3]"},
      {"run affine.json -i x=typo.json", "typo.json: it is not a .npy file"},
      {"run data", "data/manifest.json: cannot open it"},
      {"bench affine.json", "the run-time dim 'batch' needs a size, as in --dim batch=8"},
      {"bench affine.json --dim batch=1 --device abacus", "no device matches \"abacus\""},
      {"tune", "tune needs a FILE, --export or --merge"},
      {"schema > /dev/full", "cannot write"},
  };
  for (const auto& [arguments, message] : cases) {
    const Outcome outcome = shell(ckw + arguments);
    EXPECT_THAT(outcome.status, testing::AnyOf(1, 2)) << arguments;
    EXPECT_THAT(outcome.text, HasSubstr(message)) << arguments;
  }
  EXPECT_THAT(shell("ulimit -f 8; " + ckw + "generate affine.json").text,
              HasSubstr("cannot write it: File too large"));
  EXPECT_EQ(tree("."), before);
}

}  // namespace
}  // namespace ckw::test
