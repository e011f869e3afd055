// Convolution by Winograd's transforms. A group transforms some patches of x into a shared array, multiplies
// each element of them by the weights' across the channels, and transforms the sums back.
#include <algorithm>
#include <limits>

#include "core/fail.h"
#include "core/rounding.h"
#include "ops/convolution.h"
#include "ops/settings.h"
#include "ops/sweep.h"
#include "ops/winograd_transforms.h"

namespace ckw::ops {
namespace {

/// With fewer channels or filters, the transforms cost what the products save.
constexpr int fewest_channels = 32;
/// With fewer patches of 6 x 6, fetching their larger weights takes about as long as they save.
constexpr int fewest_large_patches = 24;
/// What stands in for a count that is not known.
constexpr std::int64_t usual_count = 192;

bool is_dense_window(const ConvOptions& options) {
  const auto is_one = [](int step) { return step == 1; };
  return options.groups == 1 && std::ranges::all_of(options.window.strides, is_one) &&
         std::ranges::all_of(options.window.dilations, is_one);
}

/// The last two dims of some weights, which must be one of `allowed`. Run-time ones must be the first.
int checked_size(KernelWriter& w, const Domain& weights, std::initializer_list<int> allowed) {
  if (weights.rank() != 4)
    fail(weights.where, "winograd: the weights must have rank 4, not {}.", weights.rank());
  const auto* const found = std::ranges::find(allowed, w.index(weights.dims[2]).as_constant().value_or(0));
  const int size = found == allowed.end() ? *allowed.begin() : *found;
  w.require({w.index(weights.dims[2]) == size && w.index(weights.dims[3]) == size, weights.where},
            fmt::format("these Winograd weights are [filters, channels, {0}, {0}]", size));
  return size;
}

std::int64_t count_of(const Tile& extent) {
  return std::max<std::int64_t>(extent.as_constant().value_or(usual_count), 1);
}

/// Patches, filters and channels for a group, whose two arrays have `room` elements for each of a patch's.
MatmulTiling cpu_tiling(const Target& target, const MatmulDims& dims, std::int64_t room) {
  const std::int64_t patches = count_of(dims.m.tile);
  const std::int64_t filters = count_of(dims.n.tile);
  const std::int64_t channels = count_of(dims.k.tile);
  const int lanes = target.vector_bytes / 4;
  MatmulTiling best{.m = 1, .n = lanes, .k = lanes};
  double least = std::numeric_limits<double>::max();
  for (int widest = 2 * lanes; widest <= 256; widest *= 2) {
    for (int deepest = 32; deepest <= 256; deepest *= 2) {
      const int n = even_block(filters, widest, 2 * lanes);
      const int k = even_block(channels, deepest, lanes);
      if (n + k > room) continue;
      const std::int64_t fewest = divide_up(patches, room / (n + k));
      for (std::int64_t down = fewest; down < fewest + std::min(target.compute_units, 32); ++down) {
        const auto m = static_cast<double>(divide_up(patches, down));
        // Cycles for each element and channel: multiply-adds, fetching weights, x's transform, and the sums.
        const double cycles = (((std::max(m, 4.0) + 2) * n / 2) + (5 * m) + (6 * m * n / k)) / lanes;
        const auto rounds =
            static_cast<double>(divide_up(down * divide_up(filters, n), target.compute_units));
        if (rounds * cycles >= least) continue;
        least = rounds * cycles;
        best = {.m = static_cast<int>(m), .n = n, .k = k};
      }
    }
  }
  return best;
}

MatmulTiling default_tiling(const Target& target, const MatmulDims& dims, DType type, int size) {
  const std::int64_t room = target.max_shared_bytes * 7 / 8 / size_of(type) / ((size * size) + 1);
  if (target.cpu) return cpu_tiling(target, dims, room);
  // A dot's stages take their share too.
  return {.m = static_cast<int>(std::clamp<std::int64_t>(room / 24 / 2 * 2, 1, 16)), .n = 16, .k = 8};
}

/// A block's positions, counted from its origin.
Span from_origin(KernelWriter& w, const Span& block) {
  const bool always_full = block.limit().as_constant() && *block.limit().as_constant() % block.size() == 0;
  return always_full ? w.span(0, block.size()) : w.span(0, block.size(), block.count());
}

class Winograd {
 public:
  Winograd(KernelWriter& w, const Convolution& conv, const Input& x, const Output& y, int size)
      : w_(w), conv_(conv), x_(x), y_(y), size_(size), step_(size - 2) {}

  void write(const Input& weights, const ConvOptions& options) {
    const DType type = float_type(type_of(w_, x_), "winograd", x_.domain.where);
    const Tiles outputs = spatial_dims(w_, y_.domain);
    extents_ = {w_.index(y_.domain.dims[0]), (outputs[0] + (step_ - 1)) / step_,
                (outputs[1] + (step_ - 1)) / step_};
    // Blocks that are cut for one image suit a batch of any size.
    const bool by_image = !extents_[0].as_constant() && (extents_[1] * extents_[2]).as_constant();
    first_image_ = by_image ? w_.grid_index(extents_[0]).named("image") : w_.index(0);
    if (by_image) extents_[0] = w_.index(1);
    const MatmulDims dims{product_of(w_, extents_), conv_.filters, conv_.channels};
    const MatmulProblem problem{.m = dims.m.tile.as_constant(),
                                .n = conv_.filters.as_constant(),
                                .k = conv_.channels.as_constant(),
                                .dtype = type};
    const MatmulTiling tiling = options.tiling
                                    ? *options.tiling
                                    : chosen_tiling(options.choose, w_.target(), problem,
                                                    default_tiling(w_.target(), dims, type, size_));
    const std::pair<Span, Span> block = declare_grid(w_, dims, tiling);
    first_patch_ = block.first.origin();
    patches_ = tiling.m;

    // The spare element keeps one patch's rows out of the cache sets of the next.
    const Tensor inputs = w_.shared("inputs", type, {tiling.m, (size_ * size_) + 1, tiling.k});
    const Tensor sums = w_.shared("sums", type, {tiling.m, (size_ * size_) + 1, tiling.n});
    const Span all = w_.span(0, tiling.m);
    const Span filters = block.second;
    const Span columns = from_origin(w_, filters);
    const bool one_step = conv_.channels.as_constant() > 0 && conv_.channels.as_constant() <= tiling.k;
    if (!one_step) w_.store(sums, {all, w_.span(0, size_ * size_), w_.span(0, tiling.n)}, 0);
    w_.loop(conv_.channels, tiling.k, [&](const Span& channels) {
      transform_patches(inputs, channels);
      const Span depth = from_origin(w_, channels);
      for_each_line([&](const Tile& down) {
        for_each_line([&](const Tile& across) {
          const Tile element = (down * size_ + across).named("element");
          const Tile a = w_.load(inputs, {all, element, depth}, unchecked_);
          const Tile b = read(w_, weights, gathering(filters, column(channels), {down, across}), 0, true);
          const Position at{all, element, columns};
          w_.store(sums, at,
                   one_step ? dot(a, b, options.dot) : dot(a, b, w_.load(sums, at, unchecked_), options.dot),
                   unchecked_);
        });
      });
    });
    transform_sums(sums, filters);
  }

 private:
  /// Some patches and channels of a block, as entries that are broadcast together.
  struct Piece {
    Tile slot;
    Span lanes;
    /// The image, and the first row and column of the results.
    Tiles place;
  };
  using Line = std::function<Tile(int)>;

  void for_each_line(const std::function<void(Tile)>& body) const { w_.for_(0, size_, body); }

  /// Runs `pass` over a block's patches and `channels`, for each of `lines`. A CPU takes one vector at a
  /// time, so that a whole line stays in registers.
  void for_each_piece(const Span& channels, int lines,
                      const std::function<void(const Piece&, const Tile& line)>& pass) const {
    const auto visit = [&](const Tile& slot) {
      const Tiles patch = unflatten(first_patch_ + slot, extents_);
      const Tiles place{first_image_ + patch[0], patch[1] * step_, patch[2] * step_};
      w_.for_(0, lines, [&](const Tile& line) {
        w_.loop(channels.count(), w_.target().cpu ? w_.target().vector_bytes / 4 : channels.size(),
                [&](const Span& lanes) { pass({slot, lanes, place}, line); });
      });
    };
    if (w_.target().cpu) {
      w_.for_(0, patches_, visit);
    } else {
      visit(column(w_.span(0, patches_)));
    }
  }

  [[nodiscard]] Tiles kept(const Line& line) const {
    Tiles values;
    for (int i = 0; i < size_; ++i) values.push_back(w_.var("line", line(i)));
    return values;
  }

  [[nodiscard]] Position at(const Piece& piece, const Operand& down, const Operand& across) const {
    return {Operands{piece.slot, w_.index(down) * size_ + across, piece.lanes}, true};
  }

  void transform_patches(const Tensor& inputs, const Span& channels) const {
    for_each_piece(channels, size_, [&](const Piece& piece, const Tile& across) {
      const Tile channel = channels.origin() + piece.lanes;
      const Tiles line = transform_input(kept([&](int down) {
        const Tiles under{conv_.windows[0].input(piece.place[1], down),
                          conv_.windows[1].input(piece.place[2], across)};
        return cast(read(w_, x_, gathering(piece.place[0], channel, under)), inputs.dtype());
      }));
      for (int down = 0; down < size_; ++down)
        w_.store(inputs, at(piece, down, across), line[down], unchecked_);
    });
    for_each_piece(channels, size_, [&](const Piece& piece, const Tile& down) {
      const Tiles line = transform_input(
          kept([&](int across) { return w_.load(inputs, at(piece, down, across), unchecked_); }));
      for (int across = 0; across < size_; ++across)
        w_.store(inputs, at(piece, down, across), line[across], unchecked_);
    });
  }

  void transform_sums(const Tensor& sums, const Span& filters) const {
    for_each_piece(filters, size_, [&](const Piece& piece, const Tile& across) {
      const Tiles line = transform_output(
          kept([&](int down) { return w_.load(sums, at(piece, down, across), unchecked_); }));
      for (int down = 0; down < step_; ++down)
        w_.store(sums, at(piece, down, across), line[down], unchecked_);
    });
    for_each_piece(filters, step_, [&](const Piece& piece, const Tile& down) {
      const Tiles line = transform_output(
          kept([&](int across) { return w_.load(sums, at(piece, down, across), unchecked_); }));
      for (int across = 0; across < step_; ++across) {
        sink_of(w_, y_)(gathering(piece.place[0], filters.origin() + piece.lanes,
                                  {piece.place[1] + down, piece.place[2] + across}),
                        line[across]);
      }
    });
  }

  const AccessOptions unchecked_{.border = Border::unchecked};
  KernelWriter& w_;
  const Convolution& conv_;
  const Input& x_;
  const Output& y_;
  /// The side of a patch, and of its results.
  int size_;
  int step_;
  /// The images, and the patches down and across each.
  Tiles extents_;
  Tile first_image_;
  Tile first_patch_;
  int patches_ = 0;
};

}  // namespace

bool prefers_winograd(const Target& target, const TensorSpec& x, const TensorSpec& weights,
                      const ConvOptions& options) {
  if (!target.cpu || x.rank() != 4 || weights.rank() != 4 || x.dtype != f32 || weights.dtype != f32)
    return false;
  const auto is_many = [&](int axis) {
    return weights.dims[axis].value.value_or(fewest_channels) >= fewest_channels;
  };
  return is_dense_window(options) && weights.dims[2].value == 3 && weights.dims[3].value == 3 &&
         x.contiguous_axis() == 1 && is_many(0) && is_many(1);
}

int winograd_size(const TensorSpec& x) {
  if (x.rank() != 4) return 4;
  const auto patches = [&](int axis, int step) { return divide_up(x.dims[axis].value.value_or(64), step); };
  const double large = static_cast<double>(patches(2, 4)) * static_cast<double>(patches(3, 4));
  const double small = static_cast<double>(patches(2, 2)) * static_cast<double>(patches(3, 2));
  const auto images = static_cast<double>(x.dims[0].value.value_or(1));
  return images * large >= fewest_large_patches && 36 * large < 16 * small ? 6 : 4;
}

void winograd_weights(KernelWriter& w, const Input& weights, const Output& transformed) {
  checked_size(w, weights.domain, {3});
  const int size = checked_size(w, transformed.domain, {4, 6});
  const Operands& dims = weights.domain.dims;
  w.require({w.index(dims[0]) == transformed.domain.dims[0] && w.index(dims[1]) == transformed.domain.dims[1],
             weights.domain.where},
            "Winograd's weights keep their filters and channels");
  const DType type = float_type(type_of(w, weights), "winograd", weights.domain.where);
  const Span filters = w.grid(dims[0], 16);
  const Tile channels = column(w.grid(dims[1], 16));
  const Tile tap = expand(column(w.span(0, 9)), 2);
  const Tile taps =
      w.var("taps", cast(read(w, weights, gathering(filters, channels, {tap / 3, tap % 3}), 0, true), type));
  const Tile transform = w.constant(type, {size, 3}, filter_transform(size)).named("transform");
  const auto blend = [&](const Tile& row, const std::function<Tile(int)>& value) {
    Tile sum = at(transform, {row, 0}) * value(0);
    for (int i = 1; i < 3; ++i) sum = fma(at(transform, {row, i}), value(i), sum);
    return sum;
  };
  w.for_(0, size * size, [&](const Tile& element) {
    const Tiles place{element / size, element % size};
    sink_of(w, transformed)(gathering(filters, channels, place), blend(place[0], [&](int down) {
                              return blend(place[1],
                                           [&](int across) { return at(taps, {(3 * down) + across}); });
                            }));
  });
}

void winograd_convolution(KernelWriter& w, const Input& x, const Input& transformed, const Output& y,
                          const ConvOptions& options) {
  const int size = checked_size(w, transformed.domain, {4, 6});
  if (!is_dense_window(options)) fail(x.domain.where, "winograd: it takes no stride, dilation or groups.");
  const Convolution conv = checked_convolution(w, x.domain, transformed.domain, y.domain, options, {3, 3});
  Winograd(w, conv, x, y, size).write(transformed, options);
}

}  // namespace ckw::ops
