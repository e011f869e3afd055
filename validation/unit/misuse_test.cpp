// The writer's errors. Each names the caller's line, the operation and its operands.
#include <fmt/core.h>

#include "ckw/ops.h"
#include "support/refusal.h"

namespace ckw::test {
namespace {

/// A writer with some of everything in it.
struct Scene {
  KernelWriter w{"scene", Target::named("opencl-gpu")};
  Tensor x = w.input("x", {f32, {"m", 64}});
  Tensor y = w.output("y", {i8, {"m", 64}});
  Span m = w.grid(x.dim(0), 8);
  Span n = w.span(0, 64);
  Tile tile = w.load(x, {m, n});
  Tile row = w.load(x, {0, n});
  Tile t = w.thread_id();
};

/// The misuse must be on the line of this call, which the error must name.
void expect_error(const std::function<void(Scene&)>& misuse, std::string_view text,
                  ErrorKind kind = ErrorKind::usage, Where where = Where::current()) {
  Scene scene;
  const testing::ScopedTrace trace(where.file_name(), static_cast<int>(where.line()), "");
  EXPECT_TRUE(
      refuses([&] { misuse(scene); }, fmt::format("misuse_test.cpp:{}: {}", where.line(), text), kind));
}

// clang-format off

TEST(Misuse, Shapes) {
  expect_error([](Scene& s) { s.tile + s.m; }, "operator+: f32[8, 64] and f32[8] do not broadcast");
  expect_error([](Scene& s) { dot(s.tile, s.tile); }, "dot: inner sizes differ: a is f32[8, 64], b is f32[8, 64]. To multiply by the transpose");
  expect_error([](Scene& s) { dot(s.tile, s.row); }, "dot: both tiles must have two axes: a is f32[8, 64], b is f32[64]");
  expect_error([](Scene& s) { dot(s.tile, transpose(s.tile), s.row); }, "dot: f32[64] does not broadcast to f32[8, 8]");
  expect_error([](Scene& s) { reduce_sum(s.tile, 2); }, "reduce_sum: there is no axis 2: the rank is 2");
  expect_error([](Scene& s) { transpose(s.row); }, "transpose: f32[64] has fewer than two axes");
  expect_error([](Scene& s) { permute(s.tile, {1, 1}); }, "permute: [1, 1] does not name each axis of f32[8, 64] once");
  expect_error([](Scene& s) { squeeze(s.tile, 0); }, "squeeze: axis 0 of f32[8, 64] is not of size 1");
  expect_error([](Scene& s) { slice(s.tile, 1, 60, 5); }, "slice: 5 elements from position 60 of axis 1 do not lie in f32[8, 64]");
  expect_error([](Scene& s) { at(s.row, {0, 0}); }, "at: f32[64] has no 2 axes");
  expect_error([](Scene& s) { s.w.load(s.x, {s.m}); }, "load: 'x' is f32[m, 64], so it needs 2 positions, not 1");
  expect_error([](Scene& s) { s.w.store(s.y, {s.n, s.m}, cast(s.tile, i8)); }, "store: i8[8, 64] does not broadcast to i8[64, 8]");
  expect_error([](Scene& s) { s.w.constant(f32, {2, 2}, {1, 2, 3}); }, "constant: f32[2, 2] needs 4 values, not 3");
  expect_error([](Scene& s) { s.w.full(f32, {s.x.dim(0)}, 0); }, "full: axis 0 of the shape must be a constant or a span");
  expect_error([](Scene& s) { s.w.var("v", s.row).set(s.tile); }, "set: f32[8, 64] does not broadcast to f32[64]");
  expect_error([](Scene& s) { s.w.if_(s.row > 0, [] {}); }, "if_: the condition must be a scalar, but is bool[64]");
  expect_error([](Scene& s) { (void)s.x.dim(-3); }, "there is no axis -3: the rank is 2");
  expect_error([](Scene& s) { ops::matmul(s.w, s.x, s.w.input("b", {f32, {63, 4}}), {}); }, "require: it must hold that the inner sizes");
}

TEST(Misuse, Types) {
  expect_error([](Scene& s) { s.w.store(s.y, {s.m, s.n}, s.tile); }, "store: the value is f32[8, 64], which does not fit i8. Use cast");
  expect_error([](Scene& s) { s.w.store(s.y, {s.m, s.n}, 128); }, "store: the literal 128 does not fit i8");
  expect_error([](Scene& s) { s.w.store(s.x, {s.m, s.n}, 0); }, "store: 'x' is an input");
  expect_error([](Scene& s) { s.w.gather(s.x, {s.row, 0}); }, "gather: a position in 'x' must be an integer, but is f32[64]");
  expect_error([](Scene& s) { s.w.atomic(Atomic::add, s.y, {0, 0}, 1); }, "atomic: 'y' holds i8, but this takes 32- and 64-bit types");
  expect_error([](Scene& s) { s.w.span(s.row, 4); }, "span: the origin must be an integer scalar, but is f32[64]");
  expect_error([](Scene& s) { s.w.grid(s.t); }, "grid: the host must be able to compute the extent");
  expect_error([](Scene& s) { s.w.for_(0, 4, 0, [](const Tile&) {}); }, "for_: the step is 0");
  expect_error([](Scene& s) { s.w.print("{} {}", {s.row}); }, "print: the text has 2 places marked {}, for 1 values");
  expect_error([](Scene& s) { s.w.raw({.opencl = "$1;"}, {s.t}); }, "raw: a '$' must be followed by another or by a number below 1");
  expect_error([](Scene& s) { s.w.raw({.cuda = "f();"}); }, "raw: there is no OpenCL text");
  expect_error([](Scene& s) { s.w.input("z", {f32, {4}, {3}}); }, "tensor 'z': strides and the offset are in bytes");
  expect_error([](Scene& s) { reduce(s.tile, 0, 0, [&](const Tile& a, const Tile&) { return a + s.row; }); }, "operator+: a combiner can use only elementwise operations on scalars");
}

TEST(Misuse, Lifetimes) {
  expect_error([](Scene& s) { s.tile * Scene().tile; }, "operator*: an operand belongs to another writer, that of kernel 'scene'");
  expect_error([](Scene& s) { s.w.load(Scene().x, {0, 0}); }, "load: an operand belongs to another writer");
  expect_error([](Scene& s) { s.tile + Tile(); }, "operator+: a tile is empty");
  expect_error([](Scene& s) { s.w.if_(true, [&] { s.row = -s.row; }); exp(s.row); }, fmt::format("exp: the f32[64] from line {} was made in a block that has ended", __LINE__));
  expect_error([](Scene& s) { s.w.finish(); s.tile + 1; }, "operator+: the writer has finished its kernel");
  expect_error([](Scene& s) { s.w.if_(true, [&] { s.w.finish(); }); }, "finish: it was called inside a loop");
  expect_error([](Scene& s) { s.w.if_(true, [&] { s.w.grid(4); }); }, "grid: the grid cannot be declared inside");
  expect_error([](Scene& s) { ElseChain chain = s.w.if_(true, [] {}); s.w.barrier(); std::move(chain).else_([] {}); }, "else_: it must follow its if_ directly");
  expect_error([](Scene& s) { EXPECT_ANY_THROW(s.w.if_(true, [&] { transpose(s.row); })); s.w.finish(); }, "finish: an error left one of this writer's blocks incomplete");
}

TEST(Misuse, Scopes) {
  expect_error([](Scene& s) { s.w.if_(s.t % 2 == 0, [&] { s.w.barrier(); }); }, "barrier: this needs every thread of the group, but is under a condition");
  expect_error([](Scene& s) { s.w.for_(0, s.t, [&](const Tile&) { reduce_sum(s.row, 0); }); }, "reduce_sum: this needs every thread");
  expect_error([](Scene& s) { s.w.if_(s.t > 3, [&] { s.w.return_(); }); shuffle_xor(s.t, 1); }, "shuffle_xor: this needs every thread of the group, but some may have returned");
  expect_error([](Scene& s) { s.w.for_(0, 2, [&](const Tile&) { s.w.barrier(); s.w.if_(s.t > 3, [&] { s.w.return_(); }); }); }, "return_: only some threads would return");
  expect_error([](Scene& s) { s.row + s.t; }, "operator+: the group tile f32[64] meets a value that differs between threads");
  expect_error([](Scene& s) { s.w.var("v", 0).set(s.t); }, "set: the value thread i32[] differs between threads, but 'v' is the whole group's");
  expect_error([](Scene& s) { s.w.var("v", s.row).set({0}, 1); }, "set: only a thread's variable can be written in part");
  expect_error([](Scene& s) { local(s.row, {.threads = {48}}); }, "local: axis 0 of f32[64] must be a multiple of 48");
  expect_error([](Scene& s) { assemble(s.row, {.threads = {2}}); }, "assemble: f32[64] is a group tile already");
}

TEST(Misuse, Limits) {
  expect_error([](Scene& s) { s.w.span(0, 0); }, "span: the size must be from 1 to 1048576, not 0");
  expect_error([](Scene& s) { s.w.full(f32, {2048, 1024}, 0); }, "full: a tile has from 1 to 1048576 elements, so it cannot be f32[2048, 1024]");
  expect_error([](Scene& s) { s.w.full(f32, {1, 1, 1, 1, 1}, 0); }, "full: a tile has at most 4 axes, not 5");
  expect_error([](Scene& s) { while (true) s.row = -s.row; }, "operator-: a kernel has at most 262144 operations. A C++ loop");
  expect_error([](Scene& s) { const Body nest = [&] { s.w.if_(true, nest); }; nest(); }, "if_: blocks nest at most 100 deep");
  expect_error([](Scene& s) { s.w.input("z", {f32, std::vector<Extent>(16)}); }, "a tensor's rank is from 0 to 15, not 16");
  expect_error([](Scene& s) { s.w.store(s.y, {s.m, s.w.span(0, 65)}, 0); s.w.finish(); }, "positions up to 65 run past axis 1 of 'y', which is i8[m, 64]");
  expect_error([](Scene& s) { KernelWriter("k", s.w.target(), {.threads = 2048}); }, "KernelWriter: 2048 threads are past max_threads", ErrorKind::does_not_fit);
}

// clang-format on

TEST(Misuse, LimitsOfTheTargetAreNamed) {
  const auto refused = [](const std::function<void(Scene&)>& write, std::string_view limit) {
    Scene scene;
    write(scene);
    return refuses([&] { scene.w.finish(); }, limit, ErrorKind::does_not_fit);
  };
  const auto much_shared = [](Scene& s) {
    s.w.store(s.y, {0, 0}, s.w.load(s.w.shared("a", i8, {1 << 20}), {s.t}));
  };
  const auto many_arguments = [](Scene& s) {
    for (int i = 0; i < 200; ++i) s.w.store(s.w.output("z", {f32, {}}), {}, 0);
  };
  const auto large_pieces = [](Scene& s) {
    s.w.store(s.y, {0, 0}, at(s.w.var("v", i8, {1 << 20}, local(s.w.constant(i8, 0))), {s.t}));
  };
  EXPECT_TRUE(refused(much_shared, "max_shared_bytes"));
  EXPECT_TRUE(refused(many_arguments, "max_argument_bytes"));
  EXPECT_TRUE(refused(large_pieces, "private memory"));
}

TEST(Misuse, HugeTilesAreNotUnrolled) {
  const auto source_of = [](int side, const std::function<Tile(const Tile&)>& compute) {
    KernelWriter w("huge", Target::named("cuda-sm80"), {.threads = 32});
    const Span i = w.span(0, side);
    const Tile result = compute(w.load(w.input("x", {f16, {side, side}}), {i, i}));
    w.store(w.output("y", {f32, {side, side}}), {i, i}, result);
    return w.finish().source;
  };
  const auto unrolled = [](const std::string& source) {
    return source.find("#pragma unroll\n") != std::string::npos;
  };
  const auto powers = [](const Tile& x) { return pow(pow(pow(x, x), x), x); };
  EXPECT_TRUE(unrolled(source_of(32, powers)));
  EXPECT_FALSE(unrolled(source_of(64, powers)));
  const auto rounds = [&](int count) {
    return source_of(32, [&](Tile x) {
      for (int round = 0; round < count; ++round) x = powers(x - reduce_max(x, 1));
      return x;
    });
  };
  const auto unrolled_loops = [](const std::string& source) {
    int count = 0;
    for (auto at = source.find("#pragma unroll\n"); at != std::string::npos;
         at = source.find("#pragma unroll\n", at + 1))
      ++count;
    return count;
  };
  EXPECT_LT(unrolled_loops(rounds(200)), unrolled_loops(rounds(50)) * 2);
  const auto combining = [&](bool costly) {
    return source_of(64, [&](const Tile& x) {
      return scan(x, 1, [&](const Tile& a, const Tile& b) { return costly ? powers(a + b) : a + b; });
    });
  };
  EXPECT_LT(unrolled_loops(combining(true)), unrolled_loops(combining(false)));
  EXPECT_FALSE(unrolled(source_of(256, [](const Tile& x) { return x + 1; })));
  EXPECT_TRUE(refuses([&] { source_of(192, [](const Tile& x) { return dot(x, x); }); },
                      "1152 sums, past the limit on tensor cores", ErrorKind::does_not_fit));
}

TEST(Misuse, ManySmallTilesShareTheirMemory) {
  Scene scene;
  Tile x = scene.w.load(scene.x, {scene.m, scene.w.span(0, 8)});
  for (int i = 0; i < 200; ++i) x = dot(x, transpose(x));
  scene.w.store(scene.y, {scene.m, scene.w.span(0, 8)}, cast(x, i8));
  EXPECT_LT(scene.w.finish().shared_bytes, 8192);
}

}  // namespace
}  // namespace ckw::test
