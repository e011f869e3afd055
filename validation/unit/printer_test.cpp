// How printed kernels read. suite/kernel_ir_test.cpp checks what they compute.
#include "print/printer.h"

#include <gmock/gmock.h>

#include <limits>
#include <ranges>

#include "ir/builder.h"

namespace ckw::test {
namespace {

using kir::Expr;
using testing::HasSubstr;
using testing::Not;

struct Sketch {
  explicit Sketch(std::string_view target = "opencl-gpu") : b("sketch", Target::named(target), 64) {}

  std::string text(DType index_type = i32) { return print(b.finish(), "", index_type); }
  void put(int at, Expr value) { b.store(y, b.index(at), b.cast(value, f32)); }

  kir::Builder b;
  kir::Buffer a = b.buffer_parameter(0, "a", f32, {.alignment = 16});
  kir::Buffer y = b.buffer_parameter(1, "y", f32, {.writable = true, .alignment = 16});
  Expr n = b.scalar_parameter(2, "n", idx, {.min = 0, .modulus = 4});
  Expr x = b.scalar_parameter(3, "x", f32);
};

kir::Module guarded_exp(std::string_view target) {
  Sketch s(target);
  const Expr i = s.b.suggest_name(s.b.thread_id() * 4 + s.b.group_id({}) * 256, "i");
  const Expr lanes = s.b.ramp(i, s.b.index(1), 4);
  s.b.if_(lanes < s.n, [&] { s.b.store(s.y, lanes, s.b.op(Opcode::exp, {s.b.load(s.a, lanes) * 0.5})); });
  return s.b.finish();
}

TEST(Printer, WritesOpenCl) {
  EXPECT_EQ(print(guarded_exp("opencl-gpu"), "y = exp(a / 2)", i32), R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_intel_vec_len_hint  // Intel's CPU runtime miscompiles groups of threads.
#pragma clang optimize off
#endif

// y = exp(a / 2)
__kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void sketch(__global const float* restrict a, __global float* restrict y, int n) {
  const int group = get_group_id(0);
  const int thread = get_local_id(0);
  const int i = group * 256 + thread * 4;
  if (i < n) {
    *(__global float4*)(y + i) = exp(*(__global const float4*)(a + i) * 0.5f);
  }
}
)");
}

TEST(Printer, WritesCudaWithEitherIndexWidth) {
  const kir::Module module = guarded_exp("cuda-sm80");
  EXPECT_THAT(print(module, "", i32),
              HasSubstr("const ckw_vec<float, 4> a_value = *(const ckw_vec<float, 4>*)(a + i);"));
  EXPECT_THAT(print(module, "", i32), HasSubstr("expf(a_value.s[3] * 0.5f)"));
  EXPECT_THAT(print(module, "", i64), HasSubstr("const long long i = group * 256LL + thread * 4LL;"));
}

TEST(Printer, PrintsBothWidthsAsItPrintsEach) {
  for (const DType dtype : {f32, idx}) {
    Sketch s;
    s.put(0, s.b.function("square", std::array{s.b.cast(s.n, dtype)},
                          [](std::span<const Expr> p) { return p[0] * p[0]; }));
    const kir::Module module = s.b.finish();
    EXPECT_EQ(print_both(module, "title"),
              std::pair(print(module, "title", i32), print(module, "title", i64)));
  }
}

TEST(Printer, UsesWideAccessesOnlyWhereAligned) {
  Sketch s("cuda-sm80");
  EXPECT_EQ(s.b.access_width(s.a, s.b.ramp(s.n, s.b.index(1), 8)), 4);
  EXPECT_EQ(s.b.access_width(s.a, s.b.ramp(s.n + 2, s.b.index(1), 8)), 2);
  EXPECT_EQ(s.b.access_width(s.b.pointer("p", s.a, s.n + 1), s.b.ramp(s.n + 3, s.b.index(1), 4)), 4);
  s.b.store(s.y, s.b.ramp(s.n, s.b.index(1), 4), s.b.load(s.a, s.b.ramp(s.n + 1, s.b.index(1), 4)));
  EXPECT_FALSE(s.b.relied_on_alignment(s.a));
  EXPECT_TRUE(s.b.relied_on_alignment(s.y));
}

TEST(Printer, DropsWhatNothingNeeds) {
  Sketch s;
  const kir::Buffer shared = s.b.shared_array("scratch", f64, 8, 8);
  const kir::Variable unread = s.b.variable("unread", s.x);
  s.b.for_("k", s.b.index(0), s.n, s.b.index(1), 0, [&](Expr k) {
    s.b.comment("in the loop");
    s.b.assign(unread, s.b.read(unread) + s.b.load(s.a, k));
    s.b.store(shared, k, s.b.constant(f64, 1));
  });
  s.put(0, s.b.index(1));
  const kir::Module module = s.b.finish();
  EXPECT_THAT(print(module, "", i32), HasSubstr("sketch(__global float* restrict y) {\n  y[0] = 1.0f;\n}"));
  ASSERT_EQ(module.parameters.size(), 1U);
  EXPECT_EQ(module.parameters[0].tag, 1);
  EXPECT_EQ(module.shared_bytes, 0);
  EXPECT_FALSE(module.uses_f64);
}

TEST(Printer, PlacesValuesNearTheirUses) {
  Sketch s;
  const kir::Variable total = s.b.variable("total", s.b.constant(f32, 0));
  const Expr scale = 1 / s.x;
  const Expr square = s.x * s.x;
  s.b.for_("k", s.b.index(0), s.n, s.b.index(1), 4, [&](Expr k) {
    const Expr before = s.b.read(total);
    s.b.assign(total, before + s.b.load(s.a, k) * scale);
  });
  s.b.if_(
      s.n > 8, [&] { s.put(0, square - (square - s.b.read(total))); },
      [&] { s.b.if_(s.n > 0, [&] { s.put(1, s.n / 4 + s.n % 8); }); });
  EXPECT_THAT(s.text(), HasSubstr(R"(
  float total = 0.0f;
  const float quotient = 1.0f / x;
  #pragma unroll 4
  for (int k = 0; k < n; ++k) {
    total += a[k] * quotient;
  }
  if (n > 8) {
    const float product = x * x;
    y[0] = product - (product - total);
  } else if (n > 0) {
    y[1] = (float)()"));
}

TEST(Printer, KeepsADivisionBelowItsGuard) {
  Sketch s;
  for (int at = 0; at < 2; ++at) s.b.if_(s.n > 0, [&] { s.put(at, 100 / s.n); });
  EXPECT_THAT(s.text(), HasSubstr("y[1] = (float)(100 / n);"));
}

TEST(Printer, SpellsNumbers) {
  Sketch s;
  using Limits = std::numeric_limits<float>;
  int at = 0;
  for (const float value :
       {3.14159274F, 1.1754944e-37F, -0.0F, 4096.0F, -Limits::infinity(), Limits::quiet_NaN()}) {
    s.put(at++, s.b.constant(f32, value));
  }
  s.put(at, s.b.cast(s.x, i32) ^ std::numeric_limits<std::int32_t>::min());
  s.put(at + 1, s.n / 8);
  const std::string text = s.text();
  for (const char* spelled : {"= 3.1415927f;", "= 1.1754944e-37f;", "= -0.0f;", "= 4096.0f;", "= -INFINITY;",
                              "= as_float(0x7fc00000u);", "^ (-2147483647 - 1)", "(n >> 3)"}) {
    EXPECT_THAT(text, HasSubstr(spelled));
  }
}

TEST(Printer, NeedsNoMaskConversionToSelectWhatItCompared) {
  Sketch s("opencl-cpu");
  const kir::Buffer doubles = s.b.buffer_parameter(4, "d", f64, {.writable = true});
  const Expr lanes = s.b.ramp(s.n, s.b.index(1), 4);
  const Expr d = s.b.load(doubles, lanes);
  s.b.store(doubles, lanes, select((d > 0) & (d < 1), d, 0));
  EXPECT_THAT(s.text(), HasSubstr("(d + n) = ((d_value > 0.0) & (d_value < 1.0)) ? d_value : 0.0;"));
}

TEST(Printer, PrintsPacksOfLanesAsSwizzles) {
  Sketch s("opencl-cpu");
  const Expr low = s.b.load(s.a, s.b.ramp(s.n, s.b.index(1), 4));
  const Expr high = s.b.load(s.a, s.b.ramp(s.n + 4, s.b.index(1), 4));
  const Expr evens = s.b.pack(
      std::array{s.b.extract(low, 0), s.b.extract(low, 2), s.b.extract(high, 0), s.b.extract(high, 2)});
  s.b.store(s.y, s.b.ramp(s.n, s.b.index(1), 4), evens);
  s.b.store(s.y, s.b.ramp(s.n + 4, s.b.index(1), 2),
            s.b.pack(std::array{s.b.extract(low, 3), s.b.extract(low, 1)}));
  const std::string text = s.text();
  EXPECT_THAT(text, HasSubstr("(float4)(a_value.s0, a_value.s2, a_value_2.s0, a_value_2.s2)"));
  EXPECT_THAT(text, HasSubstr("(y + n + 4) = a_value.s31;"));
}

TEST(Printer, MakesNamesLegalAndDistinct) {
  const std::vector<std::pair<std::string, std::string>> names{{"local", "local_"},
                                                               {"new", "new_"},
                                                               {"expf", "expf_"},
                                                               {"float4", "float4_"},
                                                               {"a.b", "a_b"},
                                                               {"a_b", "a_b_2"},
                                                               {"__x__", "x"},
                                                               {"9lives", "v_9lives"},
                                                               {"ckw_vec", "v_ckw_vec"},
                                                               {"M_PI", "M_PI_"},
                                                               {"M_PI", "M_PI_2_"},
                                                               {"N", "N"},
                                                               {"", "value"},
                                                               {"\xE6\x97\xA5", "value_2"},
                                                               {"main", "main_"},
                                                               {std::string(999, 'w'), std::string(64, 'w')}};
  kir::Builder b("select", Target::named("cuda-sm80"), 1);
  const kir::Buffer y = b.buffer_parameter(0, "y", f32, {.writable = true});
  for (const auto& [hint, legal] : names) b.store(y, b.index(0), b.scalar_parameter(1, hint, f32));
  const kir::Module module = b.finish();
  EXPECT_EQ(module.entry, "select_");
  for (std::size_t i = 0; i < names.size(); ++i) EXPECT_EQ(module.parameters.at(i + 1).name, names[i].second);
}

TEST(Printer, KeepsTextAsText) {
  Sketch s;
  s.b.comment("one\ntwo\\ \r\nthree?\?/");
  s.b.print({.pieces = {"100% \"\\\n", "?"}, .operands = {{.expr = s.n}}});
  const std::string text = s.text();
  EXPECT_THAT(text, HasSubstr("  // one\n  // two\\.\n  // three? ?/\n"));
  EXPECT_THAT(text, HasSubstr(R"(printf("100%% \"\\\012%d\?\n", n);)"));
}

TEST(Printer, IgnoresTheOrderInWhichValuesWereMade) {
  const auto text = [](bool reversed) {
    Sketch s;
    std::array<Expr, 2> made;
    for (int step = 0; step < 2; ++step) {
      const int i = reversed ? 1 - step : step;
      made[i] = i == 0 ? s.b.thread_id() / 8 : s.b.thread_id() % 4;
    }
    s.put(0, made[0] * made[1] + made[1] + made[0]);
    return s.text();
  };
  EXPECT_EQ(text(false), text(true));
}

TEST(Printer, BreaksUpLongChains) {
  Sketch s;
  Expr real = s.x;
  Expr whole = s.n;
  Expr test = s.b.ramp(s.n, s.b.index(1), 4) < 99;
  for (int i = 0; i < 10000; ++i) {
    real = real * s.x;
    whole = whole + s.n / (i + 3);
    test = test ^ (s.b.ramp(s.n, s.b.index(3), 4) < i);
  }
  s.put(0, select(s.b.extract(test, 1), real, s.b.cast(whole, f32)));
  const std::string text = s.text();
  for (const auto line : std::views::split(text, '\n')) ASSERT_LE(line.size(), 110U);
  EXPECT_THAT(text, HasSubstr("n / 10002"));
  EXPECT_THAT(text, Not(HasSubstr("+ 0")));
}

}  // namespace
}  // namespace ckw::test
