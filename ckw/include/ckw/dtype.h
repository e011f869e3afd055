// Element types of tensors and tiles.
#pragma once

#include <cstdint>
#include <string_view>

namespace ckw {

enum class DType : std::uint8_t {
  boolean,  ///< One byte in memory, holding 0 or 1.
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,
  /// The type of components and positions: on a GPU i32 if every offset of the launch fits; else i64.
  /// Tensors cannot hold it, and arithmetic on it must not overflow.
  idx,
};
using enum DType;

[[nodiscard]] std::string_view to_string(DType type);

/// Bytes an element. `idx` counts as 8, its widest form.
[[nodiscard]] int size_of(DType type);

[[nodiscard]] bool is_float(DType type);
/// Signed and unsigned integers and `idx`; not `boolean`.
[[nodiscard]] bool is_integer(DType type);
/// Signed integers and `idx`; not floats.
[[nodiscard]] bool is_signed(DType type);

/// The type in which arithmetic on `type` is done: f32 for the narrow floats, else `type`.
[[nodiscard]] DType compute_type(DType type);

/// The integer type of this size and signedness.
[[nodiscard]] DType integer_type(int bytes, bool with_sign);

/// How a cast treats a value that the new type cannot hold exactly.
enum class Rounding : std::uint8_t {
  standard,  ///< Toward zero from a float to an integer; otherwise to nearest even.
  nearest_even,
  toward_zero,
  up,
  down,
};

}  // namespace ckw
