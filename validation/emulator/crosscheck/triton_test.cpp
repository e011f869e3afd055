// The descriptors in Triton's PTX must find each element where the emulator's TMA puts it.

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <sstream>

#include "src/layouts.h"

namespace emu {
namespace {

// A line from triton_descriptors.py.
void check(const std::string& line) {
  std::istringstream words(line);
  uint64_t bits = 0;
  bool mn_major = false;
  uint32_t extent = 0;
  uint32_t first_k = 0;
  uint32_t swizzle = 0;
  uint32_t box_row = 0;
  ASSERT_TRUE(words >> bits >> mn_major >> extent >> first_k >> swizzle >> box_row) << line;
  const std::vector<uint32_t> boxes(std::istream_iterator<uint32_t>(words), {});
  for (uint32_t mn = 0; mn < extent; ++mn) {
    for (uint32_t k = 0; k < 16; ++k) {
      const uint32_t inner = mn_major ? mn : first_k + k;
      const uint32_t outer = mn_major ? first_k + k : mn;
      const uint32_t dense = boxes.at(inner / box_row) + 2 * (outer * box_row + inner % box_row);
      ASSERT_EQ(Descriptor(bits).address(mn, k, 2, mn_major), swizzled(dense, swizzle)) << line;
    }
  }
}

TEST(Triton, DescriptorsFindWhatTmaWrote) {
  if (std::string_view(CKW_TRITON_DESCRIPTORS).empty()) GTEST_SKIP() << "CKW_TRITON_PYTHON is not set";
  std::ifstream file(CKW_TRITON_DESCRIPTORS);
  int lines = 0;
  for (std::string line; std::getline(file, line); ++lines) check(line);
  EXPECT_EQ(lines, 60);
}

}  // namespace
}  // namespace emu
