// Convolutions in all three passes, and pooling, against their definitions. The benchmarks check the layers
// of real networks against oneDNN.
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "ckw/ckw.h"
#include "ckw/layout.h"
#include "support/harness.h"
#include "support/indices.h"

namespace ckw::test {
namespace {

using Convolution = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Convolution, every_device(), device_name);

struct Problem {
  DType dtype;
  Dims x;
  Dims weights;
  ops::WindowOptions window{};
  int groups = 1;
  const char* layout = "axb";
};

int entry(const std::vector<int>& list, std::size_t axis, int usual) {
  return list.empty() ? usual : list[axis - 2];
}

Dims output_dims(const Problem& p) {
  Dims y{p.x[0], p.weights[0]};
  for (std::size_t axis = 2; axis < p.x.size(); ++axis) {
    const std::int64_t padded =
        p.x[axis] + entry(p.window.pad_before, axis, 0) + entry(p.window.pad_after, axis, 0);
    const std::int64_t reach = ((p.weights[axis] - 1) * entry(p.window.dilations, axis, 1)) + 1;
    y.push_back(padded < reach ? 0 : ((padded - reach) / entry(p.window.strides, axis, 1)) + 1);
  }
  return y;
}

std::int64_t count_of(const Dims& dims) { return TensorDesc(u8, dims).elements(); }

/// Calls `visit` with the flat indices in x, the weights and y of every product that is not padding.
template <typename Visit>
void for_each_product(const Problem& p, const Visit& visit) {
  const Dims y = output_dims(p);
  const Dims window(p.weights.begin() + 2, p.weights.end());
  const std::int64_t taps = count_of(window), pixels = count_of({p.x.begin() + 2, p.x.end()}),
                     results = count_of(y);
  for (std::int64_t result = 0; result < results; ++result) {
    const Dims at = position_of(result, y);
    const std::int64_t first = (at[0] * p.x[1]) + (at[1] / (p.weights[0] / p.groups) * p.weights[1]);
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      std::int64_t pixel = 0;
      bool inside = true;
      for (std::size_t axis = 2; const std::int64_t step : position_of(tap, window)) {
        const std::int64_t i = (at[axis] * entry(p.window.strides, axis, 1)) +
                               (step * entry(p.window.dilations, axis, 1)) -
                               entry(p.window.pad_before, axis, 0);
        inside = inside && i >= 0 && i < p.x[axis];
        pixel = (pixel * p.x[axis++]) + i;
      }
      for (std::int64_t c = 0; inside && c < p.weights[1]; ++c)
        visit(((first + c) * pixels) + pixel, (((at[1] * p.weights[1]) + c) * taps) + tap, result);
    }
  }
}

enum class Pass : std::uint8_t { forward = 2, backward_data = 0, backward_weights = 1 };

/// x, the weights and y: small integers, whose sums are exact in any order. The pass's result is left as
/// poison.
std::vector<Array> operands(OnDevice& test, const Problem& p, Pass pass) {
  std::vector<Array> arrays;
  for (const Dims& dims : {p.x, p.weights, output_dims(p)}) {
    const bool written = std::ssize(arrays) == static_cast<int>(pass);
    const DType dtype = !written ? p.dtype : is_float(p.dtype) ? f32 : i32;
    const TensorDesc desc = Layout(p.layout).desc(dtype, dims);
    arrays.push_back(written ? Array(desc) : test.integers(dtype, dims, -3, 3).laid_out(desc));
  }
  return arrays;
}

std::vector<double> reference(const Problem& p, Pass pass, const std::vector<Array>& arrays) {
  const auto written = static_cast<std::size_t>(pass);
  const std::vector<double> a = arrays[(written + 1) % 3].values(), b = arrays[(written + 2) % 3].values();
  std::vector<double> sums(arrays[written].size());
  for_each_product(p, [&](auto... flat) {
    const std::array at{flat...};
    sums[at[written]] += a[at[(written + 1) % 3]] * b[at[(written + 2) % 3]];
  });
  return sums;
}

Kernel kernel_for(const Target& target, const Problem& p, Pass pass, const std::vector<TensorSpec>& specs) {
  KernelWriter w("convolution", target);
  std::vector<Tensor> t;
  for (const char* name : {"x", "weights", "y"}) {
    t.push_back(std::ssize(t) == static_cast<int>(pass) ? w.output(name, specs[t.size()])
                                                        : w.input(name, specs[t.size()]));
  }
  const ops::ConvOptions options{.window = p.window, .groups = p.groups};
  if (pass == Pass::forward) ops::convolution(w, t[0], t[1], t[2], options);
  if (pass == Pass::backward_data) ops::convolution_backward_data(w, t[0], t[1], t[2], options);
  if (pass == Pass::backward_weights) ops::convolution_backward_weights(w, t[0], t[1], t[2], options);
  return w.finish();
}

void run_and_compare(const OnDevice& test, const Program& program, const Problem& p, Pass pass,
                     std::vector<Array> arrays) {
  test.run(program, {arrays[0], arrays[1], arrays[2]});
  EXPECT_TRUE(near(arrays[static_cast<int>(pass)], reference(p, pass, arrays), {}))
      << "operand " << static_cast<int>(pass) << " of " << to_string(arrays[0].desc());
}

void check(OnDevice& test, const Problem& p,
           std::initializer_list<Pass> passes = {Pass::forward, Pass::backward_data,
                                                 Pass::backward_weights}) {
  for (const Pass pass : passes) {
    const std::vector<Array> arrays = operands(test, p, pass);
    const Program program = test.build(
        kernel_for(test.target(), p, pass, {arrays[0].spec(), arrays[1].spec(), arrays[2].spec()}));
    run_and_compare(test, program, p, pass, arrays);
  }
}

TEST_P(Convolution, LargeRunTimeShapesWithStrideDilationAndUnevenPadding) {
  Problem p{.dtype = f16,
            .x = {},
            .weights = {},
            .window = {.strides = {2, 3}, .dilations = {2, 2}, .pad_before = {2, 0}, .pad_after = {1, 3}}};
  for (const Pass pass : {Pass::forward, Pass::backward_data, Pass::backward_weights}) {
    std::vector<TensorSpec> specs{Layout("axb").spec(f16, {"n", "c", "h", "w"}),
                                  Layout("axb").spec(f16, {"o", "c", 3, 2}),
                                  Layout("axb").spec(f16, {"n", "o", "p", "q"})};
    specs[static_cast<int>(pass)] = Layout("axb").spec(f32, specs[static_cast<int>(pass)].dims);
    const Program program = build(kernel_for(target(), p, pass, specs));
    std::mt19937 random(5);
    const auto up_to = [&](int most) { return 1 + static_cast<std::int64_t>(random() % most); };
    // Unit sizes, no batch, no window that fits, and a random size.
    for (const Dims& n : {Dims{1, 1, 2, 1, 1}, Dims{0, 2, 4, 4, 3}, Dims{1, 2, 1, 4, 3},
                          Dims{2, up_to(20), 4 + up_to(8), up_to(12), up_to(20)}}) {
      p.x = {n[0], n[1], n[2], n[3]};
      p.weights = {n[4], n[1], 3, 2};
      run_and_compare(*this, program, p, pass, operands(*this, p, pass));
    }
  }
}

TEST_P(Convolution, OneDimensionalAndPlanarWithGroups) {
  check(*this, {.dtype = f32,
                .x = {2, 6, 13},
                .weights = {4, 3, 3},
                .window = {.strides = {2}, .pad_before = {1}, .pad_after = {-1}},
                .groups = 2,
                .layout = "abx"});
}

TEST_P(Convolution, LargeThreeDimensionalAndBlocked) {
  check(*this,
        {.dtype = bf16,
         .x = {1, 19, 3, 4, 5},
         .weights = {21, 19, 2, 3, 1},
         .window = {.pad_before = {0, 1, 0}, .pad_after = {1, 1, 0}},
         .layout = "aBx8b"},
        {Pass::forward, Pass::backward_data});
}

TEST_P(Convolution, LargeInt8) {
  check(*this,
        {.dtype = i8,
         .x = {1, 32, 6, 7},
         .weights = {32, 32, 3, 3},
         .window = {.pad_before = {1, 1}, .pad_after = {1, 1}}},
        {Pass::forward});
}

TEST_P(Convolution, LargeDepthwise) {
  check(*this, {.dtype = f32,
                .x = {2, 11, 6, 9},
                .weights = {11, 1, 3, 3},
                .window = {.pad_before = {1, 1}, .pad_after = {1, 1}},
                .groups = 11});
  check(*this,
        {.dtype = f16,
         .x = {1, 3, 9, 12},
         .weights = {6, 1, 5, 7},
         .window = {.strides = {2, 1}, .pad_before = {2, 3}},
         .groups = 3,
         .layout = "abx"},
        {Pass::forward});
  check(*this,
        {.dtype = f32,
         .x = {1, 5, 11},
         .weights = {5, 1, 3},
         .window = {.strides = {2}, .pad_before = {1}},
         .groups = 5},
        {Pass::backward_data});
}

TEST_P(Convolution, APrologueLeavesThePaddingZero) {
  const Problem p{
      .dtype = f32, .x = {1, 16, 3, 4}, .weights = {20, 16, 2, 2}, .window = {.pad_before = {1, 1}}};
  std::vector<Array> arrays = operands(*this, p, Pass::forward);
  arrays[1] = arrays[1].laid_out(ops::packed_weights(target(), arrays[1].desc(), 0));
  const Array lowered =
      Array::from(f32, p.x, [&](std::int64_t i) { return arrays[0][i] - 5; }).laid_out(arrays[0].desc());
  const Array bias = integers(f32, {20}, -9, 9);
  KernelWriter w("fused", target());
  const Tensor x = w.input("x", lowered.spec()), weights = w.input("weights", arrays[1].spec()),
               y = w.output("y", arrays[2].spec());
  const ops::Source shift = ops::along(w, w.input("bias", bias.spec()), {1});
  ops::convolution(
      w, {x, [&](const Position& at) { return w.load(x, at) + 5; }}, weights,
      {y, [&](const Position& at, const Tile& sums) { w.store(y, at, ops::relu(sums + shift(at))); }},
      {.window = p.window});
  run(w.finish(), {lowered, arrays[1], arrays[2], bias});
  const std::vector<double> sums = reference(p, Pass::forward, arrays);
  EXPECT_TRUE(near(arrays[2], [&](std::int64_t i) { return std::max(sums[i] + bias[i / 12], 0.0); }, {}));
}

/// `batch` and `tiling` are those of the kernel.
void check_winograd(OnDevice& test, const Problem& p, int size, const Extent& batch,
                    std::optional<ops::MatmulTiling> tiling = {}) {
  std::vector<Array> arrays = operands(test, p, Pass::forward);
  EXPECT_EQ(ops::prefers_winograd(test.target(), arrays[0].spec(), arrays[1].spec()), test.target().cpu);
  Array transformed(ops::packed_weights(test.target(), {f32, {p.weights[0], p.weights[1], size, size}}, 0));
  KernelWriter first("transform", test.target());
  const Tensor plain = first.input("weights", arrays[1].spec());
  ops::winograd_weights(first, plain, first.output("transformed", transformed.spec()));
  test.run(first.finish(), {arrays[1], transformed});

  const auto batched = [&](TensorSpec spec) {
    spec.dims[0] = batch;
    return spec;
  };
  KernelWriter w("winograd", test.target());
  const Tensor x = w.input("x", batched(arrays[0].spec())),
               weights = w.input("transformed", transformed.spec());
  ops::winograd_convolution(w, x, weights, w.output("y", batched(arrays[2].spec())),
                            {.window = p.window, .tiling = tiling});
  test.run(w.finish(), {arrays[0], transformed, arrays[2]});
  // The sums reach about 250. Those of the smaller patches are exact.
  EXPECT_TRUE(near(arrays[2], reference(p, Pass::forward, arrays), {.absolute = size == 4 ? 0 : 1e-3}));
}

TEST_P(Convolution, LargeWinograd) {
  const ops::WindowOptions window{.pad_before = {1, 0}, .pad_after = {1, 1}};
  check_winograd(*this, {.dtype = f32, .x = {2, 35, 5, 8}, .weights = {40, 35, 3, 3}, .window = window}, 4,
                 2);
  check_winograd(*this, {.dtype = f32, .x = {2, 32, 5, 8}, .weights = {32, 32, 3, 3}, .window = window}, 6,
                 "n", ops::MatmulTiling{3, 16, 16});
}

TEST_P(Convolution, LargeFirstLayers) {
  const Problem p{
      .dtype = f32,
      .x = {2, 3, 9, 21},
      .weights = {20, 3, 3, 4},
      .window = {.strides = {2, 1}, .dilations = {1, 2}, .pad_before = {1, 3}, .pad_after = {2, -1}}};
  for (const bool planar : {false, true}) {
    std::vector<Array> arrays = operands(*this, p, Pass::forward);
    std::vector specs{arrays[0].spec(), arrays[1].spec(), arrays[2].spec()};
    if (planar) {
      arrays[0] = arrays[0].laid_out({f32, p.x});
      specs[0] = {f32, {"n", 3, "h", "w"}};
      specs[2] = Layout("axb").spec(f32, {"n", 20, "p", "q"});
    } else {
      arrays[1] = arrays[1].laid_out(ops::packed_weights(target(), arrays[1].desc(), 0));
      specs[1] = arrays[1].spec();
    }
    run_and_compare(*this, build(kernel_for(target(), p, Pass::forward, specs)), p, Pass::forward, arrays);
  }
}

/// Of a window that may be empty.
double pooled(ops::Pooling kind, const std::vector<double>& in) {
  if (kind == ops::Pooling::l2) return std::sqrt(std::inner_product(in.begin(), in.end(), in.begin(), 0.0));
  if (kind == ops::Pooling::average)
    return std::reduce(in.begin(), in.end()) / static_cast<double>(in.size());
  return in.empty() ? -std::numeric_limits<double>::infinity() : std::ranges::max(in);
}

TensorSpec spec_of(const Array& array, bool run_time) {
  return run_time ? TensorSpec::like(array.desc()) : array.spec();
}

/// The window is that of the weights, and the layout that of y.
void check_pooling(OnDevice& test, const Problem& p, ops::Pooling kind, bool run_time = false) {
  const Array x = test.uniform(p.dtype, p.x, -2, -1).laid_out(Layout("axb").desc(p.dtype, p.x));
  std::vector<std::vector<double>> windows(count_of(output_dims(p)));
  for_each_product(
      p, [&](std::int64_t input, std::int64_t, std::int64_t result) { windows[result].push_back(x[input]); });
  Array y(Layout(p.layout).desc(f32, output_dims(p)));
  KernelWriter w("pool", test.target());
  const Tensor input = w.input("x", spec_of(x, run_time));
  ops::pool(w, kind, input, w.output("y", spec_of(y, run_time)), {p.weights.begin() + 2, p.weights.end()},
            p.window);
  test.run(w.finish(), {x, y});
  EXPECT_TRUE(near(y, [&](std::int64_t i) { return pooled(kind, windows[i]); }, {.relative = 2e-6}));
}

TEST_P(Convolution, Pooling) {
  const ops::WindowOptions window{
      .strides = {2, 1}, .dilations = {1, 2}, .pad_before = {1, 1}, .pad_after = {1, 2}};
  Problem p{.dtype = f16, .x = {2, 9, 7, 8}, .weights = {9, 1, 3, 2}, .window = window, .groups = 9};
  check_pooling(*this, p, ops::Pooling::max);
  check_pooling(*this, p, ops::Pooling::average);
  p.layout = "abx";
  check_pooling(*this, p, ops::Pooling::l2);
}

/// A depthwise layer. Its padding may be negative, or wider than the window.
Problem random_windows(std::mt19937& random, int spatial) {
  const auto between = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  const int channels = std::array{3, 8, 18, 72, 73}[between(0, 4)];
  Problem p{.dtype = std::array{f32, f32, f16, bf16}[between(0, 3)],
            .x = {between(1, 2), channels},
            .weights = {channels, 1},
            .groups = channels};
  for (int axis = 0; axis < spatial; ++axis) {
    const bool last = axis + 1 == spatial;
    p.x.push_back(between(1, last ? 50 : 5));
    p.weights.push_back(between(1, last ? 7 : 3));
    p.window.strides.push_back(std::max(between(-1, 3), 1));
    p.window.dilations.push_back(std::max(between(-1, 3), 1));
    p.window.pad_before.push_back(between(-1, last ? 10 : 3));
    p.window.pad_after.push_back(between(-1, last ? 10 : 3));
  }
  return p;
}

/// A CPU treats the edges, the last columns and the last channels of a row each in a way of their own.
TEST_P(Convolution, LargeRandomWindowsOverEachChannel) {
  for (int seed = 0; seed < (target().cpu ? 12 : 1); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Problem p = random_windows(random, std::array{1, 2, 2, 3}[random() % 4]);
    const bool run_time = seed % 3 == 2;
    const Pass pass = seed % 4 == 3 ? Pass::backward_data : Pass::forward;
    const std::vector<Array> arrays = operands(*this, p, pass);
    const Kernel kernel = kernel_for(
        target(), p, pass, {spec_of(arrays[0], run_time), arrays[1].spec(), spec_of(arrays[2], run_time)});
    run_and_compare(*this, build(kernel), p, pass, arrays);
    check_pooling(*this, p, seed % 2 == 0 ? ops::Pooling::max : ops::Pooling::average, run_time);
  }
}

/// On a CPU, each group's patch of x is copied once.
TEST_P(Convolution, LargeRandomGroupsOfFewChannels) {
  for (int seed = 0; seed < (target().cpu ? 10 : 1); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Problem p = random_windows(random, 2);
    p.groups = std::array{1, 2, 3}[seed % 3];
    p.weights[0] = std::int64_t{p.groups} * std::array{1, 4, 8, 21}[random() % 4];
    p.weights[1] = std::array{2, 4, 16, 27}[random() % 4];
    p.x[1] = p.groups * p.weights[1];
    std::vector<Array> arrays = operands(*this, p, Pass::forward);
    if (seed % 2 == 1) arrays[1] = arrays[1].laid_out(ops::packed_weights(target(), arrays[1].desc(), 0));
    if (seed % 5 == 2) arrays[0] = arrays[0].laid_out({p.dtype, p.x});
    const bool run_time = seed % 5 == 4;
    const Kernel kernel =
        kernel_for(target(), p, Pass::forward,
                   {spec_of(arrays[0], run_time), arrays[1].spec(), spec_of(arrays[2], run_time)});
    run_and_compare(*this, build(kernel), p, Pass::forward, arrays);
  }
}

TEST_P(Convolution, LargeDepthwiseWithLongWindowsAndWidePadding) {
  for (const auto& [size, dilation] : {std::pair(31, 1), {65, 1}, {3, 200}}) {
    const std::vector<int> padding{size / 2 * dilation};
    check(*this,
          {.dtype = i8,
           .x = {1, 8, 500},
           .weights = {16, 1, size},
           .window = {.dilations = {dilation}, .pad_before = padding, .pad_after = padding},
           .groups = 8},
          {Pass::forward});
  }
}

TEST(ConvolutionForms, GiveWayBeforeTheyPassALimit) {
  const auto generate = [](const Target& target, int threads, const Problem& p, DType wide) {
    KernelWriter w("convolution", target, {.threads = threads});
    const auto spec = [](DType dtype, const Dims& dims) {
      return TensorSpec::exactly(Layout("axb").desc(dtype, dims));
    };
    const Tensor x = w.input("x", spec(p.dtype, p.x)), weights = w.input("weights", spec(wide, p.weights));
    ops::convolution(w, x, weights, w.output("y", spec(wide, output_dims(p))), {.groups = p.groups});
    return w.finish();
  };
  Target cpu = Target::named("opencl-cpu");
  cpu.max_shared_bytes = 2 << 20;
  EXPECT_NO_THROW(generate(cpu, 1, {f32, {1, 16, 512, 512}, {32, 16, 13, 13}}, f32));
  EXPECT_NO_THROW(generate(cpu, 1, {f32, {1, 32, 512, 512}, {32, 32, 7, 7}}, f64));
  cpu.max_shared_bytes = 512 << 10;
  EXPECT_NO_THROW(generate(cpu, 4, {f32, {1, 64, 58, 58}, {64, 64, 3, 3}}, f32));
  cpu.vector_bytes = 4;
  EXPECT_NO_THROW(generate(cpu, 1, {f64, {1, 4, 9, 9}, {4, 1, 3, 3}, {}, 4}, f64));
}

TEST_P(Convolution, LargeAndGlobalPooling) {
  const Array x = integers(f32, {1, 5, 6, 6}, 0, 9).laid_out(Layout("axb").desc(f32, {1, 5, 6, 6}));
  for (const bool global : {true, false}) {
    Array y(f32, {1, 5, 1, 1});
    KernelWriter w("pool", target());
    const Tensor input = w.input("x", x.spec()), output = w.output("y", y.spec());
    if (global) ops::global_pool(w, ops::Pooling::average, input, output);
    if (!global)
      ops::pool(w, ops::Pooling::average_with_padding, input, output, {6, 8}, {.pad_before = {0, 2}});
    run(w.finish(), {x, y});
    EXPECT_TRUE(near(y,
                     [&](std::int64_t c) {
                       const std::vector<double> plane = line_through(x, {0, c, 0, 0}, {2, 3});
                       return std::reduce(plane.begin(), plane.end()) / (global ? 36 : 48);
                     },
                     {.relative = 1e-6}));
  }
}

TEST_P(Convolution, IndexMapsMaskWhatHasNoSource) {
  const ops::AxisWindow window{.size = 3, .stride = 2, .pad_before = 1, .pad_after = 1};
  const Array x = Array::of(i32, {5}, {10, 11, 12, 13, 14}), y = Array::of(i32, {3}, {20, 21, 22});
  Array forward(i32, {3, 3}), backward(i32, {5, 3});
  KernelWriter w("maps", target());
  const Tensor inputs = w.input("x", x.spec()), outputs = w.input("y", y.spec());
  EXPECT_EQ(window.output_size(inputs.dim(0)).as_constant(), 3);
  const Span three = w.span(0, 3), five = w.span(0, 5);
  w.store(w.output("forward", forward.spec()), {three, three},
          w.load(inputs, {window.input(column(three), three)}));
  w.store(w.output("backward", backward.spec()), {five, three},
          w.load(outputs, {window.output(column(five), three)}));
  run(w.finish(), {x, y, forward, backward});
  EXPECT_TRUE(equals(forward, {0, 10, 11, 11, 12, 13, 13, 14, 0}));
  EXPECT_TRUE(equals(backward, {0, 20, 0, 21, 0, 20, 0, 21, 0, 22, 0, 21, 0, 22, 0}));
}

TEST(ConvolutionErrors, AreInItsOwnTerms) {
  const auto with = [](const Dims& weights, const Dims& y, const ops::WindowOptions& window = {},
                       int groups = 1) {
    return [=] {
      const auto spec = [](const Dims& dims) { return TensorSpec{f32, {dims.begin(), dims.end()}}; };
      kernel_for(Target::named("opencl-cpu"), {f32, {}, {}, window, groups}, Pass::forward,
                 {spec({1, 4, 8}), spec(weights), spec(y)});
    };
  };
  EXPECT_TRUE(refuses(with({2, 4, 3}, {1, 2, 8}), "the number of windows that fit in x, 6"));
  EXPECT_TRUE(refuses(with({2, 3, 3}, {1, 2, 6}), "the weights' channels in each group"));
  EXPECT_TRUE(refuses(with({3, 2, 3}, {1, 3, 6}, {}, 2), "groups divide its filters"));
  EXPECT_TRUE(refuses(with({2, 4, 3}, {1, 2, 6}, {.strides = {0}}), "the strides must be 1 numbers from 1"));
  EXPECT_TRUE(refuses(with({2, 4}, {1, 2, 6}), "the weights have rank 2"));
}

}  // namespace
}  // namespace ckw::test
