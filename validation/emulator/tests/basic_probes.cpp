// Probes of conversions, built-in functions, barriers and cp.async.

#include <algorithm>
#include <bit>
#include <limits>

#include "probes.h"

namespace probes {
namespace {

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

struct Case {
  float a;
  uint32_t expected;
  float b = 0;
};

Probe scalar(const std::string& name, int capability, bool is_16_bits, const std::string& ptx,
             const std::vector<Case>& cases) {
  std::vector<float> input;
  std::vector<uint32_t> expected;
  for (const Case& each : cases) {
    input.insert(input.end(), {each.a, each.b});
    expected.push_back(each.expected);
  }
  const Changes changes = {{"$PTX", ptx},
                           {"$TYPE", is_16_bits ? "unsigned short" : "unsigned"},
                           {"$CONSTRAINT", is_16_bits ? "h" : "r"}};
  return {name,
          {.source = kernel_text("scalar", changes),
           .capability = capability,
           .threads = static_cast<unsigned>(cases.size()),
           .buffers = {to_bytes(input), Bytes(4 * cases.size())}},
          to_bytes(expected)};
}

void add_scalar_probes(std::vector<Probe>& probes) {
  const auto bits = [](uint32_t pattern) { return std::bit_cast<float>(pattern); };
  probes.insert(
      probes.end(),
      {
          scalar("cvt_f16", 75, true, "cvt.rn.f16.f32 %0, %1;",
                 {{1, 0x3c00},
                  {-0.0F, 0x8000},
                  {2049, 0x6800},
                  {2051, 0x6802},
                  {65519, 0x7bff},
                  {65520, 0x7c00},
                  {-inf, 0xfc00},
                  {nan, 0x7fff},
                  {0x1p-24F, 1},
                  {0x1p-25F, 0},
                  {0x1.8p-24F, 2}}),
          scalar("cvt_f16_towards_zero", 75, true, "cvt.rz.f16.f32 %0, %1;",
                 {{2051, 0x6801}, {-1e9F, 0xfbff}}),
          scalar("cvt_from_f16", 75, false,
                 "{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, high; }",
                 {{bits(0x3c000001), 0x3f800000},
                  {bits(0x00013c00), 0x33800000},
                  {bits(0xfc000000), 0xff800000}}),
          scalar("mov_pack", 75, false,
                 "{ .reg .b16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }",
                 {{1, 0x40003c00, 2}}),
          scalar("cvt_bf16", 80, true, "cvt.rn.bf16.f32 %0, %1;",
                 {{3.14F, 0x4049},
                  {257, 0x4380},
                  {259, 0x4382},
                  {bits(0x7f800001), 0x7fff},
                  {bits(0x7f7fffff), 0x7f80},
                  {bits(0x00018000), 2}}),
          scalar("cvt_f16x2", 80, false, "cvt.rn.f16x2.f32 %0, %1, %2;", {{1, 0x3c004000, 2}}),
          scalar("cvt_bf16x2", 80, false, "cvt.rn.bf16x2.f32 %0, %1, %2;", {{1, 0x3f804000, 2}}),
          scalar("cvt_tf32", 80, false, "cvt.rna.tf32.f32 %0, %1;",
                 {{1024.5F, 0x44802000}, {-1024.25F, 0xc4800000}}),
          scalar(
              "max_nan", 80, false, "max.NaN.f32 %0, %1, %2;",
              {{1, 0x40000000, 2}, {nan, 0x7fffffff, 1}, {1, 0x7fffffff, nan}, {-0.0F, 0, 0}, {0, 0, -0.0F}}),
          scalar("min_nan", 80, false, "min.NaN.f32 %0, %1, %2;",
                 {{1, 0x3f800000, 2}, {1, 0x7fffffff, nan}, {0, 0x80000000, -0.0F}}),
          scalar("ex2", 75, false, "ex2.approx.ftz.f32 %0, %1;",
                 {{-inf, 0}, {-0.0F, 0x3f800000}, {-130, 0}, {inf, 0x7f800000}}),
      });
}

Probe builtins() {
  std::vector<int> input(48);
  std::vector<int> totals = {0, 0x7fff, 0, 0x7fff, 0, 0, 9, 100};
  for (int t = 0; t < 48; ++t) {
    const int value = input[t] = (t + 1) * 37 % 101 * 4 + 1;
    totals = {totals[0] + value,
              std::min(totals[1], value),
              std::max(totals[2], value),
              totals[3] & value,
              totals[4] | value,
              totals[5] ^ value,
              9,
              100};
  }
  std::vector<int> expected;
  for (int t = 0; t < 48; ++t) {
    const unsigned value = input[t];
    const int mixed =
        std::vector{5, 7, 11}[t % 3] + std::popcount(value) + std::countl_zero(value) + std::max(t, 2);
    expected.insert(expected.end(), {totals[t % 8], input[t ^ 5], input[t / 8 * 8 + 3], mixed});
  }
  return {"builtins",
          {.source = kernel_text("builtins"),
           .threads = 48,
           .shared_bytes = 32,
           .buffers = {to_bytes(input), Bytes(768)}},
          to_bytes(expected)};
}

Probe cp_async() {
  const Bytes input = noise(1024);
  Bytes expected(input.size());
  for (int t = 0; t < 32; ++t) {
    for (const auto& [offset, read] : {std::pair{0, t % 17}, {16, t % 9}, {24, t % 5}, {28, 4}}) {
      std::copy_n(&input[32 * t + offset], read, &expected[32 * t + offset]);
    }
  }
  return {
      "cp_async",
      {.source = kernel_text("cp_async"), .capability = 80, .shared_bytes = 1024, .buffers = {input, input}},
      expected};
}

}  // namespace

Probe hand_over(const Changes& changes) {
  std::vector<int> input(32);
  std::vector<int> expected(32);
  for (int lane = 0; lane < 32; ++lane) {
    input[lane] = lane * lane;
    expected[31 - lane] = lane * lane + 1;
  }
  return {"hand_over",
          {.source = kernel_text("hand_over", changes),
           .threads = 96,
           .shared_bytes = 256,
           .buffers = {to_bytes(input), Bytes(128)}},
          to_bytes(expected)};
}

void add_basic_probes(std::vector<Probe>& probes) {
  add_scalar_probes(probes);
  probes.insert(probes.end(), {builtins(), cp_async(), hand_over()});
}

}  // namespace probes
