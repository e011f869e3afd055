// Tensor descriptions and specs, targets, errors and host expressions.
#include <gtest/gtest.h>

#include <array>
#include <limits>

#include "ckw/host_expr.h"
#include "ckw/target.h"
#include "ckw/tensor_spec.h"
#include "support/refusal.h"

namespace ckw::test {
namespace {

using Ints = std::vector<std::int64_t>;
constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t greatest = std::numeric_limits<std::int64_t>::max();

TEST(Error, NamesTheCallersFileAndLine) {
  const std::string place = "tensor_test.cpp:" + std::to_string(__LINE__ + 1) + ": oops";
  EXPECT_EQ(Error(ErrorKind::usage, "oops", Where::current()).what(), place);
}

TEST(Target, NamesAndLimits) {
  for (const std::string& name : Target::names()) {
    EXPECT_EQ(Target::named(name).name, name);
    EXPECT_EQ(Target::named(name).hopper, name == "cuda-sm90a");
    EXPECT_EQ(Target::named(name).cpu, name == "opencl-cpu");
  }
  EXPECT_EQ(Target::named("cuda-sm90a").max_shared_bytes, 232448);
  EXPECT_TRUE(refuses([] { (void)Target::named("sm80"); }, "opencl-gpu, cuda-sm75"));
}

TEST(TensorDesc, SpansItsBytes) {
  const TensorDesc dense(f32, {3, 4});
  EXPECT_EQ(dense, TensorDesc(f32, {3, 4}, {16, 4}));
  EXPECT_EQ(dense.end_byte(), 48);
  EXPECT_EQ(to_string(dense), "f32[3, 4]");

  const TensorDesc flipped(f16, {3, 5, 4}, {-10, 0, 2}, 24);
  EXPECT_EQ(flipped.first_byte(), 4);
  EXPECT_EQ(flipped.end_byte(), 32);
  EXPECT_EQ(flipped.elements(), 60);
  EXPECT_EQ(flipped.offset_of(Ints{2, 4, 1}), 6);
  EXPECT_EQ(to_string(flipped), "f16[3, 5, 4] with byte strides [-10, 0, 2] at byte 24");

  EXPECT_EQ(TensorDesc(f64, {}).end_byte(), 8);
  EXPECT_EQ(TensorDesc(f32, {greatest, greatest, 0}, {4, 4, 4}, 8).end_byte(), 0);
}

TEST(TensorDesc, RefusesBadInput) {
  EXPECT_TRUE(refuses([] { (void)TensorDesc(f32, Ints(16, 1)); }, "rank is from 0 to 15, not 16"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(f32, {2, -1}); }, "f32[2, -1]: a dim is negative"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(idx, {2}); }, "cannot hold idx"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(f32, {2, 2}, Ints{4}); }, "2 dims but 1 strides"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(f32, {2}, {6}); }, "a stride of 6 bytes"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(f32, {2}, {4}, 2); }, "an offset of 2 bytes"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(f32, {1LL << 31, 1LL << 31}); }, "overflows"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(u8, {1LL << 32, 1LL << 32}, {0, 0}); }, "overflows"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(u8, {1}, {least}); }, "overflows"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(u8, {2}).offset_of(Ints{2}); }, "[2] is outside u8[2]"));
}

TEST(TensorSpec, FromADesc) {
  const TensorDesc padded(f32, {3, 5}, {24, 4}, 4);
  EXPECT_EQ(TensorSpec::exactly(padded), (TensorSpec{f32, {3, 5}, {24, 4}, 4}));

  const TensorSpec like = TensorSpec::like(padded);
  EXPECT_EQ(like.dims, std::vector<Extent>(2));
  EXPECT_TRUE(like.strides[0].multiple_of == 8 && like.strides[0].positive);
  EXPECT_EQ(like.strides[1], Extent(4));
  EXPECT_EQ(like.offset, dynamic(4));

  const TensorSpec dense = TensorSpec::like({f16, {3, 12}});
  EXPECT_TRUE(dense.strides.empty());
  EXPECT_EQ(dense.dims[1], dynamic(4));

  EXPECT_EQ(TensorSpec::any(f64, 2).strides, std::vector(2, dynamic(8)));
  EXPECT_TRUE(refuses([] { (void)TensorSpec::any(f32, -1); }, "not -1"));
  EXPECT_EQ(to_string(TensorSpec{f32, {"m", 64, dynamic()}}), "f32[m, 64, ?]");
}

using Op = HostExpr::Op;

TEST(HostExpr, SaturatesAndNeverTraps) {
  const auto apply = [](Op op, std::int64_t a, std::int64_t b) {
    const std::array bindings{Binding{.scalar = a}, Binding{.scalar = b}};
    const HostExpr expr = HostExpr::binary(op, HostExpr::leaf(Op::scalar, 0), HostExpr::leaf(Op::scalar, 1));
    EXPECT_EQ(HostExpr::binary(op, HostExpr::constant(a), HostExpr::constant(b)).as_constant(),
              expr.evaluate(bindings, 1));
    return expr.evaluate(bindings, 1);
  };
  EXPECT_EQ(apply(Op::add, greatest, 1), greatest);
  EXPECT_EQ(apply(Op::sub, -2, greatest), least);
  EXPECT_EQ(apply(Op::sub, 0, least), greatest);
  EXPECT_EQ(apply(Op::mul, greatest, -2), least);
  EXPECT_EQ(apply(Op::div, -7, 2), -3);
  EXPECT_EQ(apply(Op::div, 7, 0), 0);
  EXPECT_EQ(apply(Op::div, least, -1), greatest);
  EXPECT_EQ(apply(Op::mod, -7, 3), -1);
  EXPECT_EQ(apply(Op::mod, least, -1), 0);
  EXPECT_EQ(apply(Op::less, 2, 2) + apply(Op::both, 2, 0), 0);
  EXPECT_EQ(apply(Op::less_equal, 2, 2) + apply(Op::either, 2, 0) + apply(Op::equal, 3, 3), 3);
}

TEST(HostExpr, ReadsBindingsAndDropsIdentities) {
  const TensorDesc desc(f32, {3, 5}, {24, 4}, 8);
  const std::array bindings{Binding{.scalar = ~std::uint64_t{0}}, Binding{.tensor = &desc, .address = 256}};
  const auto read = [&](Op op, int parameter, int axis = 0) {
    return HostExpr::leaf(op, parameter, axis).evaluate(bindings, 7);
  };
  EXPECT_EQ((Ints{read(Op::dim, 1, 1), read(Op::stride, 1), read(Op::offset, 1), read(Op::address, 1),
                  read(Op::compute_units, 0), read(Op::scalar, 0)}),
            (Ints{5, 24, 8, 256, 7, greatest}));

  const HostExpr dim = HostExpr::leaf(Op::dim);
  EXPECT_EQ(HostExpr::binary(Op::add, HostExpr::constant(0), dim), dim);
  EXPECT_EQ(HostExpr::binary(Op::div, dim, HostExpr::constant(1)), dim);
  EXPECT_NE(HostExpr::binary(Op::sub, HostExpr::constant(0), dim), dim);
}

}  // namespace
}  // namespace ckw::test
