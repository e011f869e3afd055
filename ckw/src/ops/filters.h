// Separable interpolation, which sampling and resizing share.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ckw/ops/callbacks.h"
#include "ckw/ops/sampling.h"

namespace ckw::ops {

/// The elements that one axis blends: `first`, `first + 1`, and so on.
struct Filter {
  Tile first;
  /// One for each element. With none and no box, `first` is taken as it is.
  std::vector<Tile> weights{};

  /// An interval, of which each element covers its share.
  struct Box {
    Tile begin;
    Tile end;
    /// A scalar: the most elements that it can touch.
    Tile taps;
  };
  std::optional<Box> box{};
  /// If set, positions are clamped to an axis of this size.
  std::optional<Tile> clamp_to{};
};

/// Nearest, linear or cubic, at the float `x`.
[[nodiscard]] Filter point_filter(const Tile& x, Interpolation interpolation, double cubic_slope);
/// For `Interpolation::area`, on an axis of `size` elements.
[[nodiscard]] Filter box_filter(const Tile& x, const Tile& scale, const Tile& size);

/// Blends what `read` gives at each combination of the filters' elements. Their weights broadcast to it.
[[nodiscard]] Tile blend(KernelWriter& w, std::span<const Filter> filters, const Source& read);

}  // namespace ckw::ops
