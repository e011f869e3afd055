#include "lower/formula.h"

#include <algorithm>
#include <array>
#include <vector>

namespace ckw::lower {

using kir::Expr;
using kir::Term;

namespace {

Expr fold_or_call(std::string_view name, std::span<const Expr> arguments,
                  const std::function<Expr(std::span<const Expr>)>& formula) {
  if (std::ranges::all_of(arguments, [](Expr x) { return known_value(x).has_value(); })) {
    if (const Expr folded = formula(arguments); known_value(folded)) return folded;
  }
  return arguments[0].builder->function(name, arguments, formula);
}

}  // namespace

std::optional<Number> known_value(Expr value) {
  const auto bits = (is_float(value.dtype()) ? bits_of(value) : value).constant();
  if (!bits) return std::nullopt;
  return Number::from_bits(value.dtype(), static_cast<std::uint64_t>(*bits));
}

Expr named(std::string_view name, Expr x, const std::function<Expr(Expr)>& formula) {
  return fold_or_call(name, std::array{x}, [&](std::span<const Expr> p) { return formula(p[0]); });
}

Expr named(std::string_view name, Expr x, Expr y, const std::function<Expr(Expr, Expr)>& formula) {
  kir::Builder& b = *x.builder;
  const int lanes = std::max(x.lanes(), y.lanes());
  return fold_or_call(name, std::array{b.splat(x, lanes), b.splat(y, lanes)},
                      [&](std::span<const Expr> p) { return formula(p[0], p[1]); });
}

Expr per_lane(std::span<const Expr> arguments, const std::function<Expr(std::span<const Expr>)>& formula) {
  kir::Builder& b = *arguments[0].builder;
  const int lanes = std::ranges::max(arguments, {}, &Expr::lanes).lanes();
  std::vector<Expr> results;
  for (int lane = 0; lane < lanes; ++lane) {
    std::vector<Expr> scalars;
    for (const Expr argument : arguments) scalars.push_back(b.extract(argument, lane));
    results.push_back(formula(scalars));
  }
  return b.pack(results);
}

Expr call_per_lane(const kir::Helper& helper, DType result, std::span<const Expr> arguments) {
  return per_lane(arguments, [&](std::span<const Expr> scalars) {
    return scalars[0].builder->call_pure(helper, {.dtype = result}, scalars);
  });
}

Expr bits_of(Expr x) { return x.builder->bit_cast(x, integer_type(size_of(x.dtype()), false)); }

Expr fabs(Expr x) { return x.builder->op(Opcode::abs, {x}); }

Expr fma(const Term& x, const Term& y, const Term& z) {
  const Expr typed = x.expr ? x.expr : y.expr;
  kir::Builder& b = *typed.builder;
  const auto value = [&](const Term& term) {
    return term.expr ? term.expr : b.constant(typed.dtype(), term.number);
  };
  return b.op(Opcode::fma, {value(x), value(y), value(z)});
}

Expr is_nan(Expr x) { return x.builder->target().cpu ? ne(x, x) : x.builder->op(Opcode::isnan, {x}); }

Expr at_least(Expr x, const Term& bound) { return select(x < bound, bound, x); }

Expr at_most(Expr x, const Term& bound) { return select(x > bound, bound, x); }

Facts bounds(Expr integer) {
  const Facts facts = integer.facts();
  return integer.dtype() == u64 && facts.min < 0 ? Facts{.min = 0} : facts;
}

}  // namespace ckw::lower
