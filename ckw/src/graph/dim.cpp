#include "ckw/graph/dim.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/fail.h"

namespace ckw::graph {
namespace {

using Op = Dim::Form::Op;

/// A name, or a `div`, `min` or `max` that cannot be simplified.
struct Atom {
  Op op = Op::name;
  std::string name{};
  Dim left{};
  Dim right{};

  friend std::strong_ordering operator<=>(const Atom&, const Atom&) = default;
};

/// A product of atoms, sorted.
using Monomial = std::vector<Atom>;

/// The highest degree first. Multiplication keeps this order, as long division needs.
struct ByDegree {
  bool operator()(const Monomial& a, const Monomial& b) const {
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  }
};

/// No coefficient is 0.
using Polynomial = std::map<Monomial, std::int64_t, ByDegree>;

[[noreturn]] void overflow() { fail(Where::current(), "a size overflows 64 bits."); }

std::int64_t plus(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

std::int64_t times(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

std::int64_t over(std::int64_t a, std::int64_t b) {
  if (b == -1) return times(a, -1);
  return b == 0 ? 0 : a / b;
}

void add_term(Polynomial& sum, const Monomial& factors, std::int64_t coefficient) {
  std::int64_t& total = sum[factors];
  total = plus(total, coefficient);
  if (total == 0) sum.erase(factors);
}

void add_multiple(Polynomial& sum, const Polynomial& terms, const Monomial& by, std::int64_t scale) {
  for (const auto& [factors, coefficient] : terms) {
    Monomial merged;
    std::ranges::merge(factors, by, std::back_inserter(merged));
    add_term(sum, merged, times(coefficient, scale));
  }
}

std::optional<Polynomial> exact_quotient(Polynomial rest, const Polynomial& divisor) {
  const auto& [leading, scale] = *divisor.begin();
  Polynomial quotient;
  while (!rest.empty() && std::ssize(quotient) < max_dim_terms) {
    const auto [factors, coefficient] = *rest.begin();
    const std::int64_t count = over(coefficient, scale);
    if (count * scale != coefficient || !std::ranges::includes(factors, leading)) return std::nullopt;
    Monomial left;
    std::ranges::set_difference(factors, leading, std::back_inserter(left));
    add_term(quotient, left, count);
    add_multiple(rest, divisor, left, times(count, -1));
  }
  return rest.empty() ? std::optional(quotient) : std::nullopt;
}

bool is_natural(const Atom& atom) {
  if (atom.op == Op::max) return atom.left.is_natural() || atom.right.is_natural();
  return atom.left.is_natural() && atom.right.is_natural();
}

/// Whether `a >= b` can be seen. It keeps clear of overflow, as a limit is often the greatest integer.
bool is_at_least(const Dim& a, const Dim& b) {
  constexpr std::int64_t huge = std::int64_t{1} << 62;
  const std::int64_t left = a.as_constant().value_or(0);
  const std::int64_t right = b.as_constant().value_or(0);
  if (a.as_constant() && b.as_constant()) return left >= right;
  if (left >= huge || right <= -huge) return true;
  if (left <= -huge || right >= huge) return false;
  const auto has = [](const Dim& extreme, Op op, const Dim& operand) {
    const Dim::Form form = extreme.form();
    return form.op == op && (form.operands[0] == operand || form.operands[1] == operand);
  };
  return (a - b).is_natural() || has(a, Op::max, b) || has(b, Op::min, a);
}

Dim apply(Op op, const Dim& a, const Dim& b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::min: return min(a, b);
    default: return max(a, b);
  }
}

}  // namespace

struct Dim::Terms {
  /// Without the constant.
  Polynomial terms;
  int size = 0;

  static Polynomial of(const Dim& dim) {
    Polynomial all = dim.terms_ ? dim.terms_->terms : Polynomial();
    add_term(all, {}, dim.constant_);
    return all;
  }

  static Dim to_dim(Polynomial all) {
    Dim dim;
    if (const auto constant = all.extract(Monomial())) dim.constant_ = constant.mapped();
    if (all.empty()) return dim;
    const auto size_of = [](const Dim& operand) { return operand.terms_ ? operand.terms_->size : 0; };
    int size = 0;
    for (const auto& [factors, coefficient] : all) {
      for (const Atom& atom : factors) size += 1 + size_of(atom.left) + size_of(atom.right);
    }
    if (size > max_dim_terms)
      fail(Where::current(), "a size has more than max_dim_terms, {}, names and operations.", max_dim_terms);
    dim.terms_ = std::make_shared<const Terms>(Terms{std::move(all), size});
    return dim;
  }

  static Dim to_dim(Atom atom) { return to_dim(Polynomial{{{std::move(atom)}, 1}}); }
};

Dim::Dim(std::string name) {
  if (name.size() > max_dim_name_length) {
    fail(Where::current(), "the name of the dim '{:.40}...' is longer than max_dim_name_length, {}.", name,
         max_dim_name_length);
  }
  *this = Terms::to_dim(Atom{.name = std::move(name)});
}

Dim::Form Dim::form() const {
  if (!terms_) return {.constant = constant_};
  Polynomial all = Terms::of(*this);
  const auto [factors, coefficient] = *all.rbegin();
  if (all.size() > 1) {
    all.erase(factors);
    return {.op = Op::add,
            .operands = {Terms::to_dim(all), Terms::to_dim(Polynomial{{factors, coefficient}})}};
  }
  if (coefficient != 1)
    return {.op = Op::mul, .operands = {coefficient, Terms::to_dim(Polynomial{{factors, 1}})}};
  const Atom& last = factors.back();
  if (factors.size() > 1) {
    const Monomial others(factors.begin(), factors.end() - 1);
    return {.op = Op::mul, .operands = {Terms::to_dim(Polynomial{{others, 1}}), Terms::to_dim(last)}};
  }
  if (last.op == Op::name) return {.op = Op::name, .name = last.name};
  return {.op = last.op, .operands = {last.left, last.right}};
}

Dim Dim::substitute(const std::function<Dim(const std::string&)>& replace) const {
  if (!terms_) return *this;
  const Form own = form();
  if (own.op == Op::name) return replace(own.name);
  const Dim left = own.operands[0].substitute(replace);
  return apply(own.op, left, own.operands[1].substitute(replace));
}

Dim Dim::substitute(const DimValues& values) const {
  if (values.empty()) return *this;
  return substitute([&](const std::string& name) {
    const auto found = values.find(name);
    return found == values.end() ? Dim(name) : Dim(found->second);
  });
}

std::int64_t Dim::known_factor() const {
  std::int64_t factor = 0;
  for (const auto& [factors, coefficient] : Terms::of(*this))
    factor = std::gcd(factor, coefficient == std::numeric_limits<std::int64_t>::min() ? 2 : coefficient);
  return factor;
}

bool Dim::is_natural() const {
  return constant_ >= 0 && (!terms_ || std::ranges::all_of(terms_->terms, [](const auto& term) {
           return term.second > 0 && std::ranges::all_of(term.first, graph::is_natural);
         }));
}

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.terms_ || !b.terms_) {
    Dim shifted = plus(a.constant_, b.constant_);
    shifted.terms_ = a.terms_ ? a.terms_ : b.terms_;
    return shifted;
  }
  Polynomial sum = Dim::Terms::of(a);
  add_multiple(sum, Dim::Terms::of(b), {}, 1);
  return Dim::Terms::to_dim(std::move(sum));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (!a.terms_ && !b.terms_) return times(a.constant_, b.constant_);
  if (a == 1) return b;
  if (b == 1) return a;
  Polynomial sum;
  const Polynomial left = Dim::Terms::of(a);
  for (const auto& [factors, coefficient] : Dim::Terms::of(b)) add_multiple(sum, left, factors, coefficient);
  return Dim::Terms::to_dim(std::move(sum));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (b == 0 || (!a.terms_ && !b.terms_)) return over(a.constant_, b.constant_);
  const Polynomial divisor = Dim::Terms::of(b);
  if (const auto quotient = exact_quotient(Dim::Terms::of(a), divisor)) return Dim::Terms::to_dim(*quotient);
  if (a.terms_ && !b.terms_ && a.is_natural()) {
    if (const auto quotient = exact_quotient(a.terms_->terms, divisor))
      return Dim::Terms::to_dim(*quotient) + over(a.constant_, b.constant_);
  }
  return Dim::Terms::to_dim(Atom{.op = Op::div, .left = a, .right = b});
}

Dim min(const Dim& a, const Dim& b) {
  if (is_at_least(a, b)) return b;
  if (is_at_least(b, a)) return a;
  return Dim::Terms::to_dim(Atom{.op = Op::min, .left = std::max(a, b), .right = std::min(a, b)});
}

Dim max(const Dim& a, const Dim& b) {
  if (is_at_least(a, b)) return a;
  if (is_at_least(b, a)) return b;
  return Dim::Terms::to_dim(Atom{.op = Op::max, .left = std::max(a, b), .right = std::min(a, b)});
}

std::strong_ordering operator<=>(const Dim& a, const Dim& b) {
  if (a.terms_ != b.terms_) {
    if (!a.terms_ || !b.terms_) return (a.terms_ != nullptr) <=> (b.terms_ != nullptr);
    if (const auto order = a.terms_->terms <=> b.terms_->terms; std::is_neq(order)) return order;
  }
  return a.constant_ <=> b.constant_;
}

Dim product(const Dims& dims) { return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies()); }

std::string to_string(const Dim& dim) {
  const Dim::Form form = dim.form();
  if (form.op == Op::constant) return std::to_string(form.constant);
  if (form.op == Op::name) return form.name;
  const auto operand = [&](int i) {
    const Op inner = form.operands[i].form().op;
    const bool loose =
        inner == Op::add || inner == Op::div || (inner == Op::mul && form.op == Op::div && i == 1);
    return loose ? fmt::format("({})", to_string(form.operands[i])) : to_string(form.operands[i]);
  };
  if (form.op == Op::mul || form.op == Op::div)
    return fmt::format("{} {} {}", operand(0), form.op == Op::mul ? '*' : '/', operand(1));
  const std::string left = to_string(form.operands[0]);
  const std::string right = to_string(form.operands[1]);
  if (form.op != Op::add) return fmt::format("{}({}, {})", form.op == Op::min ? "min" : "max", left, right);
  return right.starts_with('-') ? fmt::format("{} - {}", left, right.substr(1))
                                : fmt::format("{} + {}", left, right);
}

std::string to_string(const Dims& dims) {
  std::vector<std::string> texts;
  texts.reserve(dims.size());
  for (const Dim& dim : dims) texts.push_back(to_string(dim));
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

}  // namespace ckw::graph
