#include "ir/linear.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>
#include <utility>

namespace ckw::kir::linear {
namespace {

// `idx` never overflows in a kernel that runs, but the host must survive one that would.
std::int64_t plus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}
std::int64_t times(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}
std::int64_t size_of_factor(std::int64_t a) { return a < 0 ? times(a, -1) : a; }

struct Multiple {
  int atom;
  std::int64_t factor;
};

class Sum {
 public:
  explicit Sum(const Graph& g) : g_(&g) {}
  Sum(const Graph& g, int id) : g_(&g) { add(id, 1); }

  std::int64_t constant = 0;

  [[nodiscard]] std::span<Multiple> terms() { return {terms_.data(), size_}; }
  [[nodiscard]] std::span<const Multiple> terms() const { return {terms_.data(), size_}; }
  /// Whether it has room for the terms of any one node.
  [[nodiscard]] bool has_room() const { return size_ <= 32; }

  void add(int id, std::int64_t factor) {
    const Node& node = (*g_)[id];
    if (node.kind == Kind::constant) {
      constant = plus(constant, times(node.value, factor));
    } else if (node.weight == 0) {
      add_atom(id, factor);
    } else if (node.opcode == Opcode::mul) {
      add(g_->operand(id, 0), times(factor, (*g_)[g_->operand(id, 1)].value));
    } else if (node.opcode == Opcode::neg) {
      add(g_->operand(id, 0), times(factor, -1));
    } else {
      add(g_->operand(id, 0), factor);
      add(g_->operand(id, 1), node.opcode == Opcode::add ? factor : times(factor, -1));
    }
  }

  void add_atom(int atom, std::int64_t factor) {
    for (Multiple& term : terms()) {
      if (term.atom != atom) continue;
      term.factor = plus(term.factor, factor);
      if (term.factor == 0) term = terms_[--size_];
      return;
    }
    if (factor != 0) terms_[size_++] = {atom, factor};
  }

  [[nodiscard]] Facts facts() const {
    Facts total = Facts::exactly(constant);
    for (const Multiple& term : terms()) {
      if (term.factor == -1) {
        total = result_facts(Opcode::sub, idx, total, (*g_)[term.atom].facts);
      } else {
        total = total.within(0, 0) ? facts_of(term) : result_facts(Opcode::add, idx, total, facts_of(term));
      }
    }
    return total;
  }

  [[nodiscard]] Facts facts_of(const Multiple& term) const {
    const Facts& atom = (*g_)[term.atom].facts;
    return term.factor == 1 ? atom : result_facts(Opcode::mul, idx, atom, Facts::exactly(term.factor));
  }

 private:
  const Graph* g_;
  std::array<Multiple, 52> terms_;  // NOLINT(*-member-init): clearing them would cost more than most sums.
  std::size_t size_ = 0;
};

/// The positive constant that an operation of this kind divides by, or 0.
std::int64_t divisor_of(const Graph& g, int id, Opcode opcode) {
  return g[id].is(opcode) ? std::max<std::int64_t>(g.integer(g.operand(id, 1)).value_or(0), 0) : 0;
}

/// Replaces one `x / c * c` by `x`, where `x` is a multiple of `c`.
bool cancel(const Graph& g, Sum& sum) {
  for (const Multiple term : sum.terms()) {
    const std::int64_t divisor = divisor_of(g, term.atom, Opcode::div);
    if (divisor == 0 || term.factor % divisor != 0) continue;
    const int whole = g.operand(term.atom, 0);
    if (!g[whole].facts.multiple_of(divisor)) continue;
    sum.add_atom(term.atom, times(term.factor, -1));
    sum.add(whole, term.factor / divisor);
    return true;
  }
  return false;
}

/// Replaces one `x / c * c + x % c` by `x`.
bool rejoin(Graph& g, Sum& sum) {
  for (const Multiple low : sum.terms()) {
    if (!g[low.atom].is(Opcode::rem)) continue;
    const int whole = g.operand(low.atom, 0);
    const std::int64_t divisor = g.integer(g.operand(low.atom, 1)).value_or(0);
    if (divisor <= 0) continue;
    for (const Multiple high : sum.terms()) {
      if (high.factor != times(low.factor, divisor) || !g[high.atom].is(Opcode::div)) continue;
      if (high.atom != divide(g, whole, divisor)) continue;
      sum.add_atom(low.atom, times(low.factor, -1));
      sum.add_atom(high.atom, times(high.factor, -1));
      sum.add(whole, low.factor);
      return true;
    }
  }
  return false;
}

int scaled_atom(Graph& g, int atom, std::int64_t factor) {
  if (factor == 1) return atom;
  if (factor == -1) return g.operation(Opcode::neg, {atom});
  return g.operation(Opcode::mul, {atom, g.constant(idx, factor)});
}

int build(Graph& g, Sum& sum) {
  while (sum.has_room() && (rejoin(g, sum) || cancel(g, sum))) {
  }
  const std::span<Multiple> terms = sum.terms();
  if (terms.empty()) return g.constant(idx, sum.constant);
  std::ranges::sort(terms, {}, [&](const Multiple& term) {
    return std::tuple(g[term.atom].level, ~size_of_factor(term.factor), g[term.atom].hash, term.atom);
  });

  // Something positive leads, so that the rest can be subtracted from it.
  const auto positive = std::ranges::find_if(terms, [](const Multiple& term) { return term.factor > 0; });
  if (positive != terms.end()) std::rotate(terms.begin(), positive, positive + 1);
  const bool constant_leads = positive == terms.end() && sum.constant > 0;
  int total = constant_leads ? g.constant(idx, sum.constant) : scaled_atom(g, terms[0].atom, terms[0].factor);
  for (const Multiple& term : terms.subspan(constant_leads ? 0 : 1)) {
    const int part = scaled_atom(g, term.atom, size_of_factor(term.factor));
    total = g.operation(term.factor > 0 ? Opcode::add : Opcode::sub, {total, part});
  }
  if (constant_leads || sum.constant == 0) return total;
  return g.operation(sum.constant > 0 ? Opcode::add : Opcode::sub,
                     {total, g.constant(idx, size_of_factor(sum.constant))});
}

/// `high * unit + low`, where `high` has every term that `unit` divides.
struct Split {
  Sum high;
  Sum low;
};

Split split(const Graph& g, const Sum& sum, std::int64_t unit) {
  Split parts{Sum(g), Sum(g)};
  for (const Multiple& term : sum.terms()) {
    if (term.factor % unit == 0) {
      parts.high.add_atom(term.atom, term.factor / unit);
    } else {
      parts.low.add_atom(term.atom, term.factor);
    }
  }
  parts.low.constant = modulo(sum.constant, unit);
  parts.high.constant = sum.constant / unit - (sum.constant % unit < 0 ? 1 : 0);
  return parts;
}

/// The greatest proper factor of `divisor` below which the small terms of the sum stay, or 1.
std::int64_t carry_free_unit(const Graph& g, const Sum& sum, std::int64_t divisor) {
  std::int64_t best = 1;
  for (const Multiple& term : sum.terms()) {
    const std::int64_t unit = std::gcd(term.factor % divisor, divisor);
    if (unit > best && unit < divisor && split(g, sum, unit).low.facts().within(0, unit - 1)) best = unit;
  }
  return best;
}

/// Takes from the constant of a sum the part that cannot carry into a multiple of `divisor`, and gives it.
std::int64_t take_small_part(Sum& sum, std::int64_t divisor) {
  const std::int64_t constant = std::exchange(sum.constant, 0);
  const Facts rest = sum.facts();
  const std::int64_t unit = std::gcd(std::gcd(rest.modulus, rest.remainder), divisor);
  const std::int64_t small = rest.min >= 0 ? constant % unit : 0;
  sum.constant = constant - small;
  return small;
}

int plain_quotient(Graph& g, int a, std::int64_t divisor) {
  // `(x / m + c) / n` is `(x + c * m) / (m * n)`, if c is 0 or nothing is negative.
  const Sum sum(g, a);
  const int atom = sum.terms().size() == 1 && sum.terms()[0].factor == 1 ? sum.terms()[0].atom : a;
  const std::int64_t inner = divisor_of(g, atom, Opcode::div);
  if (inner > 0 && inner <= (1 << 24) / divisor) {
    const int whole = g.operand(atom, 0);
    if (sum.constant == 0 || (sum.constant > 0 && sum.constant < divisor && g[whole].facts.min >= 0)) {
      return divide(g, add(g, whole, g.constant(idx, sum.constant), inner), inner * divisor);
    }
  }
  return g.operation(Opcode::div, {a, g.constant(idx, divisor)});
}

int plain_remainder(Graph& g, int a, std::int64_t divisor) {
  const std::int64_t inner = divisor_of(g, a, Opcode::rem);
  if (inner > 0 && inner % divisor == 0) return remainder(g, g.operand(a, 0), divisor);
  const Facts facts = g[a].facts;
  if (facts.min / divisor == facts.max / divisor)
    return add(g, a, g.constant(idx, facts.min / divisor), -divisor);
  return g.operation(Opcode::rem, {a, g.constant(idx, divisor)});
}

/// A product's operand as `core * factor + constant`.
struct Affine {
  int core;
  std::int64_t factor;
  std::int64_t constant;
};

Affine affine(Graph& g, int id) {
  Sum sum(g, id);
  const std::int64_t constant = std::exchange(sum.constant, 0);
  if (sum.terms().size() == 1) return {sum.terms()[0].atom, sum.terms()[0].factor, constant};
  return {build(g, sum), 1, constant};
}

/// The greatest value of a sum, given that a loop's counter stays below its end.
std::int64_t bound_by_loop(const Graph& g, const Sum& sum, std::int64_t sign) {
  for (const Multiple& term : sum.terms()) {
    if (g[term.atom].kind != Kind::for_ || (term.factor > 0) != (sign > 0)) continue;
    const int end = g.operand(term.atom, 1);
    const Facts gap = intersect(result_facts(Opcode::sub, idx, g[end].facts, g[term.atom].facts), {.min = 1});
    Sum at_end = sum;
    at_end.add_atom(term.atom, times(term.factor, -1));
    at_end.add(end, term.factor);
    at_end.constant = plus(at_end.constant, times(term.factor, -gap.min));
    return sign > 0 ? at_end.facts().max : at_end.facts().min;
  }
  return sign > 0 ? Facts{}.max : Facts{}.min;
}

}  // namespace

int add(Graph& g, int a, int b, std::int64_t factor) {
  if (factor == 0 || g.integer(b) == 0) return a;
  if (factor == 1 && g.integer(a) == 0) return b;
  if (g[a].kind == Kind::constant && g[b].kind == Kind::constant)
    return g.constant(idx, plus(g[a].value, times(g[b].value, factor)));
  Sum sum(g, a);
  sum.add(b, factor);
  return build(g, sum);
}

int scale(Graph& g, int a, std::int64_t factor) {
  if (factor == 1) return a;
  Sum sum(g);
  sum.add(a, factor);
  return build(g, sum);
}

int multiply(Graph& g, int a, int b) {
  if (const auto factor = g.integer(b)) return scale(g, a, *factor);
  if (const auto factor = g.integer(a)) return scale(g, b, *factor);
  Affine x = affine(g, a);
  Affine y = affine(g, b);
  if (std::pair(g[x.core].level, g[x.core].hash) < std::pair(g[y.core].level, g[y.core].hash))
    std::swap(x, y);
  Sum sum(g);
  sum.add(g.operation(Opcode::mul, {x.core, y.core}), times(x.factor, y.factor));
  sum.add(x.core, times(x.factor, y.constant));
  sum.add(y.core, times(y.factor, x.constant));
  sum.constant = plus(sum.constant, times(x.constant, y.constant));
  return build(g, sum);
}

int divide(Graph& g, int a, std::int64_t divisor) {
  if (divisor == 1) return a;
  if (g[a].weight == 0) return plain_quotient(g, a, divisor);
  const Sum sum(g, a);
  Split parts = split(g, sum, divisor);
  if (parts.low.terms().empty() && parts.low.constant == 0) return build(g, parts.high);
  // Truncation commutes with addition only on one side of zero.
  if (g[a].facts.min < 0 || parts.low.facts().min < 0) return plain_quotient(g, a, divisor);

  take_small_part(parts.low, divisor);
  // `remainder` drops these terms too, and the two must agree for `rejoin` to pair them.
  for (const Multiple term : parts.low.terms()) {
    Sum rest = parts.low;
    rest.add_atom(term.atom, times(term.factor, -1));
    if (!sum.facts_of(term).multiple_of(divisor) || rest.facts().min < 0) continue;
    parts.high.add(plain_quotient(g, scaled_atom(g, term.atom, term.factor), divisor), 1);
    parts.high.add(divide(g, build(g, rest), divisor), 1);
    return build(g, parts.high);
  }
  if (const std::int64_t unit = carry_free_unit(g, parts.low, divisor); unit > 1) {
    Split digits = split(g, parts.low, unit);
    parts.high.add(divide(g, build(g, digits.high), divisor / unit), 1);
  } else {
    parts.high.add(plain_quotient(g, build(g, parts.low), divisor), 1);
  }
  return build(g, parts.high);
}

int remainder(Graph& g, int a, std::int64_t divisor) {
  if (g[a].facts.multiple_of(divisor)) return g.constant(idx, 0);
  if (g[a].weight == 0 || g[a].facts.min < 0) return plain_remainder(g, a, divisor);
  const Sum sum(g, a);
  Sum low(g);
  low.constant = modulo(sum.constant, divisor);
  for (const Multiple& term : sum.terms()) {
    if (!sum.facts_of(term).multiple_of(divisor)) low.add_atom(term.atom, term.factor);
  }
  if (low.facts().min < 0) return plain_remainder(g, a, divisor);

  if (const std::int64_t small = take_small_part(low, divisor); small > 0) {
    const int aligned = remainder(g, build(g, low), divisor);
    return add(g, aligned, g.constant(idx, small));
  }
  const std::int64_t unit = carry_free_unit(g, low, divisor);
  if (unit == 1) return plain_remainder(g, build(g, low), divisor);
  Split digits = split(g, low, unit);
  digits.low.add(remainder(g, build(g, digits.high), divisor / unit), unit);
  return build(g, digits.low);
}

Facts difference(const Graph& g, int a, int b) {
  Sum sum(g, a);
  sum.add(b, -1);
  return intersect(sum.facts(), {bound_by_loop(g, sum, -1), bound_by_loop(g, sum, 1)});
}

}  // namespace ckw::kir::linear
