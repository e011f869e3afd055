#include "ops/taps.h"

#include "ops/row_walk.h"
#include "ops/sweep.h"

namespace ckw::ops {
namespace {

/// Larger windows are walked in a loop.
constexpr int most_unrolled_taps = 27;

Tile fold_taps(KernelWriter& w, const Windows& windows, const Position& at, const WindowFold& fold) {
  Tiles sizes;
  for (const AxisWindow& window : windows) sizes.push_back(w.index(window.size));
  const auto step = [&](const Tile& running, const Tile& tap) {
    const Tiles within = unflatten(tap, sizes);
    return fold.step(running, {at, within, under_tap(windows, at, within)});
  };
  const Tile count = product_of(w, sizes);
  if (const std::int64_t taps = count.as_constant().value_or(0); taps <= most_unrolled_taps) {
    Tile running = fold.initial;
    for (int tap = 0; tap < taps; ++tap) running = step(running, w.index(tap));
    return running;
  }
  Tile whole_block = fold.initial;
  for (const Operand& entry : at) whole_block = select(entry < 0, fold.initial, whole_block);
  const Var running = w.var("running", whole_block);
  w.for_(0, count, [&](const Tile& tap) { running.set(step(running, tap.named("tap"))); });
  return running;
}

}  // namespace

Tiles under_tap(const Windows& windows, const Position& at, const Tiles& tap) {
  Tiles under;
  for (std::size_t axis = 0; axis < tap.size(); ++axis)
    under.push_back(windows[axis].input(at[axis + leading_axes], tap[axis]));
  return under;
}

std::pair<Tile, Tile> taps_inside(const AxisWindow& window, const Operand& output,
                                  const Operand& input_size) {
  const auto taps_before = [&](const Operand& input) {
    return min((max(input - window.input(output, 0), 0) + (window.dilation - 1)) / window.dilation,
               window.size);
  };
  return {taps_before(0), taps_before(input_size)};
}

void slide_over_all_taps(KernelWriter& w, const Domain& y, const Windows& windows, const WindowFold& fold) {
  const Sweep sweep(w, y, {});
  Position at(Operands(), true);
  for (int axis = 0; axis < y.rank(); ++axis) at.emplace_back(sweep.coordinates(sweep.result(), axis));
  fold.finish(at, fold_taps(w, windows, at, fold), false);
}

void slide(KernelWriter& w, const Domain& x, const Domain& y, const Windows& windows,
           const WindowFold& fold) {
  if (suits_row_walk(w, y, windows)) {
    walk_rows(w, x, y, windows, fold);
  } else {
    slide_over_all_taps(w, y, windows, fold);
  }
}

}  // namespace ckw::ops
