#include "ckw/ops/images.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "ops/filters.h"

namespace ckw::ops {
namespace {

/// As in OpenCV and CV-CUDA.
constexpr double resize_cubic_slope = -0.75;

/// An interleaved image that is computed as it is read.
struct Image {
  Tile height;
  Tile width;
  Tile channels;
  Source read;
};

Image image_of(KernelWriter& w, const ImageDims& dims, Source read) {
  return {w.index(dims.height), w.index(dims.width), w.index(dims.channels), std::move(read)};
}

Filter resize_filter(const Tile& at, const Tile& from, const Tile& to, Interpolation interpolation) {
  // In integers, so that a pixel centre on a boundary falls the same way on every target.
  if (interpolation == Interpolation::nearest) {
    return {.first = cast((2 * cast(at, i64) + 1) * cast(from, i64) / (2 * cast(to, i64)), idx)};
  }
  const Tile scale = (cast(from, f32) / cast(to, f32)).named("scale");
  const Tile x = cast(cast(at, i32), f32);
  if (interpolation == Interpolation::area) return box_filter(x, scale, from);
  return point_filter((x + 0.5) * scale - 0.5, interpolation, resize_cubic_slope);
}

/// Gives a filter's weights `count` more unit axes at the end.
Filter widened(Filter filter, int count) {
  const auto widen = [&](Tile& tile) {
    for (int i = 0; i < count; ++i) tile = expand(tile, tile.rank());
  };
  std::ranges::for_each(filter.weights, widen);
  if (filter.box) {
    widen(filter.box->begin);
    widen(filter.box->end);
  }
  return filter;
}

Image resized(KernelWriter& w, const Image& image, const ImageSize& to, Interpolation interpolation,
              bool rounds) {
  const Tile height = w.index(to.height);
  const Tile width = w.index(to.width);
  w.require((image.height > 0 && image.width > 0) || height == 0 || width == 0,
            "an image is resized to an empty one if it is empty itself");
  const auto read = [=, &w](const Position& at) {
    std::array filters{widened(resize_filter(at[0].tile, image.height, height, interpolation), 2),
                       widened(resize_filter(at[1].tile, image.width, width, interpolation), 1)};
    filters[0].clamp_to = image.height;
    filters[1].clamp_to = image.width;
    DType type = f32;
    const Tile blended = blend(w, filters, [&](const Position& tap) {
      const Tile pixels = image.read({tap[0], tap[1], at[2]});
      type = pixels.dtype();
      return pixels;
    });
    return rounds ? cast(blended, type, {.rounding = Rounding::nearest_even}) : blended;
  };
  return {height, width, image.channels, read};
}

Image cropped(KernelWriter& w, const Image& image, const Window& window) {
  const Tile top = w.index(window.top);
  const Tile left = w.index(window.left);
  const Tile height = w.index(window.height);
  const Tile width = w.index(window.width);
  w.require(top >= 0 && left >= 0 && height >= 0 && width >= 0 && top + height <= image.height &&
                left + width <= image.width,
            "the crop lies inside its image");
  return {height, width, image.channels,
          [=](const Position& at) { return image.read({at[0] + top, at[1] + left, at[2]}); }};
}

Image with_channels_reversed(Image image) {
  image.read = [image](const Position& at) { return image.read({at[0], at[1], image.channels - 1 - at[2]}); };
  return image;
}

Image normalised(Image image, const Normalisation& by) {
  if (!by.mean || !by.deviation) fail(Where::current(), "normalise: it needs both a mean and a deviation.");
  const auto real = [](const Tile& x) { return cast(x, x.dtype() == f64 ? f64 : f32); };
  image.read = [=, read = image.read](const Position& at) {
    const Tile mean = real(by.mean({at[2]}));
    const Tile factor = (1 / real(by.deviation({at[2]}))).named("factor");
    return (real(read(at)) - mean) * factor;
  };
  return image;
}

/// `most`, or less if a constant extent needs no more.
int block_size(const Tile& extent, int most) {
  const std::int64_t known = std::clamp<std::int64_t>(extent.as_constant().value_or(most), 1, most);
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(known)));
}

/// A CPU takes many rows at once, which share the work on each column's position and weights.
void write(KernelWriter& w, const Image& image, PixelOrder order, const Sink& out) {
  const bool cpu = w.target().cpu;
  const std::int64_t known = image.channels.as_constant().value_or(0);
  const bool few = known >= 1 && known <= 4;
  const Span rows = w.grid(image.height, block_size(image.height, cpu ? 32 : 4)).named("top");
  const Span columns = w.grid(image.width, block_size(image.width, cpu ? 256 : 64)).named("left");
  const Span channels =
      few ? w.span(0, static_cast<int>(known)) : w.grid(image.channels, block_size(image.channels, 8));
  const Tile pixels = image.read({rows, columns, channels});
  if (order == PixelOrder::interleaved) {
    out({rows, columns, channels}, pixels);
  } else {
    out({channels, rows, columns}, permute(broadcast(pixels, {rows, columns, channels}), {2, 0, 1}));
  }
}

}  // namespace

void preprocess(KernelWriter& w, const ImageDims& dims, const PreprocessOptions& options, const Source& x,
                const Sink& out) {
  Image image = image_of(w, dims, x);
  if (options.resize)
    image = resized(w, image, *options.resize, options.interpolation, options.round_resized);
  if (options.crop) image = cropped(w, image, *options.crop);
  if (options.reverse_channels) image = with_channels_reversed(image);
  if (options.normalise) image = normalised(image, *options.normalise);
  write(w, image, options.order, out);
}

void resize(KernelWriter& w, const ImageDims& dims, const ImageSize& to, Interpolation interpolation,
            const Source& x, const Sink& out) {
  preprocess(w, dims, {.resize = to, .interpolation = interpolation, .round_resized = true}, x, out);
}

void crop(KernelWriter& w, const ImageDims& dims, const Window& window, const Source& x, const Sink& out) {
  preprocess(w, dims, {.crop = window}, x, out);
}

Window centred(KernelWriter& w, const ImageSize& image, const ImageSize& window) {
  const Tile top = (w.index(image.height) - w.index(window.height)) / 2;
  const Tile left = (w.index(image.width) - w.index(window.width)) / 2;
  return {top, left, window.height, window.width};
}

void normalise(KernelWriter& w, const ImageDims& dims, const Normalisation& by, const Source& x,
               const Sink& out) {
  preprocess(w, dims, {.normalise = by}, x, out);
}

void reformat(KernelWriter& w, const ImageDims& dims, PixelOrder to, const Source& x, const Sink& out) {
  const Source from_planes = [&](const Position& at) {
    return permute(broadcast(x({at[2], at[0], at[1]}), {at[2], at[0], at[1]}), {1, 2, 0});
  };
  preprocess(w, dims, {.order = to}, to == PixelOrder::planar ? x : from_planes, out);
}

}  // namespace ckw::ops
