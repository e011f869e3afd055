// The parts of a C launcher that are written for each folder. The folder `launcher` has the fixed ones.
#pragma once

#include <string>

#include "offline/c_text.h"
#include "offline/contents.h"

namespace ckw::offline {

/// A function `ckw_launch_N` for each kernel, which checks its values and queues it, and the tables for that.
[[nodiscard]] std::string c_kernels(const Contents& contents);

/// A `ckw_value` for a scalar parameter, from a C expression of a type that converts to the parameter's.
[[nodiscard]] std::string c_scalar(DType dtype, std::string_view value);

/// What the header declares and the source defines.
struct Interface {
  std::string header;
  std::string source;
};

/// `blanks` fills the fixed texts.
[[nodiscard]] Interface c_kernel_interface(const Contents& contents, const Blanks& blanks);
[[nodiscard]] Interface c_graph_interface(const Contents& contents, Blanks blanks);

}  // namespace ckw::offline
