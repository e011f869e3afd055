// The harness must catch the faults that it is there for. ckw prints no faulty kernel, so these are typed
// out.
#include "support/harness.h"

#include <gtest/gtest-spi.h>

#include <cmath>
#include <limits>

#include "support/compiler_log.h"

namespace ckw::test {
namespace {

using Harness = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Harness, every_device(), device_name);

/// One group of `threads` runs `body`, which can name the floats `x` and `y`, the int `at`, and its thread
/// `t`.
Kernel typed_out(const Target& target, const std::string& body, int threads = 1) {
  const bool cuda = target.language == Language::cuda;
  const std::string opening = cuda ? "extern \"C\" __global__ void planted(float* x, float* y, int at) {\n  "
                                     "const int t = threadIdx.x;\n"
                                   : "__kernel void planted(__global float* x, __global float* y, int at) "
                                     "{\n  const int t = get_local_id(0);\n";
  const TensorSpec floats = TensorSpec::any(f32, 1);
  return {.entry = "planted",
          .target = target,
          .source = opening + body + "\n}\n",
          .build_options = {cuda ? "--std=c++17" : "-cl-std=CL1.2"},
          .parameters = {{"x", Parameter::Kind::input, floats},
                         {"y", Parameter::Kind::output, floats},
                         {"at", Parameter::Kind::scalar, {i32}}},
          .arguments = {{.name = "x", .parameter = 0},
                        {.name = "y", .parameter = 1},
                        {.name = "at", .kind = Argument::Kind::scalar, .dtype = i32, .parameter = 2}},
          .groups = HostExpr::constant(1),
          .threads = threads};
}

TEST_P(Harness, SeesStrayWrites) {
  const Program poke = build(typed_out(target(), "if (at == 99) x[t] = 7; else y[at + t] = x[0];"));
  const Array x = Array::of(f32, {1}, {5});
  Array y(f32, {2}, {.strides = {2}});

  run(poke, {x, y, 2});
  EXPECT_EQ(y[1], 5);
  EXPECT_TRUE(y.is_poison(0));

  EXPECT_NONFATAL_FAILURE(run(poke, {x, y, 1}), "byte 4, in a gap");
  EXPECT_NONFATAL_FAILURE(run(poke, {x, y, 99}), "though it is an input");
  if (GetParam().kind == Rig::Kind::oclgrind) {
    run(poke, {x, y, 3});
    EXPECT_NE(take_oclgrind_log().find("Invalid write"), std::string::npos);
  } else {
    EXPECT_NONFATAL_FAILURE(run(poke, {x, y, 3}), "byte 12, outside its buffer");
    EXPECT_NONFATAL_FAILURE(run(poke, {x, y, -1}), "byte -4, outside its buffer");
  }
}

TEST_P(Harness, SeesRacesAndUninitialisedValues) {
  if (GetParam().kind != Rig::Kind::oclgrind) GTEST_SKIP() << "this tests the reading of Oclgrind's log";
  const Program faulty = build(typed_out(
      target(), "__local float s[4]; s[t] = x[0]; if (at) y[0] = t; else y[t] = s[at + t + 2];", 2));
  const Array x(f32, {1});
  Array y(f32, {2});
  run(faulty, {x, y, 1});
  EXPECT_NE(take_oclgrind_log().find("data race"), std::string::npos);
  run(faulty, {x, y, 0});
  EXPECT_NE(take_oclgrind_log().find("Uninitialized"), std::string::npos);
}

TEST_P(Harness, SeesWarningsAndStackFrames) {
  EXPECT_NONFATAL_FAILURE(build(typed_out(target(), "t == at;")), "warning");
  if (target().language != Language::cuda) return;
  const Kernel stack =
      typed_out(target(), "float s[500]; for (int i = 0; i < at; ++i) s[i] = x[i]; y[0] = s[t];");
  EXPECT_NONFATAL_FAILURE(build(stack), "stack frame");
}

TEST(CompilerLog, FindsSpillsAndSerialisedWgmma) {
  const std::string spills = "    40 bytes stack frame, 10 bytes spill stores, 10 bytes spill loads\n";
  const std::string note = "ptxas info    : (C7511) Potential Performance Loss\n";
  EXPECT_EQ(faults_in_log("    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n", {}), "");
  EXPECT_EQ(faults_in_log(spills, {.allow_stack = true}), spills);
  EXPECT_EQ(faults_in_log(spills + note, {.allow_spills = true}), note);
}

TEST(Compare, KnowsSpecialValues) {
  const double nan = std::nan("");
  const Array special = Array::of(f32, {4}, {nan, infinity, -0.0, 0.1});
  EXPECT_TRUE(equals(special, {nan, infinity, -0.0, 0.1}));
  EXPECT_FALSE(equals(special, {nan, infinity, 0.0, 0.1}));
  EXPECT_TRUE(near(special, {nan, infinity, 0.0, 0.1}, {}));
  EXPECT_FALSE(near(special, {0, infinity, 0, 0}, {.absolute = infinity}));
  EXPECT_FALSE(near(special, {nan, -infinity, 0, 0}, {.relative = 1, .ulps = 1}));
  EXPECT_FALSE(equals(special, {nan, infinity, -0.0}));
  EXPECT_FALSE(equals(Array(f16, {1}), {nan}));
  EXPECT_FALSE(equals(Array(boolean, {1}), {true}));
}

TEST(Compare, KeepsToItsTolerance) {
  const Array one = Array::of(f16, {}, {1});
  EXPECT_TRUE(near(one, {1 + 0x1p-9}, {.ulps = 2}));
  EXPECT_FALSE(near(one, {1 + 0x1p-9}, {.ulps = 1.9}));
  EXPECT_TRUE(near(one, {1.1}, {.relative = 0.1}));
  EXPECT_FALSE(near(one, {1.2}, {.absolute = 0.05, .relative = 0.1}));
  const std::int64_t large = std::int64_t{1} << 60;
  EXPECT_FALSE(equals(Array::of(i64, {}, {large}), {large + 1}));
}

TEST(Array, KeepsItsValuesInAnyPlacement) {
  const Array dense = Array::from(i16, {2, 3}, [](std::int64_t flat) { return flat; });
  const Array flipped = dense.placed({.strides = {1, -4}, .offset = 3});
  EXPECT_EQ(flipped.desc().first_byte(), 6);
  EXPECT_EQ(flipped.at({1, 2}), 5);
  EXPECT_TRUE(equals(flipped, dense));
}

}  // namespace
}  // namespace ckw::test
