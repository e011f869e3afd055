// C++ arrays as the elements of tensors.
#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>

#include "ckw/dtype.h"
#include "ckw/error.h"
#include "ckw/tensor_desc.h"

namespace ckw {

/// A C++ type that has a dtype.
template <typename T>
concept Element = std::integral<T> || std::same_as<T, float> || std::same_as<T, double>;

template <Element T>
[[nodiscard]] DType dtype_of() {
  if constexpr (std::same_as<T, bool>) {
    return boolean;
  } else if constexpr (std::floating_point<T>) {
    return std::same_as<T, float> ? f32 : f64;
  } else {
    return integer_type(sizeof(T), std::is_signed_v<T>);
  }
}

/// Copies a tensor in host memory to another with the same dims and any layout. Padding becomes zeros, and
/// other bytes between the elements are left alone. If the dtypes differ, floats round to nearest even, and a
/// value that an integer type cannot hold exactly is an error.
void copy_elements(const TensorDesc& from, std::span<const std::byte> source, const TensorDesc& to,
                   std::span<std::byte> destination, Where where = Where::current());

}  // namespace ckw
