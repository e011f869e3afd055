#include "ckw/elementwise.h"

#include <algorithm>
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
Tile record(Opcode opcode, OperandList operands, std::optional<DType> type = {}) {
  Call call(op_info(opcode).name, operands);
  if (!type) type = operand_type(call, opcode, operands);
  std::vector<Id> values;
  values.reserve(operands.size());
  for (const Operand* operand : operands) values.push_back(call.value(*operand, *type));
  return call.tile(call.map(opcode, std::move(values)));
}

Tile record(Opcode opcode, const Operand& x) { return record(opcode, std::array{&x}); }
Tile record(Opcode opcode, const Operand& a, const Operand& b) { return record(opcode, std::array{&a, &b}); }

}  // namespace

Tile operator+(const Operand& a, const Operand& b) { return record(Opcode::add, a, b); }
Tile operator-(const Operand& a, const Operand& b) { return record(Opcode::sub, a, b); }
Tile operator*(const Operand& a, const Operand& b) { return record(Opcode::mul, a, b); }
Tile operator/(const Operand& a, const Operand& b) { return record(Opcode::div, a, b); }
Tile operator%(const Operand& a, const Operand& b) { return record(Opcode::rem, a, b); }
Tile operator&(const Operand& a, const Operand& b) { return record(Opcode::bit_and, a, b); }
Tile operator|(const Operand& a, const Operand& b) { return record(Opcode::bit_or, a, b); }
Tile operator^(const Operand& a, const Operand& b) { return record(Opcode::bit_xor, a, b); }
Tile operator<<(const Operand& a, const Operand& b) { return record(Opcode::shl, a, b); }
Tile operator>>(const Operand& a, const Operand& b) { return record(Opcode::shr, a, b); }
Tile operator==(const Operand& a, const Operand& b) { return record(Opcode::eq, a, b); }
Tile operator!=(const Operand& a, const Operand& b) { return record(Opcode::ne, a, b); }
Tile operator<(const Operand& a, const Operand& b) { return record(Opcode::lt, a, b); }
Tile operator<=(const Operand& a, const Operand& b) { return record(Opcode::le, a, b); }
Tile operator>(const Operand& a, const Operand& b) { return record(Opcode::gt, a, b); }
Tile operator>=(const Operand& a, const Operand& b) { return record(Opcode::ge, a, b); }
Tile floor_div(const Operand& a, const Operand& b) { return record(Opcode::floor_div, a, b); }
Tile floor_mod(const Operand& a, const Operand& b) { return record(Opcode::floor_mod, a, b); }
Tile ceil_div(const Operand& a, const Operand& b) { return record(Opcode::ceil_div, a, b); }
Tile mul_hi(const Operand& a, const Operand& b) { return record(Opcode::mul_hi, a, b); }
Tile min(const Operand& a, const Operand& b) { return record(Opcode::min, a, b); }
Tile max(const Operand& a, const Operand& b) { return record(Opcode::max, a, b); }
Tile fmin(const Operand& a, const Operand& b) { return record(Opcode::fmin, a, b); }
Tile fmax(const Operand& a, const Operand& b) { return record(Opcode::fmax, a, b); }
Tile copysign(const Operand& a, const Operand& b) { return record(Opcode::copysign, a, b); }
Tile hypot(const Operand& a, const Operand& b) { return record(Opcode::hypot, a, b); }
Tile pow(const Operand& a, const Operand& b) { return record(Opcode::pow, a, b); }
Tile atan2(const Operand& a, const Operand& b) { return record(Opcode::atan2, a, b); }

Tile operator-(const Operand& x) { return record(Opcode::neg, x); }
Tile operator~(const Operand& x) { return record(Opcode::bit_not, x); }
Tile abs(const Operand& x) { return record(Opcode::abs, x); }
Tile sign(const Operand& x) { return record(Opcode::sign, x); }
Tile popcount(const Operand& x) { return record(Opcode::popcount, x); }
Tile clz(const Operand& x) { return record(Opcode::clz, x); }
Tile isnan(const Operand& x) { return record(Opcode::isnan, x); }
Tile isinf(const Operand& x) { return record(Opcode::isinf, x); }
Tile isfinite(const Operand& x) { return record(Opcode::isfinite, x); }
Tile signbit(const Operand& x) { return record(Opcode::signbit, x); }
Tile floor(const Operand& x) { return record(Opcode::floor, x); }
Tile ceil(const Operand& x) { return record(Opcode::ceil, x); }
Tile trunc(const Operand& x) { return record(Opcode::trunc, x); }
Tile rint(const Operand& x) { return record(Opcode::rint, x); }
Tile round(const Operand& x) { return record(Opcode::round, x); }
Tile sqrt(const Operand& x) { return record(Opcode::sqrt, x); }
Tile rsqrt(const Operand& x) { return record(Opcode::rsqrt, x); }
Tile cbrt(const Operand& x) { return record(Opcode::cbrt, x); }
Tile exp(const Operand& x) { return record(Opcode::exp, x); }
Tile exp2(const Operand& x) { return record(Opcode::exp2, x); }
Tile exp2_flushed(const Operand& x) { return record(Opcode::exp2_flushed, x); }
Tile expm1(const Operand& x) { return record(Opcode::expm1, x); }
Tile log(const Operand& x) { return record(Opcode::log, x); }
Tile log2(const Operand& x) { return record(Opcode::log2, x); }
Tile log10(const Operand& x) { return record(Opcode::log10, x); }
Tile log1p(const Operand& x) { return record(Opcode::log1p, x); }
Tile sin(const Operand& x) { return record(Opcode::sin, x); }
Tile cos(const Operand& x) { return record(Opcode::cos, x); }
Tile tan(const Operand& x) { return record(Opcode::tan, x); }
Tile asin(const Operand& x) { return record(Opcode::asin, x); }
Tile acos(const Operand& x) { return record(Opcode::acos, x); }
Tile atan(const Operand& x) { return record(Opcode::atan, x); }
Tile sinh(const Operand& x) { return record(Opcode::sinh, x); }
Tile cosh(const Operand& x) { return record(Opcode::cosh, x); }
Tile tanh(const Operand& x) { return record(Opcode::tanh, x); }
Tile asinh(const Operand& x) { return record(Opcode::asinh, x); }
Tile acosh(const Operand& x) { return record(Opcode::acosh, x); }
Tile atanh(const Operand& x) { return record(Opcode::atanh, x); }
Tile erf(const Operand& x) { return record(Opcode::erf, x); }
Tile erfc(const Operand& x) { return record(Opcode::erfc, x); }
Tile lgamma(const Operand& x) { return record(Opcode::lgamma, x); }
Tile tgamma(const Operand& x) { return record(Opcode::tgamma, x); }

Tile operator&&(const Operand& a, const Operand& b) {
  return record(Opcode::bit_and, std::array{&a, &b}, boolean);
}
Tile operator||(const Operand& a, const Operand& b) {
  return record(Opcode::bit_or, std::array{&a, &b}, boolean);
}
Tile operator!(const Operand& x) { return record(Opcode::bit_not, std::array{&x}, boolean); }

Operand detail::at_its_own_line(const Tile& tile) {
  const Handle& handle = tile.handle();
  const bool readable = handle.recorder && !handle.recorder->finished;
  return {tile, readable ? handle.recorder->program[handle.id].where : Where::current()};
}

Tile fma(const Operand& a, const Operand& b, const Operand& c) {
  return record(Opcode::fma, std::array{&a, &b, &c});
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
  if (bit_size(type) != bit_size(result.dtype)) {
    call.fail("{} and {} differ in size.", call.describe(value), to_string(type));
  }
  result.dtype = type;
  return call.tile(call.add({.kind = tir::Kind::bit_cast, .type = result, .operands = {value}}));
}

}  // namespace ckw
