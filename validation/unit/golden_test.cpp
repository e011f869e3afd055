// Printed sources against those in validation/golden/, which shows a change to them in review.
// `CKW_UPDATE_GOLDEN=1 build/bin/ckw_unit --gtest_filter='Golden.*'` writes them anew.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <locale>
#include <sstream>

#include "ckw/graph.h"
#include "ckw/offline.h"
#include "unit/samples.h"

namespace ckw::test {
namespace {

void expect_golden(const Kernel& kernel) {
  const char* extension = kernel.target.language == Language::cuda ? ".cu" : ".cl";
  const auto path =
      std::filesystem::path(CKW_GOLDEN_DIR) / (kernel.entry + "." + kernel.target.name + extension);
  if (std::getenv("CKW_UPDATE_GOLDEN") != nullptr) std::ofstream(path) << kernel.source;
  std::ostringstream golden;
  golden << std::ifstream(path).rdbuf();
  EXPECT_EQ(kernel.source, golden.str()) << "If this is meant, run again with CKW_UPDATE_GOLDEN=1.";
}

TEST(Golden, Sources) {
  expect_golden(add_exp(Target::named("opencl-gpu"), {f32, {Extent("n", 4)}}));
  expect_golden(add_exp(Target::named("cuda-sm80"), {f16, {"n"}}));
  expect_golden(softmax(Target::named("opencl-cpu"), 100));
  expect_golden(softmax(Target::named("cuda-sm80"), 1024));
  expect_golden(matmul(Target::named("opencl-gpu"), 1024));
  expect_golden(transposition(Target::named("cuda-sm80"), {"n", 32}));
}

/// German, for C and C++ alike, from the folder in which the build has compiled it.
class InGerman {
 public:
  InGerman() {
    setenv("LOCPATH", CKW_LOCALE_DIR, 1);
    std::locale::global(std::locale("de_DE"));
  }
  InGerman(const InGerman&) = delete;
  InGerman& operator=(const InGerman&) = delete;
  ~InGerman() {
    std::locale::global(std::locale::classic());
    unsetenv("LOCPATH");
  }
};

/// A kernel and a graph's kernels, as text. In that locale, the last byte of two names is a letter.
std::string sources_with_numbers(const Target& target) {
  KernelWriter w("numbers\xE4", target);
  const Tensor y = w.inout("y", {f32, {8192}});
  w.store(y, {4096}, w.load(y, {0}) * 0.5);
  w.store(w.output("z\xDF", {f64, {}}), {}, 1234.5e-40);
  std::string text = w.finish().source;

  const graph::Graph graph = offline::parse_graph(R"({"version": 1,
    "inputs": {"x": {"dtype": "f32", "shape": [4096, 1024]}},
    "nodes": [{"op": "mul", "in": ["x", 1234.5], "out": "h"}, {"op": "softmax", "in": ["h"], "out": "y"}],
    "outputs": ["y"]})");
  for (const Kernel& kernel : graph::plan(graph, target).kernels) text += kernel.source;
  return text + offline::print_graph(graph);
}

TEST(Golden, TheLocaleChangesNothing) {
  for (const std::string& name : Target::names()) {
    const std::string plain = sources_with_numbers(Target::named(name));
    EXPECT_THAT(plain, testing::AllOf(testing::HasSubstr("y[4096"), testing::HasSubstr(" * 0.5f;"),
                                      testing::HasSubstr("1234.5f")));
    const InGerman german;
    ASSERT_EQ(std::to_string(0.5), "0,500000");
    ASSERT_EQ((std::ostringstream() << 4096.5).str(), "4.096,5");
    EXPECT_EQ(sources_with_numbers(Target::named(name)), plain);
  }
}

}  // namespace
}  // namespace ckw::test
