// Convolutions in which each filter sees one channel. They have no depth to multiply along, so they are
// elementwise.
#include <numeric>

#include "ckw/ops/rows.h"
#include "ops/convolution.h"

namespace ckw::ops {
namespace {

DType sum_type(KernelWriter& w, const Input& a, const Input& b) {
  return dot(w.full(type_of(w, a), {1, 1}, 0), w.full(type_of(w, b), {1, 1}, 0)).dtype();
}

Tile multiply_add(const Tile& a, const Tile& b, const Tile& sum) {
  return is_float(sum.dtype()) ? fma(a, b, sum) : cast(a, sum.dtype()) * cast(b, sum.dtype()) + sum;
}

Operand channel_of(const Convolution& conv, const Operand& filter) {
  return conv.filters.as_constant() == 1 ? filter : filter / conv.filters;
}

}  // namespace

void depthwise_forward(KernelWriter& w, const Convolution& conv, const Input& x, const Input& weights,
                       const Output& y) {
  const Tile zero = w.constant(sum_type(w, x, weights), 0);
  slide(w, x.domain, y.domain, conv.windows, [&](const Position& at) {
    sink_of(w, y)(at, fold_taps(w, conv.windows, at, zero, [&](const Tile& sum, const Tiles& tap) {
                    Tiles under;
                    for (std::size_t axis = 0; axis < tap.size(); ++axis)
                      under.push_back(conv.windows[axis].input(at[axis + leading_axes], tap[axis]));
                    return multiply_add(read(w, x, gathering(at[0], channel_of(conv, at[1]), under)),
                                        read(w, weights, gathering(at[1], 0, tap), 0, true), sum);
                  }));
  });
}

void depthwise_backward_data(KernelWriter& w, const Convolution& conv, const Output& x, const Input& weights,
                             const Input& y) {
  const Tile zero = w.constant(sum_type(w, y, weights), 0);
  // Without a stride, the windows of the gradient are those of a convolution with the opposite padding.
  Windows mirrored;
  for (const AxisWindow& window : conv.windows) {
    if (window.stride > 1) continue;
    mirrored.push_back({.size = window.size,
                        .dilation = window.dilation,
                        .pad_before = ((window.size - 1) * window.dilation) - window.pad_before});
  }
  slide(w, y.domain, x.domain, mirrored.size() == conv.windows.size() ? mirrored : Windows(),
        [&](const Position& at) {
          sink_of(w, x)(at, fold_taps(w, conv.windows, at, zero, [&](const Tile& sum, const Tiles& tap) {
                          Tiles over;
                          for (std::size_t axis = 0; axis < tap.size(); ++axis)
                            over.push_back(conv.windows[axis].output(at[axis + leading_axes], tap[axis]));
                          return multiply_add(read(w, y, gathering(at[0], at[1], over)),
                                              read(w, weights, gathering(at[1], 0, tap), 0, true), sum);
                        }));
        });
}

void depthwise_backward_weights(KernelWriter& w, const Convolution& conv, const Input& x,
                                const Output& weights, const Input& y) {
  const Tile zero = w.constant(sum_type(w, x, y), 0);
  const Tiles sizes = spatial_dims(w, weights.domain);
  const Tiles tap = unflatten(w.grid_index(product_of(w, sizes)).named("tap"), sizes);
  std::vector<int> axes(y.domain.rank() - 1);
  std::iota(axes.begin() + 1, axes.end(), leading_axes);
  const Source products = [&](const Position& block) {
    Tiles over;
    Tiles under;
    for (std::size_t axis = 0; axis < tap.size(); ++axis) {
      over.push_back(coordinate(w, block, static_cast<int>(axis) + leading_axes));
      under.push_back(conv.windows[axis].input(over[axis], tap[axis]));
    }
    const Tile image = coordinate(w, block, 0);
    const Tile filter = coordinate(w, block, 1);
    return multiply_add(read(w, x, gathering(image, channel_of(conv, filter), under)),
                        read(w, y, gathering(image, filter, over), 0, true), zero);
  };
  const Sink out = [&](const Position& filters, const Tile& sums) {
    sink_of(w, weights)(gathering(filters[0], 0, tap), sums);
  };
  reduce(w, Reduction::sum, y.domain, axes, products, out, ReducedAxes::dropped);
}

}  // namespace ckw::ops
