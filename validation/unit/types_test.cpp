// The packed and wide types on the host, and what the writer refuses to do with them.
#include <gtest/gtest.h>

#include <array>
#include <functional>

#include "ckw/ckw.h"
#include "ckw/host_data.h"
#include "ckw/layout.h"
#include "ckw/ops/fixed_point.h"
#include "support/refusal.h"

namespace ckw::test {
namespace {

template <typename To, typename From>
std::vector<To> copied(const TensorDesc& from, const std::vector<From>& source, const TensorDesc& to) {
  std::vector<To> result(to.end_byte() / sizeof(To), To{0x55});
  copy_elements(from, std::as_bytes(std::span(source)), to, std::as_writable_bytes(std::span(result)));
  return result;
}

TEST(Types, MmalibCodes) {
  std::string names;
  for (int code = 0; code <= 13; ++code) names += std::string(to_string(dtype_from_mmalib(code))) + " ";
  EXPECT_EQ(names, "i8 i16 i32 i64 i128 u8 u16 u24 u32 u64 u128 f16 f32 f64 ");
  EXPECT_TRUE(refuses([] { (void)dtype_from_mmalib(14); }, "not 14"));
  EXPECT_TRUE(refuses([] { (void)dtype_from_mmalib(-1); }, "not -1"));
}

TEST(Types, NibblesPackLowFirstInRowsOfWholeBytes) {
  const std::vector<std::int8_t> values{1, -2, 7, -8, 0, -1};
  const TensorDesc packed(i4, {2, 3});
  const auto bytes = copied<std::uint8_t>({i8, {2, 3}}, values, packed);
  EXPECT_EQ(bytes, (std::vector<std::uint8_t>{0xE1, 0x07, 0x08, 0x0F}));
  EXPECT_EQ(copied<std::int8_t>(packed.permute({1, 0}), bytes, {i8, {3, 2}}),
            (std::vector<std::int8_t>{1, -8, -2, 0, 7, -1}));
  EXPECT_EQ(copied<std::uint8_t>({i8, {2, 3}}, values, Layout("ba").desc(i4, {2, 3})),
            (std::vector<std::uint8_t>{0x81, 0x0E, 0xF7}));
  EXPECT_EQ(Layout("aB4b").desc(u4, {2, 5}).end_byte(), 8);

  EXPECT_TRUE(refuses([&] { copied<std::uint8_t>({i8, {2, 3}}, values, {u4, {2, 3}}); }, "cannot hold"));
  EXPECT_TRUE(refuses([&] { (void)packed.slice(1, 1, 3); }, "multiples of its block"));
  EXPECT_TRUE(refuses([] { (void)Layout("aB3b").desc(i4, {2, 3}); }, "even size"));
  EXPECT_TRUE(refuses([] { (void)TensorDesc(i4, {}); }, "needs an axis"));
}

TEST(Types, ThreeByteElementsLieAtAnyByte) {
  const TensorDesc rows = TensorDesc::fastest_first(u24, {8, 3}, {32});
  EXPECT_EQ(rows.offset_of(std::array<std::int64_t, 2>{2, 5}), 79);
  EXPECT_TRUE(refuses([&] { (void)rows.layout_view({0, 0}, 0); }, "whole elements"));
  EXPECT_EQ(copied<std::uint8_t>({u32, {1}}, std::vector{0xABCDEFU}, {u24, {1}}),
            (std::vector<std::uint8_t>{0xEF, 0xCD, 0xAB}));
}

TEST(Types, WideElementsConvertWithin64Bits) {
  using Words = std::vector<std::int64_t>;
  EXPECT_EQ(copied<std::int64_t>({i32, {2}}, std::vector{-3, 4}, {i128, {2}}), (Words{-3, -1, 4, 0}));
  EXPECT_EQ(copied<int>({i128, {2}}, Words{-3, -1, 4, 0}, {i32, {2}}), (std::vector{-3, 4}));
  const TensorDesc wide(u128, {2});
  EXPECT_EQ(copied<std::int64_t>(wide.flip(0), Words{1, 2, 3, 4}, wide), (Words{3, 4, 1, 2}));
  EXPECT_TRUE(refuses([&] { copied<double>(wide, Words{1, 2, 3, 4}, {f64, {2}}); }, "more than 64 bits"));
}

/// `use` gets a tensor of 64 elements, which the kernel may read and write.
testing::AssertionResult writer_refuses(DType type,
                                        const std::function<void(KernelWriter&, const Tensor&)>& use,
                                        const std::string& words) {
  KernelWriter w("refused", Target::named("cuda-sm80"));
  const Tensor x = w.inout("x", {.dtype = type, .dims = {64}});
  return refuses(
      [&] {
        use(w, x);
        (void)w.finish();
      },
      words);
}

TEST(Types, StoresThatCouldShareAByteAreRefused) {
  const auto store_at = [](int origin, int size) {
    return [=](KernelWriter& w, const Tensor& x) { w.store(x, {w.span(origin, size)}, 1); };
  };
  EXPECT_TRUE(writer_refuses(i4, store_at(1, 4), "known to be even"));
  EXPECT_TRUE(writer_refuses(i4, store_at(0, 3), "known to be even"));
  EXPECT_TRUE(writer_refuses(
      u4, [](KernelWriter& w, const Tensor& x) { w.store(x, {w.thread_id()}, 1); }, "known to be even"));
  EXPECT_TRUE(writer_refuses(
      u4,
      [](KernelWriter& w, const Tensor& x) {
        const Span span = w.grid(64, 8);
        w.store(x, {span}, 1, {.mask = span < 3});
      },
      "has a mask"));
  EXPECT_TRUE(writer_refuses(
      u4,
      [](KernelWriter& w, const Tensor& x) {
        w.store(x, {w.span(0, 64)}, cast(assemble(expand(w.thread_id(), 0), {.threads = {64}}), u4));
      },
      "odd runs"));
}

TEST(Types, WhatWideIntegersLackIsRefused) {
  const auto on_tile = [](const std::function<Tile(const Tile&)>& operation) {
    return [=](KernelWriter& w, const Tensor& x) { (void)operation(w.load(x, {w.span(0, 8)})); };
  };
  EXPECT_TRUE(
      writer_refuses(i128, on_tile([](const Tile& x) { return x / 3; }), "'/' does not take 128-bit"));
  EXPECT_TRUE(
      writer_refuses(i128, on_tile([](const Tile& x) { return cumsum(x, 0); }), "a scan does not take"));
  EXPECT_TRUE(
      writer_refuses(u128, on_tile([](const Tile& x) { return reduce_max(x, 0); }), "does not take u128"));
  EXPECT_TRUE(writer_refuses(i128, on_tile([](const Tile& x) { return dot(expand(x, 0), column(x)); }),
                             "up to 32 bits"));
  EXPECT_TRUE(writer_refuses(
      i128, [](KernelWriter& w, const Tensor& x) { w.atomic(Atomic::add, x, {0}, 1); }, "32- and 64-bit"));
  EXPECT_TRUE(writer_refuses(
      i128, [](KernelWriter& w, const Tensor&) { (void)w.scalar("s", u128); }, "cannot be u128"));
  EXPECT_TRUE(writer_refuses(
      i4, [](KernelWriter& w, const Tensor&) { (void)w.shared("s", u24, {4}); }, "cannot hold u24"));
  EXPECT_TRUE(writer_refuses(i32,
                             on_tile([](const Tile& x) { return ops::requantize(x, i8, {.scale = 0.5}); }),
                             "scale must be an integer"));
}

}  // namespace
}  // namespace ckw::test
