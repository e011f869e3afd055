// Decides integer comparisons from the facts of their operands' difference.
#include <algorithm>

#include "ir/fold.h"
#include "ir/linear.h"

namespace ckw::kir::fold {
namespace {

std::optional<bool> decide_by(Opcode comparison, const Facts& difference) {
  const auto verdict = [](bool always, bool never) {
    return always || never ? std::optional(always) : std::nullopt;
  };
  const bool zero = difference.within(0, 0);
  const bool nonzero =
      difference.min > 0 || difference.max < 0 || (difference.modulus > 1 && difference.remainder != 0);
  switch (comparison) {
    case Opcode::eq: return verdict(zero, nonzero);
    case Opcode::ne: return verdict(nonzero, zero);
    case Opcode::lt: return verdict(difference.max < 0, difference.min >= 0);
    case Opcode::le: return verdict(difference.max <= 0, difference.min > 0);
    case Opcode::gt: return verdict(difference.min > 0, difference.max <= 0);
    default: return verdict(difference.min >= 0, difference.max < 0);
  }
}

/// Facts that are in the order of the values, which those of a u64 are not.
Facts ordered_facts(const Node& node, bool one_half) {
  if (node.dtype != u64 || one_half) return node.facts;
  constexpr std::int64_t top = std::numeric_limits<std::int64_t>::min();
  if (node.facts.min < 0 && node.facts.max >= 0) return {};
  return {node.facts.min ^ top, node.facts.max ^ top};
}

}  // namespace

Opcode opposite(Opcode comparison) {
  switch (comparison) {
    case Opcode::eq: return Opcode::ne;
    case Opcode::ne: return Opcode::eq;
    case Opcode::lt: return Opcode::ge;
    case Opcode::le: return Opcode::gt;
    case Opcode::gt: return Opcode::le;
    default: return Opcode::lt;
  }
}

std::optional<bool> decide(Graph& g, Opcode comparison, int a, int b) {
  if (a == b) return decide_by(comparison, Facts::exactly(0));
  const bool one_half = g[a].facts.min >= 0 && g[b].facts.min >= 0;
  const Facts x = ordered_facts(g[a], one_half);
  const Facts y = ordered_facts(g[b], one_half);
  Facts difference = result_facts(Opcode::sub, idx, x, y);
  // Unlike one of `idx`, this difference may be clamped to 64 bits, which keeps only its sign.
  if (g[a].dtype != idx && (difference.min == Facts{}.min || difference.max == Facts{}.max)) {
    difference = {std::clamp<std::int64_t>(difference.min, -1, 1),
                  std::clamp<std::int64_t>(difference.max, -1, 1)};
  }
  if (const auto known = decide_by(comparison, difference); known || g[a].dtype != idx) return known;
  if (g[a].lanes == 1) return decide_by(comparison, linear::difference(g, a, b));

  const auto stride_a = constant_stride(g, a);
  const auto stride_b = constant_stride(g, b);
  if (!stride_a || !stride_b) return std::nullopt;
  const Facts offsets =
      result_facts(Opcode::mul, idx, {0, g[a].lanes - 1}, Facts::exactly(*stride_a - *stride_b));
  return decide_by(
      comparison,
      result_facts(Opcode::add, idx, linear::difference(g, g.operand(a, 0), g.operand(b, 0)), offsets));
}

bool lanes_agree(const Graph& g, Opcode comparison, int a, int b) {
  const auto stride_a = constant_stride(g, a);
  const auto stride_b = constant_stride(g, b);
  if (!stride_a || !stride_b) return false;
  const std::int64_t span = (*stride_a - *stride_b) * (g[a].lanes - 1);
  if (span == 0) return true;
  const Facts first = linear::difference(g, g.operand(a, 0), g.operand(b, 0));
  if (!is_ordering(comparison) || first.modulus <= 1) return false;
  // The result changes between -1 and 0, or 0 and 1. No run of lanes may straddle that step.
  const std::int64_t step = comparison == Opcode::lt || comparison == Opcode::ge ? 0 : 1;
  const std::int64_t lowest = modulo(first.remainder + std::min<std::int64_t>(span, 0) - step, first.modulus);
  return lowest + std::abs(span) < first.modulus;
}

}  // namespace ckw::kir::fold
