// The operators of ckw::ops, at the shapes that choose each of their forms.
#include <algorithm>
#include <cmath>

#include "ckw/ops.h"
#include "support/probe.h"

namespace ckw::test {
namespace {

using Operators = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Operators, every_device(), device_name);

void write_matmul(Probe& w, const ops::MatmulOptions& options = {}, DType dtype = f32) {
  using Names = std::vector<Extent>;
  const Input a = w.given("a", {dtype, options.transpose_a ? Names{"k", "m"} : Names{"m", "k"}});
  const Input b = w.given("b", {dtype, options.transpose_b ? Names{"n", "k"} : Names{"k", "n"}});
  const auto formula = [=, &w](int i, int j) {
    double sum = 0;
    for (int s = 0, depth = w.size("k"); s < depth; ++s)
      sum += (options.transpose_a ? a(s, i) : a(i, s)) * (options.transpose_b ? b(j, s) : b(s, j));
    return sum;
  };
  ops::matmul(w, a, b, ops::into(w, w.expect("c", {f32, {"m", "n"}}, formula)), options);
}

void check_matmul(OnDevice& test, int m, int n, int k, const ops::MatmulOptions& options = {},
                  DType dtype = f32) {
  Probe w(test, {.threads = 0, .fixed = {{"m", m}, {"n", n}, {"k", k}}});
  write_matmul(w, options, dtype);
  w.check();
}

TEST_P(Operators, LargeMatmulOfAnySize) {
  Probe w(*this, {.threads = 0});
  write_matmul(w);
  for (const auto& [m, n, k] : {std::tuple(0, 3, 3), {3, 2, 0}, {1, 1, 1}, {7, 131, 17}})
    w.check({{"m", m}, {"n", n}, {"k", k}});
  if (!simulated()) w.check({{"m", 301}, {"n", 67}, {"k", 390}});
}

TEST_P(Operators, MatmulInSmallBlocks) {
  Probe w(*this);
  write_matmul(w, {.transpose_a = true, .transpose_b = true, .tiling = {{.m = 8, .n = 16, .k = 8}}}, f16);
  // The last of these has more than one band of block rows.
  for (const auto& [m, n, k] : {std::tuple(8, 16, 8), {9, 17, 9}, {75, 17, 7}})
    w.check({{"m", m}, {"n", n}, {"k", k}});
}

TEST_P(Operators, MatrixTimesVector) { check_matmul(*this, 37, 1, 75); }
TEST_P(Operators, MatmulWithFewColumns) { check_matmul(*this, 29, 3, 41, {.transpose_a = true}); }
TEST_P(Operators, VectorTimesMatrix) { check_matmul(*this, 1, 77, 35); }
TEST_P(Operators, MatmulWithFewRows) { check_matmul(*this, 3, 45, 50, {.transpose_b = true}, bf16); }
TEST_P(Operators, MatmulOfOddSizes) { check_matmul(*this, 31, 29, 19, {.transpose_b = true}); }

/// Row 0 is ordinary. Row 1 is near -10000, row 2 is -inf but for its end, and row 3 is all -inf.
void write_softmax(Probe& w) {
  const Input x = w.given("x", {f32, {"m", "n"}}, [&w](int i, int j) {
    if (i == 2 || i == 3) return i == 2 && j >= w.size("n") - 2 ? 0 : -infinity;
    return (i == 1 ? -10000 : 0) + (i + j * 7) % 13 + (j / 1000.0);
  });
  // The elements are asked for in order, so each row's sums are made at its start.
  const auto formula = [x, &w, row = std::make_shared<std::pair<double, double>>()](int i, int j) {
    auto& [peak, total] = *row;
    if (j == 0) {
      peak = -infinity;
      for (int s = 0; s < w.size("n"); ++s) peak = std::max(peak, x(i, s));
      total = sum_over(0, w.size("n"), [&](int s) { return std::exp(x(i, s) - row->first); });
    }
    return std::exp(x(i, j) - peak) / total;
  };
  const Tensor y = w.expect("y", {f32, {"m", "n"}}, formula, {.absolute = 1e-30, .relative = 2e-5});
  ops::softmax(w, {x.dim(0), x.dim(1)}, ops::from(w, x), ops::into(w, y));
}

TEST_P(Operators, SoftmaxOfAnyLength) {
  Probe w(*this, {.threads = 0});
  write_softmax(w);
  for (const auto& [m, n] : {std::pair(0, 4), {4, 0}, {1, 1}, {9, 5}, {4, 2050}})
    w.check({{"m", m}, {"n", n}});
  if (!simulated()) w.check({{"m", 4}, {"n", 32770}});
}

TEST_P(Operators, SoftmaxOfShortRows) {
  Probe w(*this, {.fixed = {{"n", 10}}});
  write_softmax(w);
  for (const int m : {1, 130}) w.check({{"m", m}});
}

void write_row_sum(Probe& w, DType dtype, DType sum_type) {
  const Input x = w.given("x", {dtype, {"m", "n"}}, 0, 100);
  const auto formula = [x, &w](int i) { return sum_over(0, w.size("n"), [&](int j) { return x(i, j); }); };
  ops::reduce(w, ops::Reduction::sum, x, {1}, ops::from(w, x),
              ops::into(w, w.expect("sums", {sum_type, {"m", 1}}, formula)));
}

TEST_P(Operators, RowSumOfAnyLength) {
  Probe w(*this, {.threads = 0});
  write_row_sum(w, f16, f32);
  for (const auto& [m, n] : {std::pair(3, 0), {1, 1}, {9, 77}, {2, 2049}}) w.check({{"m", m}, {"n", n}});
  if (!simulated()) w.check({{"m", 3}, {"n", 70001}});
}

TEST_P(Operators, RowSumOfShortRows) {
  Probe w(*this, {.fixed = {{"n", 3}}});
  write_row_sum(w, i8, i32);
  for (const int m : {1, 513}) w.check({{"m", m}});
}

}  // namespace
}  // namespace ckw::test
