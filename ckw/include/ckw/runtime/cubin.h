// Compiling a CUDA kernel with NVRTC alone: no driver and no GPU.
#pragma once

#include <string>
#include <vector>

#include "ckw/error.h"
#include "ckw/kernel.h"

namespace ckw {

struct Cubin {
  std::vector<char> image;
  /// The compiler's warnings, and the registers, stack and spills that `ptxas -v` reports.
  std::string log;
};

struct CubinOptions {
  /// Compile the form with 64-bit indices.
  bool wide = false;
  /// The NVRTC library to load. Empty means the system's own.
  std::string nvrtc{};
};

/// For the architecture of `kernel.target`.
[[nodiscard]] Cubin compile_cubin(const Kernel& kernel, const CubinOptions& options = {},
                                  Where where = Where::current());

}  // namespace ckw
