// Softmax, norms, reductions, searches, running sums and rotary embedding, against double precision.
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "ckw/ckw.h"
#include "support/harness.h"
#include "support/indices.h"

namespace ckw::test {
namespace {

using Rows = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Rows, every_device(), device_name);

using Line = std::vector<double>;

TensorSpec any_size(DType dtype, int rank) { return {dtype, std::vector<Extent>(rank)}; }

double total(const Line& line) { return std::reduce(line.begin(), line.end()); }

double log_sum_exp(const Line& line) {
  const double peak = line.empty() ? -infinity : std::ranges::max(line);
  if (std::isinf(peak)) return peak;
  return peak + std::log(std::accumulate(line.begin(), line.end(), 0.0,
                                         [&](double sum, double x) { return sum + std::exp(x - peak); }));
}

/// The mean and the standard deviation, with an epsilon of 1e-5.
std::pair<double, double> moments(const Line& line) {
  const auto count = static_cast<double>(line.size());
  const double mean = total(line) / count;
  const double squares = std::accumulate(
      line.begin(), line.end(), 0.0, [&](double sum, double x) { return sum + ((x - mean) * (x - mean)); });
  return {mean, std::sqrt((squares / count) + 1e-5)};
}

/// Unit and empty sizes, and seeded random ones.
std::vector<Dims> shapes(int rank) {
  std::vector<Dims> all{Dims(rank, 1), Dims(rank, 2), Dims(rank, 3)};
  all[1].front() = all[2].back() = 0;
  std::mt19937 random(rank);
  for (int i = 0; i < 2; ++i) {
    Dims& dims = all.emplace_back(rank);
    for (int axis = 0; axis < rank; ++axis)
      dims[axis] = 1 + static_cast<std::int64_t>(random() % (axis + 1 == rank ? 43 : 4));
  }
  return all;
}

Dims with_size(Dims dims, const std::vector<int>& axes, std::int64_t size) {
  for (const int axis : axes) dims[axis] = size;
  return dims;
}

TEST_P(Rows, LogSoftmaxAcrossColumns) {
  KernelWriter w("log_softmax", target());
  const Tensor input = w.input("x", any_size(bf16, 3));
  ops::log_softmax(w, input, ops::from(w, input), ops::into(w, w.output("y", any_size(f32, 3))), 1);
  const Program program = build(w.finish());
  std::vector<Dims> cases = shapes(3);
  cases.push_back({1, 150, 3});
  for (const Dims& dims : cases) {
    const Array x = uniform(bf16, dims, -30, 30);
    Array y(f32, dims);
    run(program, {x, y});
    EXPECT_TRUE(near(
        y, along_lines(x, {1}, y, log_sum_exp, [&](const Dims& at, double sum) { return x.at(at) - sum; }),
        {.absolute = 1e-5}));
  }
}

TEST_P(Rows, AResultThatIsTooShortIsRefused) {
  KernelWriter w("softmax", target());
  const Tensor input = w.input("x", any_size(f32, 1));
  ops::softmax(w, input, ops::from(w, input), ops::into(w, w.output("y", any_size(f32, 1))));
  const Program program = build(w.finish());
  const Array x = uniform(f32, {9});
  Array y(f32, {8});
  EXPECT_TRUE(refuses([&] { run(program, {x, y}); }, "y.dim(0) is at least x.dim(0)"));
}

TEST_P(Rows, CrossEntropy) {
  // On a GPU, the longer rows have a group each.
  for (const int count : {37, 2051}) {
    const Array logits = uniform(f16, {5, count}, -9, 9);
    const Array labels = Array::of(i64, {5}, {0, count - 1, -100, count, 11});
    Array loss(f32, {5});
    KernelWriter w("cross_entropy", target());
    const Tensor x = w.input("x", logits.spec());
    const Tensor classes = w.input("labels", labels.spec());
    ops::cross_entropy(w, x, ops::from(w, x), ops::from(w, classes),
                       ops::into(w, w.output("loss", loss.spec())), {.ignore = -100});
    run(w.finish(), {logits, labels, loss});
    const auto of = [&](int row, int label) {
      return log_sum_exp(line_through(logits, {row, 0}, {1})) - logits.at({row, label});
    };
    EXPECT_TRUE(near(loss, {of(0, 0), of(1, count - 1), 0, not_a_number, of(4, 11)}, {.absolute = 1e-5}));
  }
}

TEST_P(Rows, LayerNormOfAnyLength) {
  KernelWriter w("layer_norm", target());
  const Tensor input = w.input("x", {f32, {"rows", "n"}});
  const Tensor scale = w.input("gamma", {f32, {"n"}});
  const Tensor shift = w.input("beta", {f32, {"n"}});
  ops::layer_norm(w, input, {-1}, ops::from(w, input), ops::into(w, w.output("y", input.spec())),
                  {.scale = ops::broadcast_from(w, scale), .bias = ops::broadcast_from(w, shift)});
  const Program program = build(w.finish());
  std::vector<Dims> cases = shapes(2);
  cases.push_back({1, simulated() ? 2100 : 66000});
  for (const Dims& dims : cases) {
    const Array x = uniform(f32, dims, 1, 3), gamma = uniform(f32, {dims[1]}), beta = uniform(f32, {dims[1]});
    Array y(f32, dims);
    run(program, {x, gamma, beta, y});
    EXPECT_TRUE(near(y,
                     along_lines(x, {1}, y, moments,
                                 [&](const Dims& at, std::pair<double, double> line) {
                                   return ((x.at(at) - line.first) / line.second * gamma[at[1]]) +
                                          beta[at[1]];
                                 }),
                     {.absolute = 1e-5}));
  }
  // The mean of squares less the squared mean would cancel to nothing here.
  const Array x = Array::of(f32, {1, 4}, {40000, 40001, 40002, 40003});
  Array y(f32, {1, 4});
  run(program, {x, integers(f32, {4}, 1, 1), integers(f32, {4}, 0, 0), y});
  EXPECT_TRUE(near(y, {-1.34164, -0.44721, 0.44721, 1.34164}, {.absolute = 1e-5}));
}

TEST_P(Rows, RmsNormWithAResidualAccumulatesInF32) {
  const Array x = integers(f16, {3, 512}, 90, 110), residual = integers(f16, {3, 512}, 190, 210);
  Array sum(f16, x.dims()), y(f16, x.dims());
  KernelWriter w("rms_norm", target());
  const Tensor input = w.input("x", x.spec());
  const ops::NormOptions options{.residual = ops::from(w, w.input("residual", x.spec())),
                                 .sum = ops::into(w, w.output("sum", x.spec()))};
  ops::rms_norm(w, input, {1}, ops::from(w, input), ops::into(w, w.output("y", x.spec())), options);
  run(w.finish(), {x, residual, sum, y});
  EXPECT_TRUE(equals(sum, [&](std::int64_t i) { return x[i] + residual[i]; }));
  const auto root_mean_square = [](const Line& line) {
    return std::sqrt(std::inner_product(line.begin(), line.end(), line.begin(), 0.0) / 512);
  };
  EXPECT_TRUE(near(y,
                   along_lines(sum, {1}, y, root_mean_square,
                               [&](const Dims& at, double rms) { return sum.at(at) / rms; }),
                   {.ulps = 1}));
}

TEST_P(Rows, GroupNormWithChannelsLast) {
  const Array dense = uniform(f32, {2, 6, 3, 5}), gamma = uniform(f32, {6});
  const Array x = dense.placed({.strides = {90, 1, 30, 6}});
  Array y(f32, x.dims(), {.strides = {90, 1, 30, 6}});
  KernelWriter w("group_norm", target());
  const Tensor input = w.input("x", x.spec());
  const ops::Source scale = ops::along(w, w.input("gamma", gamma.spec()), {1});
  ops::group_norm(w, input, 2, ops::from(w, input), ops::into(w, w.output("y", y.spec())), {.scale = scale});
  run(w.finish(), {x, gamma, y});
  const Array groups = Array::from(f32, {4, 45}, [&](std::int64_t i) { return dense[i]; });
  EXPECT_TRUE(near(y,
                   along_lines(groups, {1}, groups, moments,
                               [&](const Dims& at, std::pair<double, double> line) {
                                 return (groups.at(at) - line.first) / line.second *
                                        gamma[(at[0] % 2 * 3) + (at[1] / 15)];
                               }),
                   {.absolute = 1e-5}));
}

TEST_P(Rows, InstanceNormOfABatchNorm) {
  const Array x = uniform(f32, {2, 3, 5, 7}), mean = uniform(f32, {3}), variance = uniform(f32, {3}, 1, 2);
  Array first(f32, x.dims()), y(f32, x.dims());
  KernelWriter w("norms", target());
  const Tensor input = w.input("x", any_size(f32, 4));
  const ops::Source means = ops::along(w, w.input("mean", any_size(f32, 1)), {1});
  const ops::Source variances = ops::along(w, w.input("variance", any_size(f32, 1)), {1});
  const ops::Sink between = ops::into(w, w.output("first", any_size(f32, 4)));
  ops::instance_norm(w, input, ops::batch_norm(ops::from(w, input), means, variances),
                     ops::into(w, w.output("y", any_size(f32, 4))), {.sum = between});
  run(w.finish(), {x, mean, variance, first, y});
  EXPECT_TRUE(near(first,
                   by_position(first,
                               [&](const Dims& at) {
                                 return (x.at(at) - mean[at[1]]) / std::sqrt(variance[at[1]] + 1e-5);
                               }),
                   {.absolute = 1e-6}));
  EXPECT_TRUE(near(y,
                   along_lines(first, {2, 3}, y, moments,
                               [&](const Dims& at, std::pair<double, double> line) {
                                 return (first.at(at) - line.first) / line.second;
                               }),
                   {.absolute = 1e-5}));
}

double reference(ops::Reduction kind, const Line& line) {
  const double squares = std::inner_product(line.begin(), line.end(), line.begin(), 0.0);
  switch (kind) {
    case ops::Reduction::mean: return total(line) / static_cast<double>(line.size());
    case ops::Reduction::product: return std::reduce(line.begin(), line.end(), 1.0, std::multiplies());
    case ops::Reduction::min: return line.empty() ? infinity : std::ranges::min(line);
    case ops::Reduction::max: return line.empty() ? -infinity : std::ranges::max(line);
    case ops::Reduction::l1:
      return std::accumulate(line.begin(), line.end(), 0.0,
                             [](double sum, double x) { return sum + std::abs(x); });
    case ops::Reduction::l2: return std::sqrt(squares);
    case ops::Reduction::sum_of_squares: return squares;
    case ops::Reduction::log_sum_exp: return log_sum_exp(line);
    default: return total(line);
  }
}

void check_reduction(OnDevice& test, ops::Reduction kind, const std::vector<int>& axes,
                     const TensorSpec& spec, const std::vector<Dims>& cases) {
  KernelWriter w("reduce", test.target());
  const Tensor input = w.input("x", spec);
  ops::reduce(w, kind, input, axes, ops::from(w, input),
              ops::into(w, w.output("y", any_size(f32, spec.rank()))));
  const Program program = test.build(w.finish());
  for (const Dims& dims : cases) {
    const Array x = test.uniform(spec.dtype, dims, kind == ops::Reduction::product ? 0.75 : -1, 1.25);
    Array y(f32, with_size(dims, axes, 1));
    test.run(program, {x, y});
    EXPECT_TRUE(near(y,
                     along_lines(
                         x, axes, y, [&](const Line& line) { return reference(kind, line); },
                         [](const Dims&, double value) { return value; }),
                     {.absolute = 1e-5, .relative = 1e-5}))
        << to_string(x.desc());
  }
}

TEST_P(Rows, ReductionsOverAxesOfRunTimeSize) {
  check_reduction(*this, ops::Reduction::mean, {0, 2}, any_size(f16, 3), shapes(3));
  check_reduction(*this, ops::Reduction::max, {0}, any_size(f32, 3), shapes(3));
}

TEST_P(Rows, LargeReductionsOfEachKind) {
  using enum ops::Reduction;
  const Dims dims{3, 2, 5, 19};
  const std::vector<std::pair<ops::Reduction, std::vector<int>>> cases{
      {product, {1, 2}}, {min, {0, 1, 2, 3}},   {l1, {}},
      {l2, {2, 3}},      {sum_of_squares, {0}}, {log_sum_exp, {1, 3}}};
  for (const auto& [kind, axes] : cases)
    check_reduction(*this, kind, axes, {bf16, {dims.begin(), dims.end()}}, {dims});
}

TEST_P(Rows, AMeanOfHalvesDropsItsAxes) {
  const Array x = integers(f16, {2, 112, 112}, 8, 8);
  Array y(f16, {2});
  KernelWriter w("mean", target());
  const Tensor input = w.input("x", x.spec());
  ops::reduce(w, ops::Reduction::mean, input, {1, 2}, ops::from(w, input),
              ops::into(w, w.output("y", y.spec())), ops::ReducedAxes::dropped);
  run(w.finish(), {x, y});
  EXPECT_TRUE(equals(y, {8, 8}));
}

/// Positions from the best, with NaN first and ties in order.
std::vector<std::int64_t> ranking(const Line& line, bool largest) {
  std::vector<std::int64_t> order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int64_t i) {
    return std::isnan(line[i]) ? std::pair(0, 0.0) : std::pair(1, largest ? -line[i] : line[i]);
  });
  return order;
}

TEST_P(Rows, TopKWithTiesInfinitiesAndNaN) {
  KernelWriter w("top_k", target());
  const Tensor input = w.input("x", any_size(f32, 2));
  const Tensor best = w.output("values", any_size(f32, 2));
  ops::top_k(w, input, best.dim(1), ops::from(w, input), ops::into(w, best),
             ops::into(w, w.output("indices", any_size(i64, 2))));
  const Program program = build(w.finish());
  for (const auto& [length, k] :
       {std::pair(9, 9), std::pair(5, 0), std::pair(simulated() ? 2100 : 66000, 4)}) {
    Array x = integers(f32, {2, length}, -3, length / 3);
    for (const auto& [place, value] : {std::pair(1, not_a_number), std::pair(4, not_a_number),
                                       std::pair(2, -infinity), std::pair(3, -infinity)})
      x.set(place, value);
    Array values(f32, {2, k}), indices(i64, {2, k});
    run(program, {x, values, indices});
    EXPECT_TRUE(equals(
        indices, along_lines(
                     x, {1}, indices, [](const Line& line) { return ranking(line, true); },
                     [](const Dims& at, const Dims& order) { return static_cast<double>(order[at[1]]); })));
    EXPECT_TRUE(equals(values, by_position(values, [&](const Dims& at) {
                         return x.at({at[0], std::llround(indices.at(at))});
                       })));
  }
}

TEST_P(Rows, ArgminAcrossColumns) {
  const Array x = integers(i8, {2, 70, 9}, 120, 127);
  Array y(i32, {2, 1, 9});
  KernelWriter w("argmin", target());
  const Tensor input = w.input("x", x.spec());
  ops::argmin(w, input, ops::from(w, input), ops::into(w, w.output("y", y.spec())), 1);
  run(w.finish(), {x, y});
  EXPECT_TRUE(equals(y, along_lines(
                            x, {1}, y, [](const Line& line) { return ranking(line, false)[0]; },
                            [](const Dims&, std::int64_t first) { return static_cast<double>(first); })));
}

TEST_P(Rows, RunningSums) {
  for (const ops::CumsumOptions options :
       {ops::CumsumOptions{.axis = 1}, {.axis = 0, .exclusive = true, .reverse = true}}) {
    KernelWriter w("cumsum", target());
    const Tensor input = w.input("x", any_size(f16, 2));
    ops::cumsum(w, input, ops::from(w, input), ops::into(w, w.output("y", any_size(f32, 2))), options);
    const Program program = build(w.finish());
    for (const Dims& dims :
         {Dims{0, 3}, Dims{1, 1}, options.axis == 0 ? Dims{140, 3} : Dims{1, simulated() ? 2100 : 66000}}) {
      const Array x = integers(f16, dims, -9, 9);
      Array y(f32, dims);
      run(program, {x, y});
      const auto sums = [&](Line line) {
        if (options.reverse) {
          std::exclusive_scan(line.rbegin(), line.rend(), line.rbegin(), 0.0);
        } else {
          std::partial_sum(line.begin(), line.end(), line.begin());
        }
        return line;
      };
      EXPECT_TRUE(near(y,
                       along_lines(x, {options.axis}, y, sums,
                                   [&](const Dims& at, const Line& line) { return line[at[options.axis]]; }),
                       {}));
    }
  }
}

TEST_P(Rows, RotaryEmbedding) {
  const Array x = uniform(f16, {2, 5, 24}), cosines = uniform(f32, {5, 12}), sines = uniform(f32, {5, 12});
  for (const ops::RotaryPairs pairs : {ops::RotaryPairs::halves, ops::RotaryPairs::neighbours}) {
    Array y(f32, x.dims());
    KernelWriter w("rotary", target());
    const Tensor input = w.input("x", {f16, {"heads", "length", 24}});
    const ops::Source cos = ops::broadcast_from(w, w.input("cos", {f32, {"length", 12}}));
    const ops::Source sin = ops::broadcast_from(w, w.input("sin", {f32, {"length", 12}}));
    ops::rotary(w, input, ops::from(w, input), cos, sin,
                ops::into(w, w.output("y", {f32, {"heads", "length", 24}})), pairs);
    run(w.finish(), {x, cosines, sines, y});
    const bool halves = pairs == ops::RotaryPairs::halves;
    EXPECT_TRUE(near(y,
                     by_position(y,
                                 [&](const Dims& at) {
                                   const std::int64_t pair = halves ? at[2] % 12 : at[2] / 2;
                                   const std::int64_t partner = halves ? (at[2] + 12) % 24 : at[2] ^ 1;
                                   return (x.at(at) * cosines.at({at[1], pair})) +
                                          (x.at({at[0], at[1], partner}) * sines.at({at[1], pair}) *
                                           (partner > at[2] ? -1 : 1));
                                 }),
                     {.absolute = 1e-6}));
  }
}

TEST(RowErrors, AreInTheOperatorsOwnTerms) {
  using Write = std::function<void(KernelWriter&, const Tensor&, const ops::Source&, const ops::Sink&)>;
  const auto reason = [](DType dtype, const Write& write) {
    return ops::why_unsupported(Target::named("cuda-sm80"),
                                [&](KernelWriter& w) {
                                  const Tensor x = w.input("x", {dtype, {2, 6, 5}});
                                  write(w, x, ops::from(w, x), ops::into(w, w.output("y", x.spec())));
                                })
        .value_or("supported");
  };
  const auto says = [&](DType dtype, const Write& write, const std::string& text) {
    EXPECT_NE(reason(dtype, write).find(text), std::string::npos) << reason(dtype, write);
  };
  says(f32, [](auto& w, auto& x, auto& in, auto& out) { ops::softmax(w, x, in, out); }, "supported");
  says(
      f32, [](auto& w, auto& x, auto& in, auto& out) { ops::softmax(w, x, in, out, 3); },
      "softmax: there is no axis 3");
  says(
      i32, [](auto& w, auto& x, auto& in, auto& out) { ops::softmax(w, x, in, out); },
      "softmax: it takes floats, not i32");
  says(
      f32, [](auto& w, auto& x, auto& in, auto& out) { ops::layer_norm(w, x, {2, -1}, in, out); },
      "axis 2 is named twice");
  says(
      f32, [](auto& w, auto& x, auto& in, auto& out) { ops::group_norm(w, x, 4, in, out); },
      "groups divide its channels");
  says(
      f32, [](auto& w, auto& x, auto& in, auto& out) { ops::top_k(w, x, 6, in, out, {}); },
      "top_k's axis has as many");
  says(
      f32, [](auto& w, auto& x, auto& in, auto& out) { ops::rotary(w, x, in, in, in, out); },
      "last dim is even");
}

}  // namespace
}  // namespace ckw::test
