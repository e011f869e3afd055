// What the files behind arithmetic.h share: ways to write a formula, and each other's entry points.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "ir/builder.h"

namespace ckw::lower {

/// The value of an expression that is the same constant in every lane.
[[nodiscard]] std::optional<Number> known_value(kir::Expr value);

/// Prints `formula` once, as a function of this name, and calls it. Constants fold instead.
/// The formula sees no facts of its arguments, and the name must tell it from all others on these types.
kir::Expr named(std::string_view name, kir::Expr x, const std::function<kir::Expr(kir::Expr)>& formula);
kir::Expr named(std::string_view name, kir::Expr x, kir::Expr y,
                const std::function<kir::Expr(kir::Expr, kir::Expr)>& formula);

/// These apply a formula, or a helper, that takes scalars to each lane of `arguments`.
kir::Expr per_lane(std::span<const kir::Expr> arguments,
                   const std::function<kir::Expr(std::span<const kir::Expr>)>& formula);
kir::Expr call_per_lane(const kir::Helper& helper, DType result, std::span<const kir::Expr> arguments);

/// The bits of a float as an unsigned integer.
kir::Expr bits_of(kir::Expr x);
kir::Expr fabs(kir::Expr x);
kir::Expr fma(const kir::Term& x, const kir::Term& y, const kir::Term& z);
/// One instruction on x86, where the `isnan` of some OpenCL drivers takes three.
kir::Expr is_nan(kir::Expr x);
/// These keep a NaN in `x`, and are one instruction on x86. The bound is not NaN.
kir::Expr at_least(kir::Expr x, const kir::Term& bound);
kir::Expr at_most(kir::Expr x, const kir::Term& bound);

/// Adding this to a float of under half its size leaves the nearest integer in the low bits of the sum.
constexpr float integer_shifter = 0x1.8p23F;

/// The least and the greatest value that an integer can have. A `u64` may exceed an unbounded maximum.
[[nodiscard]] Facts bounds(kir::Expr integer);

kir::Expr integer_arithmetic(kir::Builder& b, Opcode opcode, std::span<const kir::Expr> operands);
kir::Expr float_arithmetic(kir::Builder& b, Opcode opcode, std::span<const kir::Expr> operands);
/// ckw's own version of an f32 function, for CPUs. Empty where the driver's is used.
kir::Expr cpu_maths(Opcode opcode, std::span<const kir::Expr> operands);

/// From f16 or bf16 to f32, and back to the nearest even.
kir::Expr widen_half(kir::Expr value);
kir::Expr narrow_to_half(kir::Expr value, DType to);

}  // namespace ckw::lower
