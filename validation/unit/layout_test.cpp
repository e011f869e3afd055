// Tags, blocked descriptions and views, with no device.
#include "ckw/layout.h"

#include <random>

#include "ckw/writer.h"
#include "core/overlap.h"
#include "support/refusal.h"

namespace ckw::test {
namespace {

using Ints = std::vector<std::int64_t>;

std::int64_t element_at(const TensorDesc& desc, const Ints& index) {
  return desc.offset_of(index) / size_of(desc.dtype());
}

/// The byte of each element, in row-major order.
Ints bytes_of(const TensorDesc& desc) {
  Ints bytes;
  for (std::int64_t flat = 0; flat < desc.elements(); ++flat) {
    Ints index(desc.rank());
    std::int64_t rest = flat;
    for (int axis = desc.rank() - 1; axis >= 0; --axis) {
      index[axis] = rest % desc.dim(axis);
      rest /= desc.dim(axis);
    }
    bytes.push_back(desc.offset_of(index));
  }
  return bytes;
}

TEST(Layout, PlacesActivations) {
  struct Row {
    const char* tag;
    Ints stored_and_places;
  };
  for (const Row& row : {Row{"abx", {680, 671, 186}}, Row{"axb", {680, 543, 111}},
                         Row{"aBx8b", {960, 888, 209}}, Row{"aBx16b", {1280, 1136, 105}}}) {
    const TensorDesc desc = Layout(row.tag).desc(f32, {2, 17, 5, 4});
    EXPECT_EQ((Ints{desc.end_byte() / 4, element_at(desc, {1, 16, 2, 3}), element_at(desc, {0, 9, 1, 2})}),
              row.stored_and_places)
        << row.tag;
  }
  const TensorDesc desc = Layout::nchwx(16).desc(f32, {2, 17, 5, 4});
  EXPECT_EQ(to_string(desc), "f32[2, 17, 5, 4] in blocks 16c with byte strides [2560, 1280, 256, 64]");
  EXPECT_EQ((Ints{desc.dim('c'), desc.padded_dim('c'), desc.padded_dim('w'), desc.elements()}),
            (Ints{17, 32, 4, 680}));
}

TEST(Layout, PlacesWeights) {
  const TensorDesc pairs_of_i = Layout("OIhw8i16o2i").desc(u8, {20, 17, 3, 3});
  EXPECT_EQ(pairs_of_i.end_byte(), 9216);
  EXPECT_TRUE(std::ranges::equal(pairs_of_i.strides(), Ints{4608, 2304, 768, 256}));
  EXPECT_EQ(element_at(pairs_of_i, {18, 5, 1, 2}), 5957);
  EXPECT_EQ(element_at(pairs_of_i, {3, 16, 0, 0}), 2310);

  const TensorDesc pairs_of_o = Layout("ABx8a16b2a").desc(u8, {20, 17, 3, 3});
  EXPECT_EQ(element_at(pairs_of_o, {18, 5, 1, 2}), 5930);
  EXPECT_EQ(element_at(pairs_of_o, {3, 16, 0, 0}), 2337);

  const TensorDesc depthwise = Layout("Goihw16g").desc(u8, {24, 1, 1, 3, 3});
  EXPECT_EQ(depthwise.end_byte(), 288);
  EXPECT_EQ(element_at(depthwise, {17, 0, 0, 2, 1}), 257);
}

TEST(Layout, KnowsAliases) {
  const std::vector<std::pair<std::string, std::string>> aliases{{"nchw", "abcd"},
                                                                 {"NHWC", "acdb"},
                                                                 {"ohwi", "acdb"},
                                                                 {"NDHWC", "acdeb"},
                                                                 {"hwio", "cdba"},
                                                                 {"goihw", "abcde"},
                                                                 {"hwigo", "decab"},
                                                                 {"nChw16c", "aBcd16b"},
                                                                 {"NChw16n16c", "ABcd16a16b"},
                                                                 {"Goihw16g", "Abcde16a"},
                                                                 {"OIhw16i16o", "ABcd16b16a"},
                                                                 {"OIhw4i16o4i", "ABcd4b16a4b"},
                                                                 {"ntc", "bac"},
                                                                 {"ldgoi", "abdec"},
                                                                 {"OIhw8i16o2i", "ABcd8b16a2b"},
                                                                 {"nxc", "axb"}};
  for (const auto& [name, tag] : aliases) EXPECT_EQ(Layout(name).generic().tag(), tag);
  EXPECT_EQ(Layout("ABx8a16b2a").with_rank(4), Layout("OIhw8o16i2o"));
  EXPECT_NE(Layout("nchw"), Layout("nhwc"));
  EXPECT_EQ(Layout("NHWC").tag(), "nhwc");
  EXPECT_EQ(Layout("xio").with_rank(4).tag(), "hwio");
  EXPECT_EQ(Layout("axcb").with_rank(6).tag(), "adefcb");
  EXPECT_EQ(Layout("axb").with_rank(2).tag(), "ab");
}

TEST(Layout, SplitsChannelsIntoGroups) {
  EXPECT_EQ(Layout("ndhwc").grouped().tag(), "ndhwgc");
  EXPECT_EQ(Layout("nCdhw16c").grouped().tag(), "ngCdhw16c");
  EXPECT_EQ(Layout("nCdhw16c").depthwise().tag(), "nGcdhw16g");
  EXPECT_EQ(Layout("ABx4a8b").grouped().tag(), "AbCx4a8c");

  const Layout layout("nChw8c");
  EXPECT_TRUE(layout.grouped().matches(layout.desc(f32, {2, 48, 3, 3}).reshape({2, 3, 16, 3, 3})));
  EXPECT_TRUE(layout.depthwise().matches(layout.desc(f32, {2, 19, 3, 3}).reshape({2, 19, 1, 3, 3})));
  EXPECT_TRUE(refuses([&] { (void)layout.grouped().grouped(); }, "no channels to split"));
  EXPECT_TRUE(refuses([] { (void)Layout("oihw").depthwise(); }, "no channels to split"));
}

TEST(Layout, IsRecognised) {
  for (const char* tag : {"nhwc", "OIhw8i16o2i", "cdBa4b", "ihwo"}) {
    EXPECT_EQ(Layout::of(Layout(tag).desc(f16, {35, 19, 3, 5})).value().tag(), tag);
  }
  const TensorDesc one_pixel = Layout("nchw").desc(f32, {2, 3, 1, 1});
  EXPECT_TRUE(Layout("nhwc").matches(one_pixel));
  EXPECT_FALSE(Layout("chwn").matches(one_pixel));
  EXPECT_FALSE(Layout("nChw4c").matches(one_pixel));
  EXPECT_FALSE(Layout("nc").matches(one_pixel));
  EXPECT_FALSE(Layout::of(one_pixel.slice('c', 0, 2)));
}

TEST(Layout, RefusesMalformedTags) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"", "starts with the letters"},
      {"16a", "starts with the letters"},
      {"any", "leaves the choice open"},
      {"NCHWx", "Layout::nchwx"},
      {"abb", "'b' twice"},
      {"abz", "without a gap"},
      {"nchwi", "without a gap"},
      {"abcdefghijklmnop", "at most 15"},
      {"aBc", "as in \"abc\""},
      {"abc8b", "as in \"aBc8b\""},
      {"aB8", "followed by a letter"},
      {"aB8B", "'B', which is not one axis"},
      {"aB8c", "'c', which is not one axis"},
      {"abX8x", "'x', which is not one axis"},
      {"aB0b", "positive int"},
      {"aB99999999999b", "positive int"},
      {"aB8bc", "before the blocks"},
      {"ab c", "character 3"},
      {"AB2048a2048b", "more than 1048576 elements"},
      {"A2a2a2a2a2a2a2a2a2a2a2a2a2a", "at most 12 inner blocks"}};
  for (const auto& fault : faults)
    EXPECT_TRUE(refuses([&] { (void)Layout(fault.first); }, fault.second)) << fault.first;
  EXPECT_TRUE(refuses([] { (void)Layout("nchw").desc(f32, {1, 2, 3}); }, "rank 3"));
  EXPECT_TRUE(refuses([] { (void)Layout("ncx").with_rank(6); }, "rank 6"));
  EXPECT_TRUE(refuses([] { (void)Layout("abx").desc(f32, Ints(16, 1)); }, "not 16"));
  EXPECT_TRUE(refuses([] { (void)Layout("aB1024b").desc(f32, {std::int64_t{1} << 55, 1}); }, "overflows"));
}

TEST(Layout, GivesSpecsAndLettersToTheWriter) {
  const TensorSpec spec = Layout("nChw16c").spec(f32, {"n", 24, "h", 7});
  EXPECT_EQ(spec.strides[3], Extent(64));
  EXPECT_EQ(spec.strides[2], Extent(448));
  EXPECT_TRUE(!spec.strides[1].value && spec.strides[1].multiple_of == 64);
  EXPECT_EQ(spec.contiguous_axis(), 1);

  KernelWriter w("letters", Target::named("opencl-cpu"));
  const Tensor x = w.input("x", spec);
  EXPECT_EQ(x.dim('c').as_constant(), 24);
  EXPECT_EQ(x.stride('h').as_constant(), 448);
  EXPECT_TRUE(refuses([&] { (void)x.dim('d'); }, "no axis 'd': the axes are nchw"));
  EXPECT_TRUE(refuses([&] { (void)w.input("y", {.dims = {3, 3, 3}}).dim('c'); }, "have no letters"));
  EXPECT_TRUE(refuses([&] { w.input("y", {.dims = {8}, .blocks = {{0, 4}}}); }, "needs strides"));
  EXPECT_TRUE(
      refuses([&] { w.input("y", {.dims = {8}, .strides = {16}, .blocks = {{1, 4}}}); }, "rank is 1"));
  EXPECT_TRUE(
      refuses([&] { w.input("y", {.dims = {8, 8}, .letters = "cc"}); }, "different lower-case letters"));
}

TEST(Descriptor, TakesSizesFastestFirst) {
  EXPECT_EQ(TensorDesc::fastest_first(i16, {8, 4}, {64}).offset_of(Ints{2, 3}), 134);
  EXPECT_EQ(TensorDesc::fastest_first(i16, {8, 4}, {-64}, 192).offset_of(Ints{2, 3}), 70);
  EXPECT_EQ(TensorDesc::fastest_first(u8, {3, 640, 480}, {3, 1920}).offset_of(Ints{2, 5, 0}), 3855);
  EXPECT_EQ(TensorDesc::fastest_first(f32, {7}), TensorDesc(f32, {7}));
  EXPECT_EQ(TensorDesc::fastest_first(u8, {2, 3, 4, 5, 6, 7}, {2, 6, 24, 120, 720}),
            TensorDesc(u8, {7, 6, 5, 4, 3, 2}));
  EXPECT_TRUE(
      refuses([] { (void)TensorDesc::fastest_first(u8, {2, 3}, {1, 2}); }, "each size but the first"));
}

TEST(Descriptor, WalksOneAxis) {
  const TensorDesc nchw = Layout("NCHW").desc(f32, {2, 3, 4, 5});
  EXPECT_EQ(nchw.layout_view({1, 1, 2, 0}, 'w'), (LayoutView{360, 4, 90, 1, 5}));
  EXPECT_EQ(nchw.layout_view({1, 2, 2, 3}, 'c'), (LayoutView{292, 80, 73, 20, 3}));
  EXPECT_EQ(Layout("NHWC").desc(f32, {2, 3, 4, 5}).layout_view({1, 1, 2, 0}, 'w'),
            (LayoutView{364, 12, 91, 3, 5}));
  EXPECT_TRUE(refuses([&] { (void)nchw.layout_view({2, 0, 0, 0}, 'w'); }, "is outside"));

  const TensorDesc blocked = Layout::nchwx(4).desc(f32, {2, 6, 4, 5});
  EXPECT_TRUE(refuses([&] { (void)blocked.layout_view({0, 0, 0, 0}, 'c'); }, "no single stride"));
  EXPECT_EQ(blocked.unblocked(), TensorDesc::fastest_first(f32, {4, 5, 4, 2, 2}));
}

TEST(Views, NameTheSameBytes) {
  const TensorDesc matrix(u8, {3, 4});
  EXPECT_EQ(bytes_of(matrix.slice(1, 1, 4, 2)), (Ints{1, 3, 5, 7, 9, 11}));
  EXPECT_EQ(bytes_of(matrix.slice(0, 1, 3).flip(0).slice(-1, 0, 2)), (Ints{8, 9, 4, 5}));
  EXPECT_EQ(bytes_of(matrix.permute({1, 0}).slice(0, 2, 3).broadcast({2, 1, 3})), (Ints{2, 6, 10, 2, 6, 10}));
  EXPECT_EQ(matrix.reshape({2, -1}), TensorDesc(u8, {2, 6}));
  EXPECT_EQ(matrix.slice(0, 3, 3).flip(0).end_byte(), 0);

  const TensorDesc blocked = Layout("nCw4c").desc(u8, {1, 6, 2});
  const TensorDesc tail = blocked.permute({'w', 'n', 'c'}).slice('c', 4, 6);
  EXPECT_EQ(tail.letters(), "wnc");
  EXPECT_EQ(bytes_of(tail), (Ints{8, 9, 12, 13}));
  EXPECT_EQ(tail.end_byte(), 16);
  EXPECT_EQ(bytes_of(tail.broadcast({1, 2, 2, 2})), (Ints{8, 9, 8, 9, 12, 13, 12, 13}));
}

TEST(Views, RefuseWhatTheyCannotExpress) {
  const TensorDesc x = Layout("nChw8c").desc(f32, {2, 20, 3, 4});
  EXPECT_TRUE(refuses([&] { (void)x.slice('h', 1, 4); }, "[1, 4) is not within axis 2"));
  EXPECT_TRUE(refuses([&] { (void)x.slice('h', 0, 3, 0); }, "must be positive"));
  EXPECT_TRUE(refuses([&] { (void)x.slice('c', 4, 20); }, "multiples of its block, 8"));
  EXPECT_TRUE(refuses([&] { (void)x.slice('c', 0, 12); }, "multiples of its block, 8"));
  EXPECT_TRUE(refuses([&] { (void)x.flip('c'); }, "axis 1 has blocks"));
  EXPECT_TRUE(refuses([&] { (void)x.flip(4); }, "no axis 4"));
  EXPECT_TRUE(refuses([&] { (void)x.permute({0, 1, 1, 2}); }, "each axis once"));
  EXPECT_TRUE(refuses([&] { (void)x.broadcast({4, 20, 3, 4}); }, "axis 0 is neither"));
  EXPECT_TRUE(refuses([&] { (void)x.broadcast({3, 4}); }, "fewer axes"));
  EXPECT_TRUE(refuses([] { (void)Layout("A4a").desc(f32, {1}).broadcast({3}); }, "has blocks"));
  EXPECT_TRUE(refuses([&] { (void)x.reshape({7, 7}); }, "480 elements, but [7, 7] has 49"));
  EXPECT_TRUE(refuses([&] { (void)x.reshape({2, 5, 4, 12}); }, "cut through a block"));
  EXPECT_TRUE(refuses([&] { (void)x.reshape({40, 12}); }, "only if it has no padding"));
  EXPECT_TRUE(refuses([&] { (void)x.slice('w', 0, 2).reshape({2, 20, 6}); }, "do not follow each other"));
}

TEST(Views, ReshapeKeepsEveryElementInPlace) {
  std::mt19937 random(1);
  const auto factors = [&](std::int64_t product) {
    Ints dims(1 + (random() % 5), 1);
    for (const int prime : {2, 3, 5}) {
      for (; product % prime == 0; product /= prime) dims[random() % dims.size()] *= prime;
    }
    return dims;
  };
  const std::vector<std::string> tags{"abc", "acb", "aBc4b", "abC2c", "Abc3a", "aBC2b2c2b"};
  int done = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Ints dims(3);
    for (std::int64_t& dim : dims) dim = Ints{1, 2, 3, 4, 6, 8}[random() % 6];
    const TensorDesc desc = Layout(tags[trial % tags.size()]).desc(u8, dims);
    std::optional<TensorDesc> view;
    const Ints wanted = factors(desc.elements());
    if (refuses([&] { view = desc.reshape(wanted); }, "needs a copy")) {
      ASSERT_FALSE(Layout("abc").matches(desc));
      continue;
    }
    ASSERT_EQ(bytes_of(view.value()), bytes_of(desc)) << to_string(desc) << " as " << to_string(*view);
    ASSERT_EQ(view->end_byte(), desc.end_byte()) << to_string(desc) << " as " << to_string(*view);
    ++done;
  }
  EXPECT_GT(done, 600);
}

TEST(Views, OverlapCountsPadding) {
  const TensorDesc blocked = Layout("aB4b").desc(u8, {2, 1});
  const TensorDesc in_padding = TensorDesc(u8, {1}).with_offset(7);
  EXPECT_TRUE(may_overlap({.tensor = &blocked}, {.tensor = &in_padding}));
  EXPECT_FALSE(may_overlap_itself(blocked));
  EXPECT_TRUE(may_overlap_itself(TensorDesc(u8, {2, 1}, {2, 4}, 0, blocked.blocks())));

  const TensorDesc image = Layout("nChw4c").desc(u8, {2, 7, 2, 2});
  const TensorDesc low = image.slice('c', 0, 4);
  const TensorDesc high = image.slice('c', 4, 7);
  EXPECT_FALSE(may_overlap({.tensor = &low}, {.tensor = &high}));
}

}  // namespace
}  // namespace ckw::test
