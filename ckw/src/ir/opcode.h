// The elementwise operations, shared by Tile IR and Kernel IR, and the one table that describes them.
#pragma once

#include <cstdint>
#include <string_view>

namespace ckw {

// clang-format off
enum class Opcode : std::uint8_t {
  // Integers and floats. On floats `rem` is fmod; `min` and `max` keep NaN.
  add, sub, mul, div, rem, floor_div, floor_mod, neg, abs, sign, min, max,
  // Integers.
  ceil_div, mul_hi, shl, shr, popcount, clz,
  // Integers and booleans.
  bit_and, bit_or, bit_xor, bit_not,
  // Any type, to boolean.
  eq, ne, lt, le, gt, ge,
  // Floats, to boolean.
  isnan, isinf, isfinite, signbit,
  // Floats. `rint` rounds halves to even, `round` away from zero.
  fma, fmin, fmax, copysign, floor, ceil, trunc, rint, round, sqrt, rsqrt, cbrt, hypot, pow,
  exp, exp2, expm1, log, log2, log10, log1p, sin, cos, tan, asin, acos, atan, atan2,
  sinh, cosh, tanh, asinh, acosh, atanh, erf, erfc, lgamma, tgamma,
  // Only in Tile IR.
  exp2_flushed,
  // A boolean, then two values of any one type.
  select,
};
// clang-format on

/// The operand types that an operation takes.
enum class Domain : std::uint8_t {
  numbers,
  integers,
  bits,  ///< Integers and booleans.
  floats,
  all,
};

struct OpInfo {
  /// As the user writes it: "+" or "exp".
  std::string_view name;
  int arity;
  Domain domain;
  bool gives_boolean;
  /// Roughly the instructions an element. Values that cost more than a few are not computed twice.
  int cost;
  /// The function of doubles in OpenCL C and CUDA; empty for an operator, and for what they do not both have.
  std::string_view function;
};

[[nodiscard]] const OpInfo& op_info(Opcode opcode);

}  // namespace ckw
