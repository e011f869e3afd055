// OpenCV's results, for arrays of [rows, columns] or [rows, columns, channels].
#pragma once

#include "ckw/border.h"
#include "ckw/ops/sampling.h"
#include "support/array.h"

namespace ckw::test::opencv {

/// With `margin` more elements on each side.
[[nodiscard]] Array bordered(const Array& image, int margin, Border border, double fill);

/// OpenCV rounds the coordinates to multiples of 1/32, and for `nearest` rounds halves to even.
[[nodiscard]] Array remapped(const Array& image, const Array& ys, const Array& xs,
                             ops::Interpolation interpolation, Border border, double fill);

[[nodiscard]] Array resized(const Array& image, int height, int width, ops::Interpolation interpolation);
[[nodiscard]] Array cropped(const Array& image, int top, int left, int height, int width);
/// As f32.
[[nodiscard]] Array normalised(const Array& image, const Array& mean, const Array& deviation);
[[nodiscard]] Array bgr_to_rgb(const Array& image);
/// As [channels, rows, columns].
[[nodiscard]] Array planes(const Array& image);

}  // namespace ckw::test::opencv
