// Ragged batches.
#include "support/batches.h"
#include "ckw/ckw.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using Batches = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Batches, every_device(), device_name);

/// Sample t counts up from 1000 t.
TensorBatch filled(const Device& device, const std::vector<TensorDesc>& samples) {
  std::vector<Array> values;
  for (const TensorDesc& sample : samples) {
    const std::int64_t first = 1000 * std::ssize(values);
    values.push_back(Array::from(f32, {sample.dims().begin(), sample.dims().end()},
                                 [&](std::int64_t i) { return first + i; }));
  }
  return batch_of(device, samples, values);
}

std::vector<TensorDesc> matrices(const std::vector<Dims>& shapes) {
  std::vector<TensorDesc> samples;
  samples.reserve(shapes.size());
  for (const Dims& dims : shapes) samples.emplace_back(f32, dims);
  return samples;
}

/// ys[t] = xs[t] + t + 100 count.
Kernel shifting(const Target& target) {
  KernelWriter w("shift", target);
  const Batch xs = w.input_batch("xs", TensorSpec::any(f32, 2));
  const Batch ys = w.output_batch("ys", {f32, {"m", "n"}});
  const Tile t = w.grid_samples(ys);
  const auto [rows, columns] = w.grid({ys[t].dim(0), 4}, {ys[t].dim(1), 32});
  w.store(ys[t], {rows, columns}, w.load(xs[t], {rows, columns}) + cast(t + 100 * xs.count(), f32));
  return w.finish();
}

void expect_shifted(const Program& shift, const TensorBatch& xs, const TensorBatch& ys) {
  std::vector<std::vector<float>> expected;
  for (int t = 0; t < xs.size(); ++t) {
    expected.push_back(xs.at(t).download<float>());
    for (float& value : expected.back()) value += static_cast<float>(t + (100 * xs.size()));
  }
  shift.launch({xs, ys});
  for (int t = 0; t < ys.size(); ++t) EXPECT_EQ(ys.at(t).download<float>(), expected[t]) << "sample " << t;
}

TEST_P(Batches, AnEmptyOneDoesNotExcuseOtherTensorsOfItsName) {
  KernelWriter w("total", target());
  const Batch xs = w.input_batch("xs", {f32, {"n"}});
  const Tensor bias = w.input("bias", {f32, {"n"}});
  const Tensor y = w.output("y", {f32, {"n"}});
  const Span i = w.grid(bias.dim(0), 32);
  const Var sum = w.var("sum", w.load(bias, {i}));
  w.for_(0, xs.count(), [&](const Tile& t) { sum += w.load(xs[t], {i}); });
  w.store(y, {i}, sum);
  const Program total = build(w.finish());
  const TensorBatch nothing(device(), 0);
  const std::vector<float> values(100, 3);
  const TensorView start = device().tensor(f32, {100}, values);
  const TensorView result = device().tensor(f32, {100});
  total.launch({nothing, start, result});
  EXPECT_EQ(result.download<float>(), values);
  EXPECT_TRUE(
      refuses([&] { total.launch({nothing, start, device().tensor(f32, {4})}); }, "since both are n"));
}

TEST_P(Batches, EachSampleHasItsOwnShapeAndStrides) {
  const Program shift = build(shifting(target()));
  const std::vector<TensorDesc> dense = matrices({{0, 3}, {9, 70}, {1, 1}, {5, 0}, {3, 33}, {0, 0}});
  std::vector<TensorDesc> strided = dense;
  strided[1] = TensorDesc(f32, {9, 70}, {4, 40});
  strided[4] = TensorDesc(f32, {3, 33}, {-140, 4}, 284);
  const TensorBatch xs = filled(device(), strided);
  const TensorBatch ys = filled(device(), dense);
  expect_shifted(shift, xs, ys);
  expect_shifted(shift, ys, ys);

  while (xs.size() > 0) {
    xs.pop();
    EXPECT_TRUE(refuses([&] { shift.launch({xs, ys}); }, "all batches must have one size"));
    ys.pop();
    expect_shifted(shift, xs, ys);
  }
}

TEST_P(Batches, OnlyChangedRowsAreUploaded) {
  if (GetParam().kind == Rig::Kind::oclgrind)
    GTEST_SKIP() << "Oclgrind loses track of a buffer that is written in part";
  const Program shift = build(shifting(target()));
  const std::vector<TensorDesc> samples = matrices({{2, 3}, {1, 1}, {4, 5}, {1, 1}});
  const TensorBatch xs = filled(device(), samples);
  const TensorBatch ys = filled(device(), samples);
  expect_shifted(shift, xs, ys);
  EXPECT_EQ(xs.rows_uploaded(), 4);
  const TensorView second = xs.at(1);
  xs.set(1, xs.at(3));
  xs.set(3, second);
  xs.set(2, xs.at(2));
  expect_shifted(shift, xs, ys);
  EXPECT_EQ(xs.rows_uploaded(), 6);
  EXPECT_EQ(ys.rows_uploaded(), 4);
}

TEST_P(Batches, WideIndices) {
  if (target().cpu) GTEST_SKIP() << "a CPU's kernels have no other kind";
  const std::vector<TensorDesc> samples = matrices({{5, 40}, {2, 3}});
  expect_shifted(build(shifting(target()), {.wide = true}), filled(device(), samples),
                 filled(device(), samples));
}

TEST_P(Batches, SeparateAllocationsNeedCuda) {
  const TensorBatch xs(device(), 3);
  const TensorBatch ys(device(), 3);
  const auto push_both = [&](const Dims& dims) {
    xs.push(device().tensor(f32, dims, integers(f32, dims, 0, 99).values()));
    ys.push(device().tensor(f32, dims));
  };
  push_both({2, 50});
  if (target().language == Language::opencl) {
    EXPECT_TRUE(refuses([&] { push_both({7, 3}); }, "an OpenCL table cannot hold pointers"));
    return;
  }
  push_both({7, 3});
  push_both({1, 9});
  expect_shifted(build(shifting(target())), xs, ys);
}

TEST_P(Batches, BadSamplesAreRefused) {
  const Program shift = build(shifting(target()));
  const std::vector<TensorDesc> samples = matrices({{4, 4}, {4, 4}});
  const TensorBatch xs = filled(device(), samples);
  const TensorBatch ys = filled(device(), samples);
  const Buffer buffer = ys.at(0).buffer;
  const auto refuses_sample = [&](const TensorDesc& desc, std::string_view text) {
    return refuses(
        [&] {
          ys.set(1, {buffer, desc});
          shift.launch({xs, ys});
        },
        text);
  };
  EXPECT_TRUE(refuses_sample(TensorDesc(i32, {4, 4}), "one dtype, rank and blocking"));
  EXPECT_TRUE(refuses_sample(TensorDesc(f32, {16}), "one dtype, rank and blocking"));
  EXPECT_TRUE(refuses_sample(TensorDesc(f32, {40, 4}), "outside its buffer"));
  EXPECT_TRUE(refuses_sample(TensorDesc(f32, {3, 4}, {16, 4}, 68), "ys.offset() is a multiple of 16"));
  EXPECT_TRUE(refuses_sample(TensorDesc(f32, {3, 5}, {20, 4}, 64), "xs.dim(1) is at least ys.dim(1)"));
  EXPECT_TRUE(refuses_sample(TensorDesc(f32, {2, 2}, {16, 4}, 64), "(at sample 1)"));
  EXPECT_TRUE(refuses_sample(TensorDesc(f32, {4, 4}, {16, 4}, 48), "overlaps ys[1]"));

  const TensorBatch swapped(device(), 2);
  swapped.push(xs.at(1));
  swapped.push(xs.at(0));
  EXPECT_TRUE(refuses([&] { shift.launch({xs, swapped}); }, "and one of them is written"));
  EXPECT_TRUE(refuses([&] { shift.launch({xs.at(0), ys}); }, "xs must be a TensorBatch"));
  EXPECT_TRUE(refuses([&] { swapped.push(xs.at(0)); }, "the batch is full"));
  EXPECT_TRUE(refuses([&] { static_cast<void>(xs.at(2)); }, "no sample 2"));
  EXPECT_TRUE(refuses([&] { TensorBatch(device(), -1).clear(); }, "a capacity of -1"));
}

TEST_P(Batches, AnOperatorRunsOnSamples) {
  KernelWriter w("row_sums", target());
  const Batch xs = w.input_batch("xs", {f32, {"m", "n"}});
  const Batch ys = w.output_batch("ys", {f32, {"m", 1}});
  const Tile t = w.grid_samples(xs);
  ops::reduce(w, ops::Reduction::sum, xs[t], {1}, ops::from(w, xs[t]), ops::into(w, ys[t]));
  const TensorBatch sums = filled(device(), matrices({{2, 1}, {1, 1}, {3, 1}}));
  build(w.finish()).launch({filled(device(), matrices({{2, 3}, {1, 100}, {3, 0}})), sums});
  EXPECT_EQ(sums.at(0).download<float>(), (std::vector<float>{3, 12}));
  EXPECT_EQ(sums.at(1).download<float>(), (std::vector<float>{104950}));
  EXPECT_EQ(sums.at(2).download<float>(), (std::vector<float>{0, 0, 0}));
}

TEST_P(Batches, EachProductTakesItsOwnSample) {
  KernelWriter w("products", target());
  const Batch xs = w.input_batch("xs", {f16, {"m", 64}});
  const Tensor weights = w.input("weights", {f16, {64, 64}});
  const Batch ys = w.output_batch("ys", {f32, {"m", 64}});
  const Tile t = w.grid_samples(xs);
  ops::matmul(w, xs[t], weights, ops::into(w, ys[t]));

  const std::vector values{integers(f16, {3, 64}, -9, 9), integers(f16, {2, 64}, -9, 9)};
  const Array identity = Array::from(f16, {64, 64}, [](std::int64_t i) { return i % 65 == 0 ? 1 : 0; });
  const TensorBatch products = filled(device(), matrices({{3, 64}, {2, 64}}));
  build(w.finish())
      .launch({batch_of(device(), {values[0].desc(), values[1].desc()}, values),
               device().tensor(f16, {64, 64}, identity.values()), products});
  for (int sample = 0; sample < 2; ++sample)
    EXPECT_EQ(products.at(sample).download<double>(), values[sample].values());
}

TEST_P(Batches, AnySampleCanBeAskedFor) {
  KernelWriter w("sum_of_samples", target());
  const Batch xs = w.input_batch("xs", {f32, {dynamic()}});
  const Tensor y = w.output("y", {f32, {"n"}});
  const Span i = w.grid(y.dim(0), 32);
  const Var sum = w.var("sum", f32, {i}, 0);
  w.for_(-1, xs.count() + 1, [&](const Tile& t) { sum += w.load(xs[t], {i}); });
  w.store(y, {i}, sum);
  const Program program = build(w.finish());

  const TensorBatch batch =
      filled(device(), {TensorDesc(f32, {2}), TensorDesc(f32, {0}), TensorDesc(f32, {4})});
  const TensorView total = device().tensor(f32, {5});
  program.launch({batch, total});
  EXPECT_EQ(total.download<float>(), (std::vector<float>{2000, 2002, 2002, 2003, 0}));
  program.launch({TensorBatch(device(), 0), total});
  EXPECT_EQ(total.download<float>(), std::vector<float>(5));
}

}  // namespace
}  // namespace ckw::test
