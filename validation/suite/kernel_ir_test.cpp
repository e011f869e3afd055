// Printed Kernel IR must compute what was built, whatever the printer inlines, reorders or leaves out.
#include <cmath>
#include <limits>

#include "ir/builder.h"
#include "print/printer.h"
#include "support/harness.h"
#include "support/random_ir.h"

namespace ckw::test {
namespace {

using kir::Expr;
using KernelIr = OnDevice;
INSTANTIATE_TEST_SUITE_P(, KernelIr, every_device(), device_name);

/// One group, which reads `x`, updates `y` and is given `n`.
struct Sketch {
  Sketch(const Target& target, DType x_type, DType y_type, int threads = 1)
      : b("sketch", target, threads),
        x(b.buffer_parameter(0, "x", x_type, {.alignment = 16})),
        y(b.buffer_parameter(1, "y", y_type, {.writable = true, .alignment = 16})),
        n(b.cast(b.scalar_parameter(2, "n", i32, {.min = 0}), idx)),
        parameters{{"x", Parameter::Kind::input, TensorSpec::any(x_type, 1)},
                   {"y", Parameter::Kind::inout, TensorSpec::any(y_type, 1)},
                   {"n", Parameter::Kind::scalar, {i32}}} {}

  Expr lanes(std::int64_t first, int count) { return b.ramp(b.index(first), b.index(1), count); }

  Kernel finish(DType index_type = i32) {
    const kir::Module module = b.finish();
    const bool cuda = module.target.language == Language::cuda;
    Kernel kernel{.entry = module.entry,
                  .target = module.target,
                  .source = print(module, "", index_type),
                  .build_options = {cuda ? "--std=c++17" : "-cl-std=CL1.2"},
                  .parameters = parameters,
                  .groups = HostExpr::constant(1),
                  .threads = module.threads,
                  .shared_bytes = module.shared_bytes};
    for (const kir::Parameter& used : module.parameters) {
      const auto kind = used.tag == 2 ? Argument::Kind::scalar : Argument::Kind::buffer;
      kernel.arguments.push_back({.name = used.name, .kind = kind, .dtype = i32, .parameter = used.tag});
    }
    return kernel;
  }

  kir::Builder b;
  kir::Buffer x;
  kir::Buffer y;
  Expr n;
  std::vector<Parameter> parameters;
};

TEST_P(KernelIr, RandomExpressions) {
  for (const DType index_type : {i32, i64}) {
    Sketch s(target(), i64, i64);
    std::vector<std::int64_t> inputs;
    std::vector<Number> expected;
    s.b.for_("trial", s.b.index(0), s.n, s.b.index(1), 1, [&](Expr trial) {
      RandomIr random(s.b, s.x, trial, size_of(index_type) + 100 * testing::GTEST_FLAG(random_seed));
      random.grow({idx, boolean, i8, u16, i32, u64, f32, u8, i16, u32, i64, f64}, 150);
      inputs = random.inputs;
      // Those that are not stored can be printed inside the others.
      for (std::size_t i = 0; i < random.samples.size(); i += 3) {
        const Expr at = s.lanes(std::ssize(expected), RandomIr::lanes) + trial * RandomIr::lanes;
        s.b.store(s.y, at, s.b.cast(random.samples[i].expr, i64));
        expected.insert(expected.end(), random.samples[i].values.begin(), random.samples[i].values.end());
      }
    });
    const Array x = Array::of(i64, {std::ssize(inputs)}, {inputs.begin(), inputs.end()});
    Array y(i64, {std::ssize(expected)});
    run(build(s.finish(index_type), {.allow_stack = true, .allow_spills = true}), {x, y, RandomIr::trials});
    EXPECT_TRUE(equals(y, expected));
  }
}

TEST_P(KernelIr, MaskedLanesTouchNothing) {
  for (const DType dtype : {f32, u8}) {
    Sketch s(target(), dtype, dtype);
    const Expr i = s.lanes(0, 16);
    const Expr fill = s.b.constant(dtype, 99);
    const std::array masks{i < s.n, (i >= 2) & (i < s.n), i < s.n / 4 * 4, (i < s.n) & (i < 5),
                           eq(i % 2, 0) & (i < s.n)};
    for (int m = 0; m < std::ssize(masks); ++m) {
      s.b.store(s.y, i + 32 * m, s.b.load(s.x, i, masks[m], fill));
      s.b.store(s.y, i + 32 * m + 16, s.b.constant(dtype, 7), masks[m]);
    }
    s.b.prefetch(s.x, s.n + 4096);
    const Program program = build(s.finish());
    for (const int n : {1, 4, 7, 15, 16}) {
      const Array x = integers(dtype, {n}, 10, 90);
      Array y = integers(dtype, {32 * std::ssize(masks)}, 0, 0);
      run(program, {x, y, n});
      EXPECT_TRUE(equals(y,
                         [&](std::int64_t at) {
                           const std::int64_t lane = at % 16;
                           const bool on = lane < n && std::array{true, lane >= 2, lane < n / 4 * 4, lane < 5,
                                                                  lane % 2 == 0}[at / 32];
                           if (at % 32 >= 16) return on ? 7.0 : 0.0;
                           return on ? x[lane] : 99.0;
                         }))
          << "n = " << n;
    }
  }
}

TEST_P(KernelIr, ReadsKeepTheValueOfTheirTime) {
  Sketch s(target(), i32, i32);
  kir::Builder& b = s.b;
  const kir::Variable p = b.variable("p", b.load(s.x, s.lanes(0, 4)));
  const kir::Variable q = b.variable("q", b.splat(b.constant(i32, 1), 4));
  const kir::Variable limit = b.variable("limit", s.n);
  const kir::Buffer array = b.local_array("array", i32, 4, true);
  const Expr first_p = b.read(p);
  const Expr first_y = b.load(s.y, b.index(0));
  const Expr first_element = b.load(array, b.index(1));
  b.for_("i", b.index(0), b.read(limit), b.index(1), 0, [&](Expr) {
    const Expr old_q = b.read(q);
    b.assign(q, b.read(p) + first_p);
    b.assign(p, old_q);
    b.assign(limit, b.read(limit) - 1);
  });
  b.while_([&] { return b.read(limit) < 5; }, [&] { b.assign(limit, b.read(limit) + 2); });
  b.store(array, s.lanes(0, 4), b.read(q));
  b.store(s.y, s.lanes(0, 4), b.load(array, s.lanes(0, 4)));
  b.store(s.y, b.index(4), first_y + first_element + b.cast(b.read(limit), i32));

  const Array x = Array::of(i32, {4}, {1, 2, 3, 4});
  Array y = Array::of(i32, {5}, {100, 0, 0, 0, 0});
  run(s.finish(), {x, y, 3});
  EXPECT_TRUE(equals(y, {3, 6, 9, 12, 106}));
}

TEST_P(KernelIr, ThreadsShareMemoryTablesAndAtomics) {
  const int threads = target().cpu ? 1 : 32;
  Sketch s(target(), f32, f32, threads);
  kir::Builder& b = s.b;
  const Expr t = b.thread_id();
  const kir::Buffer table = b.table("time", f32, std::array<Number, 2>{-infinity, 0.1});
  const kir::Buffer shared = b.shared_array("local", f32, 4 * threads, 16);
  const Expr mine = s.lanes(0, 4) + t * 4;
  b.store(shared, mine, b.load(s.x, mine), mine < s.n);
  b.barrier(false);
  Expr value = b.load(shared, (threads - 1 - t) * 4);
  if (target().subgroup_size > 1 && threads > 1) value = b.shuffle(b.shuffle_xor(value, 1), 3 - t % 4, 4);
  const Expr twice =
      b.function("twice", std::array{value}, [](std::span<const Expr> p) { return p[0] + p[0]; });
  b.atomic(kir::Atomic::add, s.y, b.index(0), twice);
  b.atomic(kir::Atomic::max, s.y, b.index(1), value);
  b.atomic(kir::Atomic::min, s.y, b.index(2), b.load(table, t % 2));
  b.atomic(kir::Atomic::compare_exchange, s.y, b.index(3), b.constant(f32, 8), b.constant(f32, 5));

  const Array x = Array::from(f32, {4 * threads}, [](std::int64_t i) { return i + 1; });
  Array y = Array::of(f32, {4}, {1, -1, 0, 5});
  run(s.finish(), {x, y, 4 * threads - 1});
  EXPECT_TRUE(equals(y, {1 + 2 * threads * (2 * threads - 1), 4 * threads - 3, -infinity, 8}));
}

}  // namespace
}  // namespace ckw::test
