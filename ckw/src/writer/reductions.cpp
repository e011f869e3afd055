// Records reductions, scans and matrix products.
#include <limits>

#include "ckw/elementwise.h"
#include "ckw/tile_ops.h"
#include "core/carriers.h"
#include "core/sum_type.h"
#include "writer/call.h"

namespace ckw {
namespace {

using detail::Call;
using tir::Id;
using tir::Kind;
using tir::none;

/// Records the combiner of a reduce or scan whose first `count` operands are the tiles.
void record_combiner(Call& call, Id owner, int count, const CombineTuples& combine) {
  const int block = call.new_block(owner);
  const std::vector<Id> tiles = call.program()[owner].operands;
  std::array<Tiles, 2> sides;
  for (Tiles& side : sides) {
    for (int i = 0; i < count; ++i) {
      side.push_back(call.tile(call.add_parameter(block, {.dtype = call.dtype(tiles[i])}, "")));
    }
  }
  call.recorder().in_combiner = true;
  call.record_in(block, false, [&] {
    const Tiles results = combine(sides[0], sides[1]);
    if (std::ssize(results) != count)
      call.fail("the combiner gave {} values for {} tiles.", results.size(), count);
    for (int i = 0; i < count; ++i) {
      const Id result = call.stored_value(results[i], call.dtype(tiles[i]));
      if (call.type(result).rank != 0 || call.type(result).scope > call.type(owner).scope) {
        call.fail("the combiner must give a scalar made from its arguments, not {}.", call.describe(result));
      }
      call.program().blocks[block].yields.push_back(result);
    }
  });
  call.recorder().in_combiner = false;
}

CombineTuples on_tuples(const Combine& combine) {
  return [&combine](const Tiles& a, const Tiles& b) { return Tiles{combine(a[0], b[0])}; };
}

Id widened(Call& call, const Operand& x) {
  const Id value = call.value(x);
  return call.cast(value, compute_type(call.dtype(value)));
}

Id summable(Call& call, const Operand& x) { return call.value(x, sum_type(call.dtype(call.value(x)))); }

Tiles reduced(Call& call, std::vector<Id> operands, int axis, const std::vector<Number>& identities,
              const CombineTuples& combine) {
  const auto count = static_cast<int>(operands.size());
  tir::Type result = call.broadcast(call.dtype(operands[0]), operands);
  axis = call.axis(axis, result.rank);
  for (int i = 0; i < count; ++i) {
    tir::Type whole = result;
    whole.dtype = call.dtype(operands[i]);
    if (count > 1)
      operands[i] = call.add({.kind = Kind::broadcast, .type = whole, .operands = {operands[i]}});
    operands.push_back(call.constant(whole.dtype, identities[i]));
  }
  result.shape[axis] = 1;
  result.bounds[axis] = none;
  const Id first = call.add({.kind = Kind::reduce, .type = result, .operands = operands, .attribute = axis});
  record_combiner(call, first, count, combine);

  Tiles results{call.tile(first)};
  for (int i = 1; i < count; ++i) {
    result.dtype = call.dtype(operands[i]);
    results.push_back(
        call.tile(call.add({.kind = Kind::result, .type = result, .operands = {first}, .attribute = i})));
  }
  return results;
}

Tile reduced(Call& call, Id value, int axis, Number identity, std::string_view name, const Combine& combine) {
  return reduced(call, {value}, axis, {identity}, on_tuples(combine))[0].named(name);
}

void check_searchable(const Call& call, DType type) {
  if (is_128_bit(type))
    call.fail("it does not take {}. Use reduce, with an identity that suits the values.", to_string(type));
}

/// The value that every other one beats, in a search for the greatest or the least.
Number worst(DType type, bool greatest) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (is_float(type)) return greatest ? -infinity : infinity;
  return greatest ? lowest(type) : highest(type);
}

Tile extreme(std::string_view name, const Operand& x, int axis, bool greatest) {
  Call call(name, x);
  const DType type = call.dtype(call.value(x));
  check_searchable(call, type);
  // The range of idx is not known until the launch.
  const Id value = type == idx ? call.value(x, i64) : widened(call, x);
  const Tile result =
      reduced(call, value, axis, worst(call.dtype(value), greatest), greatest ? "greatest" : "least",
              [&](const Tile& a, const Tile& b) { return greatest ? max(a, b) : min(a, b); });
  return type == idx ? cast(result, idx) : result;
}

Tile position_of_extreme(std::string_view name, const Operand& x, int axis, bool greatest) {
  Call call(name, x);
  const Id value = call.dtype(call.value(x)) == idx ? call.value(x, i64) : widened(call, x);
  const tir::Type type = call.type(value);
  check_searchable(call, type.dtype);
  axis = call.axis(axis, type.rank);
  const int size = type.shape[axis];
  tir::Type line{.scope = type.scope, .rank = 1};
  line.shape[0] = size;
  std::vector<int> order(type.rank, -1);
  order[axis] = 0;
  const Id counted = call.add({.kind = Kind::index, .type = line, .operands = {call.constant(idx, 0), none}});
  const Id positions = call.cast(call.with_axes(counted, order), i32);

  const auto better = [&](const Tiles& a, const Tiles& b) {
    Tile wins = greatest ? a[0] > b[0] : a[0] < b[0];
    Tile ties = a[0] == b[0];
    if (is_float(type.dtype)) {
      wins = wins || (isnan(a[0]) && !isnan(b[0]));
      ties = ties || (isnan(a[0]) && isnan(b[0]));
    }
    const Tile keep = wins || (ties && a[1] < b[1]);
    return Tiles{select(keep, a[0], b[0]), select(keep, a[1], b[1])};
  };
  const Tile found = reduced(call, {value, positions}, axis, {worst(type.dtype, greatest), size}, better)[1];
  return cast(select(found < size, found.named(name), 0), idx);
}

Tile scanned(Call& call, Id value, int axis, const Combine& combine) {
  const tir::Type type = call.type(value);
  const Id result = call.add(
      {.kind = Kind::scan, .type = type, .operands = {value}, .attribute = call.axis(axis, type.rank)});
  record_combiner(call, result, 1, on_tuples(combine));
  return call.tile(result);
}

void check_factors(const Call& call, Id a, Id b) {
  const tir::Type lhs = call.type(a);
  const tir::Type rhs = call.type(b);
  if (lhs.rank != 2 || rhs.rank != 2) {
    call.fail("both tiles must have two axes: a is {}, b is {}. Use expand to add one.", call.describe(a),
              call.describe(b));
  }
  if (lhs.shape[1] != rhs.shape[0]) {
    call.fail("inner sizes differ: a is {}, b is {}.{}", call.describe(a), call.describe(b),
              lhs.shape[1] == rhs.shape[1] ? " To multiply by the transpose of b, pass transpose(b)." : "");
  }
}

/// An 8-bit float goes into a dot as a 16-bit one, which holds it exactly and which tensor cores take.
Id factor(Call& call, const Operand& x, const Operand& other) {
  const Id value = call.value(x);
  if (!is_fp8(call.dtype(value))) return value;
  return call.cast(value, call.dtype(call.value(other)) == bf16 ? bf16 : f16);
}

/// Cuts `a` into halves of 16 bits, whose products with `b` add up exactly in 64.
Tile dot_in_128_bits(const Call& call, const Tile& a, const Tile& b, const Operand& addend, DType type) {
  constexpr int most_products = 1 << 15;
  if (size_of(a.dtype()) > 4 || size_of(b.dtype()) > 4 || a.shape()[1] > most_products) {
    call.fail("a sum in {} takes up to {} products of factors of up to 32 bits, but a is {} and b is {}.",
              to_string(type), most_products, call.describe(a.handle().id), call.describe(b.handle().id));
  }
  const Tile wide = cast(a, i64);
  const Tile upper = cast(dot(wide >> 16, b), type);
  return addend + ((upper << 16) + cast(dot(wide & 0xFFFF, b), type));
}

}  // namespace

Tile reduce_sum(const Operand& x, int axis) {
  Call call("reduce_sum", x);
  return reduced(call, summable(call, x), axis, 0, "sum", std::plus());
}

Tile reduce_prod(const Operand& x, int axis) {
  Call call("reduce_prod", x);
  return reduced(call, summable(call, x), axis, 1, "product", std::multiplies());
}

Tile reduce_min(const Operand& x, int axis) { return extreme("reduce_min", x, axis, false); }
Tile reduce_max(const Operand& x, int axis) { return extreme("reduce_max", x, axis, true); }
Tile argmin(const Operand& x, int axis) { return position_of_extreme("argmin", x, axis, false); }
Tile argmax(const Operand& x, int axis) { return position_of_extreme("argmax", x, axis, true); }

Tile reduce(const Operand& x, int axis, Number identity, const Combine& combine) {
  Call call("reduce", x);
  return reduced(call, widened(call, x), axis, identity, "reduced", combine);
}

Tiles reduce(const Operands& xs, int axis, const std::vector<Number>& identities,
             const CombineTuples& combine, Where where) {
  Call call("reduce", xs.empty() ? Operand(0, where) : xs[0]);
  if (xs.size() != identities.size()) {
    call.fail("{} tiles need as many identities, not {}.", xs.size(), identities.size());
  }
  std::vector<Id> values;
  values.reserve(xs.size());
  for (const Operand& x : xs) values.push_back(widened(call, x));
  return reduced(call, std::move(values), axis, identities, combine);
}

Tile scan(const Operand& x, int axis, const Combine& combine) {
  Call call("scan", x);
  return scanned(call, widened(call, x), axis, combine);
}

Tile cumsum(const Operand& x, int axis) {
  Call call("cumsum", x);
  return scanned(call, summable(call, x), axis, std::plus());
}

Tile dot(const Operand& a, const Operand& b, DotOptions options) {
  return dot(a, b, Operand(0, a.where), options);
}

Tile dot(const Operand& a, const Operand& b, const Operand& addend, DotOptions options) {
  Call call("dot", std::array{&a, &b});
  const Id lhs = factor(call, a, b);
  const Id rhs = factor(call, b, a);
  check_factors(call, lhs, rhs);
  DType type = detail::common_type(call, call.dtype(lhs), call.dtype(rhs));
  if (!addend.literal) type = detail::common_type(call, type, call.dtype(call.value(addend)));
  if (is_128_bit(type)) return dot_in_128_bits(call, call.tile(lhs), call.tile(rhs), addend, type);
  type = compute_type(type);
  if (size_of(type) < 4) type = i32;

  tir::Type result{.dtype = type, .rank = 2};
  result.shape = {call.type(lhs).shape[0], call.type(rhs).shape[1], 1, 1};
  result.bounds = {call.type(lhs).bounds[0], call.type(rhs).bounds[1], none, none};
  const Id start = call.value(addend, type);
  result = call.broadcast_to(result, start);
  const Id depth = call.lesser_bound(call.type(lhs).bounds[1], call.type(rhs).bounds[0]);
  return call.tile(call.add(
      {.kind = Kind::dot, .type = result, .operands = {lhs, rhs, start, depth}, .attribute = options}));
}

}  // namespace ckw
