// Transposes, slices, pads, joins, gathers, scatters, quantisation and activations.
#include <cmath>
#include <numbers>

#include "ckw/ckw.h"
#include "support/harness.h"
#include "support/indices.h"

namespace ckw::test {
namespace {

using Movement = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Movement, every_device(), device_name);

TEST_P(Movement, Transpose) {
  KernelWriter w("transpose", target());
  const Tensor input = w.input("x", {f16, {"a", "b", "c"}});
  ops::transpose(w, input, {2, 0, 1}, ops::from(w, input),
                 ops::into(w, w.output("y", {f16, {"c", "a", "b"}})));
  const Program program = build(w.finish());
  for (const Dims& dims : {Dims{1, 1, 1}, Dims{2, 0, 3}, Dims{2, 67, 35}}) {
    const Array x = uniform(f16, dims);
    Array y(f16, {dims[2], dims[0], dims[1]});
    run(program, {x, y});
    EXPECT_TRUE(equals(y, by_position(y, [&](const Dims& at) { return x.at({at[1], at[2], at[0]}); })));
  }
}

TEST_P(Movement, ViewsOfSlicesPadsAndGathers) {
  const Array x = uniform(f32, {9, 50}), rows = integers(i64, {7}, -9, 8),
              columns = integers(i32, {7, 21}, -50, 55);
  std::vector<Array> y(5, Array(f32, {7, 21}));
  KernelWriter w("views", target());
  const Tensor input = w.input("x", {f32, {"m", "n"}});
  const ops::Source by_row = ops::from(w, w.input("rows", rows.spec()));
  const ops::Source by_element = ops::from(w, w.input("columns", columns.spec()));
  const std::vector<ops::Source> views{
      ops::sliced(w, ops::from(w, input), {1, input.dim(1) - 1}, {1, -2}),
      ops::padded(w, input, {2, -40}, {.border = Border::constant, .fill = 7}),
      ops::padded(w, input, {3, 4}, {.border = Border::reflect101}), ops::gathered(w, input, 0, by_row, 1),
      ops::gathered_elements(w, input, -1, by_element)};
  ops::for_each_block(w, {7, 21}, [&](const ops::Position& at) {
    for (const ops::Source& view : views) w.store(w.output("y", y[0].spec()), at, view(at));
  });
  run(w.finish(), {x, rows, columns, y[0], y[1], y[2], y[3], y[4]});

  const auto expect = [&](int view, const std::function<double(std::int64_t, std::int64_t)>& value) {
    EXPECT_TRUE(equals(y[view], by_position(y[view], [&](const Dims& at) { return value(at[0], at[1]); })))
        << view;
  };
  expect(0, [&](std::int64_t i, std::int64_t j) { return x.at({i + 1, 49 - (2 * j)}); });
  expect(1, [&](std::int64_t i, std::int64_t j) { return i < 2 || j >= 10 ? 7 : x.at({i - 2, j + 40}); });
  expect(2, [&](std::int64_t i, std::int64_t j) { return x.at({std::abs(i - 3), std::abs(j - 4)}); });
  expect(3, [&](std::int64_t i, std::int64_t j) { return x.at({(std::llround(rows[i]) + 9) % 9, j}); });
  expect(4, [&](std::int64_t i, std::int64_t j) {
    const std::int64_t column = std::llround(columns.at({i, j}));
    return column >= 50 ? 0 : x.at({i, (column + 50) % 50});
  });
}

TEST_P(Movement, SplitUndoesConcat) {
  const auto program = [&](bool joins) {
    KernelWriter w(joins ? "concat" : "split", target());
    const auto declare = [&](const char* name, bool read) {
      const TensorSpec spec{bf16, {"rows", name}};
      return read ? w.input(name, spec) : w.output(name, spec);
    };
    const Tensor a = declare("a", joins), b = declare("b", joins), whole = declare("whole", !joins);
    if (joins) {
      ops::concat(w, whole, 1, {{a.dim(1), ops::from(w, a)}, {b.dim(1), ops::from(w, b)}},
                  ops::into(w, whole));
    } else {
      ops::split(w, whole, 1, ops::from(w, whole),
                 {{a.dim(1), ops::into(w, a)}, {b.dim(1), ops::into(w, b)}});
    }
    return build(w.finish());
  };
  const Program concat = program(true), split = program(false);
  for (const Dims& sizes : {Dims{3, 1, 0}, Dims{0, 2, 2}, Dims{9, 5, 301}}) {
    const Array a = uniform(bf16, {sizes[0], sizes[1]}), b = uniform(bf16, {sizes[0], sizes[2]});
    Array whole(bf16, {sizes[0], sizes[1] + sizes[2]}), left(bf16, a.dims()), right(bf16, b.dims());
    run(concat, {a, b, whole});
    EXPECT_TRUE(equals(whole, by_position(whole, [&](const Dims& at) {
                         return at[1] < sizes[1] ? a.at(at) : b.at({at[0], at[1] - sizes[1]});
                       })));
    run(split, {left, right, whole});
    EXPECT_TRUE(equals(left, a));
    EXPECT_TRUE(equals(right, b));
  }
  const Array part = uniform(bf16, {1, 2}), other = uniform(bf16, {1, 2});
  Array too_long(bf16, {1, 5});
  EXPECT_TRUE(refuses([&] { run(concat, {part, other, too_long}); }, "the parts of concat add up"));
}

TEST_P(Movement, Scatter) {
  for (const std::optional<Atomic> combine : {std::optional<Atomic>(), std::optional(Atomic::add)}) {
    // Only the sums may meet. Row 4 is outside.
    const Array rows = combine
                           ? integers(i32, {3, 11}, -4, 4)
                           : Array::from(i32, {3, 11}, [](std::int64_t i) { return (i % 11 + i / 11) % 5; });
    const Array updates = integers(f32, {3, 11}, 1, 9);
    Array y = integers(f32, {4, 11}, 0, 5);
    std::vector<double> expected = y.values();
    for (std::int64_t i = 0; i < 33; ++i) {
      if (rows[i] == 4) continue;
      double& element = expected[((std::llround(rows[i]) + 4) % 4 * 11) + (i % 11)];
      element = (combine ? element : 0) + updates[i];
    }
    KernelWriter w("scatter", target());
    const Tensor indices = w.input("rows", rows.spec());
    const ops::Source values = ops::from(w, w.input("updates", updates.spec()));
    ops::scatter_elements(w, indices, w.inout("y", y.spec()), 0, ops::from(w, indices), values, combine);
    run(w.finish(), {rows, updates, y});
    EXPECT_TRUE(equals(y, expected));
  }
}

TEST_P(Movement, QuantisesByChannel) {
  const Array x = Array::of(f32, {2, 4}, {127.6, 300, -300, 2.5, 1, 3, -1, 500}),
              scales = Array::of(f32, {2}, {1, 2});
  const Array zeros = Array::of(i8, {2}, {0, -3});
  Array q(i8, x.dims()), y(f16, x.dims());
  KernelWriter w("quantize", target());
  const Tensor input = w.input("x", x.spec());
  const ops::Source scale = ops::along(w, w.input("scales", scales.spec()), {0});
  const ops::Source zero = ops::along(w, w.input("zeros", zeros.spec()), {0});
  ops::map(w, input, ops::from(w, input), [&](const ops::Position& at, const Tile& values) {
    const Tile quantized = ops::quantize(values, scale(at), zero(at), i8);
    w.store(w.output("q", q.spec()), at, quantized);
    w.store(w.output("y", y.spec()), at, ops::dequantize(quantized, scale(at), zero(at)));
  });
  run(w.finish(), {x, scales, zeros, q, y});
  EXPECT_TRUE(equals(q, {127, 127, -128, 2, -3, -1, -3, 127}));
  EXPECT_TRUE(equals(y, {127, 127, -128, 2, 0, 4, 0, 260}));
}

TEST_P(Movement, Activations) {
  struct Activation {
    Tile (*tile)(const Operand&);
    double (*exact)(double);
  };
  const std::vector<Activation> all{
      {ops::relu, [](double x) { return x < 0 ? 0 : x; }},
      {[](const Operand& x) { return ops::leaky_relu(x); }, [](double x) { return x < 0 ? x / 100 : x; }},
      {[](const Operand& x) { return ops::elu(x, 2); },
       [](double x) { return x < 0 ? 2 * std::expm1(x) : x; }},
      {ops::selu, [](double x) { return x < 0 ? 1.75809934085 * std::expm1(x) : 1.05070098736 * x; }},
      {ops::sigmoid, [](double x) { return (1 + std::tanh(x / 2)) / 2; }},
      {ops::silu, [](double x) { return x * (1 + std::tanh(x / 2)) / 2; }},
      {ops::hard_swish, [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {ops::softplus, [](double x) { return std::log(1 + std::exp(x)); }},
      {ops::softsign, [](double x) { return x / (1 + std::abs(x)); }},
      {ops::mish, [](double x) { return x * std::tanh(std::log(1 + std::exp(x))); }},
      {ops::gelu, [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
      {ops::gelu_tanh, [](double x) {
         return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x))));
       }}};
  Array x = uniform(f32, {64}, -6, 6);
  for (int i = 0; const double special : {0.0, 200.0, -200.0, std::nan("")}) x.set(i++, special);
  Array y(f32, {std::ssize(all), 64});
  KernelWriter w("activations", target());
  const Tensor input = w.input("x", x.spec()), output = w.output("y", y.spec());
  const Span i = w.grid(64);
  for (int row = 0; row < std::ssize(all); ++row)
    w.store(output, {row, i}, all[row].tile(w.load(input, {i})));
  run(w.finish(), {x, y});
  EXPECT_TRUE(near(y, by_position(y, [&](const Dims& at) { return all[at[0]].exact(x[at[1]]); }),
                   {.absolute = 1e-6, .relative = 1e-6}));
}

}  // namespace
}  // namespace ckw::test
