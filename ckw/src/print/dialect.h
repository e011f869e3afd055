// The spellings in which OpenCL C and CUDA differ.
#pragma once

#include <array>
#include <string_view>

#include "ir/builder.h"

namespace ckw::printing {

struct Dialect {
  /// By DType, without `idx`.
  std::array<std::string_view, 13> types;
  /// By Space: what goes before the type that a pointer points to.
  std::array<std::string_view, 4> spaces;
  /// By Atomic, for 32 and for 64 bits.
  std::array<std::string_view, 8> atomics;
  std::array<std::string_view, 8> long_atomics;
  std::string_view long_suffix;
  /// Makes a maths function take floats.
  std::string_view float_suffix;
  std::string_view restrict_keyword;
  std::string_view function_prefix;
  std::string_view table_prefix;
  std::string_view thread_id;
  std::string_view group_id;
  std::string_view group_count;
  std::string_view barrier;
  std::string_view global_barrier;
  /// Up to the value.
  std::string_view shuffle;
  std::string_view shuffle_xor;

  [[nodiscard]] std::string_view type(DType dtype) const { return types[static_cast<std::size_t>(dtype)]; }
  [[nodiscard]] std::string_view space(kir::Space space) const {
    return spaces[static_cast<std::size_t>(space)];
  }
  [[nodiscard]] std::string_view atomic(kir::Atomic kind, DType dtype) const {
    return (size_of(dtype) == 8 ? long_atomics : atomics)[static_cast<std::size_t>(kind)];
  }
};

[[nodiscard]] const Dialect& dialect_of(Language language);

}  // namespace ckw::printing
