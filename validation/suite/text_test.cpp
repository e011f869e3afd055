// The author's text and numbers in printed source: names, comments, literals, device printing and raw code.
#include <gmock/gmock.h>

#include <numbers>

#include "support/probe.h"

namespace ckw::test {
namespace {

using testing::HasSubstr;
using Text = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Text, every_device(), device_name);

TEST_P(Text, AnyNameOrCommentCompiles) {
  const std::vector<std::string> names{
      "local",   "kernel",       "half",   "new",      "exp",     "a.b",       "a_b",      "",
      "9 lives", "größe",        "x_dim0", "x",        "x",       "threadIdx", "float4",   "__FILE__",
      "M_PI",    "get_group_id", "e",      "*/ y; /*", "ckw_exp", "min",       "warpSize", "NAN"};
  Probe w(*this);
  const Input x = w.given("x", {f32, {"int"}});
  const Span i = w.grid(x.dim(0), 8).named("for");
  Tile sum = min(exp(w.load(x, {i}) * 0), 1);
  for (const std::string& name : names) {
    w.comment("*/ " + name + " ?\?/\n#error \\");
    const Var variable = w.var(name, (sum + w.load(w.given(name, {f32, {"int"}}, 1, 1), {i})).named(name));
    sum = variable;
  }
  w.comment("The last step.");
  w.store(w.expect("return", {f32, {"int"}}, 25), {i}, sum);
  w.check({{"int", 9}});
  EXPECT_THAT(w.kernel().source, HasSubstr("// The last step.\n"));
}

/// y = x reversed + the sum of some scalars, of which half are declared before the tensors and half after.
Kernel add_scalars(const Target& target, const std::vector<std::string>& names) {
  KernelWriter w("add_scalars", target);
  Tile sum = w.constant(i32, 0);
  const auto add = [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) sum = sum + w.scalar(names[i], i32);
  };
  add(0, names.size() / 2);
  const Tensor x = w.input("x", TensorSpec::any(i32, 1));
  const Tensor y = w.output("y", TensorSpec::any(i32, 1));
  add(names.size() / 2, names.size());
  // Locals of those names, which could hide a parameter and still compile.
  const Span i = w.grid(y.dim(0), 8);
  for (const std::string& name : names) sum = w.var(name, sum + 1);
  w.store(y, {i}, w.load(x, {x.dim(0) - 1 - i}) + sum);
  return w.finish();
}

TEST_P(Text, NamesHideNoneOfTheGeneratorsOwn) {
  const std::vector<std::string> names{"x_buffer", "x_offset", "x_dim0", "x_stride0",
                                       "y_buffer", "y_offset", "y_dim0", "y_stride0"};
  const std::string plain = add_scalars(target(), {}).source;
  for (const std::string& name : names) EXPECT_THAT(plain, testing::ContainsRegex(" " + name + "[,)]"));

  const Array x = integers(i32, {9}, -99, 99).placed({.strides = {3}, .offset = 5});
  Array y(i32, {9}, {.strides = {2}, .offset = 7});
  run(add_scalars(target(), names), {100, 200, 400, 800, x, y, 1600, 3200, 6400, 12800});
  EXPECT_TRUE(equals(y, [&](std::int64_t i) { return x[8 - i] + 25500 + 8; }));
}

TEST_P(Text, LiteralsKeepTheirBits) {
  const std::vector<Number> values{std::numbers::pi, 1.1754944e-37, infinity, -infinity,
                                   not_a_number,     0.0,           -0.0,     4096};
  const auto count = static_cast<int>(values.size());
  KernelWriter w("int", target());
  std::vector<Array> results;
  for (const DType dtype : {f32, f64, f16, bf16}) {
    const Tensor y = w.output("y", {dtype, {2, count}});
    for (int i = 0; i < count; ++i) w.store(y, {0, i}, values[i]);
    w.store(y, {1, w.span(0, count)}, w.constant(dtype, {count}, values));
    results.emplace_back(dtype, Dims{2, count});
  }
  run(w.finish(), {results.begin(), results.end()});
  for (const Array& result : results)
    EXPECT_TRUE(equals(result, [&](std::int64_t flat) { return values[flat % count]; }));
  EXPECT_EQ(results[0].bits(0), 0x40490FDB);
}

TEST_P(Text, PrintsEachElementOnce) {
  Probe w(*this, {.build = {.allow_stack = true}});
  const Input x = w.given("x", {f16, {"n"}}, {0.5, -2, 8});
  const Span i = w.span(0, 4, x.dim(0));
  w.print(R"(100%d "{}" \n {} {})", {w.constant(i64, -5'000'000'000), w.constant(u8, 200), x.dim(0) > 2});
  w.print("x[{}] = {}", {i, w.load(x, {i})});
  testing::internal::CaptureStdout();
  w.check({{"n", 3}});
  device().finish();
  std::istringstream output(testing::internal::GetCapturedStdout());
  std::vector<std::string> lines;
  for (std::string line; std::getline(output, line);) lines.push_back(line);
  EXPECT_THAT(lines, testing::UnorderedElementsAre("100%d \"-5000000000\" \\n 200 1", "x[0] = 0.5",
                                                   "x[1] = -2", "x[2] = 8"));
}

TEST_P(Text, RawCodeNamesTiles) {
  Probe w(*this, {.scope = Scope::thread});
  const Input x = w.given("x", {i32, {"n", 3}});
  const Tile i = w.grid_index(x.dim(0));
  const Span all = w.span(0, 3);
  const Var total = w.var("total", 1);
  const Var row = w.var("row", i32, {all}, 5);
  const Tile before = row + total;
  const std::string code = "$2 = $0[0] * $1 + $0[2]; /* $$ */\n$3[1] = $0[1];";
  w.raw({.opencl = code, .cuda = code}, {w.load(x, {i, all}) * 2, cast(i, i32) + 1}, {total, row});
  w.store(w.expect("total", {i32, {"n"}}, [&](int at) { return 2 * x(at, 0) * (at + 1) + 2 * x(at, 2); }),
          {i}, total);
  w.store(w.expect("row", {i32, {"n", 3}}, [&](int at, int j) { return j == 1 ? 2 * x(at, 1) - 6 : -1; }),
          {i, all}, row - before);
  w.check({{"n", 5}});
}

}  // namespace
}  // namespace ckw::test
