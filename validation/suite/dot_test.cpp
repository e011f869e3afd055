// `dot` on tiles.
#include <algorithm>

#include "support/probe.h"

namespace ckw::test {
namespace {

using Dot = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Dot, every_device(), device_name);

/// One product of [m, k] and [k, n] that fits in one tile, with factors stored either way round.
void check_product(Probe& w, DType dtype, bool turn_a, bool turn_b, const Shape& tile) {
  using Names = std::vector<Extent>;
  const int most = dtype == i8 ? 127 : 9;
  const Input a = w.given("a", {dtype, turn_a ? Names{"k", "m"} : Names{"m", "k"}}, -most, most);
  const Input b = w.given("b", {dtype, turn_b ? Names{"n", "k"} : Names{"k", "n"}}, -most, most);
  const Span m = w.span(0, tile[0], a.dim(turn_a ? 1 : 0));
  const Span n = w.span(0, tile[1], b.dim(turn_b ? 0 : 1));
  const Span k = w.span(0, tile[2], a.dim(turn_a ? 0 : 1));
  const Tile left = turn_a ? transpose(w.load(a, {k, m})) : w.load(a, {m, k});
  const Tile right = turn_b ? transpose(w.load(b, {n, k})) : w.load(b, {k, n});
  const Tile product = dot(left, right);
  EXPECT_EQ(product.dtype(), dtype == i8 ? i32 : compute_type(dtype));
  const auto formula = [=, &w](int i, int j) {
    return sum_over(0, w.size("k"),
                    [&](int s) { return (turn_a ? a(s, i) : a(i, s)) * (turn_b ? b(j, s) : b(s, j)); });
  };
  const std::string name = std::string("product_") + (turn_a ? 't' : 'n') + (turn_b ? 't' : 'n');
  w.store(w.expect(name, {product.dtype(), {"m", "n"}}, formula), {m, n}, product);
}

void check_transpositions(OnDevice& test, DType dtype, const Shape& tile) {
  Probe w(test);
  for (const bool turn_a : {false, true}) {
    for (const bool turn_b : {false, true}) check_product(w, dtype, turn_a, turn_b, tile);
  }
  w.check({{"m", 3}, {"n", 2}, {"k", 0}});
  for (const int less : {1, 0})
    w.check({{"m", tile[0] - less}, {"n", tile[1] - less}, {"k", tile[2] - less}});
}

TEST_P(Dot, Singles) { check_transpositions(*this, f32, {13, 20, 9}); }
TEST_P(Dot, Halves) { check_transpositions(*this, f16, {16, 16, 16}); }
TEST_P(Dot, BrainFloats) { check_transpositions(*this, bf16, {3, 8, 16}); }
TEST_P(Dot, Doubles) { check_transpositions(*this, f64, {7, 6, 5}); }
TEST_P(Dot, Bytes) { check_transpositions(*this, i8, {8, 2, 18}); }

TEST_P(Dot, InEachThread) {
  Probe w(*this, {.scope = Scope::thread});
  const Input a = w.given("a", {f32, {"m", "k"}});
  const Input b = w.given("b", {f16, {"n", "k"}});
  const auto [m, n] = w.grid({a.dim(0), 3}, {b.dim(0), 4});
  const Var sum = w.var("sum", f32, {m, n}, 0);
  w.loop(a.dim(1), 2,
         [&](const Span& k) { sum.set(dot(w.load(a, {m, k}), transpose(w.load(b, {n, k})), sum)); });
  const auto formula = [&](int i, int j) {
    return sum_over(0, w.size("k"), [&](int s) { return a(i, s) * b(j, s); });
  };
  w.store(w.expect("product", {f32, {"m", "n"}}, formula), {m, n}, sum);
  w.check({{"m", 1}, {"n", 1}, {"k", 0}});
  w.check({{"m", 6}, {"n", 8}, {"k", 4}});
  w.check({{"m", 25}, {"n", 27}, {"k", 5}});
}

TEST_P(Dot, PaddingOfComputedFactorsStaysOut) {
  Probe w(*this);
  const Input a = w.given("a", {f32, {"m", "k"}}, [](int i, int s) { return 1 << ((i + s) % 3); });
  const Input b = w.given("b", {f32, {"k", "n"}}, 1, 9);
  const Input whole = w.given("whole", {f32, {12, "n"}},
                              [&](int s, int j) { return s < w.size("k") ? s - j : not_a_number; });
  const Span m = w.span(0, 8, a.dim(0));
  const Span n = w.span(0, 16, b.dim(1));
  const Span k = w.span(0, 12, a.dim(1));
  const auto expect = [&](const char* name, const Tile& value,
                          const std::function<double(int, int, int)>& term) {
    const auto formula = [&w, term](int i, int j) {
      return sum_over(0, w.size("k"), [&](int s) { return term(i, j, s); });
    };
    w.store(w.expect(name, {f32, {"m", "n"}}, formula, {.absolute = 1e-3}), {m, n}, value);
  };
  // Zeros in the place of missing elements would make infinities here.
  const Tile inverse = 4 / w.load(a, {m, k});
  expect("both", dot(inverse, w.load(b, {k, n}) + 1),
         [&](int i, int j, int s) { return 4 / a(i, s) * (b(s, j) + 1); });
  expect("one_ragged", dot(inverse, w.load(whole, {w.span(0, 12), n})),
         [&](int i, int j, int s) { return 4 / a(i, s) * whole(s, j); });
  expect("constant", dot(w.full(f32, {8, 12}, 2), w.load(b, {k, n})),
         [&](int, int j, int s) { return 2 * b(s, j); });
  for (const auto& [rows, columns, depth] : {std::tuple(1, 1, 0), {7, 15, 11}, {8, 16, 1}, {8, 16, 12}})
    w.check({{"m", rows}, {"n", columns}, {"k", depth}});
}

TEST_P(Dot, AddendsAndChains) {
  Probe w(*this);
  const Input a = w.given("a", {f32, {"n", "n"}}, -3, 3);
  const Input bias = w.given("bias", {f32, {"n"}});
  const Input c = w.given("c", {f32, {"n", "n"}},
                          [&](int i, int j) { return w.size("beta") == 0 ? not_a_number : i - j; });
  const Tile beta = w.given("beta", f32);
  const Span n = w.span(0, 12, a.dim(0));
  const auto expect = [&](const char* name, const Operand& value, const Formula& formula) {
    w.store(w.expect(name, {f32, {"n", "n"}}, formula), {n, n}, value);
  };
  const auto square = [&](int i, int j) {
    return sum_over(0, w.size("n"), [&](int s) { return a(i, s) * a(s, j); });
  };
  const Tile values = w.load(a, {n, n});
  expect("gemm", dot(values, values, beta * w.load(c, {n, n}, {.mask = beta != 0})),
         [&](int i, int j) { return square(i, j) + (w.size("beta") == 0 ? 0 : w.size("beta") * c(i, j)); });
  const Tile biased = dot(values, values, w.load(bias, {n}));
  expect("chained", dot(max(biased, 0), transpose(biased), 0.5), [&](int i, int j) {
    const auto term = [&](int s) { return std::max(square(i, s) + bias(s), 0.0) * (square(j, s) + bias(s)); };
    return 0.5 + sum_over(0, w.size("n"), term);
  });
  // The variable is a factor of the product that replaces it.
  const Var power = w.var("power", values);
  w.for_(0, 2, [&](const Tile&) { power.set(dot(power, values)); });
  expect("cube", power, [&](int i, int j) {
    return sum_over(0, w.size("n"), [&](int s) { return square(i, s) * a(s, j); });
  });
  for (const auto& [size, factor] : {std::pair(1, 2), {11, 0}, {12, -3}})
    w.check({{"n", size}, {"beta", factor}});
}

TEST_P(Dot, OverwritesItsOwnOperandsInASharedArray) {
  constexpr int size = 16;
  Probe w(*this);
  const Input a = w.given("a", {f32, {size, size}});
  const Span all = w.span(0, size);
  const Tile plain = w.load(a, {all, all});
  const auto square = [=](int i, int j) {
    return sum_over(0, size, [&](int s) { return a(i, s) * a(s, j); });
  };
  const auto through_array = [&](const char* name, const auto& update, const auto& formula) {
    const Tensor array = w.shared(name, f32, {size, size});
    w.store(array, {all, all}, plain);
    w.store(array, {all, all}, update(w.load(array, {all, all})));
    w.store(w.expect(name, {f32, {size, size}}, formula), {all, all}, w.load(array, {all, all}));
  };
  through_array(
      "factor", [&](const Tile& old) { return dot(transpose(old), plain); },
      [=](int i, int j) { return sum_over(0, size, [&](int s) { return a(s, i) * a(s, j); }); });
  through_array(
      "addend", [&](const Tile& old) { return dot(plain, plain, old); },
      [=](int i, int j) { return square(i, j) + a(i, j); });
  through_array(
      "turned", [&](const Tile& old) { return dot(plain, plain, transpose(old)); },
      [=](int i, int j) { return square(i, j) + a(j, i); });
  w.check({});
}

TEST_P(Dot, KeepsEveryBitOfASingle) {
  Probe w(*this);
  const Span one = w.span(0, 1);
  const Tile x = w.load(w.given("x", {f32, {1, 1}}, Formula(1024.5)), {one, one});
  const Tile identity = w.load(w.given("identity", {f32, {1, 1}}, 1, 1), {one, one});
  w.store(w.expect("y", {f32, {1, 1}}, 1024.5), {one, one}, dot(x, identity));
  w.check();
}

}  // namespace
}  // namespace ckw::test
