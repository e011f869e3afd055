// Prints Kernel IR as OpenCL C or CUDA.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "ir/kernel_ir.h"

namespace ckw {

/// `heading` becomes the comment above the kernel, and `idx` is printed as `index_type`, i32 or i64.
[[nodiscard]] std::string print(const kir::Module& module, std::string_view heading, DType index_type);
/// With i32 and with i64, in less time than two calls of `print`.
[[nodiscard]] std::pair<std::string, std::string> print_both(const kir::Module& module,
                                                             std::string_view heading);

}  // namespace ckw
