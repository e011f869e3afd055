#include "ir/knowledge.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "ir/claims.h"
#include "ir/host_value.h"

namespace ckw::tir {
namespace {

using Step = HostExpr::Step;
using HostOp = HostExpr::Op;

bool precedes(const Step& a, const Step& b) {
  return std::tie(a.op, a.parameter, a.value) < std::tie(b.op, b.parameter, b.value);
}

bool is_leaf(const Step& step) { return step.op < HostOp::add; }

/// What holds of `x / divisor`, if that is whole and `facts` hold of x.
Facts divided(const Facts& facts, std::int64_t divisor) {
  if (facts.modulus == 0) return Facts::exactly(facts.remainder / divisor);
  Facts result;
  if (facts.min != result.min) result.min = (facts.min + modulo(-facts.min, divisor)) / divisor;
  if (facts.max != result.max) result.max = (facts.max - modulo(facts.max, divisor)) / divisor;
  if (facts.remainder == 0 || divisor == 1) {
    result.modulus = facts.modulus / std::gcd(facts.modulus, divisor);
    result.remainder = facts.remainder;
  }
  return result;
}

/// As `intersect`, but a multiple of 4 and of 6 is one of 12.
Facts both(const Facts& a, const Facts& b) {
  const Facts met = intersect(a, b);
  const bool multiples = a.modulus > 0 && b.modulus > 0 && a.remainder == 0 && b.remainder == 0;
  const bool small = std::max(a.modulus, b.modulus) <= std::int64_t{1} << 15;
  return multiples && small ? intersect(met, {.modulus = std::lcm(a.modulus, b.modulus)}) : met;
}

/// How many halvings take all 32-bit numbers down to those that the facts allow.
double bits_of(const Facts& facts) {
  constexpr double reach = 0x1p31;
  if (facts.modulus == 0) return 32;
  const double range =
      std::min(static_cast<double>(facts.max), reach) - std::max(static_cast<double>(facts.min), -reach);
  return 32 - std::log2((std::max(range, 0.0) / static_cast<double>(facts.modulus)) + 1);
}

/// Calls `visit(extent, leaf)` for each extent in the specs of the kernel's tensors and batches.
template <typename Visit>
void for_each_extent(const Program& program, const Visit& visit) {
  for (const Declaration& tensor : program.declarations) {
    if (tensor.shared() || tensor.is_sample() || tensor.parameter.kind == Parameter::Kind::scalar) continue;
    const TensorSpec& spec = tensor.parameter.spec;
    for (int axis = 0; axis < spec.rank(); ++axis) {
      visit(spec.dims[axis], Step{HostOp::dim, tensor.position, axis});
      if (!spec.strides.empty()) visit(spec.strides[axis], Step{HostOp::stride, tensor.position, axis});
    }
    visit(spec.offset, Step{HostOp::offset, tensor.position, 0});
  }
}

}  // namespace

Knowledge::Knowledge(const Program& program) : program_(program) {
  if (empty()) return;
  std::vector<Claim> claims;
  for (const Id condition : program.required)
    std::ranges::copy(claims_in(program, condition), std::back_inserter(claims));
  // A condition is required only if the host can compute it, and so all of its parts.
  const auto host = [&](Id id) { return host_value(program, id).value_or(HostExpr()); };

  equate_names();
  for (const Claim& claim : claims) {
    if (!claim.equal) continue;
    equate(host(claim.subject), host(claim.other));
    equal_.emplace_back(claim.subject, claim.other);
  }
  for_each_extent(program, [&](const Extent& extent, const Step& leaf) {
    Facts facts = extent.value ? Facts::exactly(*extent.value) : Facts{.modulus = extent.multiple_of};
    if (leaf.op != HostOp::stride && !extent.value) facts.min = 0;
    learn({{leaf}}, facts);
  });
  for (const Claim& claim : claims) {
    if (claim.other == none) {
      learn(host(claim.subject), claim.facts);
      continue;
    }
    ordered_.emplace_back(key(host(claim.subject)), key(host(claim.other)));
    if (claim.equal) ordered_.emplace_back(key(host(claim.other)), key(host(claim.subject)));
  }
  for (const Known& product : std::vector(known_)) bound_factors(product);
}

void Knowledge::equate(const HostExpr& a, const HostExpr& b) {
  if (a.steps.size() != 1 || b.steps.size() != 1) return;
  const Step from = key(a).core.steps[0];
  const Step to = key(b).core.steps[0];
  for (auto& [leaf, spelling] : aliases_) {
    if (spelling == from) spelling = to;
  }
  if (from != to) aliases_.emplace_back(from, to);
}

void Knowledge::equate_names() {
  std::vector<std::pair<std::string_view, Step>> named;
  for_each_extent(program_, [&](const Extent& extent, const Step& leaf) {
    if (extent.name.empty()) return;
    const auto first = std::ranges::find(named, extent.name, &std::pair<std::string_view, Step>::first);
    if (first != named.end()) equate({{leaf}}, {{first->second}});
    named.emplace_back(extent.name, leaf);
  });
}

void Knowledge::learn(const HostExpr& value, const Facts& facts) {
  Key found = key(value);
  const Facts of_core = divided(facts, std::exchange(found.factor, 1));
  const auto known = std::ranges::find(known_, found, &Known::key);
  if (known == known_.end()) {
    known_.push_back({.key = std::move(found), .facts = of_core});
  } else {
    known->facts = both(known->facts, of_core);
  }
}

/// A product bounds each of its factors only if none can be 0.
void Knowledge::bound_factors(const Known& product) {
  const std::vector<Step>& factors = product.key.core.steps;
  const auto positive = [&](const Step& factor) { return facts({{factor}}).min >= 1; };
  if (!product.key.is_product || !std::ranges::all_of(factors, positive)) return;
  for (const Step& factor : factors) learn({{factor}}, {.max = product.facts.max});
}

Knowledge::Key Knowledge::key(HostExpr value) const {
  bool is_product = true;
  for (Step& step : value.steps) {
    const auto alias = std::ranges::find(aliases_, step, &std::pair<Step, Step>::first);
    if (alias != aliases_.end()) step = alias->second;
    is_product = is_product && (is_leaf(step) || step.op == HostOp::mul);
  }
  Key product{.is_product = true};
  for (const Step& step : value.steps) {
    if (step.op == HostOp::constant) {
      is_product = is_product && step.value > 0 &&
                   !__builtin_mul_overflow(product.factor, step.value, &product.factor);
    } else if (is_leaf(step)) {
      product.core.steps.push_back(step);
    }
  }
  std::ranges::sort(product.core.steps, precedes);
  return is_product ? product : Key{.core = std::move(value)};
}

Facts Knowledge::facts(const HostExpr& value, std::int64_t unit) const {
  if (empty()) return {};
  const Key wanted = key(value);
  Facts result;
  for (const auto& [known, facts] : known_) {
    if (known.is_product != wanted.is_product) continue;
    if (known.core == wanted.core) {
      result = both(result, facts);
    } else if (known.is_product && facts.modulus > 1 && facts.remainder == 0 &&
               std::ranges::includes(wanted.core.steps, known.core.steps, precedes)) {
      result = both(result, {.modulus = facts.modulus});
    }
  }
  return divided(result_facts(Opcode::mul, idx, result, Facts::exactly(wanted.factor)), unit);
}

std::optional<Facts> Knowledge::facts_of_result(Id id) const {
  const Op& op = program_[id];
  if (empty() || op.type.dtype != idx || (op.kind != Kind::map && op.kind != Kind::cast)) return std::nullopt;
  const std::optional<HostExpr> value = host_value(program_, id);
  if (!value) return std::nullopt;
  const Key wanted = key(*value);
  const auto is_about_it = [&](const Known& known) {
    const std::vector<Step>& steps = known.key.core.steps;
    if (steps.size() == 1 || known.key.is_product != wanted.is_product) return false;
    return wanted.is_product ? std::ranges::includes(wanted.core.steps, steps, precedes)
                             : steps == wanted.core.steps;
  };
  return std::ranges::any_of(known_, is_about_it) ? std::optional(facts(*value)) : std::nullopt;
}

bool Knowledge::same(const HostExpr& a, const HostExpr& b) const {
  return a == b || (!empty() && key(a) == key(b));
}

bool Knowledge::at_most(Id value, const Component& limit) const {
  const std::optional<HostExpr> low = ordered_.empty() ? std::nullopt : host_value(program_, value);
  return low && std::ranges::count(ordered_, std::pair(key(*low), key(host_value(program_, limit)))) > 0;
}

Id Knowledge::representative(Id argument) const {
  for (const auto& [a, b] : equal_) {
    const Id other = a == argument ? b : a;
    const Kind kind = program_[other].kind;
    const bool leads = kind == Kind::component || (kind == Kind::argument && other < argument);
    if ((a == argument || b == argument) && leads) return other;
  }
  return argument;
}

double Knowledge::settled_bits() const {
  double bits = 0;
  std::vector<std::string_view> names;
  for_each_extent(program_, [&](const Extent& extent, const Step& leaf) {
    const bool repeated = !extent.name.empty() && std::ranges::count(names, extent.name) > 0;
    names.emplace_back(extent.name);
    const Facts stated = extent.positive ? Facts{.min = 1, .modulus = extent.multiple_of}
                                         : Facts{.modulus = extent.multiple_of};
    const Facts all =
        intersect(both(stated, facts({{leaf}})), leaf.op == HostOp::stride ? Facts{} : Facts{.min = 0});
    bits += bits_of(extent.value || repeated ? Facts::exactly(0) : all);
  });
  for (const Declaration& declaration : program_.declarations) {
    const TensorSpec& spec = declaration.parameter.spec;
    if (declaration.shared() || declaration.is_sample()) continue;
    if (spec.strides.empty()) bits += 32.0 * spec.rank();
    if (declaration.pinned) bits += 32;
    bits += std::log2(spec.alignment);
  }
  for (const auto& [key, facts] : known_) {
    if (key.core.steps.size() > 1 || key.core.steps[0].op == HostOp::scalar) bits += bits_of(facts);
  }
  for (const auto& [a, b] : ordered_) bits += a == b ? 16 : 1;
  // Each counts for a little, so that one of a form that gives no facts still ranks its kernel higher.
  return bits + (1e-6 * static_cast<double>(program_.required.size()));
}

}  // namespace ckw::tir
