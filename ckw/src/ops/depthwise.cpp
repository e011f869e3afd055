// Convolutions in which each filter sees one channel. They have no depth to multiply along, so they are
// elementwise.
#include <algorithm>

#include "ops/convolution.h"
#include "ops/taps.h"

namespace ckw::ops {
namespace {

DType sum_type(KernelWriter& w, const Input& a, const Input& b) {
  return dot(w.full(type_of(w, a), {1, 1}, 0), w.full(type_of(w, b), {1, 1}, 0)).dtype();
}

Tile multiply_add(const Tile& a, const Tile& b, const Tile& sum) {
  return is_float(sum.dtype()) ? fma(a, b, sum) : cast(a, sum.dtype()) * cast(b, sum.dtype()) + sum;
}

WindowFold sum_into(KernelWriter& w, const Output& result, DType type, const TapStep& step) {
  const auto finish = [&](const Position& at, const Tile& sum, bool inside) {
    sink_of(w, result, inside)(at, sum);
  };
  return {.initial = w.constant(type, 0), .step = step, .finish = finish};
}

Operand channel_of(const Convolution& conv, const Operand& filter) {
  return conv.filters.as_constant() == 1 ? filter : filter / conv.filters;
}

}  // namespace

void depthwise_forward(KernelWriter& w, const Convolution& conv, const Input& x, const Input& weights,
                       const Output& y) {
  const auto step = [&](const Tile& sum, const Tap& tap) {
    return multiply_add(
        read(w, x, gathering(tap.at[0], channel_of(conv, tap.at[1]), tap.under), 0, tap.inside),
        read(w, weights, gathering(tap.at[1], 0, tap.within), 0, true), sum);
  };
  slide(w, x.domain, y.domain, conv.windows, sum_into(w, y, sum_type(w, x, weights), step));
}

void depthwise_backward_data(KernelWriter& w, const Convolution& conv, const Output& x, const Input& weights,
                             const Input& y) {
  // Without a stride, this is a convolution with mirrored weights and the opposite padding.
  const bool strided =
      std::ranges::any_of(conv.windows, [](const AxisWindow& axis) { return axis.stride > 1; });
  Windows mirrored = conv.windows;
  for (AxisWindow& window : mirrored)
    window.pad_before = ((window.size - 1) * window.dilation) - window.pad_before;
  const auto step = [&](const Tile& sum, const Tap& tap) {
    Tiles weight = tap.within;
    Tiles over = tap.under;
    for (std::size_t axis = 0; axis < weight.size(); ++axis) {
      if (strided) {
        over[axis] = conv.windows[axis].output(tap.at[axis + leading_axes], weight[axis]);
      } else {
        weight[axis] = (conv.windows[axis].size - 1) - weight[axis];
      }
    }
    return multiply_add(read(w, y, gathering(tap.at[0], tap.at[1], over), 0, tap.inside),
                        read(w, weights, gathering(tap.at[1], 0, weight), 0, true), sum);
  };
  const WindowFold fold = sum_into(w, x, sum_type(w, y, weights), step);
  if (strided) {
    slide_over_all_taps(w, x.domain, conv.windows, fold);
  } else {
    slide(w, y.domain, x.domain, mirrored, fold);
  }
}

void depthwise_backward_weights(KernelWriter& w, const Convolution& conv, const Input& x,
                                const Output& weights, const Input& y) {
  // A group sums all the taps of a small window in one pass over its channels.
  constexpr std::int64_t most_taps_together = 9;
  const Tiles sizes = spatial_dims(w, weights.domain);
  const Tile count = product_of(w, sizes);
  const std::int64_t together =
      count.as_constant() <= most_taps_together ? count.as_constant().value_or(1) : 1;
  const Tile first_tap = w.grid_index(count / together).named("tap");
  const Span filters = w.grid(y.domain.dims[1], w.target().cpu ? w.target().vector_bytes / 4 : 32);
  const DType type = sum_type(w, x, y);
  std::vector<Var> sums;
  sums.reserve(together);
  for (int tap = 0; tap < together; ++tap) sums.push_back(w.var("sum", type, {1, filters}, 0));

  // The batch and all the spatial axes but the last make the rows.
  Tiles extents = spatial_dims(w, y.domain);
  const Tile width = extents.back();
  extents.pop_back();
  extents.insert(extents.begin(), w.index(y.domain.dims[0]));
  const auto add_block = [&](const Tile& row, const Span& columns) {
    Tiles over = unflatten(row, extents);
    const Tile image = over.front();
    over.erase(over.begin());
    over.push_back(column(columns));
    const Tile gradient = cast(read(w, y, gathering(image, filters, over), 0, true), type);
    Operands products;
    for (int tap = 0; tap < together; ++tap) {
      const Tiles under =
          under_tap(conv.windows, gathering(image, filters, over), unflatten(first_tap + tap, sizes));
      products.emplace_back(cast(read(w, x, gathering(image, channel_of(conv, filters), under)), type) *
                            gradient);
    }
    const Tiles totals =
        ckw::reduce(products, 0, std::vector<Number>(together, 0), [](Tiles a, const Tiles& b) {
          std::ranges::transform(a, b, a.begin(), std::plus());
          return a;
        });
    for (int tap = 0; tap < together; ++tap) sums[tap] += totals[tap];
  };
  w.for_(0, product_of(w, extents), [&](const Tile& row) {
    w.loop(width, w.target().cpu ? 256 : 16, [&](const Span& columns) { add_block(row, columns); });
  });
  for (int tap = 0; tap < together; ++tap)
    sink_of(w, weights)(gathering(filters, 0, unflatten(first_tap + tap, sizes)), squeeze(sums[tap], 0));
}

}  // namespace ckw::ops
