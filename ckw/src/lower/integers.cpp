// Integer arithmetic that wraps and never traps. A guard is printed only where the facts leave a need for it.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "lower/formula.h"

namespace ckw::lower {
namespace {

using kir::Expr;

int width(DType type) { return 8 * size_of(type); }
DType unsigned_form(DType type) { return integer_type(size_of(type), false); }
Expr cast(Expr x, DType type) { return x.builder->cast(x, type); }

bool never_negative(Expr x) { return bounds(x).min >= 0; }
bool positive(Expr x) { return bounds(x).min > 0; }
bool may_be(Expr x, std::int64_t value) { return bounds(x).min <= value && value <= bounds(x).max; }

/// Whether `x + y`, `x - y` or `x * y` stays within a signed type. Each has its extremes at the corners.
bool stays_in_range(Opcode opcode, Expr x, Expr y) {
  for (const std::int64_t p : {bounds(x).min, bounds(x).max}) {
    for (const std::int64_t q : {bounds(y).min, bounds(y).max}) {
      std::int64_t result = 0;
      if (opcode == Opcode::add && __builtin_add_overflow(p, q, &result)) return false;
      if (opcode == Opcode::sub && __builtin_sub_overflow(p, q, &result)) return false;
      if (opcode == Opcode::mul && __builtin_mul_overflow(p, q, &result)) return false;
      if (!Number(result).fits(x.dtype())) return false;
    }
  }
  return true;
}

Expr wrapping(Opcode opcode, Expr x, Expr y) {
  kir::Builder& b = *x.builder;
  const DType type = x.dtype();
  if (type == idx || !is_signed(type) || stays_in_range(opcode, x, y)) return b.op(opcode, {x, y});
  const DType carrier = unsigned_form(type);
  return cast(b.op(opcode, {cast(x, carrier), cast(y, carrier)}), type);
}

bool may_be_lowest(Expr x) {
  return is_signed(x.dtype()) && x.dtype() != idx && may_be(x, lowest(x.dtype()).integer());
}

Expr negate(Expr x) {
  if (is_signed(x.dtype()) && !may_be_lowest(x)) return -x;
  return wrapping(Opcode::sub, x.builder->constant(x.dtype(), 0), x);
}

Expr absolute(Expr x) {
  if (never_negative(x)) return x;
  if (x.dtype() == idx) return max(x, -x);
  return named("ckw_abs", x, [](Expr v) { return max(v, negate(v)); });
}

Expr sign(Expr x) { return min(never_negative(x) ? x : max(x, -1), 1); }

/// `y`, with 1 wherever dividing by it would trap. The remainder is then right, and so is lowest / -1.
Expr safe_divisor(Expr x, Expr y) {
  if (never_negative(y)) return positive(y) ? y : max(y, 1);
  Expr traps = eq(y, 0);
  if (may_be_lowest(x) && may_be(y, -1)) {
    const Expr is_lowest = eq(x, lowest(x.dtype()).integer());
    traps = traps | (is_lowest & eq(y, -1));
  }
  return select(traps, 1, y);
}

Expr quotient(Expr x, Expr y) {
  const Expr result = x / safe_divisor(x, y);
  return may_be(y, 0) ? select(eq(y, 0), 0, result) : result;
}

Expr remainder(Expr x, Expr y) { return x % safe_divisor(x, y); }

/// Whether the quotient was rounded toward zero from a value below zero, or with `above`, from one above it.
Expr was_truncated(Expr x, Expr y, bool above) {
  const Expr rest = remainder(x, y);
  if (never_negative(y)) return above ? rest > 0 : rest < 0;
  const Expr inexact = ne(rest, 0);
  return inexact & (above ? (rest ^ y) >= 0 : (rest ^ y) < 0);
}

/// The base-2 logarithm of a constant power of two, or -1.
int exact_log2(Expr y) {
  const std::int64_t value = y.constant().value_or(0);
  const auto bits = static_cast<std::uint64_t>(value);
  return value > 0 && std::has_single_bit(bits) ? std::countr_zero(bits) : -1;
}

Expr floor_quotient(Expr x, Expr y) {
  if (never_negative(x) && never_negative(y)) return quotient(x, y);
  if (exact_log2(y) >= 0) return x >> exact_log2(y);
  const Expr truncated = quotient(x, y);
  return truncated - cast(was_truncated(x, y, false), x.dtype());
}

Expr floor_remainder(Expr x, Expr y) {
  if (never_negative(x) && never_negative(y)) return remainder(x, y);
  if (exact_log2(y) >= 0) return x & (y - 1);
  const Expr rest = remainder(x, y);
  return rest + select(was_truncated(x, y, false), y, 0);
}

Expr ceil_quotient(Expr x, Expr y) {
  if (is_signed(x.dtype()) && never_negative(x) && positive(y) && y.constant() &&
      (x.dtype() == idx || stays_in_range(Opcode::add, x, y))) {
    return (x + (y - 1)) / y;
  }
  const Expr truncated = quotient(x, y);
  return truncated + cast(was_truncated(x, y, true), x.dtype());
}

/// A division is short enough to stand inline, where it keeps its facts, once the divisor's sign is known.
Expr division(std::string_view name, Expr (*formula)(Expr, Expr), Expr x, Expr y) {
  return never_negative(y) || y.constant() ? formula(x, y) : named(name, x, y, formula);
}

bool is_short_shift(Expr count, int bits) { return never_negative(count) && bounds(count).max < bits; }

/// A negative count is a long one.
Expr is_long_shift(Expr count) { return cast(count, unsigned_form(count.dtype())) >= width(count.dtype()); }

Expr shift_left(Expr x, Expr count) {
  const DType type = x.dtype();
  const int bits = width(type);
  if (is_short_shift(count, bits)) {
    if (never_negative(x) && bounds(x).max < highest(type).integer() >> bounds(count).max) return x << count;
    const Expr carrier = cast(x, unsigned_form(type));
    return cast(carrier << cast(count, carrier.dtype()), type);
  }
  return named("ckw_shift_left", x, count, [&](Expr v, Expr n) {
    const Expr shifted = cast(v, unsigned_form(type));
    const Expr result = cast(shifted << (cast(n, shifted.dtype()) & (bits - 1)), type);
    return select(is_long_shift(n), 0, result);
  });
}

Expr shift_right(Expr x, Expr count) {
  const int bits = width(x.dtype());
  if (is_short_shift(count, bits)) return x >> count;
  return named("ckw_shift_right", x, count, [&](Expr v, Expr n) {
    const Expr too_long = is_long_shift(n);
    return is_signed(v.dtype()) ? v >> select(too_long, bits - 1, n)
                                : select(too_long, 0, v >> (n & (bits - 1)));
  });
}

/// These depend on the width, which `idx` does not have until the kernel is printed. It counts as 64 bits.
Expr bit_arithmetic(Opcode opcode, Expr x, Expr y) {
  if (x.dtype() == idx) {
    if (opcode == Opcode::shr && is_short_shift(y, 32)) return x >> y;
    if (opcode == Opcode::shl && is_short_shift(y, 31) && y.constant()) return x << y;
    const Expr wide = cast(x, i64);
    return cast(bit_arithmetic(opcode, wide, cast(y, i64)), idx);
  }
  switch (opcode) {
    case Opcode::shl: return shift_left(x, y);
    case Opcode::shr: return shift_right(x, y);
    case Opcode::mul_hi: return x.builder->op(opcode, {x, y});
    default: return x.builder->op(opcode, {x});
  }
}

}  // namespace

Expr integer_arithmetic(kir::Builder& b, Opcode opcode, std::span<const Expr> operands) {
  const Expr x = operands.front();
  const Expr y = operands.back();
  switch (opcode) {
    case Opcode::add:
    case Opcode::sub:
    case Opcode::mul: return wrapping(opcode, x, y);
    case Opcode::neg: return negate(x);
    case Opcode::abs: return absolute(x);
    case Opcode::sign: return sign(x);
    case Opcode::div: return division("ckw_div", quotient, x, y);
    case Opcode::rem: return division("ckw_rem", remainder, x, y);
    case Opcode::floor_div: return division("ckw_floor_div", floor_quotient, x, y);
    case Opcode::floor_mod: return division("ckw_floor_mod", floor_remainder, x, y);
    case Opcode::ceil_div: return division("ckw_ceil_div", ceil_quotient, x, y);
    case Opcode::shl:
    case Opcode::shr:
    case Opcode::mul_hi:
    case Opcode::popcount:
    case Opcode::clz: return bit_arithmetic(opcode, x, y);
    default: return b.op(opcode, operands);
  }
}

}  // namespace ckw::lower
