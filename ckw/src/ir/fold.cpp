#include "ir/fold.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fail.h"
#include "ir/evaluate.h"
#include "ir/linear.h"

namespace ckw::kir::fold {
namespace {

constexpr int unchanged = -1;

int literal(Graph& g, Type type, std::int64_t value) {
  return splat(g, g.constant(type.dtype, value), type.lanes);
}

double real_value(const Node& node) {
  return node.dtype == f64 ? std::bit_cast<double>(node.value)
                           : std::bit_cast<float>(static_cast<std::uint32_t>(node.value));
}

template <typename T>
int real_constant(Graph& g, DType dtype, T value) {
  return g.constant(dtype, dtype == f64 ? std::bit_cast<std::int64_t>(static_cast<double>(value))
                                        : std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

bool is_low_mask(std::int64_t value) {
  return value >= 0 && std::has_single_bit(static_cast<std::uint64_t>(value) + 1);
}

int with_mask(Graph& g, int a, int mask, std::int64_t value) {
  if (value == 0) return mask;
  if (value == wrap_to(g[a].dtype, -1)) return a;
  if (!is_low_mask(value) || g[a].facts.min < 0) return unchanged;
  if (g[a].facts.max <= value) return a;
  return g[a].dtype == idx && value < 1 << 30 ? op(g, Opcode::rem, {a, g.constant(idx, value + 1)})
                                              : unchanged;
}

/// Of an integer or boolean `a` and the literal `b`.
int with_literal(Graph& g, Opcode opcode, int a, int b, std::int64_t value) {
  const Type type = g[a].type();
  const Facts facts = g[a].facts;
  const bool all_ones = value == wrap_to(type.dtype, -1);
  const bool index_bits = type.dtype == idx && value >= 0 && value < 31;
  switch (opcode) {
    case Opcode::add:
    case Opcode::sub: return value == 0 ? a : unchanged;
    case Opcode::mul:
    case Opcode::div: return value == 1 ? a : unchanged;
    case Opcode::rem: return value > 0 && facts.within(0, value - 1) ? a : unchanged;
    case Opcode::shl:
      if (index_bits) return op(g, Opcode::mul, {a, g.constant(idx, std::int64_t{1} << value)});
      return value == 0 ? a : unchanged;
    case Opcode::shr:
      if (index_bits && facts.min >= 0)
        return op(g, Opcode::div, {a, g.constant(idx, std::int64_t{1} << value)});
      return value == 0 ? a : unchanged;
    case Opcode::bit_and: return with_mask(g, a, b, value);
    case Opcode::bit_or:
      if (all_ones) return b;
      return value == 0 ? a : unchanged;
    case Opcode::bit_xor:
      if (all_ones) return op(g, Opcode::bit_not, {a});
      return value == 0 ? a : unchanged;
    default: return unchanged;
  }
}

int index_op(Graph& g, Opcode opcode, int a, int b) {
  const std::int64_t divisor = g.integer(b).value_or(0);
  switch (opcode) {
    case Opcode::add: return linear::add(g, a, b);
    case Opcode::sub: return linear::add(g, a, b, -1);
    case Opcode::neg: return linear::scale(g, a, -1);
    case Opcode::mul: return linear::multiply(g, a, b);
    case Opcode::div: return divisor > 0 ? linear::divide(g, a, divisor) : unchanged;
    case Opcode::rem: return divisor > 0 ? linear::remainder(g, a, divisor) : unchanged;
    default: return unchanged;
  }
}

int complement(Graph& g, int a) {
  if (g[a].is(Opcode::bit_not)) return g.operand(a, 0);
  if (g[a].kind != Kind::op || !is_comparison(g[a].opcode)) return unchanged;
  // With a NaN, "not less" is not "greater or equal".
  if (is_ordering(g[a].opcode) && is_float(g[g.operand(a, 0)].dtype)) return unchanged;
  return op(g, opposite(g[a].opcode), {g.operand(a, 0), g.operand(a, 1)});
}

int extreme(Graph& g, Opcode opcode, int a, int b) {
  if (decide(g, Opcode::le, a, b) == true) return opcode == Opcode::min ? a : b;
  if (decide(g, Opcode::ge, a, b) == true) return opcode == Opcode::min ? b : a;
  return unchanged;
}

int compare(Graph& g, Opcode opcode, int a, int b) {
  if (const auto known = decide(g, opcode, a, b)) return literal(g, {boolean, g[a].lanes}, *known ? 1 : 0);
  if (g[a].dtype == boolean) {
    if (is_ordering(opcode)) return op(g, opcode, {cast(g, a, i32), cast(g, b, i32)});
    const int differ = op(g, Opcode::bit_xor, {a, b});
    return opcode == Opcode::ne ? differ : op(g, Opcode::bit_not, {differ});
  }
  if (opcode == Opcode::ne && g.integer(b) == 0 && g[a].kind == Kind::cast &&
      g[g.operand(a, 0)].dtype == boolean) {
    return g.operand(a, 0);
  }
  return unchanged;
}

/// CUDA counts bits and multiplies high halves only in 32 and 64 bits.
int widened(Graph& g, Opcode opcode, int a, int b) {
  const DType dtype = g[a].dtype;
  const int bits = 8 * size_of(dtype);
  if (!g.is_cuda() || bits >= 32) return unchanged;
  if (opcode == Opcode::mul_hi) {
    const DType wide = is_signed(dtype) ? i32 : u32;
    const int product = op(g, Opcode::mul, {cast(g, a, wide), cast(g, b, wide)});
    return cast(g, op(g, Opcode::shr, {product, g.constant(wide, bits)}), dtype);
  }
  const int count = op(g, opcode, {cast(g, cast(g, a, integer_type(bits / 8, false)), i32)});
  return cast(g, op(g, Opcode::sub, {count, g.constant(i32, opcode == Opcode::clz ? 32 - bits : 0)}), dtype);
}

bool commutes(Opcode opcode) {
  return opcode == Opcode::add || opcode == Opcode::mul ||
         (opcode >= Opcode::bit_and && opcode <= Opcode::bit_xor);
}

/// `x`, for `(u32)(u16)x | x >> 16 << 16`: two halves that were converted together, and are packed again.
int rejoined_halves(const Graph& g, int low, int high) {
  const auto shifts = [&](int id, Opcode opcode) {
    return g[id].is(opcode) && g.integer(g.operand(id, 1)) == 16;
  };
  const auto casts = [&](int id, DType dtype) { return g[id].kind == Kind::cast && g[id].dtype == dtype; };
  if (!shifts(high, Opcode::shl) || !shifts(g.operand(high, 0), Opcode::shr)) return unchanged;
  if (!casts(low, u32) || !casts(g.operand(low, 0), u16)) return unchanged;
  const int whole = g.operand(g.operand(high, 0), 0);
  return g.operand(g.operand(low, 0), 0) == whole ? whole : unchanged;
}

/// A unary operation has its operand twice.
int integer_op(Graph& g, Opcode opcode, int a, int b) {
  if (is_comparison(opcode)) return compare(g, opcode, a, b);
  const Type type = g[a].type();
  const auto x = g.integer(a);
  const auto y = g.integer(b);
  if (x && y) {
    const auto value = evaluate_integer(opcode, type.dtype, *x, *y);
    if (value) return literal(g, type, static_cast<std::int64_t>(*value));
  } else if (x && commutes(opcode)) {
    return op(g, opcode, {b, a});
  } else if (y) {
    if (const int simpler = with_literal(g, opcode, a, b, *y); simpler != unchanged) return simpler;
  }
  if (type == Type{idx, 1}) {
    if (const int normal = index_op(g, opcode, a, b); normal != unchanged) return normal;
  }
  switch (opcode) {
    case Opcode::min:
    case Opcode::max: return extreme(g, opcode, a, b);
    case Opcode::abs: return is_signed(type.dtype) ? op(g, Opcode::max, {a, op(g, Opcode::neg, {a})}) : a;
    case Opcode::neg: return g[a].is(Opcode::neg) ? g.operand(a, 0) : unchanged;
    case Opcode::bit_not: return complement(g, a);
    case Opcode::bit_and: return a == b ? a : unchanged;
    case Opcode::bit_or: return a == b ? a : rejoined_halves(g, a, b);
    case Opcode::sub:
    case Opcode::bit_xor: return a == b ? literal(g, type, 0) : unchanged;
    case Opcode::mul_hi:
    case Opcode::popcount:
    case Opcode::clz: return widened(g, opcode, a, b);
    default: return unchanged;
  }
}

template <typename T>
int float_op(Graph& g, Opcode opcode, Ids operands) {
  const int a = operands[0];
  if (opcode == Opcode::neg && g[a].is(Opcode::neg)) return g.operand(a, 0);
  std::array<T, 3> values{};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (g[operands[i]].kind != Kind::constant) return unchanged;
    values[i] = static_cast<T>(real_value(g[operands[i]]));
  }
  const std::optional<T> result = evaluate_real(opcode, values[0], values[1], values[2]);
  // The bits of a new NaN differ between hosts.
  if (!result || std::isnan(*result)) return unchanged;
  if (op_info(opcode).gives_boolean) return g.constant(boolean, *result != 0 ? 1 : 0);
  return real_constant(g, g[a].dtype, *result);
}

int choose(Graph& g, int condition, int a, int b) {
  if (const auto known = g.integer(condition)) return *known != 0 ? a : b;
  if (a == b) return a;
  if (g[condition].is(Opcode::bit_not)) return op(g, Opcode::select, {g.operand(condition, 0), b, a});
  if (g[a].dtype != boolean || (g[a].lanes == 1 && !g.integer(a) && !g.integer(b))) return unchanged;
  const int taken = op(g, Opcode::bit_and, {condition, a});
  return op(g, Opcode::bit_or, {taken, op(g, Opcode::bit_and, {op(g, Opcode::bit_not, {condition}), b})});
}

void check_operands(const Graph& g, Opcode opcode, Ids operands) {
  const OpInfo& info = op_info(opcode);
  ensure(std::ssize(operands) == info.arity, "an operation has the wrong number of operands");
  const DType dtype = g[operands.back()].dtype;
  for (const int id : operands.subspan(opcode == Opcode::select ? 1 : 0)) {
    if (g[id].dtype == dtype) continue;
    fail(ErrorKind::internal, Where::current(), "internal error, please report it: {} of {} and {}",
         info.name, to_string(g[id].dtype), to_string(dtype));
  }
  if (opcode == Opcode::select) {
    ensure(g[operands[0]].dtype == boolean, "select needs a boolean");
    return;
  }
  const bool missing =
      opcode == Opcode::floor_div || opcode == Opcode::floor_mod || opcode == Opcode::ceil_div ||
      opcode == Opcode::sign || dtype == f16 || dtype == bf16 ||
      (is_float(dtype) ? opcode >= Opcode::min && opcode <= Opcode::bit_not : info.domain == Domain::floats);
  if (missing) {
    fail(ErrorKind::internal, Where::current(), "internal error, please report it: C has no {} of {}",
         info.name, to_string(dtype));
  }
}

int op_on_lane(Graph& g, Opcode opcode, Ids operands, int lane) {
  std::array<int, 3> parts{};
  for (std::size_t i = 0; i < operands.size(); ++i) parts[i] = extract(g, operands[i], lane);
  return op(g, opcode, {parts.data(), operands.size()});
}

/// Whether CUDA may keep an operation on these as a vector, to be taken apart by whatever uses it.
bool can_wait(const Graph& g, Ids operands) {
  int weight = 0;
  for (const int id : operands) {
    if (g[id].lanes == 1) continue;
    if (is_float(g[id].dtype) || g[id].weight == 0 || g[id].kind == Kind::pack) return false;
    weight += g[id].weight;
  }
  return weight < max_weight;
}

int cast_constant(Graph& g, int value, DType dtype) {
  const Node node = g[value];
  if (!is_float(node.dtype)) {
    if (!is_float(dtype)) return g.constant(dtype, node.value);
    return node.dtype == u64 ? real_constant(g, dtype, static_cast<std::uint64_t>(node.value))
                             : real_constant(g, dtype, node.value);
  }
  const double real = real_value(node);
  if (is_float(dtype)) return real_constant(g, dtype, real);
  if (std::abs(real) < 0x1p63) return g.constant(dtype, static_cast<std::int64_t>(real));
  return unchanged;
}

/// Whether a conversion between integers gives the value that it was given.
bool keeps_value(const Node& from, DType to) {
  const Facts range = to == u64 ? Facts{.min = 0} : Facts::of_type(to);
  return !is_float(from.dtype) && is_integer(to) && from.facts.within(range.min, range.max) &&
         (from.dtype != u64 || from.facts.min >= 0);
}

}  // namespace

int op(Graph& g, Opcode opcode, Ids operands) {
  // Most of a kernel's operations are these.
  if (opcode <= Opcode::mul && operands.size() == 2 && g[operands[0]].type() == Type{idx, 1} &&
      g[operands[1]].type() == Type{idx, 1}) {
    return index_op(g, opcode, operands[0], operands[1]);
  }
  check_operands(g, opcode, operands);
  int lanes = 1;
  bool uniform = true;
  for (const int id : operands) {
    lanes = std::max<int>(lanes, g[id].lanes);
    uniform = uniform && (g[id].lanes == 1 || g[id].kind == Kind::splat);
  }
  if (lanes > 1 && uniform) return splat(g, op_on_lane(g, opcode, operands, 0), lanes);

  std::array<int, 3> ids{};
  for (std::size_t i = 0; i < operands.size(); ++i)
    ids[i] = g[operands[i]].lanes == lanes ? operands[i] : splat(g, operands[i], lanes);
  const Ids even(ids.data(), operands.size());
  int result = unchanged;
  if (opcode == Opcode::select) {
    if (g[ids[0]].kind == Kind::splat) ids[0] = g.operand(ids[0], 0);
    result = choose(g, ids[0], ids[1], ids[2]);
  } else if (is_float(g[ids[0]].dtype)) {
    result = g[ids[0]].dtype == f32 ? float_op<float>(g, opcode, even) : float_op<double>(g, opcode, even);
  } else {
    result = integer_op(g, opcode, even.front(), even.back());
    if (result == unchanged && lanes > 1) result = affine_op(g, opcode, even);
  }
  if (result != unchanged) return result;
  if (lanes > 1 && g.is_cuda() && !can_wait(g, even)) {
    return pack_each(g, lanes, [&](int lane) { return op_on_lane(g, opcode, even, lane); });
  }
  return g.operation(opcode, even);
}

int cast(Graph& g, int value, DType dtype) {
  const Node from = g[value];
  if (from.dtype == dtype) return value;
  ensure(compute_type(from.dtype) == from.dtype && compute_type(dtype) == dtype,
         "C has no f16 or bf16 to cast");
  if (dtype == boolean) return op(g, Opcode::ne, {value, g.constant(from.dtype, 0)});
  if (from.kind == Kind::splat) return splat(g, cast(g, g.operand(value, 0), dtype), from.lanes);
  if (from.kind == Kind::constant) {
    if (const int folded = cast_constant(g, value, dtype); folded != unchanged) return folded;
  }
  if (from.kind == Kind::cast && is_integer(from.dtype) && !is_float(g[g.operand(value, 0)].dtype)) {
    const int source = g.operand(value, 0);
    const bool drops_the_change =
        is_integer(dtype) && dtype != idx && from.dtype != idx && size_of(dtype) <= size_of(from.dtype);
    if (drops_the_change || keeps_value(g[source], from.dtype)) return cast(g, source, dtype);
  }
  if (from.lanes > 1) {
    const bool literals =
        from.kind == Kind::ramp && g.integer(g.operand(value, 0)) && g.integer(g.operand(value, 1));
    if (literals || (g.is_cuda() && (is_float(dtype) || !can_wait(g, {value})))) {
      return pack_each(g, from.lanes, [&](int lane) { return cast(g, extract(g, value, lane), dtype); });
    }
    if (from.dtype == boolean) {
      return op(g, Opcode::select, {value, cast(g, g.constant(i32, 1), dtype), g.constant(dtype, 0)});
    }
  }
  Node node = make_node(Kind::cast, {dtype, from.lanes});
  if (!is_float(from.dtype) && !is_float(dtype)) node.facts = converted_facts(from.facts, dtype);
  if (node.facts.modulus == 0) return literal(g, node.type(), node.facts.remainder);
  return g.intern(node, {value});
}

int bit_cast(Graph& g, int value, DType dtype) {
  const Node from = g[value];
  if (from.dtype == dtype) return value;
  ensure(size_of(from.dtype) == size_of(dtype), "a bit cast changes the size");
  if (!is_float(from.dtype) && !is_float(dtype)) return cast(g, value, dtype);
  if (from.kind == Kind::splat) return splat(g, bit_cast(g, g.operand(value, 0), dtype), from.lanes);
  if (from.kind == Kind::bit_cast) return bit_cast(g, g.operand(value, 0), dtype);
  if (from.kind == Kind::constant) {
    return g.constant(
        dtype, is_float(dtype) ? wrap_to(integer_type(size_of(dtype), false), from.value) : from.value);
  }
  if (from.dtype == idx) return bit_cast(g, cast(g, value, i64), dtype);
  if (dtype == idx) return cast(g, bit_cast(g, value, i64), idx);
  if (from.lanes > 1 && g.is_cuda()) {
    return pack_each(g, from.lanes, [&](int lane) { return bit_cast(g, extract(g, value, lane), dtype); });
  }
  return g.intern(make_node(Kind::bit_cast, {dtype, from.lanes}), {value});
}

}  // namespace ckw::kir::fold
