// Index maps: from a sliding window's own axes to positions in tensors. A position that a map sends outside
// its tensor is masked by the access, so no mask needs writing.
#pragma once

#include <optional>
#include <vector>

#include "ckw/ops/domain.h"

namespace ckw::ops {

/// A window along one axis. A dilation of 1 is dense. Padding may be negative.
struct AxisWindow {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;
  int pad_after = 0;

  /// How many windows fit, which may be none.
  [[nodiscard]] Tile output_size(const Tile& input_size) const;
  /// The input position that a tap of a window reads.
  [[nodiscard]] Tile input(const Operand& output, const Operand& tap) const;
  /// The window whose tap reads this input position, or a negative number if there is none.
  [[nodiscard]] Tile output(const Operand& input, const Operand& tap) const;
};

/// Each list has an entry for each spatial axis, or is empty for ones, or for no padding.
struct WindowOptions {
  std::vector<int> strides{};
  std::vector<int> dilations{};
  std::vector<int> pad_before{};
  std::vector<int> pad_after{};
};

/// A row-major position among `extents`, as a coordinate along each.
[[nodiscard]] Tiles unflatten(const Tile& flat, const Tiles& extents);

/// An operand: a tensor, or a shape with a callback. The callback may be asked for positions outside the
/// shape; what it gives there is not used.
struct Input {
  Input(const Tensor& stored, Where where = Where::current()) : domain(stored, where), tensor(stored) {}
  Input(Domain shape, Source callback) : domain(std::move(shape)), source(std::move(callback)) {}

  Domain domain;
  std::optional<Tensor> tensor{};
  Source source{};
};

/// A result: a tensor, or a shape with a callback. The callback may be given positions outside the shape,
/// which a plain `store` passes over.
struct Output {
  Output(const Tensor& stored, Where where = Where::current()) : domain(stored, where), tensor(stored) {}
  Output(Domain shape, Sink callback) : domain(std::move(shape)), sink(std::move(callback)) {}

  Domain domain;
  std::optional<Tensor> tensor{};
  Sink sink{};
  /// If set, it takes the blocks that are known to lie within the shape, and so need no mask.
  Sink inside{};
};

}  // namespace ckw::ops
