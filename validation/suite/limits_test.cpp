// Kernels at the limits of a launch: the shape of a group, and offsets past 32 bits.
#include "support/probe.h"

namespace ckw::test {
namespace {

using Limits = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Limits, every_device(), device_name);

/// So it fits a device whose limits are 1024, 1, 1.
TEST_P(Limits, ASquareGroupIsLaunchedAlongOneAxis) {
  Probe w(*this, {.threads = 64});
  const Input x = w.given("x", {i32, {8, 8}});
  const Tile t = w.thread_id();
  const Tile own = local(w.load(x, {w.span(0, 8), w.span(0, 8)}), {.threads = {8, 8}});
  w.store(w.expect("own", {i32, {64}}, [&](int at) { return x(at / 8, at % 8); }), {t}, at(own, {0, 0}));

  const Var sizes = w.var("sizes", local(w.full(i32, {3}, 0)));
  // The emulator has no other axes, and refuses a launch that has.
  w.raw(
      {.opencl =
           "$0[0] = (int)get_local_size(0); $0[1] = (int)get_local_size(1); $0[2] = (int)get_local_size(2);",
       .cuda = "$0[0] = blockDim.x; $0[1] = $0[2] = 1;"},
      {}, {sizes});
  w.scatter(w.expect("sizes", {i32, {64, 3}}, [](int, int axis) { return axis == 0 ? 64 : 1; }),
            {t, local(w.span(0, 3))}, sizes);
  w.check();
}

/// The sums of the rows of x x, from tiles for which ckw would take many threads.
Kernel square_and_sum(const Target& target, int threads = 0) {
  KernelWriter w("square_and_sum", target, {.threads = threads});
  const Span all = w.span(0, 32);
  const Tile x = w.load(w.input("x", {f32, {32, 32}}), {all, all});
  w.store(w.output("y", {f32, {32}}), {all}, squeeze(reduce_sum(dot(x, x), 1), 1));
  return w.finish();
}

TEST_P(Limits, CkwKeepsToMaxThreadsAndRefusesAUserWhoDoesNot) {
  Target small = target();
  small.max_threads = 32;
  EXPECT_TRUE(target().cpu || square_and_sum(target()).threads > 32);
  const Kernel fitted = square_and_sum(small);
  EXPECT_LE(fitted.threads, 32);
  const Array x = integers(f32, {32, 32}, -9, 9);
  Array y(f32, {32});
  run(fitted, {x, y});
  EXPECT_TRUE(equals(y, [&](std::int64_t row) {
    return sum_over(0, 32 * 32, [&](int flat) { return x[(row * 32) + (flat / 32)] * x[flat]; });
  }));

  EXPECT_TRUE(refuses([&] { (void)square_and_sum(small, 64); }, "64 threads are past max_threads",
                      ErrorKind::does_not_fit));
  const auto deal_to_64 = [&] {
    KernelWriter w("square", small);
    const Tile own = local(w.full(i32, {8, 8}, 1), {.threads = {8, 8}});
    w.store(w.output("y", {i32, {64}}), {w.thread_id()}, at(own, {0, 0}));
    (void)w.finish();
  };
  EXPECT_TRUE(refuses(deal_to_64, "max_threads", ErrorKind::does_not_fit));
}

/// Only a few pages of the buffer are touched.
TEST_P(Limits, LargeOffsetsSwitchALaunchTo64Bits) {
  constexpr std::int64_t gib = 1 << 30;
  if (device().info().max_buffer_bytes < (2 * gib) + 64)
    GTEST_SKIP() << "the device has no buffer over 2 GiB";
  KernelWriter w("fill", target());
  const Tensor y = w.output("y", TensorSpec::any(u8, 2));
  const Tile row = w.grid_index(y.dim(0));
  const Span columns = w.grid(y.dim(1), 4);
  w.store(y, {row, columns}, w.scalar("first", i32) + row * 4 + columns);
  const Program fill = build(w.finish());
  EXPECT_EQ(fill.kernel().index_type, target().cpu ? i64 : i32);

  const Buffer buffer = device().allocate((2 * gib) + 64);
  const std::vector<TensorDesc> views{{u8, {3, 4}, {4, 1}, 16},
                                      {u8, {3, 4}, {gib, 1}},
                                      {u8, {3, 4}, {4, 1}, 32},
                                      {u8, {3, 4}, {-gib, 1}, (2 * gib) + 8},
                                      {u8, {3, 4}, {4, 1}, (2 * gib) + 52}};
  for (int turn = 0; turn < std::ssize(views); ++turn)
    fill.launch({TensorView{buffer, views[turn]}, 20 * turn});
  for (int turn = 0; turn < std::ssize(views); ++turn) {
    for (int i = 0; i < 3; ++i) {
      const TensorView line{buffer, {u8, {4}, {1}, views[turn].offset() + (i * views[turn].strides()[0])}};
      const int first = (20 * turn) + (4 * i);
      EXPECT_EQ(line.download<int>(), (std::vector{first, first + 1, first + 2, first + 3})) << turn;
    }
  }
}

}  // namespace
}  // namespace ckw::test
