// A walk over sliding windows, tap by tap, for the operators that treat each channel on its own.
#pragma once

#include "ops/sliding.h"

namespace ckw::ops {

/// One tap of the windows of a block of outputs.
struct Tap {
  /// The outputs. The entries are broadcast together.
  const Position& at;
  /// The spatial coordinates within the window, and those of the input that lies under them.
  Tiles within{};
  Tiles under{};
  /// Whether the outputs and that input are known to be there.
  bool inside = false;
};

/// Adds one tap to a running result.
using TapStep = std::function<Tile(const Tile& running, const Tap& tap)>;

/// How each window gives a result. A tap outside the input must change nothing, as it may be left out.
struct WindowFold {
  /// A scalar.
  Tile initial;
  TapStep step;
  /// `inside` is as for `sink_of`.
  std::function<void(const Position& at, const Tile& result, bool inside)> finish;
};

/// The spatial coordinates of the input that a tap reads for the outputs `at`.
[[nodiscard]] Tiles under_tap(const Windows& windows, const Position& at, const Tiles& tap);

/// The first tap of an output's window that lies within an input of this size, and the end of those taps.
[[nodiscard]] std::pair<Tile, Tile> taps_inside(const AxisWindow& window, const Operand& output,
                                                const Operand& input_size);

/// Declares a grid over `y`, and folds each of its windows over `x`.
void slide(KernelWriter& w, const Domain& x, const Domain& y, const Windows& windows, const WindowFold& fold);
/// The same with no tap left out, for a step that maps the taps in its own way.
void slide_over_all_taps(KernelWriter& w, const Domain& y, const Windows& windows, const WindowFold& fold);

}  // namespace ckw::ops
