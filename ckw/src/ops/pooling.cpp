#include "ckw/ops/pooling.h"

#include <numeric>

#include "ckw/ops/rows.h"
#include "core/fail.h"
#include "ops/sliding.h"
#include "ops/sweep.h"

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

  slide(w, x.domain, y.domain, windows, [&](const Position& at) {
    const auto under = [&](const Tiles& tap) { return gathering(at[0], at[1], under_tap(windows, at, tap)); };
    Tile result =
        fold_taps(w, windows, at, w.constant(type, identity), [&](const Tile& running, const Tiles& tap) {
          const Tile values = read(w, x, under(tap), identity);
          if (kind == Pooling::max) return max(running, values);
          return kind == Pooling::l2 ? fma(values, values, running) : running + values;
        });
    if (kind == Pooling::l2) result = sqrt(result);
    if (kind == Pooling::average || kind == Pooling::average_with_padding) {
      result =
          result / fold_taps(w, windows, at, w.constant(i32, 0), [&](const Tile& count, const Tiles& tap) {
            return kind == Pooling::average ? count + is_inside(w, x.domain, under(tap)) : count + 1;
          });
    }
    sink_of(w, y)(at, result);
  });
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
