// Element types of tensors and tiles.
#pragma once

#include <cstdint>
#include <string_view>

#include "ckw/error.h"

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
  /// Two a byte, the low nibble first. A tensor of them has inner blocks: by default, 2 along its last axis.
  i4,
  u4,
  u24,  ///< Three bytes, the lowest first, at any address.
  i128,
  u128,
  f8e4m3,  ///< Up to 448, with no infinity.
  f8e5m2,  ///< Up to 57344.
  /// The type of components and positions: on a GPU i32 if every offset of the launch fits; else i64.
  /// Tensors cannot hold it, and arithmetic on it must not overflow.
  idx,
};
using enum DType;

[[nodiscard]] std::string_view to_string(DType type);

/// Bytes an element, rounded up. `idx` counts as 8, its widest form.
[[nodiscard]] int size_of(DType type);
[[nodiscard]] int bit_size(DType type);

[[nodiscard]] bool is_float(DType type);
/// Signed and unsigned integers and `idx`; not `boolean`.
[[nodiscard]] bool is_integer(DType type);
/// Signed integers and `idx`; not floats.
[[nodiscard]] bool is_signed(DType type);

/// The type in which arithmetic on `type` is done: f32 for the narrow floats, i8, u8 and u32 for i4, u4 and
/// u24, else `type`.
[[nodiscard]] DType compute_type(DType type);

/// The integer type of this size and signedness.
[[nodiscard]] DType integer_type(int bytes, bool with_sign);

/// The type that TI's MMALIB gives this code, from 0 to 13.
[[nodiscard]] DType dtype_from_mmalib(int code, Where where = Where::current());

/// How a cast treats a value that the new type cannot hold exactly.
enum class Rounding : std::uint8_t {
  standard,  ///< Toward zero from a float to an integer; otherwise to nearest even.
  nearest_even,
  toward_zero,
  up,
  down,
};

}  // namespace ckw
