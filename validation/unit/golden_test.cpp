// Printed sources against those in validation/golden/, which shows a change to them in review.
// `CKW_UPDATE_GOLDEN=1 build/bin/ckw_unit --gtest_filter='Golden.*'` writes them anew.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <locale>
#include <sstream>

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

/// Numbers as German has them.
struct Commas : std::numpunct<char> {
 protected:
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

std::string source_with_numbers() {
  KernelWriter w("numbers", Target::named("opencl-gpu"));
  const Tensor y = w.inout("y", {f32, {8192}});
  w.store(y, {4096}, w.load(y, {0}) * 0.5);
  return w.finish().source;
}

TEST(Golden, TheLocaleChangesNothing) {
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Commas));
  const std::string source = source_with_numbers();
  std::locale::global(before);
  EXPECT_EQ(source, source_with_numbers());
  EXPECT_THAT(source, testing::HasSubstr("y[4096] = y[0] * 0.5f;"));
}

}  // namespace
}  // namespace ckw::test
