// Convolution over one to three spatial axes, as an implicit matrix product with no im2col buffer.
//
// Whatever their layouts, x is [batch, channels, ...], the weights are [filters, channels / groups, ...] with
// a constant window, and y is [batch, filters, ...]. Channels last, and `packed_weights`, are fastest.
// Integers accumulate in i32. Each operator declares the grid.
#pragma once

#include "ckw/ops/matmul.h"
#include "ckw/ops/windows.h"

namespace ckw::ops {

struct ConvOptions {
  WindowOptions window{};
  int groups = 1;
  DotOptions dot{};
  /// As in `MatmulOptions`, for the implicit product. A depthwise convolution has none, and ignores them. A
  /// CPU's form for few channels gives way to `tiling`, but does not ask `choose`.
  std::optional<MatmulTiling> tiling{};
  Chooser choose{};
};

void convolution(KernelWriter& w, const Input& x, const Input& weights, const Output& y,
                 const ConvOptions& options = {});
/// The gradient of x, from that of y. It is also the transposed convolution of `y`.
void convolution_backward_data(KernelWriter& w, const Output& x, const Input& weights, const Input& y,
                               const ConvOptions& options = {});
void convolution_backward_weights(KernelWriter& w, const Input& x, const Output& weights, const Input& y,
                                  const ConvOptions& options = {});

// Winograd's method takes a 3 x 3 window with no stride, dilation or groups. For 36 multiplications, it does
// 16 with patches of 4 x 4, or 9 with patches of 6 x 6. The larger patches have about three times the
// rounding error of the smaller.

/// Whether it applies and is the faster way on this target.
[[nodiscard]] bool prefers_winograd(const Target& target, const TensorSpec& x, const TensorSpec& weights,
                                    const ConvOptions& options = {});
/// The side of the patches that suit this x best: 4 or 6.
[[nodiscard]] int winograd_size(const TensorSpec& x);
/// Fills [filters, channels, size, size], best laid out by `packed_weights`.
void winograd_weights(KernelWriter& w, const Input& weights, const Output& transformed);
void winograd_convolution(KernelWriter& w, const Input& x, const Input& transformed, const Output& y,
                          const ConvOptions& options = {});

}  // namespace ckw::ops
