// Makes and takes apart vectors, keeping them splats and ramps for as long as it can.
#include <algorithm>
#include <bit>
#include <numeric>

#include "core/fail.h"
#include "ir/fold.h"
#include "ir/linear.h"

namespace ckw::kir::fold {
namespace {

void check_lanes(int lanes) {
  ensure(lanes <= max_lanes && std::has_single_bit(static_cast<unsigned>(lanes)),
         "a vector has 1, 2, 4, 8 or 16 lanes");
}

int stride_of(Graph& g, int value) {
  return g[value].kind == Kind::ramp ? g.operand(value, 1) : g.constant(idx, 0);
}

/// The vector of which these are consecutive lanes, or -1.
int common_source(const Graph& g, Ids lanes) {
  if (g[lanes[0]].kind != Kind::extract) return -1;
  const int source = g.operand(lanes[0], 0);
  std::int64_t expected = g[lanes[0]].value;
  for (const int lane : lanes) {
    if (g[lane].kind != Kind::extract || g.operand(lane, 0) != source || g[lane].value != expected++)
      return -1;
  }
  return source;
}

int extract_node(Graph& g, int value, int first, int count) {
  if (count == g[value].lanes) return value;
  Node node = make_node(Kind::extract, {g[value].dtype, count});
  node.value = first;
  node.mask_type = g[value].mask_type;
  node.facts = g[value].facts;
  return g.intern(node, {value});
}

int extract_through(Graph& g, int value, int first, int count) {
  const Node node = g[value];
  std::array<int, 3> parts{};
  for (int i = 0; i < node.operand_count; ++i) parts[i] = extract(g, g.operand(value, i), first, count);
  if (node.kind == Kind::cast) return cast(g, parts[0], node.dtype);
  return op(g, node.opcode, {parts.data(), static_cast<std::size_t>(node.operand_count)});
}

int divide_ramp(Graph& g, Opcode opcode, int value, int divisors) {
  const auto stride = constant_stride(g, value);
  const Facts divisor = g[divisors].facts;
  if (!stride || g[divisors].kind != Kind::splat || g[value].facts.min < 0 || divisor.min < 0 ||
      divisor.max == 0) {
    return -1;
  }
  const int lanes = g[value].lanes;
  const int base = g.operand(value, 0);
  const auto result = [&](std::int64_t new_stride) {
    const int first = op(g, opcode, {base, g.operand(divisors, 0)});
    return ramp(g, first, g.constant(idx, new_stride), lanes);
  };
  if (divisor.modulus == 0 && *stride % divisor.min == 0) {
    return result(opcode == Opcode::div ? *stride / divisor.min : 0);
  }
  // Multiples of the divisor are multiples of `unit`, so lanes between two of those share a quotient.
  const std::int64_t unit = std::gcd(g[base].facts.modulus, std::gcd(divisor.modulus, divisor.remainder));
  const std::int64_t last = modulo(g[base].facts.remainder, unit) + *stride * (lanes - 1);
  const Facts all = g[value].facts;
  const bool one_quotient = divisor.modulus == 0 && all.min / divisor.min == all.max / divisor.min;
  if (!one_quotient && (last < 0 || last >= unit)) return -1;
  return result(opcode == Opcode::div ? 0 : *stride);
}

}  // namespace

int splat(Graph& g, int value, int lanes) {
  if (g[value].lanes == lanes) return value;
  check_lanes(lanes);
  ensure(g[value].lanes == 1, "vectors of different lengths meet");
  return g.intern({.kind = Kind::splat,
                   .dtype = g[value].dtype,
                   .lanes = static_cast<std::uint8_t>(lanes),
                   .facts = g[value].facts},
                  {value});
}

int ramp(Graph& g, int base, int stride, int lanes) {
  if (lanes == 1 || g.integer(stride) == 0) return splat(g, base, lanes);
  check_lanes(lanes);
  const DType dtype = g[base].dtype;
  ensure(g[base].lanes == 1 && g[stride].type() == g[base].type(), "a ramp needs two scalars of one type");
  if (dtype != idx) {
    const int steps = cast(g, ramp(g, g.constant(idx, 0), g.constant(idx, 1), lanes), dtype);
    return op(g, Opcode::add, {base, op(g, Opcode::mul, {steps, stride})});
  }
  Node node = make_node(Kind::ramp, {idx, lanes});
  node.facts = result_facts(Opcode::add, idx, g[base].facts,
                            result_facts(Opcode::mul, idx, g[stride].facts, {0, lanes - 1}));
  return g.intern(node, {base, stride});
}

int pack(Graph& g, Ids lanes) {
  const int count = static_cast<int>(lanes.size());
  check_lanes(count);
  if (std::ranges::count(lanes, lanes[0]) == count) return splat(g, lanes[0], count);
  if (const int source = common_source(g, lanes); source >= 0 && (!g.is_cuda() || g[source].lanes == count)) {
    return extract_node(g, source, static_cast<int>(g[lanes[0]].value), count);
  }
  Node node = make_node(Kind::pack, {g[lanes[0]].dtype, count});
  node.facts = g[lanes[0]].facts;
  for (const int lane : lanes) {
    ensure(g[lane].type() == Type{node.dtype, 1}, "a vector is packed from scalars of one type");
    if (!is_float(node.dtype)) node.facts = unite(node.facts, g[lane].facts);
  }
  return g.intern(node, lanes);
}

int extract(Graph& g, int value, int first, int count) {
  const int lanes = g[value].lanes;
  if (lanes == 1) return splat(g, value, count);
  check_lanes(count);
  ensure(first >= 0 && first + count <= lanes, "a lane lies outside its vector");
  if (count == lanes) return value;
  switch (g[value].kind) {
    case Kind::splat: return splat(g, g.operand(value, 0), count);
    case Kind::ramp:
      return ramp(g, linear::add(g, g.operand(value, 0), g.operand(value, 1), first), g.operand(value, 1),
                  count);
    case Kind::pack:
      if (count == 1) return g.operand(value, first);
      return pack_each(g, count, [&](int i) { return g.operand(value, first + i); });
    case Kind::extract:
      return extract(g, g.operand(value, 0), static_cast<int>(g[value].value) + first, count);
    default: break;
  }
  if (g[value].weight > 0) return extract_through(g, value, first, count);
  if (!g.is_cuda() || count == 1) return extract_node(g, value, first, count);
  return pack_each(g, count, [&](int i) { return extract_node(g, value, first + i, 1); });
}

int materialize(Graph& g, int value) {
  if (!g.is_cuda() || g[value].lanes == 1) return value;
  return pack_each(g, g[value].lanes, [&](int i) { return extract(g, value, i); });
}

std::optional<std::int64_t> constant_stride(const Graph& g, int value) {
  if (!is_affine(g[value])) return std::nullopt;
  if (g[value].kind == Kind::splat) return 0;
  // Sums and small multiples of the result must not overflow.
  const Facts& stride = g[g.operand(value, 1)].facts;
  return stride.within(-(std::int64_t{1} << 56), std::int64_t{1} << 56) ? g.integer(g.operand(value, 1))
                                                                        : std::nullopt;
}

int all_lanes(Graph& g, int mask) {
  const Node node = g[mask];
  if (node.lanes == 1 || node.kind == Kind::splat) return extract(g, mask, 0);
  if (node.is(Opcode::bit_and) && node.weight > 0) {
    const int left = all_lanes(g, g.operand(mask, 0));
    return op(g, Opcode::bit_and, {left, all_lanes(g, g.operand(mask, 1))});
  }
  if (node.kind == Kind::op && is_ordering(node.opcode) && is_affine(g[g.operand(mask, 0)]) &&
      is_affine(g[g.operand(mask, 1)])) {
    const auto left = constant_stride(g, g.operand(mask, 0));
    const auto right = constant_stride(g, g.operand(mask, 1));
    if (!left || !right)
      return op(g, Opcode::bit_and, {extract(g, mask, 0), extract(g, mask, node.lanes - 1)});
    const bool below = node.opcode == Opcode::lt || node.opcode == Opcode::le;
    return extract(g, mask, (*left > *right) == below ? node.lanes - 1 : 0);
  }
  int all = extract(g, mask, 0);
  for (int i = 1; i < node.lanes; ++i) all = op(g, Opcode::bit_and, {all, extract(g, mask, i)});
  return all;
}

int affine_op(Graph& g, Opcode opcode, Ids operands) {
  if (!std::ranges::all_of(operands, [&](int id) { return is_affine(g[id]); })) return -1;
  int a = operands.front();
  int b = operands.back();
  const int lanes = g[a].lanes;
  if (is_comparison(opcode)) {
    return lanes_agree(g, opcode, a, b) ? splat(g, op(g, opcode, {g.operand(a, 0), g.operand(b, 0)}), lanes)
                                        : -1;
  }
  switch (opcode) {
    case Opcode::neg: {
      const int base = linear::scale(g, g.operand(a, 0), -1);
      return ramp(g, base, linear::scale(g, g.operand(a, 1), -1), lanes);
    }
    case Opcode::add:
    case Opcode::sub: {
      const int base = op(g, opcode, {g.operand(a, 0), g.operand(b, 0)});
      return ramp(g, base, op(g, opcode, {stride_of(g, a), stride_of(g, b)}), lanes);
    }
    case Opcode::mul: {
      if (g[a].kind == Kind::splat) std::swap(a, b);
      if (g[b].kind != Kind::splat) return -1;
      const int base = linear::multiply(g, g.operand(a, 0), g.operand(b, 0));
      return ramp(g, base, linear::multiply(g, g.operand(a, 1), g.operand(b, 0)), lanes);
    }
    case Opcode::div:
    case Opcode::rem: return divide_ramp(g, opcode, a, b);
    default: return -1;
  }
}

}  // namespace ckw::kir::fold
