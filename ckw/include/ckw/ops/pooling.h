// Pooling over the spatial axes of [batch, channels, ...]. Each operator declares the grid.
#pragma once

#include <cstdint>

#include "ckw/ops/windows.h"

namespace ckw::ops {

enum class Pooling : std::uint8_t {
  max,
  average,               ///< Of the elements inside the input.
  average_with_padding,  ///< The padding counts as zeros.
  l2,
};

void pool(KernelWriter& w, Pooling kind, const Input& x, const Output& y, const std::vector<int>& size,
          const WindowOptions& options = {});
/// The spatial axes of y have size 1.
void global_pool(KernelWriter& w, Pooling kind, const Input& x, const Output& y);

}  // namespace ckw::ops
