// A CPU's convolution over few channels, as a network's first layer or one with groups is. Its windows
// overlap so much that a matrix of them would cost as much to gather as to multiply. So a group copies the
// patch of x under its pixels once, with the padding, and the product picks each element from there.
#include <algorithm>

#include "core/rounding.h"
#include "ops/convolution.h"

namespace ckw::ops {
namespace {

/// With more channels, copying each tap's pixels costs little beside multiplying them.
constexpr int most_patch_channels = 96;
constexpr int widest_run = 128;
/// With this many pixels in a group, the rows that neighbouring patches share hardly count.
constexpr int enough_pixels = 512;
/// What stands in for a size that is not known.
constexpr std::int64_t usual_size = 64;

/// The input positions under `count` neighbouring windows.
std::int64_t reach(const AxisWindow& window, std::int64_t count) {
  return ((count - 1) * window.stride) + (std::int64_t{window.size - 1} * window.dilation) + 1;
}

std::int64_t size_along(KernelWriter& w, const Domain& domain, int axis) {
  return std::max<std::int64_t>(w.index(domain.dims[axis]).as_constant().value_or(usual_size), 1);
}

/// The part of x under a group's pixels. It has x's order in memory, so that it is filled in vectors.
class Patch {
 public:
  Patch(KernelWriter& w, const Convolution& conv, const Input& x, const ShallowBlock& block)
      : w_(w),
        windows_(conv.windows),
        x_(x),
        channels_(static_cast<int>(conv.channels.as_constant().value_or(1))),
        rows_(static_cast<int>(reach(windows_[0], block.rows))),
        columns_(static_cast<int>(reach(windows_[1], block.columns))),
        interleaved_(x.domain.order.back() == 1 ? channels_ : 1),
        array_(w.shared("patch", compute_type(type_of(w, x)), {channels_ * rows_ * columns_})) {}

  /// For the pixels from `row` and `column` of an image on, and the channels from `channel` on.
  void fill(const Tile& image, const Tile& channel, const Tile& row, const Tile& column) const {
    const Tile top = windows_[0].input(row, 0).named("top");
    const Tile left = windows_[1].input(column, 0).named("left");
    const int pitch = columns_ * interleaved_;
    const Tile begin = max(-left, 0);
    const Tile end = min(x_.domain.dims[3] - left, columns_);
    // Each element's place in a line of the patch, its column and its channel.
    Tile place;
    Tile across;
    Tile within;
    if (interleaved_ < channels_ || (channel.as_constant() == 0 && channels_ < few_channels)) {
      // The line is one run of x.
      place = index(w_.span(begin * interleaved_, pitch, end * interleaved_));
      across = place / interleaved_;
      within = place % interleaved_;
    } else {
      across = ckw::column(w_.span(begin, columns_, end));
      within = index(w_.span(0, channels_));
      place = across * channels_ + within;
    }
    w_.store(array_, {w_.span(0, channels_ * rows_ * columns_)}, 0);
    w_.for_(0, channels_ / interleaved_, [&](const Tile& plane) {
      w_.for_(max(-top, 0), min(x_.domain.dims[2] - top, rows_), [&](const Tile& line) {
        const Position at = gathering(image, channel + plane + within, {top + line, left + across});
        w_.scatter(array_, {(plane * rows_ + line) * pitch + place}, read(w_, x_, at, 0, true),
                   {.border = Border::unchecked});
      });
    });
  }

  /// A row for each pixel, with its window's taps and, innermost, their channels.
  [[nodiscard]] Tile windows(const Tile& row, const Tile& column) const {
    std::vector<Number> taps;
    for (int down = 0; down < windows_[0].size; ++down) {
      for (int across = 0; across < windows_[1].size; ++across) {
        const int pixel = (down * windows_[0].dilation * columns_) + (across * windows_[1].dilation);
        for (int channel = 0; channel < channels_; ++channel)
          taps.emplace_back((pixel * interleaved_) +
                            (interleaved_ > 1 ? channel : channel * rows_ * columns_));
      }
    }
    const Tile corner = (row * windows_[0].stride * columns_ + column * windows_[1].stride) * interleaved_;
    const Tile offsets = w_.constant(idx, {static_cast<int>(taps.size())}, taps).named("taps");
    return w_.gather(array_, {corner + offsets}, {.border = Border::unchecked});
  }

 private:
  KernelWriter& w_;
  const Windows& windows_;
  const Input& x_;
  int channels_;
  int rows_;
  int columns_;
  /// How many channels lie side by side: all, or 1.
  int interleaved_;
  Tensor array_;
};

}  // namespace

std::optional<ShallowBlock> shallow_block(KernelWriter& w, const Convolution& conv, const Input& x,
                                          const Input& weights, const Domain& y) {
  const Target& target = w.target();
  const std::int64_t channels = conv.channels.as_constant().value_or(0);
  if (!target.cpu || conv.windows.size() != 2 || y.order.back() != 1 || channels < 1 ||
      channels > most_patch_channels || !is_float(type_of(w, x)))
    return std::nullopt;
  // These would copy the matrix of windows after all.
  if (w.threads() > 1 || size_of(compute_type(type_of(w, weights))) > size_of(compute_type(type_of(w, x))))
    return std::nullopt;
  // Every block is computed whole, which wastes most of the work on a small image of a run-time size.
  const bool is_sized = w.index(y.dims[2]).as_constant() && w.index(y.dims[3]).as_constant();
  if (!is_sized && channels >= few_channels) return std::nullopt;
  const std::int64_t depth = channels * conv.windows[0].size * conv.windows[1].size;
  // The patch and the weights each get this many elements of the cache.
  const std::int64_t room = target.max_shared_bytes * 3 / 8 / size_of(compute_type(type_of(w, x)));
  const int panel = target.vector_bytes / 2;
  const int columns = even_block(size_along(w, y, 3), widest_run);
  const auto fits = [&](std::int64_t rows) {
    return channels * reach(conv.windows[0], rows) * reach(conv.windows[1], columns) <= room &&
           rows * columns * depth <= max_tile_elements;
  };
  if (depth == channels || depth * panel > room || !fits(1)) return std::nullopt;

  const std::int64_t height = size_along(w, y, 2);
  const std::int64_t most = divide_up(height, divide_up(target.compute_units, conv.groups));
  std::int64_t rows = 1;
  while (rows < most && rows * columns < enough_pixels && fits(rows + 1)) ++rows;
  // The last block should have few rows to spare.
  while (round_up(height, rows) - height > height / 32) --rows;
  return ShallowBlock{.rows = static_cast<int>(rows),
                      .columns = columns,
                      .filters = even_block(divide_up(size_along(w, y, 1), conv.groups),
                                            std::min<std::int64_t>(room / depth, 128), panel)};
}

void shallow_forward(KernelWriter& w, const Convolution& conv, const ShallowBlock& block, const Input& x,
                     const Input& weights, const Output& y) {
  const Span own_filters = w.grid(conv.filters, block.filters);
  const Tile image = w.grid_index(y.domain.dims[0]).named("image");
  const Tile first_row = w.grid(y.domain.dims[2], block.rows).origin();
  const Tile first_column = w.grid(y.domain.dims[3], block.columns).origin();
  // Neighbouring groups share cache lines, so they come last in the grid.
  const Tile group = conv.declare_group(w);
  const Operand filters = conv.groups == 1 ? Operand(own_filters) : group * conv.filters + own_filters;
  const Patch patch(w, conv, x, block);
  patch.fill(image, group * conv.channels, first_row, first_column);

  const Tiles pixel =
      unflatten(column(w.span(0, block.rows * block.columns)), {w.index(block.rows), w.index(block.columns)});
  const Tile windows = patch.windows(pixel[0], pixel[1]);
  const Tiles along =
      unflatten(column(w.span(0, windows.shape()[1])),
                {w.index(conv.windows[0].size), w.index(conv.windows[1].size), conv.channels});
  const Tile sums =
      dot(windows, read(w, weights, gathering(filters, along[2], {along[0], along[1]}), 0, true));
  sink_of(w, y)(gathering(image, filters, {first_row + pixel[0], first_column + pixel[1]}), sums);
}

}  // namespace ckw::ops
