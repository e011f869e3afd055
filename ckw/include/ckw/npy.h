// NumPy's .npy files.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ckw/error.h"
#include "ckw/tensor_desc.h"

namespace ckw {

/// Dense and row-major, in the host's byte order.
struct NpyArray {
  TensorDesc desc;
  std::vector<std::byte> bytes;
};

/// Reads booleans, integers and floats in either byte order and either axis order, from format versions 1
/// to 3.
[[nodiscard]] NpyArray read_npy(const std::string& path, Where where = Where::current());

/// Writes the tensor that `desc` describes in `bytes`, whatever its strides. NumPy has no bf16. A failure
/// or a kill leaves an earlier file as it was.
void write_npy(const std::string& path, const TensorDesc& desc, std::span<const std::byte> bytes,
               Where where = Where::current());

}  // namespace ckw
