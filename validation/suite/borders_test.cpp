// Borders and sampling, beside OpenCV and worked numbers.
#include <algorithm>
#include <cmath>

#include "ckw/ckw.h"
#include "suite/opencv_reference.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using ops::Interpolation;

using Edges = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Edges, every_device(), device_name);

constexpr std::array all_borders{Border::constant, Border::replicate, Border::reflect, Border::wrap,
                                 Border::reflect101};
constexpr int fill_value = -7;

/// Entry `which` along the first axis.
Array layer(const Array& array, std::int64_t which) {
  const std::int64_t size = array.size() / array.dims()[0];
  return Array::from(array.dtype(), {size}, [&](std::int64_t i) { return array[(which * size) + i]; });
}

/// A layer for each border, and a last that wraps the rows and fills the columns.
Kernel bordering(const Target& target) {
  KernelWriter w("bordering", target);
  const Tensor x = w.input("x", {f32, {"h", "w"}});
  const Tensor y = w.output("y", {f32, {6, "rows", "columns"}});
  const Tile margin = w.scalar("margin", i32);
  const auto [rows, columns] = w.grid({y.dim(1), 4}, {y.dim(2), 32});
  const auto copy = [&](int which, const Borders& border) {
    w.store(y, {which, rows, columns},
            w.load(x, {rows - margin, columns - margin}, {.border = border, .fill = fill_value}));
  };
  for (int which = 0; which < 5; ++which) copy(which, all_borders.at(which));
  copy(5, {Border::wrap, Border::constant});
  return w.finish();
}

TEST_P(Edges, EachBorderAtAnyDistance) {
  const Program program = build(bordering(target()));
  Array row(f32, {6, 6, 14});
  run(program, {Array::of(f32, {1, 4}, {0, 1, 2, 3}), row, 5});
  const auto last_row = [&](int which) {
    return layer(Array::from(f32, {6, 14}, [&](auto i) { return row[(which * 84) + i]; }), 5);
  };
  EXPECT_TRUE(equals(last_row(1), {0, 0, 0, 0, 0, 0, 1, 2, 3, 3, 3, 3, 3, 3}));
  EXPECT_TRUE(equals(last_row(2), {3, 3, 2, 1, 0, 0, 1, 2, 3, 3, 2, 1, 0, 0}));
  EXPECT_TRUE(equals(last_row(3), {3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0}));
  EXPECT_TRUE(equals(last_row(4), {1, 2, 3, 2, 1, 0, 1, 2, 3, 2, 1, 0, 1, 2}));

  for (const auto [h, w, margin] : {std::array{1, 1, 3}, {2, 3, 9}, {3, 41, 2}}) {
    const Array x = integers(f32, {h, w}, 0, 999);
    const int width = w + (2 * margin);
    Array y(f32, {6, h + (2 * margin), width});
    run(program, {x, y, margin});
    for (int which = 0; which < 5; ++which) {
      EXPECT_TRUE(equals(layer(y, which), opencv::bordered(x, margin, all_borders.at(which), fill_value)))
          << which << " " << w;
    }
    const Array wrapped = opencv::bordered(x, margin, Border::wrap, 0);
    EXPECT_TRUE(equals(layer(y, 5), [&](std::int64_t i) {
      return i % width >= margin && i % width < margin + w ? wrapped[i] : fill_value;
    }));
  }

  Array filled(f32, {6, 2, 9});
  run(program, {Array(f32, {2, 0}), filled, 0});
  EXPECT_TRUE(equals(filled, [](std::int64_t) { return fill_value; }));
}

TEST_P(Edges, SkippedElementsAreMissingAndTheLastBlockCanOverlap) {
  KernelWriter w("skip_and_overlap", target());
  const Tensor x = w.input("x", {f32, {"n"}});
  const Tensor doubled = w.output("doubled", {f32, {"n"}});
  const Tensor peaks = w.output("peaks", {f32, {"blocks"}});
  const Span block = w.grid(x.dim(0), 32);
  const Span whole = w.overlapping(block);
  w.store(doubled, {whole}, 2 * w.load(x, {whole}));
  w.store(peaks, {block.origin() / 32},
          reduce_max(w.load(x, {w.span(block.origin(), 32)}, {.border = Border::skip}), 0));
  const Program program = build(w.finish());

  for (const int n : {32, 33, 95}) {
    const Array values = uniform(f32, {n}, -9, -1);
    Array twice(f32, {n});
    Array greatest(f32, {(n + 31) / 32});
    run(program, {values, twice, greatest});
    EXPECT_TRUE(equals(twice, [&](std::int64_t i) { return 2 * values[i]; }));
    const std::vector<double> all = values.values();
    EXPECT_TRUE(equals(greatest, [&](std::int64_t i) {
      return *std::max_element(all.begin() + (32 * i),
                               all.begin() + std::min<std::int64_t>((32 * i) + 32, n));
    }));
  }
  Array few(f32, {31});
  Array one(f32, {1});
  EXPECT_TRUE(refuses([&] { run(program, {uniform(f32, {31}), few, one}); }, "at least its size, 32"));
}

TEST_P(Edges, SamplingMatchesOpenCV) {
  const std::vector<ops::SampleOptions> kinds{
      {.interpolation = Interpolation::nearest, .border = Border::wrap},
      {.interpolation = Interpolation::linear, .border = Border::constant, .fill = fill_value},
      {.interpolation = Interpolation::linear, .border = Border::reflect},
      {.interpolation = Interpolation::cubic, .border = Border::reflect101, .cubic_slope = -0.75}};
  KernelWriter w("sampling", target(), {.scope = Scope::thread});
  const Tensor image = w.input("image", {f32, {"h", "w"}});
  const Tensor ys = w.input("ys", {f32, {1, "n"}});
  const Tensor xs = w.input("xs", {f32, {1, "n"}});
  const Tensor out = w.output("out", {f32, {4, "n"}});
  const Tile i = w.grid_index(out.dim(1));
  const Operands at{w.load(ys, {0, i}), w.load(xs, {0, i})};
  for (int kind = 0; kind < 4; ++kind) w.store(out, {kind, i}, ops::sample(w, image, at, kinds[kind]));
  const Program program = build(w.finish());

  const Array x = uniform(f32, {5, 7});
  const auto coordinates = [&] {
    const Array steps = integers(f32, {1, 200}, -100, 200);
    return Array::from(f32, {1, 200}, [&](std::int64_t k) { return ((2 * steps[k]) + 1) / 32; });
  };
  const Array rows = coordinates();
  const Array columns = coordinates();
  Array y(f32, {4, 200});
  run(program, {x, rows, columns, y});
  for (int kind = 0; kind < 4; ++kind) {
    const Array expected =
        opencv::remapped(x, rows, columns, kinds[kind].interpolation, kinds[kind].border[0], fill_value);
    EXPECT_TRUE(near(layer(y, kind), expected, {.absolute = 1e-5})) << kind;
  }

  // The harness reports any read outside the image.
  const Array wild = Array::of(f32, {1, 4}, {NAN, INFINITY, -INFINITY, 1e30});
  Array any(f32, {4, 4});
  run(program, {x, wild, wild, any});
  EXPECT_EQ(any.at({1, 3}), fill_value);
}

TEST_P(Edges, CubicWeightsAndAreas) {
  KernelWriter w("weights_and_areas", target());
  const Tensor impulses = w.input("impulses", {f32, {4, 4}});
  const Tensor ramp = w.input("ramp", {u8, {5}});
  const Tensor out = w.output("out", {f32, {3, 4}});
  const Span four = w.span(0, 4);
  w.store(out, {0, four}, ops::sample(w, impulses, {four, 1.25}, {.interpolation = Interpolation::cubic}));
  w.store(
      out, {1, four},
      ops::sample(w, impulses, {four, 1.25}, {.interpolation = Interpolation::cubic, .cubic_slope = -0.75}));
  w.store(out, {2, four},
          ops::sample(w, ramp, {cast(four, f32)}, {.interpolation = Interpolation::area, .scales = {1.5}}));

  Array y(f32, {3, 4});
  run(w.finish(), {Array::from(f32, {4, 4}, [](std::int64_t i) { return i % 5 == 0 ? 1 : 0; }),
                   Array::of(u8, {5}, {12, 24, 36, 48, 60}), y});
  EXPECT_TRUE(equals(layer(y, 0), {-0.0703125, 0.8671875, 0.2265625, -0.0234375}));
  EXPECT_TRUE(equals(layer(y, 1), {-0.10546875, 0.87890625, 0.26171875, -0.03515625}));
  EXPECT_TRUE(near(layer(y, 2), {16, 32, 52, 60}, {.ulps = 3}));
}

}  // namespace
}  // namespace ckw::test
