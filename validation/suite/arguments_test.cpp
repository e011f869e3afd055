// Tensor and scalar arguments: components, views of any layout, overlap, and launches of any size.
#include <algorithm>
#include <thread>

#include "support/probe.h"

namespace ckw::test {
namespace {

using Arguments = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Arguments, every_device(), device_name);

TEST_P(Arguments, ComponentsAreScalars) {
  const Array fixed(i16, {2, 3, 4}, {.strides = {30, 1, 5}, .offset = 7});
  KernelWriter w("components", target());
  const Tensor any = w.input("any", TensorSpec::any(f32, 3));
  const Tensor dense = w.input("dense", {f64, {"a", 5, "c"}});
  const Tensor known = w.input("known", fixed.spec());
  const Tensor out = w.output("out", {i64, {3, 6}});
  for (int row = 0; const Tensor& x : {any, dense, known}) {
    const Tiles components{x.dim(0), x.dim(-1), x.stride(0), x.stride(1), x.offset(), x.dim_product(0, 2)};
    for (int i = 0; i < 6; ++i) w.store(out, {row, i}, components[i]);
    ++row;
  }
  EXPECT_EQ(known.dim_product(1, 2).as_constant(), 12);
  EXPECT_FALSE(dense.dim(0).as_constant());

  const Array flipped(f32, {3, 4, 5}, {.strides = {-20, 0, 2}, .offset = 1});
  const Array packed(f64, {2, 5, 7});
  Array result(i64, {3, 6});
  run(w.finish(), {flipped, packed, fixed, result});
  EXPECT_TRUE(equals(result, {3, 5, -80, 0, 164, 60, 2, 7, 280, 56, 0, 70, 2, 4, 60, 2, 14, 24}));
}

TEST_P(Arguments, ScalarsOfEveryType) {
  constexpr std::array dtypes{boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64};
  KernelWriter w("scalars", target());
  for (const DType dtype : dtypes) {
    const Tile value = w.scalar("value", dtype);
    w.store(w.output("out", {dtype, {20}}), {w.span(0, 20)}, value);
  }
  const Program program = build(w.finish());
  for (const auto extreme : {lowest, highest}) {
    std::vector<Array> results;
    results.reserve(dtypes.size());
    std::vector<Passed> arguments;
    for (const DType dtype : dtypes) {
      arguments.emplace_back(extreme(dtype));
      arguments.emplace_back(results.emplace_back(dtype, Dims{20}));
    }
    run(program, arguments);
    for (const Array& result : results)
      EXPECT_TRUE(equals(result, [&](std::int64_t) { return extreme(result.dtype()); }));
  }
}

Kernel add_kernel(const Target& target, const TensorSpec& a_spec, const TensorSpec& b_spec,
                  const TensorSpec& y_spec) {
  KernelWriter w("add", target);
  const Tensor a = w.input("a", a_spec);
  const Tensor b = w.input("b", b_spec);
  const Tensor y = w.output("y", y_spec);
  const auto [m, n] = w.grid({y.dim(0), 4}, {y.dim(1), 64});
  w.store(y, {m, n}, w.load(a, {m, n}) + w.load(b, {m, n}));
  return w.finish();
}

Expected sum_of(const Array& a, const Array& b) {
  return [&](std::int64_t flat) { return a[flat] + b[flat]; };
}

TEST_P(Arguments, OneKernelTakesAnyView) {
  const TensorSpec any = TensorSpec::any(f32, 2);
  const Kernel kernel = add_kernel(target(), any, any, any);
  const std::vector<Placement> placements{{},
                                          {.strides = {1, 5}},
                                          {.strides = {-67, -1}},
                                          {.strides = {249, 3}, .offset = 1},
                                          {.strides = {70, 1}, .misalign = 1}};
  for (const bool wide : {false, true}) {
    const Program add = build(kernel, {.wide = wide});
    for (std::size_t i = 0; i < placements.size(); ++i) {
      const Array a = integers(f32, {5, 67}, -99, 99).placed(placements[i]);
      const Array repeated = integers(f32, {5, 67}, -99, 99).placed({.strides = {0, i % 2 == 0}});
      Array y(f32, {5, 67}, placements[(i + 1) % placements.size()]);
      run(add, {a, repeated, y});
      EXPECT_TRUE(equals(y, sum_of(a, repeated))) << i;
    }
    Array empty(f32, {0, 64});
    run(add, {Array(f32, {0, 64}), Array(f32, {0, 64}), empty});
  }
}

TEST_P(Arguments, KnownViewsNeedNotBeAligned) {
  const Array ints = integers(i32, {5, 128}, -99, 99).placed({.strides = {249, 1}, .offset = 1});
  const Array flipped = integers(i32, {5, 128}, -99, 99).placed({.strides = {128, -1}});
  Array sums(i32, {5, 128}, {.strides = {130, 1}, .offset = 2});
  run(add_kernel(target(), TensorSpec::like(ints.desc()), flipped.spec(), sums.spec()),
      {ints, flipped, sums});
  EXPECT_TRUE(equals(sums, sum_of(ints, flipped)));

  Probe w(*this);
  const Tile halves = w.load(w.given("x", {f16, {1, 3}}, {1, 2, 3}), {0, w.span(1, 2)});
  w.store(w.expect("y", {f16, {2}}, {2, 3}), {w.span(0, 2)}, halves);
  w.check();
}

TEST_P(Arguments, Rank15) {
  const Dims dims{2, 1, 2, 1, 1, 3, 1, 1, 2, 1, 1, 1, 2, 1, 5};
  std::vector<std::int64_t> backwards{1};
  for (int axis = 0; axis < 14; ++axis) backwards.push_back(backwards.back() * dims[axis]);
  KernelWriter w("rank15", target());
  const Tensor x = w.input("x", TensorSpec::any(i16, 15));
  const Tensor y = w.output("y", {i16, std::vector(15, dynamic())});
  Operands position;
  for (int axis = 0; axis < 14; ++axis) position.emplace_back(w.grid_index(y.dim(axis)));
  position.emplace_back(w.grid(y.dim(14), 4));
  w.store(y, position, w.load(x, position));
  const Array source = any_values(i16, dims).placed({.strides = backwards});
  Array copy(i16, dims);
  run(w.finish(), {source, copy});
  EXPECT_TRUE(equals(copy, source));
}

TEST_P(Arguments, OverlapAndShortTensorsAreRefused) {
  const TensorSpec spec{f32, {dynamic(), dynamic()}};
  const Program add = build(add_kernel(target(), spec, spec, spec));
  const Array before = integers(f32, {5, 65}, -99, 99);
  const Array b = integers(f32, {5, 65}, -99, 99);
  Array y = before;
  run(add, {y, b, y});
  EXPECT_TRUE(equals(y, sum_of(before, b)));

  const TensorView whole = device().tensor(f32, {5, 5});
  const TensorView other = device().tensor(f32, {5, 5});
  const TensorView part{whole.buffer, {f32, {4, 5}}};
  EXPECT_TRUE(refuses([&] { add.launch({whole, other, part}); }, "is not the very same view"));
  EXPECT_TRUE(refuses([&] { add.launch({part, whole, other}); }, "a.dim(0) is at least y.dim(0)"));

  KernelWriter w("square", target());
  const Span i = w.span(0, 5);
  const Tile x = w.load(w.input("x", {f32, {5, 5}}), {i, i});
  w.store(w.output("y", {f32, {5, 5}, {dynamic(), 4}}), {i, i}, dot(x, x));
  const Program square = device().build(w.finish());
  EXPECT_TRUE(refuses([&] { square.launch({whole, whole}); }, "overlaps x"));
  const TensorView one_row{other.buffer, {f32, {5, 5}, {0, 4}}};
  EXPECT_TRUE(refuses([&] { square.launch({whole, one_row}); }, "must not overlap each other"));
}

TEST_P(Arguments, LargeGridsRunEveryBlock) {
  Probe w(*this, {.threads = 1});
  const Tensor y = w.expect("y", {i32, {"m", "n"}}, [&](int i, int j) { return i * w.size("n") + j; });
  const Tile i = w.grid_index(y.dim(0));
  const Span j = w.grid({.extent = y.dim(1), .backwards = true});
  w.store(y, {i, j}, i * y.dim(1) + j);
  w.check({{"m", 1}, {"n", 65537}});
  if (!simulated()) w.check({{"m", 10923}, {"n", 6}});
}

TEST_P(Arguments, LargeTensorsArePast32Bits) {
  constexpr std::int64_t rows = 32769;
  constexpr std::int64_t columns = 65536;
  if (simulated() || (GetParam().kind == Rig::Kind::pocl && !target().cpu))
    GTEST_SKIP() << "2 GiB take too long here";
  if (device().info().max_buffer_bytes < rows * columns)
    GTEST_SKIP() << "the device has no buffer over 2 GiB";
  KernelWriter w("fill", target());
  const Tensor y = w.output("y", {u8, {"m", "n"}});
  const Tile row = w.grid_index(y.dim(0));
  w.store(y, {row, w.grid(y.dim(1))}, row % 251);
  const TensorView filled = device().tensor(u8, {rows, columns});
  build(w.finish()).launch({filled});
  for (const std::int64_t i : {std::int64_t{1}, rows - 2, rows - 1}) {
    const TensorView line{filled.buffer, {u8, {columns}, {1}, i * columns}};
    EXPECT_EQ(std::ranges::count(line.download<std::uint8_t>(), i % 251), columns) << i;
  }
}

TEST_P(Arguments, HostThreadsShareOneProgram) {
  if (GetParam().kind == Rig::Kind::oclgrind) GTEST_SKIP() << "Oclgrind is not safe from several threads";
  KernelWriter w("accumulate", target(), {.threads = 1});
  const Tensor total = w.inout("total", {i32, {}});
  w.store(total, {}, w.load(total, {}) + w.scalar("step", i32));
  const Program accumulate = build(w.finish());
  const int launches = simulated() ? 20 : 1000;
  std::vector<std::jthread> threads;
  for (int step = 1; step <= 8; ++step) {
    threads.emplace_back([&, step] {
      const TensorView own = device().tensor(i32, {}, std::array{0});
      for (int launch = 0; launch < launches; ++launch) accumulate.launch({own, step});
      EXPECT_EQ(own.download<int>(), std::vector{step * launches});
    });
  }
}

}  // namespace
}  // namespace ckw::test
