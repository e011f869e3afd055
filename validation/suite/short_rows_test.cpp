// Rows of every length around a CPU's vectors and blocks, whose ends take other code than the rest.
#include <algorithm>
#include <cmath>

#include "ckw/ckw.h"
#include "support/probe.h"

namespace ckw::test {
namespace {

using ShortRows = OnDevice;
INSTANTIATE_TEST_SUITE_P(, ShortRows, every_device(), device_name);

/// An element that is done twice would be incremented twice.
TEST_P(ShortRows, AreUpdatedInPlaceOnce) {
  for (const Extent& length : {Extent(13), Extent("n")}) {
    KernelWriter w("increment", target());
    const Tensor x = w.input("x", {i32, {5, length}});
    const Tensor y = w.output("y", x.spec());
    const auto [rows, columns] = w.grid({5, 4}, {x.dim(1), length.value ? 13 : 32});
    w.store(y, {rows, columns}, w.load(x, {rows, columns}) + 1);
    const Program program = build(w.finish());
    for (const std::int64_t n : length.value ? Dims{13} : Dims{1, 7, 8, 9, 31, 43}) {
      const Array before = integers(i32, {5, n}, -9, 9);
      Array values = before;
      run(program, {values, values});
      EXPECT_TRUE(equals(values, [&](std::int64_t i) { return before[i] + 1; })) << n;
    }
  }
}

TEST_P(ShortRows, AreSummedOnce) {
  Probe w(*this);
  const Input x = w.given("x", {f32, {3, "n"}});
  const Span rows = w.span(0, 3);
  const Span columns = w.span(0, 80, x.dim(1));
  const Tile values = w.load(x, {rows, columns});
  const auto total = [&](int row, int end) { return sum_over(0, end, [&](int i) { return x(row, i); }); };
  w.store(w.expect("sums", {f32, {3, 1}}, [&](int row) { return total(row, w.size("n")); }),
          {rows, w.span(0, 1)}, reduce_sum(values, 1));
  w.store(w.expect("running", {f32, {3, "n"}}, [&](int row, int i) { return total(row, i + 1); }),
          {rows, columns}, cumsum(values, 1));
  for (const int n : {0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 79, 80}) w.check({{"n", n}});
}

/// A CPU gives a group many rows only if they turn out to be short.
TEST_P(ShortRows, OfARunTimeLengthShareAGroup) {
  Probe w(*this, {.threads = 0});
  const Input x = w.given("x", {f32, {2, "m", "n"}}, -3, 3);
  const auto share = [&](int plane, int row, int column) {
    return std::exp(x(plane, row, column)) /
           sum_over(0, w.size("n"), [&](int i) { return std::exp(x(plane, row, i)); });
  };
  ops::softmax(w, x, ops::from(w, x), ops::into(w, w.expect("y", x.spec(), share, {.relative = 1e-5})));
  for (const auto& [m, n] : {std::pair{33, 9}, {31, 1}, {65, 3}, {2, 120}, {3, 121}, {0, 5}, {5, 0}})
    w.check({{"m", m}, {"n", n}});
  if (!target().cpu) return;
  const auto groups = [&](std::int64_t n) {
    const TensorDesc desc(f32, {2, 33, n});
    return w.kernel().groups.evaluate(std::array{Binding{.tensor = &desc}, Binding{.tensor = &desc}}, 1);
  };
  EXPECT_EQ(groups(120), 4);
  EXPECT_EQ(groups(121), 66);
}

TEST_P(ShortRows, MayTakeTheirLengthFromData) {
  Probe w(*this, {.threads = 0});
  const Input x = w.given("x", {i32, {3, 20}});
  const Tile length = w.load(w.given("length", {i32, {1}}, 11, 11), {0});
  const Tensor y = w.expect("y", {i32, {3, 1}},
                            [&](int row) { return sum_over(0, 11, [&](int i) { return x(row, i); }); });
  ops::reduce(w, ops::Reduction::sum, ops::Domain({3, length}), {1}, ops::from(w, x), ops::into(w, y));
  w.check();
}

TEST_P(ShortRows, OfARunTimeLengthNeedRoomForAllRows) {
  KernelWriter w("running", target());
  const Tensor input = w.input("x", {f32, {"m", "n"}});
  ops::cumsum(w, input, ops::from(w, input), ops::into(w, w.output("y", {f32, {dynamic(), "n"}})));
  const Program program = build(w.finish());
  for (const int n : {3, 130}) {
    const Array x = integers(f32, {34, n}, 1, 1);
    Array y(f32, {34, n});
    run(program, {x, y});
    EXPECT_TRUE(equals(y, [&](std::int64_t i) { return (i % n) + 1; }));
    Array too_short(f32, {33, n});
    EXPECT_TRUE(refuses([&] { run(program, {x, too_short}); }, "y.dim(0) is at least"));
  }
}

}  // namespace
}  // namespace ckw::test
