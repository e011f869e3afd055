// Reads quantised weights with their scales and zero points.
#pragma once

#include <optional>
#include <string_view>

#include "ckw/ops/quantized.h"

namespace ckw::ops {

/// Positions are `depth` and `columns`, and tiles have the order of the tensors' own axes.
class Weights {
 public:
  /// Checks the types and shapes. `operation` is for errors.
  Weights(KernelWriter& w, std::string_view operation, QuantizedWeights tensors, bool transposed,
          Where where);

  [[nodiscard]] const QuantizedWeights& tensors() const { return tensors_; }
  [[nodiscard]] bool transposed() const { return transposed_; }
  [[nodiscard]] bool scaled_by_group() const { return tensors_.scales.rank() == 2; }

  /// The entries of `tensors().scales` or `zero_points` for some groups, shaped to broadcast over them.
  [[nodiscard]] Tile parameter(const Tensor& tensor, const Operand& groups, const Operand& columns) const;
  /// The values less their zero points, and if `scaled` times their scales. It has a copy of this object.
  [[nodiscard]] Input factor(bool scaled, DType dtype) const;

 private:
  void check_parameter(std::string_view name, const Tensor& tensor) const;
  [[nodiscard]] Tile read(const Position& at, bool scaled) const;

  KernelWriter& w_;
  std::string_view operation_;
  QuantizedWeights tensors_;
  bool transposed_;
  int depth_axis_;
  Where where_;
};

}  // namespace ckw::ops
