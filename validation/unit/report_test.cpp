// The structure of generated kernels, as their reports and arguments give it.
#include <gmock/gmock.h>

#include "unit/samples.h"

namespace ckw::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

auto are(int count, int width, bool masked) {
  return AllOf(SizeIs(count), Each(AllOf(Field(&Report::Access::vector_width, width),
                                         Field(&Report::Access::masked, masked))));
}

std::vector<std::string> argument_names(const Kernel& kernel) {
  std::vector<std::string> names;
  names.reserve(kernel.arguments.size());
  for (const Argument& argument : kernel.arguments) names.push_back(argument.name);
  return names;
}

TEST(Report, DivisibleShapesHaveNoMasks) {
  for (const std::string& name : Target::names()) {
    SCOPED_TRACE(name);
    const Target target = Target::named(name);
    const int lanes = target.vector_bytes / 4;
    for (const Extent& size : {Extent(32768), Extent("n", 16384)}) {
      EXPECT_THAT(add_exp(target, {f32, {size}}).report.accesses, are(3, lanes, false));
      EXPECT_THAT(matmul(target, size).report.accesses, Each(Field(&Report::Access::masked, false)));
    }
    EXPECT_THAT(add_exp(target, {f32, {"n"}}).report.accesses, are(3, lanes, true));
  }
}

TEST(Report, CudaMovesSixteenBytesAtATime) {
  for (const DType dtype : {f16, f32, f64}) {
    const Report report = add_exp(Target::named("cuda-sm80"), {dtype, {"n"}}).report;
    EXPECT_THAT(report.accesses, are(3, 16 / size_of(dtype), true));
    EXPECT_THAT(report.slow_paths, IsEmpty());
  }
}

TEST(Report, SlowPathsSayWhy) {
  const Target target = Target::named("cuda-sm80");
  EXPECT_THAT(add_exp(target, TensorSpec::any(f32, 1)).report.slow_paths,
              AllOf(SizeIs(3), Each(HasSubstr("no stride is known to be one element"))));
  EXPECT_THAT(matmul(target, "n").report.slow_paths,
              AllOf(SizeIs(3), Each(HasSubstr("not known to be aligned to 16 bytes"))));
  EXPECT_THAT(matmul(target, {"n", 4}).report.slow_paths, IsEmpty());
}

TEST(Report, SoftmaxStaysInRegisters) {
  const Target cuda = Target::named("cuda-sm80");
  for (const auto& [columns, barriers] : {std::pair(128, 0), {4096, 2}}) {
    const Report report = softmax(cuda, columns).report;
    EXPECT_THAT(report.accesses, SizeIs(2));
    EXPECT_EQ(report.conversions, 0);
    EXPECT_EQ(report.barriers, barriers);
  }
  for (const std::string& name : Target::names())
    EXPECT_EQ(softmax(Target::named(name), "n").report.conversions, 0) << name;
}

TEST(Report, BarriersAreOnlyWhereThreadsMeet) {
  const Target gpu = Target::named("opencl-gpu");
  EXPECT_EQ(add_exp(gpu, {f32, {"n"}}).report.barriers, 0);
  const Report product = matmul(gpu, "n").report;
  EXPECT_THAT(product.dots, ElementsAre("fma"));
  // One in the loop. Since that may not run, PoCL needs one after it and one at the end.
  EXPECT_EQ(product.barriers, 3);
  EXPECT_EQ(product.conversions, 0);
  const Report turned = transposition(gpu, 256).report;
  EXPECT_EQ(turned.barriers, 1);
  EXPECT_EQ(turned.conversions, 1);
  EXPECT_THAT(turned.accesses, are(2, 4, false));

  const Kernel cpu = matmul(Target::named("opencl-cpu"), "n");
  EXPECT_THAT(cpu.report.dots, ElementsAre("cpu"));
  EXPECT_EQ(cpu.report.barriers, 0);
  EXPECT_EQ(cpu.threads, 1);
}

TEST(Report, ScalarsNeedOneThread) {
  KernelWriter w("count", Target::named("cuda-sm80"));
  const Tensor total = w.inout("total", {i32, {}});
  w.store(total, {}, w.load(total, {}) + 1);
  const Kernel kernel = w.finish();
  EXPECT_EQ(kernel.threads, 1);
  EXPECT_EQ(kernel.report.barriers, 0);
}

TEST(Report, OnlyWhatIsUsedIsAnArgument) {
  const Target target = Target::named("opencl-gpu");
  EXPECT_THAT(argument_names(add_exp(target, {f32, {100}})), ElementsAre("a", "b", "y"));
  EXPECT_THAT(argument_names(matmul(target, "n")), ElementsAre("a", "b", "c", "n"));

  KernelWriter w("few", target);
  const Tensor x = w.input("x", TensorSpec::any(f32, 3));
  w.scalar("unused", f32);
  const Tile stride = x.stride(1);
  w.store(w.output("y", {i64, {}}), {}, stride + x.dim_product(1, 2));
  const Kernel kernel = w.finish();
  EXPECT_THAT(kernel.parameters, SizeIs(3));
  EXPECT_THAT(argument_names(kernel), testing::UnorderedElementsAre("y", "x_stride1", "x_dims1_to_2"));
}

TEST(Report, IndicesAreAsWideAsTheShapesNeed) {
  const Target target = Target::named("cuda-sm80");
  const Kernel small = add_exp(target, {f32, {100}});
  EXPECT_EQ(small.index_type, i32);
  EXPECT_THAT(small.wide_source, IsEmpty());
  EXPECT_EQ(add_exp(target, {f32, {1LL << 31}}).index_type, i64);
  EXPECT_THAT(add_exp(target, {f32, {"n"}}).wide_source, HasSubstr("long long n"));
}

TEST(Report, OnlyElementwiseKernelsRunInPlace) {
  for (const std::string& name : Target::names()) {
    const Target target = Target::named(name);
    EXPECT_THAT(add_exp(target, {f32, {"n"}}).parameters[2].may_alias, ElementsAre(0, 1)) << name;
    EXPECT_THAT(transposition(target, "n").parameters[1].may_alias, IsEmpty()) << name;
    EXPECT_THAT(matmul(target, "n").parameters[2].may_alias, IsEmpty()) << name;

    KernelWriter w("turn", target);
    const Span i = w.span(0, 8);
    const Tile x = w.load(w.input("x", {f32, {8, 8}}), {i, i});
    w.store(w.output("y", {f32, {8, 8}}), {i, i}, transpose(x));
    EXPECT_THAT(w.finish().parameters[1].may_alias, IsEmpty()) << name;

    // Every thread reads x for z, and only one would write over it.
    KernelWriter spread("spread", target, {.threads = 64});
    const Tile scalar = spread.load(spread.input("x", {f32, {}}), {});
    spread.store(spread.output("z", {f32, {64}}), {spread.span(0, 64)}, scalar);
    spread.store(spread.output("y", {f32, {}}), {}, scalar + 1);
    EXPECT_THAT(spread.finish().parameters[2].may_alias, IsEmpty()) << name;
  }
}

TEST(Barriers, DoNotFollowAReturnOfSomeThreads) {
  KernelWriter w("early", Target::named("opencl-gpu"), {.threads = 64});
  const Tensor y = w.output("y", {i32, {3}});
  w.if_(w.scalar("wanted", boolean), [&] {
    w.barrier();
    w.if_(w.thread_id() >= 3, [&] { w.return_(); });
    w.store(y, {w.thread_id()}, 1);
  });
  EXPECT_EQ(w.finish().report.barriers, 1);
}

// Without it, PoCL can let all threads follow the first one past the store's condition.
TEST(Barriers, EndAnOpenclKernelInWhichOneFollowsAReturn) {
  const auto barriers = [](bool returns) {
    KernelWriter w("sum", Target::named("opencl-gpu"));
    const Tensor x = w.input("x", {f32, {4, 64}});
    const Tensor y = w.output("y", {f32, {4, 1}});
    const Tile skip = w.scalar("skip", boolean);
    if (returns) w.if_(skip, [&] { w.return_(); });
    const Span rows = w.span(0, 4);
    w.store(y, {rows, w.span(0, 1)}, reduce_sum(w.load(x, {rows, w.span(0, 64)}), 1));
    return w.finish().report.barriers;
  };
  ASSERT_GT(barriers(false), 0);
  EXPECT_EQ(barriers(true), barriers(false) + 1);
}

}  // namespace
}  // namespace ckw::test
