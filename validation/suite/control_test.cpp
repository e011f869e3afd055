// Variables, conditions, loops and returns, for a whole group and for each thread.
#include <algorithm>
#include <cmath>

#include "support/probe.h"

namespace ckw::test {
namespace {

using Control = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Control, every_device(), device_name);

TEST_P(Control, TilesKeepTheValueThatTheyRead) {
  Probe w(*this);
  const Input x = w.given("x", {i32, {"n"}});
  const Tile turns = w.given("turns", i32);
  const Span i = w.grid(x.dim(0), 48);
  const auto expect = [&](const char* name, const Operand& value, const Formula& formula) {
    w.store(w.expect(name, {i32, {"n"}}, formula), {i}, value);
  };
  const Var a = w.var("a", w.load(x, {i}));
  const Var b = w.var("b", i32, {i}, 1);
  const Var count = w.var("count", 0);
  const Tile first = a + 1;
  const Tile first_count = count;
  w.for_(0, turns, [&](const Tile&) {
    const Tile old = a;
    a.set(b);
    b.set(old + b);
    count += 2;
  });
  const auto fibonacci = [&](int at, int steps) {
    std::pair<double, double> state(x(at), 1);
    while (steps-- > 0) state = {state.second, state.first + state.second};
    return state.first;
  };
  expect("stale", first + first_count, [&](int at) { return x(at) + 1; });
  expect("a", a, [&](int at) { return fibonacci(at, w.size("turns")); });
  expect("b", b, [&](int at) { return fibonacci(at, w.size("turns") + 1); });

  const Tile before = count;
  count *= 6;
  count -= 3;
  count /= 3;
  expect("count", before * 100 + count, [&] { return 204 * w.size("turns") - 1; });

  // Elements that the value lacks stay as they were.
  const Var padded = w.var("padded", i32, {48}, -1);
  padded.set(w.load(x, {w.span(i.origin(), 48, x.dim(0) - 1)}));
  expect("padded", padded, [&](int at) { return at < w.size("n") - 1 ? x(at) : -1; });
  for (const auto& [n, steps] : {std::pair(1, 0), {48, 1}, {49, 6}}) w.check({{"n", n}, {"turns", steps}});
}

int collatz_steps(double start) {
  int steps = 0;
  for (long value = std::lround(start); value > 1; ++steps)
    value = value % 2 == 0 ? value / 2 : 3 * value + 1;
  return steps;
}

/// Each position of the grid goes its own way, by its own number.
void check_branches_and_loops(OnDevice& test, Scope scope) {
  Probe w(test, {.scope = scope});
  const Input x = w.given("x", {i32, {"n"}}, [](int at) { return at % 14 - 2; });
  const Tile i = w.grid_index(x.dim(0));
  const Tile value = w.load(x, {i});
  const Span row = w.span(0, 5);
  const auto expect = [&](const char* name, const Operand& result, const std::function<double(double)>& of) {
    w.store(w.expect(name, {i32, {"n", 5}}, [x, of](int at) { return of(x(at)); }), {i, row}, result);
  };

  const Var kind = w.var("kind", i32, {row}, 0);
  w.if_(value < 0, [&] { kind.set(1); })
      .else_if(value % 2 == 0, [&] { w.if_(value > 4, [&] { kind.set(2); }); })
      .else_if(value * 2 < 7, [&] { kind.set(3); })
      .else_([&] { kind.set(reduce_sum(kind + value, 0)); });
  expect("kind", kind, [](double v) {
    if (v < 0) return 1.0;
    if (std::fmod(v, 2) == 0) return v > 4 ? 2.0 : 0.0;
    return v < 3.5 ? 3 : 5 * v;
  });

  const auto trace = [&](const Operand& begin, const Operand& end, const Operand& step) {
    const Var digits = w.var("digits", 0);
    w.for_(begin, end, step, [&](const Tile& k) { digits.set(digits * 3 + k); });
    return digits.get();
  };
  const auto traced = [](int begin, int end, int step) {
    double digits = 0;
    for (int k = begin; step > 0 ? k < end : k > end; k += step) digits = digits * 3 + k;
    return digits;
  };
  expect("up", trace(-1, value, 1), [=](double v) {
    const int n = static_cast<int>(v);
    return traced(-1, n, 1);
  });
  expect("down", trace(value, -1, -3), [=](double v) {
    const int n = static_cast<int>(v);
    return traced(n, -1, -3);
  });
  expect("stepped", trace(1, 9, value), [=](double v) {
    const int n = static_cast<int>(v);
    return n > 0 ? traced(1, 9, n) : 0;
  });

  const Var left = w.var("left", value);
  const Var steps = w.var("steps", 0);
  w.while_([&] { return left > 1; },
           [&] {
             left.set(select(left % 2 == 0, left / 2, 3 * left + 1));
             steps += 1;
           });
  expect("steps", steps, collatz_steps);

  const Var covered = w.var("covered", 0);
  w.loop(10, 4, {.begin = 1, .stop = value}, [&](const Span& k) { covered += at(reduce_sum(k, 0), {0}); });
  expect("covered", covered, [](double v) { return v > 9 ? 45 : (v > 5 ? 36 : (v > 1 ? 10 : 0)); });

  w.for_(0, 4, [&](const Tile& k) { w.if_(value == 2 * k, [&] { w.return_(); }); });
  expect("stayed", value, [](double v) { return v == 0 || v == 2 || v == 4 || v == 6 ? untouched : v; });
  w.check({{"n", scope == Scope::group ? 14 : 300}});
}

TEST_P(Control, GroupsBranchAndLoop) { check_branches_and_loops(*this, Scope::group); }
TEST_P(Control, ThreadsBranchAndLoop) { check_branches_and_loops(*this, Scope::thread); }

TEST_P(Control, LoopsAroundWorkByTheWholeGroup) {
  Probe w(*this);
  const Input x = w.given("x", {f32, {"m", 100}}, [](int row, int at) { return (at % 8) << row; });
  const Tile row = w.grid_index(x.dim(0));
  const Span all = w.span(0, 100);
  const Var values = w.var("values", w.load(x, {row, all}));
  w.while_([&] { return reduce_max(values, 0) > 7; }, [&] { values /= 2; });
  w.for_(0, row,
         [&](const Tile& k) { w.if_(k % 2 == 0, [&] { values.set(values - reduce_min(values, 0) + k); }); });
  w.store(w.expect("y", {f32, {"m", 100}}, [](int i, int at) { return at % 8 + (i - 1) / 2 * 2; }),
          {row, all}, values);
  w.check({{"m", 6}});
}

TEST_P(Control, ThreadsWritePartsOfVariables) {
  Probe w(*this, {.scope = Scope::thread, .build = {.allow_stack = true}});
  const Input x = w.given("x", {i32, {"n"}}, -1, 4);
  const Tile i = w.grid_index(x.dim(0));
  const Tile place = w.load(x, {i});
  const Var block = w.var("block", i32, {3, 4}, 0);
  block.set({1, 0}, w.constant(i32, {4}, {1, 2, 3, 4}));
  block.set({2, place}, 9);
  block.set({0, 0}, at(block, {1}) * 10);
  block.set({0, 2}, slice(slice(block, 0, 0, 2), 1, 1, 2));
  const auto formula = [&](int at, int row, int col) {
    if (row == 2) return x(at) == col ? 9 : 0;
    return (col < 2 ? col + 1 : col) * (row == 0 ? 10 : 1);
  };
  w.store(w.expect("y", {i32, {"n", 3, 4}}, formula), {i, w.span(0, 3), w.span(0, 4)}, block);
  w.store(w.expect("picked", {i32, {"n"}}, [&](int at) { return x(at) < 0 || x(at) > 3 ? 0 : 9; }), {i},
          at(block, {2, place}));
  w.check({{"n", 70}});
}

}  // namespace
}  // namespace ckw::test
