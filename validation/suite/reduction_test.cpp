// Reductions and scans.
#include <algorithm>
#include <cmath>

#include "support/probe.h"

namespace ckw::test {
namespace {

using Reductions = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Reductions, every_device(), device_name);

using ReducedLine = std::vector<double>;
using Fold = std::function<double(const ReducedLine&)>;

bool is_nan(double value) { return std::isnan(value); }

/// As NumPy: the first NaN, or else the first extreme.
double position_of(const ReducedLine& line, bool greatest) {
  auto found = std::ranges::find_if(line, is_nan);
  if (found == line.end()) found = greatest ? std::ranges::max_element(line) : std::ranges::min_element(line);
  return static_cast<double>(found - line.begin());
}

double first_greatest(const ReducedLine& line) { return position_of(line, true); }
double first_least(const ReducedLine& line) { return position_of(line, false); }
double greatest(const ReducedLine& line) {
  return line.empty() ? -infinity : line[std::lround(first_greatest(line))];
}
double least(const ReducedLine& line) {
  return line.empty() ? infinity : line[std::lround(first_least(line))];
}

double line_sum(const ReducedLine& line) {
  return sum_over(0, static_cast<int>(line.size()), [&](int i) { return line[i]; });
}

double product(const ReducedLine& line) {
  double result = 1;
  for (const double value : line) result *= value;
  return result;
}

/// Checks reductions of an [m, n] matrix that fits in one tile.
class Matrix {
 public:
  Matrix(Probe& w, const Tensor& first, int rows, int columns)
      : w_(w), spans_{w.span(0, rows, first.dim(0)), w.span(0, columns, first.dim(1))} {}

  [[nodiscard]] Tile load(const Tensor& x) const { return w_.load(x, {spans_[0], spans_[1]}); }

  void expect(const char* name, int axis, const Tile& result, const Input& x, const Fold& fold,
              const Tolerance& tolerance = {}) const {
    const auto formula = [=, &w = w_](int kept) {
      ReducedLine line;
      for (int i = 0; i < w.size(axis == 0 ? "m" : "n"); ++i)
        line.push_back(axis == 0 ? x(i, kept) : x(kept, i));
      return fold(line);
    };
    const DType dtype = result.dtype() == idx ? i32 : result.dtype();
    w_.store(w_.expect(name, {dtype, {axis == 0 ? "n" : "m"}}, formula, tolerance), {spans_[1 - axis]},
             squeeze(result, axis));
  }

 private:
  Probe& w_;
  std::array<Span, 2> spans_;
};

void check_around(Probe& w, int rows, int columns) {
  for (const auto& [m, n] :
       {std::pair(0, 3), {3, 0}, {1, 1}, {rows - 1, columns - 1}, {2, 19}, {rows, columns}})
    w.check({{"m", m}, {"n", n}});
}

void check_built_in(OnDevice& test, int axis) {
  Probe w(test);
  const Input x = w.given("x", {f32, {"m", "n"}}, -9, -1);
  const Input signs =
      w.given("signs", {f32, {"m", "n"}}, [](int i, int j) { return (i + j) % 7 == 0 ? -2 : 1; });
  const Input holes = w.given("holes", {f32, {"m", "n"}}, [](int i, int j) {
    return i % 2 == 1 && j % 9 == 4 ? not_a_number : (i == 2 || j == 3 ? -infinity : (i * 5 + j * 3) % 11);
  });
  const Matrix matrix(w, x, 7, 100);
  matrix.expect("sum", axis, reduce_sum(matrix.load(x), axis), x, line_sum);
  matrix.expect("product", axis, reduce_prod(matrix.load(signs), axis), signs, product);
  matrix.expect("negative_max", axis, reduce_max(matrix.load(x), axis), x, greatest);
  const Tile values = matrix.load(holes);
  matrix.expect("max", axis, reduce_max(values, axis), holes, greatest);
  matrix.expect("min", axis, reduce_min(values, axis - 2), holes, least);
  matrix.expect("argmax", axis, argmax(values, axis), holes, first_greatest);
  matrix.expect("argmin", axis, argmin(values, axis), holes, first_least);
  check_around(w, 7, 100);
}

TEST_P(Reductions, AlongRows) { check_built_in(*this, 1); }
TEST_P(Reductions, AlongColumns) { check_built_in(*this, 0); }

TEST_P(Reductions, OtherTypes) {
  Probe w(*this);
  const Input bytes = w.given("bytes", {u8, {"m", "n"}}, 200, 255);
  const Input flags = w.given("flags", {boolean, {"m", "n"}}, 0, 1);
  const Input longs =
      w.given("longs", {i64, {"m", "n"}}, [](int i, int j) { return 0x1p40 * ((i + j) % 5) - j; });
  const Input doubles = w.given("doubles", {f64, {"m", "n"}}, [](int i, int j) { return 0x1p30 + i + j; });
  const Matrix matrix(w, bytes, 4, 48);
  matrix.expect("byte_sum", 1, reduce_sum(matrix.load(bytes), 1), bytes, line_sum);
  matrix.expect("byte_min", 1, reduce_min(matrix.load(bytes), 1), bytes, least);
  matrix.expect("count", 1, reduce_sum(matrix.load(flags), 1), flags, line_sum);
  matrix.expect("any", 0, reduce_max(matrix.load(flags), 0), flags, greatest);
  matrix.expect("long_argmax", 1, argmax(matrix.load(longs), 1), longs, first_greatest);
  matrix.expect("double_sum", 1, reduce_sum(matrix.load(doubles), 1), doubles, line_sum);
  for (const auto& [m, n] : {std::pair(1, 1), {3, 47}, {4, 48}}) w.check({{"m", m}, {"n", n}});
}

/// Welford's mean and sum of squared deviations.
Tiles merge_moments(const Tiles& a, const Tiles& b) {
  const Tile count = a[0] + b[0];
  const Tile share = b[0] / max(count, 1);
  const Tile step = b[1] - a[1];
  return {count, a[1] + step * share, a[2] + b[2] + step * step * a[0] * share};
}

TEST_P(Reductions, UsersCombiners) {
  Probe w(*this);
  const Input bits = w.given("bits", {i32, {"m", "n"}}, 0, 65535);
  const Input x = w.given("x", {f32, {"m", "n"}}, 40000, 40009);
  const Matrix matrix(w, x, 3, 70);
  matrix.expect("parity", 1, reduce(matrix.load(bits), 1, 0, std::bit_xor()), bits,
                [](const ReducedLine& line) {
                  long parity = 0;
                  for (const double value : line) parity ^= std::lround(value);
                  return static_cast<double>(parity);
                });
  const auto mean = [](const ReducedLine& line) { return line_sum(line) / static_cast<double>(line.size()); };
  const auto squares = [&](ReducedLine line) {
    for (const double centre = mean(line); double& value : line) value = std::pow(value - centre, 2);
    return line_sum(line);
  };
  const Tiles moments = reduce({w.constant(f32, 1), matrix.load(x), 0.0}, 1, {0, 0, 0}, merge_moments);
  matrix.expect("mean", 1, moments[1], x, mean, {.relative = 1e-6});
  matrix.expect("squares", 1, moments[2], x, squares, {.relative = 5e-3});
  for (const auto& [m, n] : {std::pair(1, 1), {2, 4}, {3, 69}, {3, 70}}) w.check({{"m", m}, {"n", n}});
}

TEST_P(Reductions, EveryAxisOfABlock) {
  Probe w(*this, {.fixed = {{"b", 6}}});
  const Input x = w.given("x", {i32, {"a", "b", "c"}});
  const Span a = w.span(0, 5, x.dim(0));
  const Span b = w.span(0, 6, x.dim(1));
  const Span c = w.span(0, 12, x.dim(2));
  const Tile values = w.load(x, {a, b, c});
  const auto down = [&](int j, int k) { return sum_over(0, w.size("a"), [&](int i) { return x(i, j, k); }); };
  const auto across = [&](int i, int k) { return sum_over(0, 6, [&](int j) { return x(i, j, k); }); };
  const auto along = [&](int i, int j) {
    return sum_over(0, w.size("c"), [&](int k) { return x(i, j, k); });
  };
  const auto all = [&] { return sum_over(0, w.size("a") * 6, [&](int i) { return along(i / 6, i % 6); }); };
  w.store(w.expect("down", {i32, {"b", "c"}}, down), {b, c}, reduce_sum(values, 0));
  w.store(w.expect("across", {i32, {"a", "c"}}, across), {a, c}, squeeze(reduce_sum(values, 1), 1));
  w.store(w.expect("along", {i32, {"a", "b"}}, along), {a, b}, squeeze(reduce_sum(values, 2), 2));
  w.store(w.expect("all", {i32, {}}, all), {}, reduce_sum(reduce_sum(reduce_sum(values, 2), 0), 1));
  for (const auto& [m, n] : {std::pair(0, 0), {1, 1}, {4, 11}, {5, 12}}) w.check({{"a", m}, {"c", n}});
}

TEST_P(Reductions, CountEachElementOnce) {
  for (const int threads : {48, 128}) {
    Probe w(*this, {.threads = threads});
    w.store(w.expect("ones", {f32, {}}, 48), {}, reduce_sum(w.full(f32, {48}, 1), 0));
    w.store(w.expect("series", {i32, {}}, 1176), {}, reduce_sum(w.span(1, 48), 0));
    w.store(w.expect("prime", {i32, {}}, 1021 * 511), {}, reduce_sum(w.span(1, 1021), 0));
    w.check();
  }
}

TEST_P(Reductions, HalvesAccumulateInSingles) {
  Probe w(*this);
  const Input eights = w.given("eights", {f16, {112, 112}}, 8, 8);
  const Var sum = w.var("sum", f32, {1, 1}, 0);
  w.loop(112, 16, [&](const Span& rows) {
    sum += reduce_sum(reduce_sum(w.load(eights, {rows, w.span(0, 112)}), 1), 0);
  });
  w.store(w.expect("mean", {f16, {}}, 8), {}, sum / (112 * 112));

  const Tile large = w.load(w.given("large", {f16, {512}}, 300, 300), {w.span(0, 512)});
  w.store(w.expect("rms_norm", {f16, {512}}, 1), {w.span(0, 512)},
          large * rsqrt(reduce_sum(large * large, 0) / 512));

  const Tile x = w.load(w.given("x", {f32, {4}}, {40000, 40001, 40002, 40003}), {w.span(0, 4)});
  const Tile centred = x - reduce_sum(x, 0) / 4;
  w.store(w.expect("layer_norm", {f32, {4}}, {-1.34164, -0.44721, 0.44721, 1.34164}, {.absolute = 1e-5}),
          {w.span(0, 4)}, centred * rsqrt(reduce_sum(centred * centred, 0) / 4 + 1e-5));
  w.check();
}

TEST_P(Reductions, Scans) {
  Probe w(*this);
  const Input x = w.given("x", {i8, {"m", "n"}}, -99, 99);
  const Input sparse =
      w.given("sparse", {f32, {"m", "n"}}, [](int i, int j) { return (i + j) % 6 == 1 ? j : 0; });
  const Span m = w.span(0, 7, x.dim(0));
  const Span n = w.span(0, 50, x.dim(1));
  const auto along = [&](int i, int j) { return sum_over(0, j + 1, [&](int k) { return x(i, k); }); };
  const auto down = [&](int i, int j) { return sum_over(0, i + 1, [&](int k) { return x(k, j); }); };
  const auto latest = [&](int i, int j) {
    while (j > 0 && sparse(i, j) == 0) --j;
    return sparse(i, j);
  };
  w.store(w.expect("along", {i32, {"m", "n"}}, along), {m, n}, cumsum(w.load(x, {m, n}), 1));
  w.store(w.expect("down", {i32, {"m", "n"}}, down), {m, n}, cumsum(w.load(x, {m, n}), 0));
  // This combiner does not commute.
  w.store(
      w.expect("latest", {f32, {"m", "n"}}, latest), {m, n},
      scan(w.load(sparse, {m, n}), -1, [](const Tile& a, const Tile& b) { return select(b != 0, b, a); }));
  check_around(w, 7, 50);
}

}  // namespace
}  // namespace ckw::test
