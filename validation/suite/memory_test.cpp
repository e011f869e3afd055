// Windows, masks, gathers, scatters, atomics, and tensors that a kernel both writes and reads.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/probe.h"

namespace ckw::test {
namespace {

using Memory = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Memory, every_device(), device_name);

TEST_P(Memory, StridedAndDilatedWindows) {
  Probe w(*this);
  const Input image = w.given("image", {f32, {"h", "w"}});
  const Input weights = w.given("weights", {f32, {3, 3}});
  const auto pixel = [&](int i, int j, double outside) {
    return i >= 0 && i < w.size("h") && j >= 0 && j < w.size("w") ? image(i, j) : outside;
  };
  const Tensor convolved = w.expect("convolved", {f32, {"rows", "columns"}}, [&](int i, int j) {
    return sum_over(0, 9, [&](int tap) {
      return weights(tap / 3, tap % 3) * pixel(2 * i + tap / 3 * 3 - 2, 2 * j + tap % 3 * 3 - 2, 0);
    });
  });
  const Span i = w.grid(convolved.dim(0), 4);
  const Span j = w.grid(convolved.dim(1), 16);
  const Var sum = w.var("sum", f32, {i, j}, 0);
  w.for_(0, 3, [&](const Tile& down) {
    w.for_(0, 3, [&](const Tile& across) {
      sum += w.load(weights, {down, across}) * w.load(image, {2 * i + 3 * down - 2, 2 * j + 3 * across - 2});
    });
  });
  w.store(convolved, {i, j}, sum);

  const auto expect = [&](const char* name, const Tile& value, const Formula& formula) {
    w.store(w.expect(name, {f32, {"rows", "columns"}}, formula), {i, j}, value);
  };
  expect("shifted", w.load(image, {i - 1, j + 1}, {.fill = -infinity}),
         [&](int y, int x) { return pixel(y - 1, x + 1, -infinity); });
  expect("mirrored", w.load(image, {i, image.dim(1) - 1 - j}, {.border = Border::constant, .fill = j}),
         [&](int y, int x) { return pixel(y, w.size("w") - 1 - x, x); });
  const Tile taps =
      w.load(image, {i, column(2 * j) + w.span(-1, 3)}, {.border = Border::constant, .fill = -99});
  expect("pooled", squeeze(reduce_max(taps, 2), 2), [&](int y, int x) {
    return std::max({pixel(y, 2 * x - 1, -99), pixel(y, 2 * x, -99), pixel(y, 2 * x + 1, -99)});
  });
  w.check({{"h", 0}, {"w", 0}, {"rows", 1}, {"columns", 2}});
  w.check({{"h", 8}, {"w", 32}, {"rows", 4}, {"columns", 16}});
  w.check({{"h", 7}, {"w", 30}, {"rows", 9}, {"columns", 33}});
}

TEST_P(Memory, MasksGathersAndScatters) {
  Probe w(*this);
  const Input x = w.given("x", {f16, {"n"}});
  const Input table = w.given("table", {f32, {9, 20}}, -99, 99);
  const Input rows = w.given("rows", {i8, {"n"}}, -2, 10);
  // The low halves of the large ones would be in range.
  const Input wide = w.given("wide", {i64, {"n"}}, [](int at) { return at % 20 + (at % 3 - 1) * 0x1p32; });
  const Input huge =
      w.given("huge", {u32, {"n"}}, [](int at) { return at % 2 == 0 ? at % 20 : 0x1p32 - at; });
  const auto entry = [&](double row, double place, double outside) {
    const bool inside = row >= 0 && row < 9 && place >= 0 && place < 20;
    return inside ? table(static_cast<int>(row), static_cast<int>(place)) : outside;
  };
  const Span i = w.grid(x.dim(0), 40);
  const Tile values = w.load(x, {i});
  const Tile row = w.load(rows, {i});
  w.store(w.expect("masked_load", {f16, {"n"}}, [&](int at) { return rows(at) > 3 ? x(at) : 0.5; }), {i},
          w.load(x, {i}, {.mask = row > 3, .fill = 0.5}));
  w.store(w.expect("masked_store", {f16, {"n"}}, [&](int at) { return x(at) > 0 ? x(at) : untouched; }), {i},
          values, {.mask = values > 0});
  w.store(w.expect("gathered", {f32, {"n"}}, [&](int at) { return entry(rows(at), wide(at), -1); }), {i},
          w.gather(table, {row, w.load(wide, {i})}, {.fill = -1}));
  w.store(w.expect("unsigned", {f32, {"n"}}, [&](int at) { return entry(4, huge(at), 0); }), {i},
          w.gather(table, {4, w.load(huge, {i})}));
  w.store(w.expect("embedded", {f32, {"n", 20}}, [&](int at, int j) { return entry(rows(at), j, 0); }),
          {i, w.span(0, 20)}, w.load(table, {row, w.span(0, 20)}));
  const auto reversed = [&](int at) { return at < 2 ? untouched : x(w.size("n") + 1 - at); };
  w.scatter(w.expect("reversed", {f32, {"n"}}, reversed), {x.dim(0) + 1 - i}, values);
  const auto diagonal = [&](int at, int j) { return wide(at) == j ? x(at) : untouched; };
  w.scatter(w.expect("scattered", {f32, {"n", 20}}, diagonal), {i, w.load(wide, {i})}, values);
  for (const int n : {0, 1, 39, 40, 41}) w.check({{"n", n}});
}

using Update = std::function<double(double, double)>;

Update on_bits(const std::function<long(long, long)>& update) {
  return [update](double a, double b) { return static_cast<double>(update(std::lround(a), std::lround(b))); };
}

/// On a CPU, an output of 16 MiB or more is written past the caches, from each row's first aligned element
/// on.
TEST_P(Memory, LargeOutputsWithRowsOfAnyAlignment) {
  if (simulated() || !target().cpu) GTEST_SKIP() << "only a real CPU has this path";
  KernelWriter w("number", target());
  const Tensor y = w.output("y", {i32, {"m", "n"}});
  const auto [i, j] = w.grid({y.dim(0), 3}, {y.dim(1), 600});
  w.store(y, {i, j}, column(i) * y.dim(1) + j);
  const Program number = build(w.finish());
  for (const Dims& dims : {Dims{4201, 1001}, Dims{5, 605}}) {
    const TensorView filled = device().tensor(i32, dims);
    number.launch({filled});
    std::vector<std::int32_t> expected(filled.desc.elements());
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_TRUE(filled.download<std::int32_t>() == expected) << dims[0];
  }
}

TEST_P(Memory, LongRunsAlongADiagonalAndDownAColumn) {
  Probe w(*this);
  const Tensor diagonal =
      w.expect("diagonal", {f64, {"n", "n"}}, [](int i, int j) { return i == j ? i : -1; });
  const Tensor first = w.expect("first", {i64, {"n", "one"}}, [](int i, int) { return i; });
  const Span i = w.span(0, 128, diagonal.dim(0));
  w.for_(0, diagonal.dim(0), [&](const Tile& row) { w.store(diagonal, {row, i}, -1); });
  w.scatter(diagonal, {i, i}, cast(i, f64));
  w.store(first, {i, w.span(0, 1, first.dim(1))}, column(i));
  w.check({{"n", 19}, {"one", 1}});
}

TEST_P(Memory, AtomicsOfEveryKind) {
  Probe w(*this);
  const Input x = w.given("x", {i16, {"n"}}, -999, 999);
  const Input bins = w.given("bins", {i32, {"n"}}, -1, 8);
  const Span i = w.grid(x.dim(0), 48);
  const Tile values = w.load(x, {i});
  const Tile bin = w.load(bins, {i});
  const auto expect = [&](const std::string& name, Atomic kind, DType dtype, const Update& update) {
    const bool positive = dtype == u32 || dtype == u64;
    const auto formula = [&, update, positive](int at) {
      double result = 100;
      for (int k = 0; k < w.size("n"); ++k) {
        if (bins(k) == at && x(k) != 7) result = update(result, positive ? std::abs(x(k)) : x(k));
      }
      return result;
    };
    const Tensor tensor =
        w.expect_change(name + "_" + std::string(to_string(dtype)), {dtype, {8}}, 100, formula);
    w.atomic(kind, tensor, {bin}, cast(positive ? abs(values) : values, dtype), {.mask = values != 7});
  };
  for (const DType dtype : {i32, u32, i64, u64, f32, f64}) {
    expect("add", Atomic::add, dtype, std::plus());
    expect("min", Atomic::min, dtype, [](double a, double b) { return std::min(a, b); });
    expect("max", Atomic::max, dtype, [](double a, double b) { return std::max(a, b); });
  }
  for (const DType dtype : {u32, i64}) {
    expect("and", Atomic::bit_and, dtype, on_bits(std::bit_and()));
    expect("or", Atomic::bit_or, dtype, on_bits(std::bit_or()));
    expect("xor", Atomic::bit_xor, dtype, on_bits(std::bit_xor()));
  }
  for (const int n : {1, 100}) w.check({{"n", n}});
}

TEST_P(Memory, AtomicsGiveOldValues) {
  Probe w(*this);
  const auto position = [](int at) { return at; };
  const Tensor swapped = w.expect_change("swapped", {f32, {"n"}}, position, [](int at) { return -at; });
  const Span i = w.grid(swapped.dim(0), 10);
  w.store(w.expect("old", {f32, {"n"}}, position), {i}, w.atomic(Atomic::exchange, swapped, {i}, -i));

  const Tensor compared = w.expect_change(
      "compared", {i64, {"n"}}, [](int at) { return at % 3; },
      [](int at) { return at % 3 == 1 ? 50 : at % 3; });
  w.store(w.expect("seen", {i64, {"n"}}, [](int at) { return at % 3; }), {i},
          w.compare_exchange(compared, {i}, 1, 50));

  // Each group draws one range of tickets, which all its threads must agree on.
  const Tensor drawn = w.expect_change("drawn", {i32, {}}, 0, [&] { return w.size("n"); });
  const Tensor tickets = w.keep("tickets", {i32, {"n"}});
  w.store(tickets, {i}, w.atomic(Atomic::add, drawn, {}, i.count()) + i - i.origin());

  const Tensor peak = w.expect_change("peak", {f32, {}}, 0, not_a_number);
  w.atomic(Atomic::max, peak, {}, select(i == 0, not_a_number, cast(i, f32)));
  for (const int n : {1, 35}) {
    w.check({{"n", n}});
    EXPECT_TRUE(std::ranges::is_permutation(w.result(tickets), Formula(position).over({n})));
  }
}

TEST_P(Memory, LoadsSeeEarlierStores) {
  Probe w(*this);
  const auto start = [](int at) { return at * at % 31; };
  const Span i = w.span(0, 100);
  const Tensor doubled =
      w.expect_change("doubled", {f32, {100}}, start, [&](int at) { return 2 * start(at); });
  const Tile before = w.load(doubled, {i});
  w.store(doubled, {i}, 2 * before);
  w.store(w.expect("both", {f32, {100}}, [&](int at) { return start(at) + 2 * start(99 - at); }), {i},
          before + w.load(doubled, {99 - i}));

  const Tensor rotated = w.expect_change("rotated", {i32, {100}}, start,
                                         [&](int at) { return start((at + 7 * w.size("turns")) % 100); });
  w.for_(0, w.given("turns", i32),
         [&](const Tile&) { w.store(rotated, {i}, w.load(rotated, {(i + 7) % 100})); });

  const Tensor counted = w.expect_change("counted", {i32, {2}}, {5, 0}, {7, 6});
  w.store(counted, {0}, w.load(counted, {0}) + 1);
  w.store(counted, {1}, w.load(counted, {0}));
  w.store(counted, {0}, w.load(counted, {1}) + 1);

  const Tensor last = w.expect("last", {i32, {100}}, [](int at) { return at < 3 ? at : 99 - at; });
  w.store(last, {99 - i}, i);
  w.store(last, {w.span(0, 3)}, w.span(0, 3));

  const Tensor staged = w.shared("staged", f32, {10, 10});
  const Span ten = w.span(0, 10);
  w.store(staged, {ten, ten}, column(ten) * 10 + ten);
  w.store(w.expect("from_shared", {f32, {10}}, [](int at) { return at * 10 + 3; }), {ten},
          w.load(staged, {ten, 3}));
  for (const int turns : {0, 3}) w.check({{"turns", turns}});
}

}  // namespace
}  // namespace ckw::test
