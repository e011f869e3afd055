// Operators on one image. Each declares the grid axes for its result, so `grid_index` or `grid_samples`
// before it makes a batch.
//
// An interleaved image has the positions {row, column, channel}, and a planar one {channel, row, column}. A
// source may be asked for any lists of rows and columns, as `load` takes them. The host must be able to
// compute all sizes and origins, and the launch checks them.
#pragma once

#include <cstdint>
#include <optional>

#include "ckw/ops/callbacks.h"
#include "ckw/ops/sampling.h"

namespace ckw::ops {

struct ImageSize {
  Operand height;
  Operand width;
};

struct ImageDims {
  Operand height;
  Operand width;
  /// A constant of up to 4 gives the fastest code.
  Operand channels;
};

struct Window {
  Operand top;
  Operand left;
  Operand height;
  Operand width;
};

/// (x - mean) / deviation. Both are asked for {channel}.
struct Normalisation {
  Source mean;
  Source deviation;
};

enum class PixelOrder : std::uint8_t { interleaved, planar };

/// The pixel centres of the two images line up, and edge pixels repeat. Only `area` filters when it shrinks.
/// The result has the type of `x`; integers round to nearest even and saturate.
void resize(KernelWriter& w, const ImageDims& dims, const ImageSize& to, Interpolation interpolation,
            const Source& x, const Sink& out);

/// The window lies inside the image.
void crop(KernelWriter& w, const ImageDims& dims, const Window& window, const Source& x, const Sink& out);
/// A window in the middle, which is nearer the top left if the margins are odd.
[[nodiscard]] Window centred(KernelWriter& w, const ImageSize& image, const ImageSize& window);

/// The result is f32, or f64 from f64.
void normalise(KernelWriter& w, const ImageDims& dims, const Normalisation& by, const Source& x,
               const Sink& out);

/// `out` takes positions in the order `to`, and `x` in the other.
void reformat(KernelWriter& w, const ImageDims& dims, PixelOrder to, const Source& x, const Sink& out);

/// Steps that are unset are left out.
struct PreprocessOptions {
  std::optional<ImageSize> resize{};
  Interpolation interpolation = Interpolation::linear;
  /// Rounds the resized pixels to the type of `x`, as separate steps would.
  bool round_resized = false;
  /// Of the resized image.
  std::optional<Window> crop{};
  /// As from BGR to RGB.
  bool reverse_channels = false;
  std::optional<Normalisation> normalise{};
  PixelOrder order = PixelOrder::interleaved;
};

/// All the steps in the order above, in one pass that computes only the cropped pixels. `x` is interleaved.
void preprocess(KernelWriter& w, const ImageDims& dims, const PreprocessOptions& options, const Source& x,
                const Sink& out);

}  // namespace ckw::ops
