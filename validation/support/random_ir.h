// Random Kernel IR, with the value that each expression must have, worked out beside it with no folding.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <random>
#include <ranges>
#include <vector>

#include "ir/builder.h"

namespace ckw::test {

/// Floats hold small whole numbers, so that their arithmetic is exact.
inline std::optional<std::int64_t> as_type(DType dtype, std::int64_t value) {
  if (dtype == boolean) return value != 0;
  if (dtype == idx || is_float(dtype)) {
    return value > -(1 << 20) && value < (1 << 20) ? std::optional(value) : std::nullopt;
  }
  const int spare = 64 - 8 * size_of(dtype);
  const std::uint64_t top = static_cast<std::uint64_t>(value) << spare;
  return is_signed(dtype) ? static_cast<std::int64_t>(top) >> spare : static_cast<std::int64_t>(top >> spare);
}

/// The exact result of an operation on integers of `dtype`. Nothing where C leaves it undefined.
__extension__ inline std::optional<__int128> exact_result(Opcode opcode, DType dtype, __int128 a,
                                                          __int128 b) {
  const int bits = dtype == idx ? 32 : 8 * size_of(dtype);
  const auto pattern = static_cast<std::uint64_t>(a) << (64 - bits);
  switch (opcode) {
    case Opcode::add: return a + b;
    case Opcode::sub: return a - b;
    case Opcode::mul:
      return dtype == u64 ? static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b) : a * b;
    case Opcode::div: return b == 0 ? std::nullopt : std::optional(a / b);
    case Opcode::rem: return b == 0 || b == -1 ? std::nullopt : std::optional(a % b);
    case Opcode::neg: return -a;
    case Opcode::abs: return a < 0 ? -a : a;
    case Opcode::min: return std::min(a, b);
    case Opcode::max: return std::max(a, b);
    case Opcode::shl: return a < 0 || b < 0 || b >= bits ? std::nullopt : std::optional(a << b);
    case Opcode::shr: return b < 0 || b >= bits ? std::nullopt : std::optional(a >> b);
    case Opcode::mul_hi: return dtype == idx || dtype == u64 ? std::nullopt : std::optional(a * b >> bits);
    case Opcode::popcount: return dtype == idx ? std::nullopt : std::optional(std::popcount(pattern));
    case Opcode::clz:
      return dtype == idx ? std::nullopt : std::optional(std::min(std::countl_zero(pattern), bits));
    case Opcode::bit_and: return a & b;
    case Opcode::bit_or: return a | b;
    case Opcode::bit_xor: return a ^ b;
    case Opcode::bit_not: return dtype == boolean ? 1 - a : ~a;
    case Opcode::eq: return a == b;
    case Opcode::ne: return a != b;
    case Opcode::lt: return a < b;
    case Opcode::le: return a <= b;
    case Opcode::gt: return a > b;
    case Opcode::ge: return a >= b;
    default: return std::nullopt;
  }
}

/// As `exact_result`, wrapped. A signed result that does not fit is undefined unless `signed_wraps`.
inline std::optional<std::int64_t> result_of(Opcode opcode, DType dtype, std::int64_t a, std::int64_t b,
                                             bool signed_wraps = false) {
  const auto exact =
      dtype == u64 ? exact_result(opcode, dtype, static_cast<std::uint64_t>(a), static_cast<std::uint64_t>(b))
                   : exact_result(opcode, dtype, a, b);
  if (!exact) return std::nullopt;
  const auto low = static_cast<std::int64_t>(*exact);
  if (op_info(opcode).gives_boolean || (signed_wraps && (dtype == idx || is_float(dtype)))) return low;
  const auto wrapped = as_type(dtype, low);
  return !is_signed(dtype) || signed_wraps || wrapped == exact ? wrapped : std::nullopt;
}

class RandomIr {
 public:
  static constexpr int lanes = 4;
  static constexpr int trials = 8;
  static constexpr int cases = lanes * trials;

  struct Sample {
    kir::Expr expr;
    /// By trial, then lane. A scalar has the same in every lane.
    std::array<std::int64_t, cases> values{};
  };

  /// The expressions read `inputs` from `source`, an i64 buffer, for the trial whose number is `trial`.
  RandomIr(kir::Builder& b, kir::Buffer source, kir::Expr trial, std::uint64_t seed)
      : b_(b), source_(source), trial_(trial), random_(seed) {}

  std::vector<std::int64_t> inputs;
  std::vector<Sample> samples;

  /// Makes expressions of these types until there are `count` more.
  void grow(const std::vector<DType>& dtypes, std::size_t count) {
    for (const DType dtype : dtypes) {
      for (int i = 0; i < (dtype == idx ? 3 : 1); ++i)
        samples.push_back(input(dtype, dtype == idx ? 1 : lanes));
      if (dtype != idx) samples.push_back(input(dtype, 1));
    }
    for (count += samples.size(); samples.size() < count;) {
      if (const auto made = step(dtypes[below(std::ssize(dtypes))])) samples.push_back(*made);
    }
  }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  std::int64_t any_value(DType dtype) {
    constexpr std::array<std::int64_t, 14> usual{0, 1, 1, 2, 3, 4, 4, 7, 8, 12, 16, 32, -1, -4};
    if (below(4) == 0 && dtype != idx && !is_float(dtype))
      return *as_type(dtype, static_cast<std::int64_t>(random_()) >> below(64));
    return *as_type(dtype, usual[below(usual.size())]);
  }

  Sample input(DType dtype, int count) {
    const std::int64_t unit = std::int64_t{1} << below(4);
    const std::int64_t span = 1 + below(below(2) == 0 ? 4 : 40);
    const std::int64_t least = below(4) == 0 ? below(20) - 10 : 0;
    Sample made;
    for (int i = 0; i < cases; ++i) {
      const std::int64_t fresh = dtype == idx ? least + unit * below(span + 1) : any_value(dtype);
      made.values[i] = i % lanes < count ? fresh : made.values[i - 1];
    }
    const kir::Expr first = trial_ * lanes + std::ssize(inputs);
    inputs.insert(inputs.end(), made.values.begin(), made.values.end());
    made.expr = b_.cast(b_.load(source_, b_.ramp(first, b_.index(1), count)), dtype);
    if (dtype == idx) made.expr = b_.let("n", made.expr, {least, least + unit * span, unit, least});
    return made;
  }

  Sample literal(DType dtype) {
    Sample made;
    made.values.fill(any_value(dtype));
    made.expr = b_.constant(dtype, made.values[0]);
    return made;
  }

  /// Mostly a recent one, so that expressions grow deep.
  Sample pick(DType dtype, bool scalar = false) {
    std::int64_t skip = below(2) == 0 ? below(2) : below(12);
    for (auto& sample : std::views::reverse(samples)) {
      const bool fits = sample.expr.dtype() == dtype && (!scalar || sample.expr.lanes() == 1);
      if (fits && !sample.expr.constant() && skip-- == 0) return sample;
    }
    return literal(dtype);
  }

  template <typename Value>
  static std::optional<Sample> derive(const Value& value_of_case) {
    Sample made;
    for (int i = 0; i < cases; ++i) {
      const std::optional<std::int64_t> value = value_of_case(i);
      if (!value) return std::nullopt;
      made.values[i] = *value;
    }
    return made;
  }

  std::optional<Sample> operation(DType dtype) {
    using enum Opcode;
    constexpr std::array opcodes{add,      add, add,     sub,    sub,     mul,    mul, neg, eq,
                                 ne,       lt,  lt,      le,     gt,      ge,     abs, div, div,
                                 div,      rem, rem,     rem,    min,     max,    shl, shr, mul_hi,
                                 popcount, clz, bit_and, bit_or, bit_xor, bit_not};
    constexpr std::array logic{bit_and, bit_and, bit_or, bit_xor, bit_not, eq, lt};
    const Opcode opcode =
        dtype == boolean ? logic[below(logic.size())] : opcodes[below(is_float(dtype) ? 16 : opcodes.size())];
    const Sample x = pick(dtype);
    const Sample y = below(2) == 0 ? literal(dtype) : pick(dtype);
    auto made = derive([&](int i) { return result_of(opcode, dtype, x.values[i], y.values[i]); });
    if (made)
      made->expr = op_info(opcode).arity == 1 ? b_.op(opcode, {x.expr}) : b_.op(opcode, {x.expr, y.expr});
    return made;
  }

  std::optional<Sample> conversion(DType dtype) {
    const Sample x = samples[below(std::ssize(samples))];
    const DType from = x.expr.dtype();
    auto made = derive([&](int i) -> std::optional<std::int64_t> {
      const auto value = as_type(dtype, x.values[i]);
      const bool negative = x.values[i] < 0;
      if (from == u64 && negative && (is_float(dtype) || dtype == idx)) return std::nullopt;
      if (is_float(from) && dtype != boolean && (value != x.values[i] || (dtype == u64 && negative)))
        return std::nullopt;
      return value;
    });
    if (made) made->expr = b_.cast(x.expr, dtype);
    return made;
  }

  std::optional<Sample> selection(DType dtype) {
    const Sample test = pick(boolean);
    const Sample x = pick(dtype);
    const Sample y = pick(dtype);
    auto made = derive([&](int i) { return test.values[i] != 0 ? x.values[i] : y.values[i]; });
    made->expr = select(test.expr, x.expr, y.expr);
    return made;
  }

  std::optional<Sample> ramp() {
    const Sample base = pick(idx, true);
    const Sample stride = below(4) == 0 ? pick(idx, true) : literal(idx);
    auto made = derive([&](int i) { return as_type(idx, base.values[i] + i % lanes * stride.values[i]); });
    if (made) made->expr = b_.ramp(base.expr, stride.expr, lanes);
    return made;
  }

  /// Lanes of two vectors in any order, or one of them alone.
  std::optional<Sample> shuffle(DType dtype) {
    const std::array sources{pick(dtype), pick(dtype)};
    const int count = below(2) == 0 ? 1 : lanes;
    std::array<std::int64_t, lanes> from{};
    std::vector<kir::Expr> parts;
    for (int lane = 0; lane < count; ++lane) {
      from[lane] = below(2 * lanes);
      parts.push_back(b_.extract(sources[from[lane] / lanes].expr, static_cast<int>(from[lane] % lanes)));
    }
    auto made = derive([&](int i) {
      const std::int64_t source = from[i % count];
      return sources[source / lanes].values[i - i % lanes + source % lanes];
    });
    made->expr = b_.pack(parts);
    return made;
  }

  std::optional<Sample> step(DType dtype) {
    switch (below(14)) {
      case 0: return conversion(dtype);
      case 1: return selection(dtype);
      case 2: return shuffle(dtype);
      case 3: return dtype == idx ? ramp() : conversion(dtype);
      default: return operation(dtype);
    }
  }

  kir::Builder& b_;
  kir::Buffer source_;
  kir::Expr trial_;
  std::mt19937_64 random_;
};

}  // namespace ckw::test
