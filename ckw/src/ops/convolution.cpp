// Convolutions as implicit matrix products: one side of the product gathers its elements through an index
// map.
#include "ops/convolution.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/fail.h"
#include "ops/settings.h"

namespace ckw::ops {
namespace {

bool has_few(const Tile& channels) { return channels.as_constant().value_or(few_channels) < few_channels; }
bool channels_last(const Domain& domain) { return domain.order.back() == 1; }

/// `position * scale + offset`, with no op for what changes nothing, so that a span stays one.
struct Affine {
  int scale = 1;
  Tile offset;

  Tile operator()(Tile position) const {
    if (scale != 1) position = position * scale;
    return offset.as_constant() == 0 ? position : position + offset;
  }
};

/// Along one spatial axis: target(pixel) += source(pixel) + tap * source_step, times weight(tap).
struct AxisMap {
  Tile taps;
  Affine source;
  int source_step;
  Affine target;
  Affine weight;
};

AxisMap forward_map(KernelWriter& w, const AxisWindow& window) {
  return {.taps = w.index(window.size),
          .source = {window.stride, w.index(-window.pad_before)},
          .source_step = window.dilation,
          .target = {1, w.index(0)},
          .weight = {1, w.index(0)}};
}

/// Inputs a stride apart meet the same taps, so each such phase is a dense convolution with those taps alone.
AxisMap backward_map(KernelWriter& w, const AxisWindow& window) {
  const Tile phase = window.stride == 1 ? w.index(0) : w.grid_index(window.stride).named("phase");
  const int apart = window.stride / std::gcd(window.stride, window.dilation);
  const auto start = [&](const Tile& tap) { return phase + window.pad_before - tap * window.dilation; };
  Tile first = w.index(window.size);
  for (int tap = 0; tap < std::min(apart, window.size); ++tap)
    first = select(start(w.index(tap)) % window.stride == 0, tap, first);
  return {.taps = (window.size - first + (apart - 1)) / apart,
          .source = {1, start(first) / window.stride},
          .source_step = -(apart * window.dilation / window.stride),
          .target = {window.stride, phase},
          .weight = {apart, first}};
}

/// The batch and the spatial axes, as one axis of a product. Where vectors run along it, its rows are padded
/// so that none crosses from one to the next.
struct Pixels {
  Pixels(KernelWriter& w, const Operand& batch, Tiles spatial, bool along_vectors)
      : extents(std::move(spatial)) {
    const int unit = along_vectors && extents.back().as_constant().value_or(8) > 4 ? 8 : 1;
    extents.back() = (extents.back() + (unit - 1)) / unit * unit;
    extents.insert(extents.begin(), w.index(batch));
    count = product_of(w, extents);
  }

  /// `map` takes a spatial axis and a coordinate along it.
  template <typename Map>
  [[nodiscard]] Position at(const Tile& flat, const Operand& channel, const Map& map) const {
    const Tiles coordinates = unflatten(flat, extents);
    Tiles spatial;
    for (std::size_t axis = 1; axis < coordinates.size(); ++axis)
      spatial.push_back(map(axis - 1, coordinates[axis]));
    return gathering(coordinates[0], channel, spatial);
  }

  Tiles extents;
  Tile count;
};

DType wider(DType a, DType b) { return size_of(a) >= size_of(b) ? a : b; }

/// Gives the product for one step of a sum.
struct Factors {
  Tile a;
  Tile b;
};

/// The sum, over each of `taps` and over `depth` in spans of `step`, of the products of factors. All of it is
/// one loop, so that a GPU fetches ahead across taps.
Tile sum_of_products(KernelWriter& w, const Span& m, const Span& n, const Tile& taps, const Tile& depth,
                     int step, DotOptions options,
                     const std::function<Factors(const Tile& tap, const Span& k)>& factors) {
  const Tile steps = (depth + (step - 1)) / step;
  const auto factors_at = [&](const Tile& count) {
    const Tile tap = steps.as_constant() == 1 ? count : count / steps;
    const Tile origin = steps.as_constant() == 1 ? w.index(0) : count % steps * step;
    return factors(tap.named("tap"), w.span(origin, step, depth));
  };
  const Factors first = factors_at(w.index(0));
  // One step needs no pass to clear the sums. With more, this product only gives the type, and is not
  // printed.
  Tile product = dot(first.a, first.b, options);
  if (w.target().cpu && (taps * steps).as_constant() == 1) return product;
  const Var sum = w.var("acc", product.dtype(), {m, n}, 0);
  w.for_(0, taps * steps, [&](const Tile& count) {
    const Factors next = factors_at(count);
    sum.set(dot(next.a, next.b, sum, options));
  });
  return sum;
}

/// The first channel and the first filter of this group's share of the convolution.
std::pair<Affine, Affine> group_offsets(KernelWriter& w, const Convolution& conv) {
  const Tile group = conv.declare_group(w);
  return {{1, group * conv.channels}, {1, group * conv.filters}};
}

/// The forward and the backward-data pass, which differ in their maps and in which axis of the weights is
/// summed.
class PixelProduct {
 public:
  PixelProduct(KernelWriter& w, const Convolution& conv, bool forward, const Input& source,
               const Input& weights, const Output& target)
      : w_(w),
        windows_(conv.windows),
        forward_(forward),
        source_(source),
        weights_(weights),
        target_(target),
        by_rows_(channels_last(source.domain)),
        depth_(forward ? conv.channels : conv.filters),
        width_(forward ? conv.filters : conv.channels),
        offsets_(group_offsets(w, conv)) {
    for (const AxisWindow& window : conv.windows) {
      const bool unpadded =
          forward ? window.pad_before <= 0 && window.pad_after <= 0
                  : window.size == 1 && window.stride == 1 && window.pad_before >= 0 && window.pad_after >= 0;
      inside_ = inside_ && by_rows_ && unpadded;
    }
    // If shifts and masks alone lead to pixels that a micro-kernel reads in place, LLVM makes vectors of its
    // addresses in the innermost loop, which halves its speed. A checked read is copied first.
    const auto width =
        static_cast<std::uint64_t>(w.index(target.domain.dims.back()).as_constant().value_or(0));
    if (w.target().cpu && conv.windows.back().stride > 1 && std::has_single_bit(width)) inside_ = false;
  }

  void write(const ConvOptions& options) {
    Tiles spatial = spatial_dims(w_, target_.domain);
    std::int64_t most_taps = 1;
    bool phased = false;
    for (std::size_t axis = 0; axis < spatial.size(); ++axis) {
      const int phases = forward_ ? 1 : windows_[axis].stride;
      spatial[axis] = (spatial[axis] + (phases - 1)) / phases;
      most_taps *= windows_[axis].size;
      phased = phased || phases > 1;
    }
    const Pixels pixels(w_, target_.domain.dims[0], spatial, !by_rows_);
    const bool across_taps = has_few(depth_) && most_taps > 1 && !phased;
    const Tile depth = across_taps ? depth_ * most_taps : depth_;
    // On a CPU, blocks that are cut for one image suit a batch of any size.
    const bool by_image = w_.target().cpu && !pixels.count.as_constant();
    const Tile planned =
        by_image ? product_of(w_, {pixels.extents.begin() + 1, pixels.extents.end()}) : pixels.count;
    const MatmulTiling tiling = choose_tiling(planned, depth, most_taps == 1, options);
    const std::pair<Span, Span> block =
        declare_grid(w_, {by_rows_ ? pixels.count : width_, by_rows_ ? width_ : pixels.count, depth}, tiling);
    // The phases differ in work, so they come last in the grid, and each compute unit gets all of them.
    for (const AxisWindow& window : windows_) {
      taps_.push_back(maps_.emplace_back(forward_ ? forward_map(w_, window) : backward_map(w_, window)).taps);
    }
    const Tile taps = product_of(w_, taps_);
    const Tile pixel = by_rows_ ? column(block.first) : index(block.second);
    const Tile channel = by_rows_ ? index(block.second) : column(block.first);

    const Tile sums = sum_of_products(w_, block.first, block.second, across_taps ? w_.index(1) : taps, depth,
                                      tiling.k, options.dot, [&](const Tile& tap, const Span& k) {
                                        Tiles along =
                                            across_taps ? tap_and_channel(k) : unflatten(tap, taps_);
                                        if (!across_taps) along.push_back(index(k));
                                        const Tile image = image_factor(pixels, pixel, along);
                                        const Tile filter = filter_factor(channel, along);
                                        return by_rows_ ? Factors{image, filter} : Factors{filter, image};
                                      });
    const Tile written = (forward_ ? offsets_.second : offsets_.first)(channel);
    const bool dense =
        by_rows_ && std::ranges::all_of(maps_, [](const AxisMap& map) { return map.target.scale == 1; });
    sink_of(w_, target_, dense)(
        pixels.at(pixel, written, [&](std::size_t axis, const Tile& at) { return maps_[axis].target(at); }),
        sums);
  }

 private:
  [[nodiscard]] MatmulTiling choose_tiling(const Tile& pixels, const Tile& depth, bool one_tap,
                                           const ConvOptions& options) const {
    return tiling_for(options, w_.target(),
                      {.m = (by_rows_ ? pixels : width_).as_constant(),
                       .n = (by_rows_ ? width_ : pixels).as_constant(),
                       .k = depth.as_constant(),
                       .dtype = wider(type_of(w_, source_), type_of(w_, weights_)),
                       .b_along_k = by_rows_ && weights_.domain.order.back() == (forward_ ? 1 : 0),
                       .dot = options.dot,
                       .a_computed = !inside_ || !one_tap,
                       .b_packed = by_rows_ && weights_.tensor &&
                                   is_packed(w_.target(), weights_.tensor->spec(), forward_ ? 0 : 1),
                       .for_dot = true});
  }

  /// The tap's coordinates and then the channel, for a depth that runs across both. They are kept, and not
  /// divided out again for each pixel.
  [[nodiscard]] Tiles tap_and_channel(const Span& k) const {
    Tiles extents = taps_;
    extents.push_back(depth_);
    Tiles along = unflatten(index(k), extents);
    for (Tile& coordinate : along) {
      if (w_.target().cpu) coordinate = w_.var("along", coordinate);
    }
    return along;
  }

  /// Puts a coordinate along the depth on the right axis of the first factor, or of the second.
  [[nodiscard]] static Tile in_factor(const Tile& coordinate, bool first) {
    return first || coordinate.rank() == 0 ? coordinate : column(coordinate);
  }

  [[nodiscard]] Tile image_factor(const Pixels& pixels, const Tile& pixel, const Tiles& along) const {
    const Tile channel = (forward_ ? offsets_.first : offsets_.second)(in_factor(along.back(), by_rows_));
    const Position at = pixels.at(pixel, channel, [&](std::size_t axis, const Tile& coordinate) {
      return maps_[axis].source(coordinate) + in_factor(along[axis], by_rows_) * maps_[axis].source_step;
    });
    return read(w_, source_, at, 0, inside_);
  }

  [[nodiscard]] Tile filter_factor(const Tile& channel, const Tiles& along) const {
    Tiles tap;
    for (std::size_t axis = 0; axis < maps_.size(); ++axis)
      tap.push_back(maps_[axis].weight(in_factor(along[axis], !by_rows_)));
    const Tile summed = in_factor(along.back(), !by_rows_);
    return read(w_, weights_,
                forward_ ? gathering(offsets_.second(channel), summed, tap)
                         : gathering(offsets_.second(summed), channel, tap),
                0, true);
  }

  KernelWriter& w_;
  const Windows& windows_;
  bool forward_;
  const Input& source_;
  const Input& weights_;
  const Output& target_;
  /// Whether the pixels are the rows of the product, so that vectors run along the channels.
  bool by_rows_;
  /// Whether the source is read with no checks, since no tap falls outside it.
  bool inside_ = true;
  /// The channels that are summed, and those of the result.
  Tile depth_;
  Tile width_;
  std::pair<Affine, Affine> offsets_;
  std::vector<AxisMap> maps_;
  Tiles taps_;
};

}  // namespace

Convolution checked_convolution(KernelWriter& w, const Domain& x, const Domain& weights, const Domain& y,
                                const ConvOptions& options, std::vector<int> size) {
  if (weights.rank() != x.rank())
    fail(x.where, "convolution: x has rank {}, but the weights have rank {}.", x.rank(), weights.rank());
  if (options.groups < 1) fail(x.where, "convolution: there cannot be {} groups.", options.groups);
  if (size.empty()) {
    for (const Tile& dim : spatial_dims(w, weights)) {
      if (!dim.as_constant())
        fail(x.where, "convolution: the window's size, the weights' last dims, must be constant.");
      size.push_back(static_cast<int>(std::min<std::int64_t>(*dim.as_constant(), highest(i32).integer())));
    }
  }
  Windows windows = checked_windows(w, "convolution", x, y, size, options.window);
  const Tile channels = w.index(weights.dims[1]);
  const Tile filters = w.index(weights.dims[0]);
  w.require({channels * options.groups == x.dims[1], x.where},
            "convolution's x has the weights' channels in each group");
  w.require({filters == y.dims[1], x.where}, "convolution's y has a channel for each filter");
  w.require({filters % options.groups == 0, x.where}, "convolution's groups divide its filters");
  return {.windows = std::move(windows),
          .groups = options.groups,
          .channels = channels,
          .filters = filters / options.groups};
}

void convolution(KernelWriter& w, const Input& x, const Input& weights, const Output& y,
                 const ConvOptions& options) {
  const Convolution conv = checked_convolution(w, x.domain, weights.domain, y.domain, options);
  if (conv.depthwise()) {
    depthwise_forward(w, conv, x, weights, y);
  } else if (const std::optional<ShallowBlock> block = shallow_block(w, conv, x, weights, y.domain);
             block && !options.tiling) {
    shallow_forward(w, conv, *block, x, weights, y);
  } else {
    PixelProduct(w, conv, true, x, weights, y).write(options);
  }
}

void convolution_backward_data(KernelWriter& w, const Output& x, const Input& weights, const Input& y,
                               const ConvOptions& options) {
  const Convolution conv = checked_convolution(w, x.domain, weights.domain, y.domain, options);
  if (conv.depthwise() && conv.filters.as_constant() == 1) {
    depthwise_backward_data(w, conv, x, weights, y);
  } else {
    PixelProduct(w, conv, false, y, weights, x).write(options);
  }
}

void convolution_backward_weights(KernelWriter& w, const Input& x, const Output& weights, const Input& y,
                                  const ConvOptions& options) {
  const Convolution conv = checked_convolution(w, x.domain, weights.domain, y.domain, options);
  if (conv.depthwise()) {
    depthwise_backward_weights(w, conv, x, weights, y);
    return;
  }
  // The rows of the product are channels, with their taps if they are few, and its columns are filters.
  const std::pair<Affine, Affine> offsets = group_offsets(w, conv);
  const Tiles sizes = spatial_dims(w, weights.domain);
  const Tile taps = product_of(w, sizes);
  const bool across_taps = has_few(conv.channels);
  const Tile own_tap = across_taps ? Tile() : w.grid_index(taps).named("tap");
  const Tile rows = across_taps ? taps * conv.channels : conv.channels;
  const auto tap_of = [&](const Tile& row) {
    return unflatten(across_taps ? row / conv.channels : own_tap, sizes);
  };
  const auto channel_of = [&](const Tile& row) { return across_taps ? row % conv.channels : row; };

  const Pixels pixels(w, y.domain.dims[0], spatial_dims(w, y.domain), false);
  const Source a = [&](const Position& at) {
    const Tile row = column(at[0]);
    const Tiles tap = tap_of(row);
    return read(
        w, x,
        pixels.at(at[1].tile, offsets.first(channel_of(row)), [&](std::size_t axis, const Tile& coordinate) {
          return conv.windows[axis].input(coordinate, tap[axis]);
        }));
  };
  const Source b = [&](const Position& at) {
    return read(w, y,
                pixels.at(column(at[0]), offsets.second(at[1].tile),
                          [](std::size_t, const Tile& coordinate) { return coordinate; }),
                0, true);
  };
  const Sink out = [&](const Position& at, const Tile& sums) {
    const Tile row = column(at[0]);
    sink_of(w, weights)(gathering(offsets.second(at[1].tile), channel_of(row), tap_of(row)), sums);
  };
  // The taps give the other compute units their work.
  Target share = w.target();
  if (!across_taps)
    share.compute_units = static_cast<int>((share.compute_units - 1) / taps.as_constant().value_or(1)) + 1;
  const MatmulTiling tiling = tiling_for(options, share,
                                         {.m = rows.as_constant(),
                                          .n = conv.filters.as_constant(),
                                          .k = pixels.count.as_constant(),
                                          .dtype = wider(type_of(w, x), type_of(w, y)),
                                          .a_along_k = !channels_last(x.domain),
                                          .b_along_k = !channels_last(y.domain),
                                          .dot = options.dot,
                                          .a_computed = true});
  matmul(w, {rows, conv.filters, pixels.count}, tiling, a, b, out, options.dot);
}

}  // namespace ckw::ops
