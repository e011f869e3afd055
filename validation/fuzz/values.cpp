// Random computation on tiles.
#include <algorithm>
#include <array>

#include "core/carriers.h"
#include "fuzz/generator.h"

namespace ckw::fuzz {
namespace {

using Unary = Tile (*)(const Operand&);
using Binary = Tile (*)(const Operand&, const Operand&);

// clang-format off
constexpr auto on_any = std::to_array<Unary>({operator-, abs, operator!});
constexpr auto on_words = std::to_array<Unary>({operator~, popcount, clz, sign});
constexpr auto on_floats = std::to_array<Unary>({isnan, isinf, isfinite, signbit, floor, ceil, trunc, rint, round, sign});
/// All but the gamma functions, which have no bound on PoCL.
constexpr auto maths = std::to_array<Unary>({
    sqrt, rsqrt, cbrt, exp, exp, exp2, exp2_flushed, expm1, log, log2, log10, log1p, sin, cos, tan, asin, acos,
    atan, sinh, cosh, tanh, asinh, acosh, atanh, erf, erfc});

constexpr auto arithmetic = std::to_array<Binary>({operator+, operator+, operator-, operator*, min, max});
constexpr auto tests = std::to_array<Binary>({
    operator==, operator!=, operator<, operator<=, operator>, operator>=, operator&&, operator||});
constexpr auto divisions = std::to_array<Binary>({operator/, operator%, floor_div, floor_mod});
constexpr auto of_integers = std::to_array<Binary>({
    operator&, operator|, operator^, operator<<, operator>>, ceil_div, mul_hi});
constexpr auto of_floats = std::to_array<Binary>({fmin, fmax, copysign, fmin, fmax, copysign, hypot, pow, atan2});
// clang-format on

Tile within_64_bits(const Tile& x) { return is_128_bit(x.dtype()) ? cast(x, i64) : x; }

Tile beside(const Tile& x, DType other) { return mix(x.dtype(), other) ? x : cast(x, other); }

}  // namespace

bool mix(DType a, DType b) {
  const auto awkward = [](DType type) { return type == u64 || is_128_bit(type); };
  return a == b || (!awkward(a) && !awkward(b));
}

Tile Generator::new_value() {
  const int choice = random_.below(24);
  if (choice < 2) return loaded(any_shape());
  if (choice == 2) return from_nothing();
  const Tile x = any_value();
  if (choice < 5) return unary(x);
  if (choice < 11) return binary(x);
  if (choice == 11) return ternary(x);
  if (choice < 15) return converted(x);
  if (choice < 19 || x.rank() == 0) return reshaped(x);
  return choice < 22 || x.rank() != 2 || x.shape()[1] > 40 ? reduced(x) : multiplied(x);
}

Tile Generator::from_nothing() {
  const DType type = any_type();
  const Shape shape = any_shape();
  const int choice = random_.below(4);
  if (choice == 0) return w_.full(type, spans_of(shape), w_.constant(type, random_.special(type)));
  const bool has_tables = !here().per_thread || options_.scope == Scope::thread;
  if (choice > 1 || !has_tables || elements_in(shape) > 64) return position(shape, 3);
  std::vector<Number> values(elements_in(shape));
  for (Number& value : values) value = random_.special(type);
  return w_.constant(type, shape, values);
}

Tile Generator::unary(const Tile& x) {
  if (random_.one_in(4) || is_128_bit(x.dtype())) return random_.pick(on_any)(x);
  if (!is_float(x.dtype()) && !random_.one_in(5)) return random_.pick(on_words)(x);
  return random_.one_in(2) ? random_.pick(on_floats)(x) : random_.pick(maths)(x);
}

Shape Generator::widened(Shape shape) {
  if (shape.size() < 3 && random_.one_in(6)) shape.insert(shape.begin(), 1);
  for (int& size : shape) {
    if (size == 1 && random_.one_in(2)) size = any_size(most_elements() / elements_in(shape));
  }
  return shape;
}

/// A literal, a scalar argument or a tile.
Operand Generator::partner(const Tile& a) {
  const DType type = a.dtype();
  const int choice = random_.below(8);
  if (choice < 2) return random_.special(type);
  if (choice == 2 && carrier_type(type) == type && budget_ > 0) return scalar(type);
  const Tile b = fitting(widened(a.shape()));
  // Most mixes would end as floats.
  return !is_float(type) && is_float(b.dtype()) && !random_.one_in(4) ? cast(b, type) : beside(b, type);
}

Tile Generator::binary(Tile a) {
  const int choice = random_.below(10);
  if (choice > 4) a = within_64_bits(a);
  const Operand b = partner(a);
  const bool floats = is_float(a.dtype()) || (!b.literal && is_float(b.tile.dtype()));
  const Binary operation = choice < 4   ? random_.pick(arithmetic)
                           : choice < 5 ? random_.pick(tests)
                           : choice < 7 ? random_.pick(divisions)
                           : floats     ? (choice < 9 ? random_.pick(arithmetic) : random_.pick(of_floats))
                                        : random_.pick(of_integers);
  if (is_128_bit(a.dtype()) && random_.one_in(2)) return random_.pick(std::span(of_integers).first(5))(a, b);
  return random_.one_in(3) ? operation(b, a) : operation(a, b);
}

Tile Generator::ternary(const Tile& x) {
  const Tile other = cast(fitting(x.shape()), x.dtype());
  switch (random_.below(4)) {
    case 0: return fma(x, other, cast(fitting(x.shape()), x.dtype()));
    case 1: return clamp(x, other, random_.special(x.dtype()));
    case 2: return select(fitting(x.shape()), x, other);
    default: return select(condition(x.shape()), x, random_.special(x.dtype()));
  }
}

Tile Generator::converted(const Tile& x) {
  const DType from = x.dtype();
  const DType to = random_.one_in(2) ? any_type() : static_cast<DType>(random_.below(static_cast<int>(idx)));
  if (bit_size(from) == bit_size(to) && from != boolean && to != boolean && random_.one_in(2))
    return bit_cast(x, to);
  const auto rounding = static_cast<Rounding>(random_.pick({0, 0, 1, 2, 3, 4}));
  return cast(x, to, {.rounding = rounding, .saturate = random_.one_in(2)});
}

Tile Generator::reshaped(const Tile& x) {
  const Shape shape = x.shape();
  const int rank = x.rank();
  const int choice = rank == 0 ? random_.below(2) : random_.below(10);
  if (choice == 0 && rank < 3) return expand(x, random_.below(rank + 1));
  if (choice < 2) return broadcast(x, spans_of(widened(shape)));
  if (choice < 5 && rank > 1) return permute(x, random_.order(rank));
  if (choice < 6) return fill_missing(x, random_.special(x.dtype()));
  const int axis = random_.below(rank);
  if (shape[axis] == 1) return squeeze(x, axis);
  const int size = choice == 6 ? 1 : any_size(shape[axis]);
  Tile start = random_.one_in(2) ? position() : w_.index(random_.below(shape[axis] - size + 1));
  if (start.as_constant()) start = floor_mod(start, (choice == 6 ? shape[0] : shape[axis]) - size + 1);
  return choice == 6 ? at(x, {start}) : slice(x, axis, start, size);
}

Tile Generator::reduced(Tile x) {
  const int axis = random_.below(x.rank());
  const int choice = random_.below(13);
  if (choice < 3) return reduce_sum(x, axis);
  if (choice == 3) return reduce_prod(x, axis);
  x = within_64_bits(x);
  switch (choice) {
    case 4: return reduce_min(x, axis);
    case 5: return reduce_max(x, axis);
    case 6: return argmin(x, axis);
    case 7: return argmax(x, axis);
    case 8:
    case 9: return cumsum(x, axis);
    // It is not commutative.
    case 10:
      return scan(x, axis, [](const Tile& a, const Tile& b) { return select(cast(b, i32) > 1, b, a); });
    default: break;
  }
  const Tile other = cast(fitting(x.shape()), random_.pick({u8, i64}));
  const Tiles totals = reduce({cast(x, i16), other}, axis, {0, 0},
                              [](const Tiles& a, const Tiles& b) { return Tiles{a[0] + b[0], a[1] ^ b[1]}; });
  return totals[0] - totals[1];
}

Tile Generator::multiplied(const Tile& a, const std::optional<Tile>& addend) {
  const Shape shape = a.shape();
  const int columns = addend ? addend->shape()[1] : any_size(most_elements() / std::max(shape[0], shape[1]));
  const Tile left = within_64_bits(a);
  const Tile right = beside(within_64_bits(fitting({shape[1], columns}, true)), left.dtype());
  if (!addend && random_.one_in(2)) return dot(left, right);
  const Tile start = addend ? *addend : fitting({shape[0], columns});
  if (is_128_bit(start.dtype())) return dot(cast(left, i32), cast(right, u32), cast(start, i128));
  const bool mixes = mix(start.dtype(), left.dtype()) && mix(start.dtype(), right.dtype());
  return mixes ? dot(left, right, start) : dot(cast(left, start.dtype()), cast(right, start.dtype()), start);
}

/// A loop of the kind that tensor cores, their pipelines and the CPU's micro-kernel take.
void Generator::matrix_product() {
  const DType type = random_.pick({f16, f16, bf16, bf16, i8, u8, f32, f8e4m3});
  const DotOptions options{.allow_tf32 = random_.one_in(2)};
  const int multiple = random_.pick({1, 4, 16, 16});
  const auto axis = [&](int size) -> Axis {
    const Length length = new_length(size, multiple);
    return here().axes.emplace_back(Axis{.span = w_.span(0, size, length.tile), .dim = length.dim});
  };
  const Axis rows = axis(random_.pick({16, 32, 64, 64}));
  const Axis columns = axis(random_.pick({8, 16, 24, 32}));
  const int depth = random_.pick({16, 32, 32});
  const Length length = new_length(depth * random_.between(1, 3), multiple);
  const Var sum = w_.var("sum", is_float(type) ? f32 : i32, {rows.span, columns.span}, 0);
  w_.loop(length.tile, depth, {.stages = random_.below(4)}, [&](const Span& k) {
    const Axis inner{.span = k, .dim = length.dim};
    const auto factor = [&](const Axis& first, const Axis& second) {
      const Tile x = window(type, {first, second});
      return random_.one_in(5) ? cast(x + 1, type) : x;
    };
    const Tile a = factor(rows, inner);
    const Tile b = factor(inner, columns);
    sum.set(dot(a, b, sum, options));
  });
  remember(sum);
}

}  // namespace ckw::fuzz
