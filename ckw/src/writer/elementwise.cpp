#include "ckw/elementwise.h"

#include <array>
#include <optional>

#include "writer/call.h"

namespace ckw {
namespace {

using detail::Call;
using tir::Id;
using OperandList = std::span<const Operand* const>;

/// The type that holds all the operands. Literals count only as far as they must.
DType joint_type(Call& call, OperandList operands) {
  std::optional<DType> tiles;
  std::optional<DType> literals;
  for (const Operand* operand : operands) {
    std::optional<DType>& joint = operand->literal ? literals : tiles;
    const DType type =
        operand->literal ? detail::literal_type(*operand->literal) : call.dtype(call.value(*operand));
    joint = joint ? detail::common_type(call, *joint, type) : type;
  }
  if (!tiles || !literals) return tiles.value_or(literals.value_or(f32));
  if (is_float(*tiles)) return compute_type(*tiles);
  return *tiles == boolean || is_float(*literals) ? *literals : *tiles;
}

DType operand_type(Call& call, Opcode opcode, OperandList operands) {
  const DType type = compute_type(joint_type(call, operands));
  const Domain domain = op_info(opcode).domain;
  if (domain == Domain::floats) return is_float(type) ? type : f32;
  if (is_float(type) && (domain == Domain::integers || domain == Domain::bits)) {
    const Operand& culprit = **std::ranges::find_if(
        operands, [&](const Operand* operand) { return is_float(call.dtype(call.value(*operand))); });
    call.fail("it takes integers, not {}. Use cast or bit_cast.", call.describe(call.value(culprit)));
  }
  const bool takes_booleans =
      domain == Domain::bits || domain == Domain::all || opcode == Opcode::min || opcode == Opcode::max;
  return type == boolean && !takes_booleans ? i32 : type;
}

/// `type` is the operands' type, or unset to derive it.
Tile apply(Opcode opcode, OperandList operands, std::optional<DType> type = {}) {
  Call call(op_info(opcode).name, operands);
  if (!type) type = operand_type(call, opcode, operands);
  std::vector<Id> values;
  values.reserve(operands.size());
  for (const Operand* operand : operands) values.push_back(call.value(*operand, *type));
  return call.tile(call.map(opcode, std::move(values)));
}

Tile apply(Opcode opcode, const Operand& x) { return apply(opcode, std::array{&x}); }
Tile apply(Opcode opcode, const Operand& a, const Operand& b) { return apply(opcode, std::array{&a, &b}); }

}  // namespace

Tile operator+(const Operand& a, const Operand& b) { return apply(Opcode::add, a, b); }
Tile operator-(const Operand& a, const Operand& b) { return apply(Opcode::sub, a, b); }
Tile operator*(const Operand& a, const Operand& b) { return apply(Opcode::mul, a, b); }
Tile operator/(const Operand& a, const Operand& b) { return apply(Opcode::div, a, b); }
Tile operator%(const Operand& a, const Operand& b) { return apply(Opcode::rem, a, b); }
Tile operator&(const Operand& a, const Operand& b) { return apply(Opcode::bit_and, a, b); }
Tile operator|(const Operand& a, const Operand& b) { return apply(Opcode::bit_or, a, b); }
Tile operator^(const Operand& a, const Operand& b) { return apply(Opcode::bit_xor, a, b); }
Tile operator<<(const Operand& a, const Operand& b) { return apply(Opcode::shl, a, b); }
Tile operator>>(const Operand& a, const Operand& b) { return apply(Opcode::shr, a, b); }
Tile operator==(const Operand& a, const Operand& b) { return apply(Opcode::eq, a, b); }
Tile operator!=(const Operand& a, const Operand& b) { return apply(Opcode::ne, a, b); }
Tile operator<(const Operand& a, const Operand& b) { return apply(Opcode::lt, a, b); }
Tile operator<=(const Operand& a, const Operand& b) { return apply(Opcode::le, a, b); }
Tile operator>(const Operand& a, const Operand& b) { return apply(Opcode::gt, a, b); }
Tile operator>=(const Operand& a, const Operand& b) { return apply(Opcode::ge, a, b); }
Tile floor_div(const Operand& a, const Operand& b) { return apply(Opcode::floor_div, a, b); }
Tile floor_mod(const Operand& a, const Operand& b) { return apply(Opcode::floor_mod, a, b); }
Tile ceil_div(const Operand& a, const Operand& b) { return apply(Opcode::ceil_div, a, b); }
Tile mul_hi(const Operand& a, const Operand& b) { return apply(Opcode::mul_hi, a, b); }
Tile min(const Operand& a, const Operand& b) { return apply(Opcode::min, a, b); }
Tile max(const Operand& a, const Operand& b) { return apply(Opcode::max, a, b); }
Tile fmin(const Operand& a, const Operand& b) { return apply(Opcode::fmin, a, b); }
Tile fmax(const Operand& a, const Operand& b) { return apply(Opcode::fmax, a, b); }
Tile copysign(const Operand& a, const Operand& b) { return apply(Opcode::copysign, a, b); }
Tile hypot(const Operand& a, const Operand& b) { return apply(Opcode::hypot, a, b); }
Tile pow(const Operand& a, const Operand& b) { return apply(Opcode::pow, a, b); }
Tile atan2(const Operand& a, const Operand& b) { return apply(Opcode::atan2, a, b); }

Tile operator-(const Operand& x) { return apply(Opcode::neg, x); }
Tile operator~(const Operand& x) { return apply(Opcode::bit_not, x); }
Tile abs(const Operand& x) { return apply(Opcode::abs, x); }
Tile sign(const Operand& x) { return apply(Opcode::sign, x); }
Tile popcount(const Operand& x) { return apply(Opcode::popcount, x); }
Tile clz(const Operand& x) { return apply(Opcode::clz, x); }
Tile isnan(const Operand& x) { return apply(Opcode::isnan, x); }
Tile isinf(const Operand& x) { return apply(Opcode::isinf, x); }
Tile isfinite(const Operand& x) { return apply(Opcode::isfinite, x); }
Tile signbit(const Operand& x) { return apply(Opcode::signbit, x); }
Tile floor(const Operand& x) { return apply(Opcode::floor, x); }
Tile ceil(const Operand& x) { return apply(Opcode::ceil, x); }
Tile trunc(const Operand& x) { return apply(Opcode::trunc, x); }
Tile rint(const Operand& x) { return apply(Opcode::rint, x); }
Tile round(const Operand& x) { return apply(Opcode::round, x); }
Tile sqrt(const Operand& x) { return apply(Opcode::sqrt, x); }
Tile rsqrt(const Operand& x) { return apply(Opcode::rsqrt, x); }
Tile cbrt(const Operand& x) { return apply(Opcode::cbrt, x); }
Tile exp(const Operand& x) { return apply(Opcode::exp, x); }
Tile exp2(const Operand& x) { return apply(Opcode::exp2, x); }
Tile expm1(const Operand& x) { return apply(Opcode::expm1, x); }
Tile log(const Operand& x) { return apply(Opcode::log, x); }
Tile log2(const Operand& x) { return apply(Opcode::log2, x); }
Tile log10(const Operand& x) { return apply(Opcode::log10, x); }
Tile log1p(const Operand& x) { return apply(Opcode::log1p, x); }
Tile sin(const Operand& x) { return apply(Opcode::sin, x); }
Tile cos(const Operand& x) { return apply(Opcode::cos, x); }
Tile tan(const Operand& x) { return apply(Opcode::tan, x); }
Tile asin(const Operand& x) { return apply(Opcode::asin, x); }
Tile acos(const Operand& x) { return apply(Opcode::acos, x); }
Tile atan(const Operand& x) { return apply(Opcode::atan, x); }
Tile sinh(const Operand& x) { return apply(Opcode::sinh, x); }
Tile cosh(const Operand& x) { return apply(Opcode::cosh, x); }
Tile tanh(const Operand& x) { return apply(Opcode::tanh, x); }
Tile asinh(const Operand& x) { return apply(Opcode::asinh, x); }
Tile acosh(const Operand& x) { return apply(Opcode::acosh, x); }
Tile atanh(const Operand& x) { return apply(Opcode::atanh, x); }
Tile erf(const Operand& x) { return apply(Opcode::erf, x); }
Tile erfc(const Operand& x) { return apply(Opcode::erfc, x); }
Tile lgamma(const Operand& x) { return apply(Opcode::lgamma, x); }
Tile tgamma(const Operand& x) { return apply(Opcode::tgamma, x); }

Tile operator&&(const Operand& a, const Operand& b) {
  return apply(Opcode::bit_and, std::array{&a, &b}, boolean);
}
Tile operator||(const Operand& a, const Operand& b) {
  return apply(Opcode::bit_or, std::array{&a, &b}, boolean);
}
Tile operator!(const Operand& x) { return apply(Opcode::bit_not, std::array{&x}, boolean); }

Tile fma(const Operand& a, const Operand& b, const Operand& c) {
  return apply(Opcode::fma, std::array{&a, &b, &c});
}

Tile clamp(const Operand& x, const Operand& low, const Operand& high) {
  const std::array operands{&x, &low, &high};
  Call call("clamp", operands);
  const DType type = operand_type(call, Opcode::max, operands);
  const Id raised = call.map(Opcode::max, {call.value(x, type), call.value(low, type)});
  return call.tile(call.map(Opcode::min, {raised, call.value(high, type)}));
}

Tile select(const Operand& condition, const Operand& a, const Operand& b) {
  Call call("select", std::array{&condition, &a, &b});
  const DType type = joint_type(call, std::array{&a, &b});
  return call.tile(
      call.map(Opcode::select, {call.value(condition, boolean), call.value(a, type), call.value(b, type)}));
}

Tile cast(const Operand& x, DType type, CastOptions options) {
  Call call("cast", x);
  return call.tile(call.cast(call.value(x), type, options));
}

Tile bit_cast(const Operand& x, DType type) {
  Call call("bit_cast", x);
  const Id value = call.value(x);
  tir::Type result = call.type(value);
  const auto has_fixed_bits = [](DType dtype) { return dtype != idx && dtype != boolean; };
  if (!has_fixed_bits(type) || !has_fixed_bits(result.dtype)) {
    call.fail("idx and boolean have no fixed bits, so {} cannot be read as {}. Cast it first.",
              call.describe(value), to_string(type));
  }
  if (size_of(type) != size_of(result.dtype)) {
    call.fail("{} and {} differ in size.", call.describe(value), to_string(type));
  }
  result.dtype = type;
  return call.tile(call.add({.kind = tir::Kind::bit_cast, .type = result, .operands = {value}}));
}

}  // namespace ckw
