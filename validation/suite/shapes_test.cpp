// Tails, broadcasting, and the operations that rearrange a tile.
#include <algorithm>
#include <cmath>

#include "support/probe.h"

namespace ckw::test {
namespace {

using Shapes = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Shapes, every_device(), device_name);

void check_tails(Probe& w, int size) {
  const std::string name = "n" + std::to_string(size);
  const Input x = w.given("x", {f32, {name}});
  w.loop(x.dim(0), size, [&](const Span& i) {
    w.store(w.expect("y", {f32, {name}}, [x](int at) { return 2 * x(at) + at; }), {i},
            2 * w.load(x, {i}) + i);
  });
}

TEST_P(Shapes, OddTilesHaveTails) {
  constexpr std::array sizes{1, 7, 48, 100, 1021};
  Probe w(*this);
  for (const int size : sizes) check_tails(w, size);
  for (const auto& [tiles, more] : {std::pair(0, 0), {0, 1}, {1, -1}, {1, 0}, {1, 1}, {2, 5}}) {
    Sizes lengths;
    for (const int size : sizes) lengths["n" + std::to_string(size)] = tiles * size + more;
    w.check(lengths);
  }
}

void check_broadcasts(Probe& w) {
  const Input x = w.given("x", {f32, {"m", "n"}});
  const Input u = w.given("u", {f32, {"m"}});
  const Input v = w.given("v", {i16, {"n"}});
  const auto [m, n] = w.grid({x.dim(0), 7}, {x.dim(1), 48});
  const auto expect = [&](const char* name, const Operand& value, const Formula& formula) {
    w.store(w.expect(name, {f32, {"m", "n"}}, formula), {m, n}, value);
  };
  const Tile rows = column(w.load(u, {m}));
  const Tile columns = w.load(v, {n});
  expect("biased", w.load(x, {m, n}) * rows + columns, [=](int i, int j) { return x(i, j) * u(i) + v(j); });
  expect("outer", (rows / 2) * expand(columns / 4.0, 0), [=](int i, int j) { return u(i) * v(j) / 8; });
  expect("row", columns, [=](int, int j) { return v(j); });
  expect("scalar", w.load(u, {0}), [=] { return u(0); });
  expect("positions", column(m) * 1000 + n, [](int i, int j) { return i * 1000 + j; });
  expect("full", w.full(f32, {m, n}, 2.5) + broadcast(rows, {7, n}), [=](int i) { return u(i) + 2.5; });
  expect("table", w.constant(f32, {7, 1}, {1, 2, 4, 8, 16, 32, 64}), [](int i) { return 1 << (i % 7); });
  expect("counts", m.count() * 100 + n.count(), [&w](int i, int j) {
    return std::min(w.size("m") - i / 7 * 7, 7) * 100 + std::min(w.size("n") - j / 48 * 48, 48);
  });
}

TEST_P(Shapes, Broadcast) {
  Probe w(*this);
  check_broadcasts(w);
  for (const auto& [m, n] : {std::pair(0, 5), {1, 1}, {6, 47}, {7, 48}, {8, 49}, {15, 100}})
    w.check({{"m", m}, {"n", n}});
}

TEST_P(Shapes, BroadcastWithConstantSizes) {
  Probe w(*this, {.fixed = {{"m", 14}, {"n", 52}}});
  check_broadcasts(w);
  w.check();
}

TEST_P(Shapes, Transpose) {
  Probe w(*this);
  const Input x = w.given("x", {f32, {"m", "n"}});
  const Input bytes = w.given("bytes", {i8, {"m", "n"}});
  const Input y = w.given("y", {f32, {"n", "m"}});
  const auto [m, n] = w.grid({x.dim(0), 32}, {x.dim(1), 20});
  w.store(w.expect("plain", {f32, {"n", "m"}}, [&](int j, int i) { return x(i, j); }), {n, m},
          transpose(w.load(x, {m, n})));
  w.store(w.expect("narrow", {i8, {"n", "m"}}, [&](int j, int i) { return bytes(i, j); }), {n, m},
          transpose(w.load(bytes, {m, n})));
  w.store(w.expect("mixed", {f32, {"m", "n"}}, [&](int i, int j) { return x(i, j) - y(j, i); }), {m, n},
          w.load(x, {m, n}) - transpose(w.load(y, {n, m})));
  for (const auto& [rows, columns] : {std::pair(1, 1), {31, 19}, {32, 20}, {33, 21}, {70, 3}})
    w.check({{"m", rows}, {"n", columns}});
}

TEST_P(Shapes, ComputedTilesChangeLayout) {
  Probe w(*this);
  const Input x = w.given("x", {f32, {"n", "n"}});
  const Span n = w.span(0, 24, x.dim(0));
  const auto row_sum = [&](int i) { return sum_over(0, w.size("n"), [&](int j) { return x(i, j); }); };
  const auto centred = [&](int i, int j) { return x(i, j) - row_sum(i); };
  const auto expect = [&](const char* name, const Operand& value, const Formula& formula) {
    w.store(w.expect(name, {f32, {"n", "n"}}, formula), {n, n}, value);
  };
  const Tile values = w.load(x, {n, n});
  const Tile sums = reduce_sum(values, 1);
  const Var kept = w.var("kept", values - sums);
  expect("symmetric", kept + transpose(kept), [&](int i, int j) { return centred(i, j) + centred(j, i); });
  expect("outer", sums * transpose(sums), [&](int i, int j) { return row_sum(i) * row_sum(j); });
  w.for_(0, 3, [&](const Tile&) { kept.set(transpose(kept) + 1); });
  expect("turned", kept, [&](int i, int j) { return centred(j, i) + 3; });
  for (const int size : {1, 23, 24}) w.check({{"n", size}});
}

TEST_P(Shapes, Permute) {
  Probe w(*this);
  const Input x = w.given("x", {i32, {"a", 3, "c", "d"}}, -999, 999);
  const Span a = w.grid(x.dim(0), 2);
  const Span b = w.span(0, 3);
  const auto [c, d] = w.grid({x.dim(2), 5}, {x.dim(3), 8});
  const Tile values = w.load(x, {a, b, c, d});
  w.store(
      w.expect("moved", {i32, {"d", "a", "c", 3}}, [&](int l, int i, int k, int j) { return x(i, j, k, l); }),
      {d, a, c, b}, permute(values, {-1, 0, 2, 1}));
  const auto total = [&](int k, int l, int i) { return x(i, 0, k, l) + x(i, 1, k, l) + x(i, 2, k, l); };
  w.store(w.expect("squeezed", {i32, {"c", "d", "a"}}, total), {c, d, a},
          permute(squeeze(reduce_sum(values, 1), 1), {1, 2, 0}));
  w.check({{"a", 1}, {"c", 1}, {"d", 1}});
  w.check({{"a", 3}, {"c", 11}, {"d", 17}});
}

TEST_P(Shapes, Slice) {
  Probe w(*this);
  const Input x = w.given("x", {f32, {"m", "n"}}, -99, 99);
  const Tile start = w.given("start", i32);
  const Tile values = w.load(x, {w.span(0, 6, x.dim(0)), w.span(0, 40, x.dim(1))});
  const auto value_or = [&](int i, int j, double otherwise) {
    return i < w.size("m") && j < w.size("n") ? x(i, j) : otherwise;
  };
  const auto expect = [&](const char* name, const Tile& value, const Formula& formula) {
    const Shape shape = value.shape();
    Operands whole;
    for (const int size : shape) whole.emplace_back(w.span(0, size));
    w.store(w.expect(name, {f32, {shape.begin(), shape.end()}}, formula), whole, value);
  };
  const auto moved = [&](int j) { return std::clamp(j + w.size("start"), 0, 39); };
  const Tile filled = fill_missing(values, -7);
  expect("filled", filled, [&](int i, int j) { return value_or(i, j, -7); });
  expect("columns", slice(values, 1, 3, 20), [&](int i, int j) { return value_or(i, j + 3, untouched); });
  expect("rows", slice(values + 1, 0, 4, 2) - 1, [&](int i, int j) { return value_or(i + 4, j, untouched); });
  expect("moving", slice(filled, -1, start, 16), [&](int i, int j) { return value_or(i, moved(j), -7); });
  expect("ragged", slice(values, 1, start, 16),
         [&](int i, int j) { return value_or(i, moved(j), untouched); });
  expect("halves", slice(filled, 1, 0, 20) * slice(filled, 1, 20, 20),
         [&](int i, int j) { return value_or(i, j, -7) * value_or(i, j + 20, -7); });
  expect("row", at(values, {2}), [&](int j) { return j < w.size("n") ? value_or(2, j, 0) : untouched; });
  expect("element", at(filled, {1, start}), [&] { return value_or(1, moved(0), -7); });
  expect("missing", at(values, {5, 39}), [&] { return value_or(5, 39, 0); });
  w.check({{"m", 6}, {"n", 40}, {"start", 27}});
  w.check({{"m", 2}, {"n", 0}, {"start", -3}});
  w.check({{"m", 5}, {"n", 21}, {"start", 7}});
  w.check({{"m", 1}, {"n", 2}, {"start", -3}});
  w.check({{"m", 0}, {"n", 0}, {"start", 99}});
}

TEST_P(Shapes, OneThreadHoldsAWholeTile) {
  Probe w(*this, {.threads = 1, .build = {.allow_stack = true}});
  const Input x = w.given("x", {f32, {"n", "n"}});
  const Span n = w.span(0, 5, x.dim(0));
  const Tile values = w.load(x, {n, n});
  const auto formula = [&](int i, int j) {
    return x(j, i) + sum_over(0, w.size("n"), [&](int k) { return x(i, k) * x(k, j) + x(i, k); }) +
           sum_over(0, i + 1, [&](int k) { return x(k, j); });
  };
  w.store(w.expect("y", {f32, {"n", "n"}}, formula), {n, n},
          dot(values, values, transpose(values)) + reduce_sum(values, 1) + cumsum(values, 0));
  for (const int size : {1, 4, 5}) w.check({{"n", size}});
}

}  // namespace
}  // namespace ckw::test
