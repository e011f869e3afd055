#include "ckw/ops/pooling.h"

#include <numeric>

#include "ckw/ops/rows.h"
#include "core/fail.h"
#include "ops/sweep.h"
#include "ops/taps.h"

namespace ckw::ops {

void pool(KernelWriter& w, Pooling kind, const Input& x, const Output& y, const std::vector<int>& size,
          const WindowOptions& options) {
  const Windows windows = checked_windows(w, "pool", x.domain, y.domain, size, options);
  w.require({w.index(x.domain.dims[1]) == y.domain.dims[1], x.domain.where},
            "pool's x and y have the same channels");
  const DType stored = type_of(w, x);
  const DType type = kind == Pooling::max ? compute_type(stored)
                                          : float_type(stored, "average and L2 pooling", x.domain.where);
  const Number identity = kind == Pooling::max ? max_fold.identity(type) : 0;

  const auto step = [&](const Tile& running, const Tap& tap) {
    const Tile values = read(w, x, gathering(tap.at[0], tap.at[1], tap.under), identity, tap.inside);
    if (kind == Pooling::max) return max(running, values);
    return kind == Pooling::l2 ? fma(values, values, running) : running + values;
  };
  const auto finish = [&](const Position& at, Tile result, bool inside) {
    if (kind == Pooling::l2) result = sqrt(result);
    if (kind == Pooling::average || kind == Pooling::average_with_padding) {
      Tile count = w.index(1);
      for (std::size_t axis = 0; axis < windows.size(); ++axis) {
        const auto [first, end] =
            taps_inside(windows[axis], at[axis + leading_axes], x.domain.dims[axis + leading_axes]);
        count = count * (kind == Pooling::average ? end - first : w.index(windows[axis].size));
      }
      result = result / cast(count, type);
    }
    sink_of(w, y, inside)(at, result);
  };
  slide(w, x.domain, y.domain, windows, {w.constant(type, identity), step, finish});
}

void global_pool(KernelWriter& w, Pooling kind, const Input& x, const Output& y) {
  if (x.domain.rank() < leading_axes || y.domain.rank() != x.domain.rank()) {
    fail(x.domain.where, "global_pool: x and y must have one rank, of 2 or more, but have {} and {}.",
         x.domain.rank(), y.domain.rank());
  }
  for (int axis = 0; axis < x.domain.rank(); ++axis) {
    w.require(
        {w.index(y.domain.dims[axis]) == (axis < leading_axes ? x.domain.dims[axis] : 1), x.domain.where},
        "global_pool's y is [batch, channels, 1, ...]");
  }
  std::vector<int> axes(x.domain.rank() - leading_axes);
  std::iota(axes.begin(), axes.end(), leading_axes);
  const Reduction averaging = kind == Pooling::l2 ? Reduction::l2 : Reduction::mean;
  reduce(w, kind == Pooling::max ? Reduction::max : averaging, x.domain, axes, source_of(w, x),
         sink_of(w, y));
}

}  // namespace ckw::ops
