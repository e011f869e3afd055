// Reading a tensor between its elements.
#pragma once

#include <cstdint>

#include "ckw/writer.h"

namespace ckw::ops {

/// Elements lie at whole coordinates.
enum class Interpolation : std::uint8_t {
  nearest,  ///< The element at floor(x + 0.5).
  linear,   ///< Two elements on each axis.
  cubic,    ///< Four elements on each axis.
  /// The mean over [x * scale, (x + 1) * scale), where element i covers [i, i + 1). The axis's end cuts it
  /// short.
  area,
};

struct SampleOptions {
  Interpolation interpolation = Interpolation::linear;
  /// Each element is read through these.
  Borders border = Border::replicate;
  Operand fill = 0;
  /// The cubic's slope at a distance of 1. -0.5 is Catmull-Rom; OpenCV has -0.75.
  double cubic_slope = -0.5;
  /// For `area`: a positive scalar for each interpolated axis.
  Operands scales{};
};

/// As `gather`, but interpolates along each axis whose entry in `position` is a float. The result is f32, or
/// f64 if the tensor or a coordinate is.
Tile sample(KernelWriter& w, const Tensor& tensor, const Operands& position,
            const SampleOptions& options = {}, Where where = Where::current());

}  // namespace ckw::ops
