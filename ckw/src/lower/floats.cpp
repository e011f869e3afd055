// Float arithmetic that C lacks, means otherwise, or that OpenCL drivers for CPUs do slowly.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <utility>

#include "lower/formula.h"

namespace ckw::lower {
namespace {

using kir::Expr;

Expr copy_sign(Expr magnitude, Expr sign) { return sign.builder->op(Opcode::copysign, {magnitude, sign}); }

bool is_known_number(Expr x) {
  const auto value = known_value(x);
  return value && !std::isnan(value->real());
}

Expr ptx_extreme(std::string_view which, Expr x, Expr y) {
  const kir::Helper helper{
      .name = fmt::format("ckw_{}_nan", which),
      .text = fmt::format(R"(static __device__ __forceinline__ float ckw_{0}_nan(float a, float b) {{
  float result;
  asm("{0}.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
}}
)",
                          which)};
  return call_per_lane(helper, f32, std::array{x, y});
}

/// `min` or `max`, NaN if either is.
Expr extreme(Opcode opcode, Expr x, Expr y) {
  kir::Builder& b = *x.builder;
  const bool is_max = opcode == Opcode::max;
  const auto bound = is_max ? at_least : at_most;
  if (is_known_number(x)) std::swap(x, y);
  if (b.target().sm >= 80 && x.dtype() == f32 && !known_value(x))
    return ptx_extreme(is_max ? "max" : "min", x, y);
  if (is_known_number(y)) return bound(x, y);
  return named(is_max ? "ckw_max" : "ckw_min", x, y, [&](Expr p, Expr q) {
    // All ones are a NaN, so on x86 this is a max and an or with the mask. Choosing `q` instead takes four
    // instructions. The test is on the right operand, off the critical path of `max(running, next)`.
    const Expr bits = bits_of(bound(p, q));
    const Expr all_ones = b.constant(bits.dtype(), highest(bits.dtype()));
    return b.bit_cast(select(is_nan(q), all_ones, bits), p.dtype());
  });
}

Expr float_sign(Expr x) {
  const Expr below = select(x < 0, -1, x);
  return select(x > 0, 1, below);
}

/// Whether C's remainder has the wrong sign for a floored division.
Expr overshoots(Expr rest, Expr y) {
  const Expr inexact = ne(rest, 0);
  const Expr negative = rest < 0;
  return inexact & (negative ^ (y < 0));
}

Expr float_floor_remainder(Expr x, Expr y) {
  const Expr rest = x % y;
  const Expr moved = rest + y;
  const Expr kept = copy_sign(rest, y);
  return select(overshoots(rest, y), moved, kept);
}

/// `floor(x / y)` would be wrong where the quotient rounds up to a whole number, as 1 / 0.1 does.
Expr float_floor_quotient(Expr x, Expr y) {
  kir::Builder& b = *x.builder;
  const Expr plain = x / y;
  const Expr rest = x % y;
  const Expr truncated = (x - rest) / y;
  const Expr nearly_whole = truncated - b.cast(overshoots(rest, y), x.dtype());
  const Expr whole = float_arithmetic(b, Opcode::rint, std::array{nearly_whole});
  // A large quotient can be off by a half, which NumPy takes down.
  const Expr floored = copy_sign(whole - b.cast(eq(whole - nearly_whole, 0.5), x.dtype()), plain);
  return select(eq(y, 0), plain, floored);
}

/// The nearest integer to a value that is not negative. Floats from `limit` up are whole already.
Expr nearest_whole(Expr magnitude) {
  const double limit = magnitude.dtype() == f32 ? 0x1p23 : 0x1p52;
  const Expr shifter = select(magnitude < limit, magnitude.builder->constant(magnitude.dtype(), limit), 0);
  return (magnitude + shifter) - shifter;
}

Expr one_if(Expr condition, DType type) { return select(condition, condition.builder->constant(type, 1), 0); }

/// PoCL 3.1 spends 14 to 27 instructions on each of these; the formulas take 6 to 12.
Expr round_on_cpu(Opcode opcode, Expr x) {
  const DType type = x.dtype();
  const Expr magnitude = fabs(x);
  const Expr nearest = nearest_whole(magnitude);
  const Expr rounded = copy_sign(nearest, x);
  switch (opcode) {
    case Opcode::floor: return rounded - one_if(rounded > x, type);
    case Opcode::ceil: return copy_sign(rounded + one_if(rounded < x, type), x);
    case Opcode::trunc: return copy_sign(nearest - one_if(nearest > magnitude, type), x);
    case Opcode::round: return copy_sign(nearest + one_if(eq(magnitude - nearest, 0.5), type), x);
    default: return rounded;
  }
}

}  // namespace

Expr float_arithmetic(kir::Builder& b, Opcode opcode, std::span<const Expr> operands) {
  const Expr x = operands.front();
  const Expr y = operands.back();
  switch (opcode) {
    case Opcode::min:
    case Opcode::max: return extreme(opcode, x, y);
    case Opcode::sign: return named("ckw_sign", x, float_sign);
    case Opcode::floor_div: return named("ckw_floor_div", x, y, float_floor_quotient);
    case Opcode::floor_mod: return named("ckw_floor_mod", x, y, float_floor_remainder);
    case Opcode::isnan: return is_nan(x);
    case Opcode::floor:
    case Opcode::ceil:
    case Opcode::trunc:
    case Opcode::rint:
    case Opcode::round:
      if (!b.target().cpu) break;
      return named(fmt::format("ckw_{}", op_info(opcode).name), x,
                   [&](Expr v) { return round_on_cpu(opcode, v); });
    default: break;
  }
  if (b.target().cpu && x.dtype() == f32) {
    if (const Expr own = cpu_maths(opcode, operands)) return own;
  }
  if (opcode == Opcode::sin || opcode == Opcode::cos || opcode == Opcode::tan) {
    // PoCL 3.1 gets the small lanes of a vector wrong if another lane is large.
    return per_lane(operands, [&](std::span<const Expr> lane) { return b.op(opcode, lane); });
  }
  return b.op(opcode, operands);
}

}  // namespace ckw::lower
