// What convolutions and pooling share: checked windows and padded reads.
#pragma once

#include <string_view>

#include "ckw/ops/windows.h"

namespace ckw::ops {

/// The axes before the spatial ones.
inline constexpr int leading_axes = 2;

using Windows = std::vector<AxisWindow>;

/// Checks the options for an input of this rank.
[[nodiscard]] Windows checked_windows(std::string_view name, int rank, const std::vector<int>& size,
                                      const WindowOptions& options, Where where);
/// Checks the options, and that windows of this size over `x` give the spatial axes and the batch of `y`.
[[nodiscard]] Windows checked_windows(KernelWriter& w, std::string_view name, const Domain& x,
                                      const Domain& y, const std::vector<int>& size,
                                      const WindowOptions& options);

[[nodiscard]] Tiles spatial_dims(KernelWriter& w, const Domain& domain);
[[nodiscard]] Tile product_of(KernelWriter& w, const Tiles& factors);
/// A position of entries that are broadcast together.
[[nodiscard]] Position gathering(const Operand& first, const Operand& second, const Tiles& spatial);

[[nodiscard]] DType type_of(KernelWriter& w, const Input& input);
/// Gives `fill` outside the domain. With `inside`, the caller knows that no position is.
[[nodiscard]] Tile read(KernelWriter& w, const Input& input, const Position& at, Number fill = 0,
                        bool inside = false);
[[nodiscard]] Source source_of(KernelWriter& w, const Input& input);
[[nodiscard]] Sink sink_of(KernelWriter& w, const Output& output, bool inside = false);

}  // namespace ckw::ops
