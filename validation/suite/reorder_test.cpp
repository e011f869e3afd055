// ops::reorder and the layouts' tags, against oneDNN.
#include <algorithm>

#include "ckw/ckw.h"
#include "peers/onednn.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

struct Case {
  Dims dims;
  std::string from;
  std::string to;
  DType from_type = f32;
  DType to_type = f32;
};

std::string generic_tag(const std::string& tag, const Dims& dims) {
  return Layout(tag).with_rank(static_cast<int>(dims.size())).generic().tag();
}

/// What oneDNN makes of `x`. Its own output starts as zeros, since not all its versions write the padding.
std::vector<std::byte> by_onednn(const Array& x, const std::string& from, const TensorDesc& desc,
                                 const std::string& to) {
  std::vector<std::byte> bytes(desc.end_byte());
  peers::OneDnnReorder(x.dims(), {x.dtype(), from}, {desc.dtype(), to}).run(x.bytes(), bytes);
  return bytes;
}

/// The same values, with poison in the padding.
Array with_dirty_padding(const Array& x) {
  Array dirty(x.desc());
  for (std::int64_t i = 0; i < x.size(); ++i) dirty.set_bits(i, x.bits(i));
  return dirty;
}

class Reorder : public OnDevice {
 protected:
  void check(const Case& item, const Program* built = nullptr) {
    SCOPED_TRACE(item.from + " to " + item.to);
    const Array x = uniform(item.from_type, item.dims, -300, 300).in_layout(item.from);
    Array y(Layout(item.to).desc(item.to_type, item.dims));
    const Array dirty = with_dirty_padding(x);
    run(built != nullptr ? *built : build(ops::reorder(target(), x.spec(), y.spec())), {dirty, y});
    EXPECT_TRUE(std::ranges::equal(y.bytes(), by_onednn(x, generic_tag(item.from, item.dims), y.desc(),
                                                        generic_tag(item.to, item.dims))));
  }
};
INSTANTIATE_TEST_SUITE_P(, Reorder, every_device(), device_name);

TEST_P(Reorder, MatchesOneDnn) {
  check({{2, 17, 5, 7}, "nchw", "nChw16c"});
  check({{1, 19, 3, 7}, "nChw8c", "nchw", f32, i8});
  check({{19, 9, 3, 1}, "hwio", "OIhw8i16o2i", f32, bf16});
}

TEST_P(Reorder, BothSidesMoveAsVectors) {
  const auto spec = [](const char* tag) { return Layout(tag).spec(f32, {32, 64, 14, 14}); };
  for (const auto& [from, to] :
       {std::pair("nchw", "nhwc"), {"nchw", "nChw16c"}, {"nChw16c", "nchw"}, {"nChw8c", "nhwc"}}) {
    for (const Report::Access& access : ops::reorder(target(), spec(from), spec(to)).report.accesses) {
      EXPECT_EQ(access.vector_width, target().vector_bytes / 4)
          << access.tensor << " of " << from << " to " << to;
    }
  }
}

TEST_P(Reorder, OneKernelServesAnySize) {
  const std::vector<Extent> dims(4);
  const Program program =
      build(ops::reorder(target(), Layout("nChw16c").spec(f32, dims), Layout("nChw4c").spec(f32, dims)));
  for (const int channels : {1, 16, 21}) check({{2, channels, 3, 5}, "nChw16c", "nChw4c"}, &program);

  const Array x(Layout("nChw16c").desc(f32, {1, 3, 2, 2}));
  Array y(Layout("nChw4c").desc(f32, {1, 4, 2, 2}));
  EXPECT_TRUE(refuses([&] { run(program, {x, y}); }, "agree in dim 1"));
}

TEST_P(Reorder, ViewsAndBlocksThatDoNotNest) {
  const Array x = integers(i16, {5, 1, 14}, -99, 99).placed({.strides = {-15, 1, 1}, .offset = 3});
  const TensorView from{device().allocate(std::ssize(x.bytes())), x.desc()};
  from.buffer.write(x.bytes());
  const TensorView wide = from.broadcast({5, 2, 14});
  const TensorView threes = device().tensor(Layout("AbC2a3c").desc(i16, {5, 2, 14}));
  threes.buffer.write(poison(i16, threes.buffer.size()));
  const TensorView fours = device().tensor(Layout("baC4c").desc(i32, {5, 2, 14}));
  for (const auto& [a, b] : {std::pair(wide, threes), std::pair(threes, fours)}) {
    build(ops::reorder(target(), TensorSpec::exactly(a.desc), TensorSpec::exactly(b.desc))).launch({a, b});
  }
  const std::vector<double> result = fours.download<double>();
  for (std::int64_t i = 0; i < 140; ++i) EXPECT_EQ(result[i], x.at({i / 28, 0, i % 14})) << i;
}

TEST_P(Reorder, UnpacksHalfBytes) {
  const Array x = integers(i8, {2, 11, 3, 3}, -8, 7);
  Array packed(Layout("nChw8c").desc(i4, x.dims()));
  copy_elements(x.desc(), x.bytes(), packed.desc(), packed.bytes());
  Array y(Layout("nhwc").desc(i32, x.dims()));
  run(ops::reorder(target(), packed.spec(), y.spec()), {packed, y});
  EXPECT_TRUE(equals(y, x));
}

using ReorderOnCpu = Reorder;
INSTANTIATE_TEST_SUITE_P(, ReorderOnCpu, testing::Values(all_rigs().front()), device_name);

TEST_P(ReorderOnCpu, LargeSetOfTagsMatchesOneDnn) {
  const Dims image{3, 37, 9, 11};
  const Dims weights{35, 19, 3, 3};
  const Dims grouped{3, 21, 17, 3, 1};
  const std::vector<Case> cases{
      {image, "abx", "axb"},
      {image, "NHWC", "aBx16b", u8, f32},
      {image, "chwn", "nChw8c"},
      {image, "nChw4c", "NChw16n16c", f32, u8},
      {image, "NChw32n32c", "nChw32c", i8, i8},
      {{2, 3, 31, 33}, "nhwc", "nchw", u8, f32},
      {{2, 3, 31, 33}, "nchw", "nhwc"},
      {{2, 3, 31, 33}, "nchw", "nChw16c"},
      {{2, 19, 3, 5, 7}, "NDHWC", "nCdhw16c", i32, i8},
      {{5, 19, 23}, "nCw8c", "nwc", bf16, f32},
      {{67, 131}, "ab", "ba"},
      {{1001}, "a", "a", f32, i32},
      {weights, "oihw", "OIhw16i16o"},
      {weights, "OIhw16o16i", "ABx8a16b2a"},
      {weights, "ohwi", "OIhw4i16o4i", f32, i8},
      {weights, "OIhw8i8o", "Ohwi16o"},
      {weights, "IOhw16o16i", "ihwo"},
      {{35, 19, 1, 1}, "OIhw2i8o4i", "Oihw16o"},
      {{17, 33, 3, 1, 3}, "dhwio", "OIdhw8i16o2i"},
      {grouped, "goihw", "gOIhw16i16o"},
      {grouped, "gOIhw4i16o4i", "hwigo"},
      {{23, 1, 1, 3, 3}, "Goihw8g", "Goihw16g"},
      {{2, 1, 13, 3, 11}, "ldigo", "ldgoi"},
  };
  for (const Case& item : cases) check(item);
}

TEST_P(ReorderOnCpu, ScalarsAndEmptyTensors) {
  const Array x = Array::of(f32, {}, {2.5});
  Array y(i32, {});
  run(ops::reorder(target(), x.spec(), y.spec()), {x, y});
  EXPECT_TRUE(equals(y, {2}));

  const Array none(f32, {2, 0, 3, 3});
  Array blocked(Layout("nChw8c").desc(f32, none.dims()));
  const Kernel kernel = ops::reorder(target(), none.spec(), blocked.spec());
  EXPECT_EQ(kernel.groups.as_constant(), 0);
  run(kernel, {none, blocked});
  EXPECT_TRUE(refuses([&] { (void)ops::reorder(target(), x.spec(), none.spec()); }, "differ in rank"));
}

TEST(Tags, AllOfOneDnnsPlaceElementsAsItDoes) {
  int checked = 0;
  for (const std::string& tag : peers::onednn_tags()) {
    SCOPED_TRACE(tag);
    const Layout layout(tag);
    EXPECT_EQ(layout.tag(), tag);
    const std::string& plain = layout.letters();
    // One more than a brick, along as many axes as keep the tensor small.
    const TensorDesc unit = layout.desc(u8, Dims(plain.size(), 1));
    Dims dims(plain.size(), 1);
    for (int axis = 0; axis < std::min(unit.rank(), 6); ++axis) dims[axis] = unit.padded_dim(axis) + 1;
    const Array x = Array::from(u8, dims, [](std::int64_t i) { return (i % 251) + 1; });
    const Array y = x.in_layout(tag);
    EXPECT_TRUE(std::ranges::equal(y.bytes(), by_onednn(x, plain, y.desc(), tag)));
    ++checked;
  }
  EXPECT_GT(checked, 300);
}

}  // namespace
}  // namespace ckw::test
