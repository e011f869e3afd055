// What the forms of convolution share.
#pragma once

#include "ckw/ops/convolution.h"
#include "ckw/ops/matmul.h"
#include "ops/sliding.h"

namespace ckw::ops {

/// With fewer channels than this, the depth of the product runs across the taps too.
inline constexpr int few_channels = 16;

/// A convolution whose shapes have been checked.
struct Convolution {
  Windows windows;
  int groups;
  /// In each group.
  Tile channels;
  Tile filters;

  [[nodiscard]] bool depthwise() const { return groups > 1 && channels.as_constant() == 1; }
  /// Adds the groups to the grid, if there are several, and gives this one's number.
  [[nodiscard]] Tile declare_group(KernelWriter& w) const {
    return groups == 1 ? w.index(0) : w.grid_index(groups).named("group");
  }
};

/// `size` overrides the window's size, which is otherwise that of the weights.
[[nodiscard]] Convolution checked_convolution(KernelWriter& w, const Domain& x, const Domain& weights,
                                              const Domain& y, const ConvOptions& options,
                                              std::vector<int> size = {});

/// A group's share of a convolution over few channels.
struct ShallowBlock {
  int rows;
  int columns;
  int filters;
};
/// Unset where that form does not apply.
[[nodiscard]] std::optional<ShallowBlock> shallow_block(KernelWriter& w, const Convolution& conv,
                                                        const Input& x, const Input& weights,
                                                        const Domain& y);
void shallow_forward(KernelWriter& w, const Convolution& conv, const ShallowBlock& block, const Input& x,
                     const Input& weights, const Output& y);

void depthwise_forward(KernelWriter& w, const Convolution& conv, const Input& x, const Input& weights,
                       const Output& y);
void depthwise_backward_data(KernelWriter& w, const Convolution& conv, const Output& x, const Input& weights,
                             const Input& y);
void depthwise_backward_weights(KernelWriter& w, const Convolution& conv, const Input& x,
                                const Output& weights, const Input& y);

}  // namespace ckw::ops
