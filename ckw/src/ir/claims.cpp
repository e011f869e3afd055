#include "ir/claims.h"

#include <numeric>

#include "ir/host_value.h"

namespace ckw::tir {
namespace {

/// Larger numbers are only checked, which keeps the arithmetic on facts far from overflow.
constexpr std::int64_t largest_bound = std::int64_t{1} << 60;
constexpr std::int64_t largest_modulus = std::int64_t{1} << 30;

Id under_casts(const Program& program, Id id) {
  while (program[id].kind == Kind::cast && !may_wrap(program, program[id])) id = program[id].operands[0];
  return id;
}

/// The comparison with its sides swapped.
Opcode mirrored(Opcode comparison) {
  switch (comparison) {
    case Opcode::lt: return Opcode::gt;
    case Opcode::le: return Opcode::ge;
    case Opcode::gt: return Opcode::lt;
    case Opcode::ge: return Opcode::le;
    default: return comparison;
  }
}

Claim equality_with(const Program& program, Id subject, std::int64_t value) {
  const Op& op = program[subject];
  if (is_map(op, Opcode::rem) || is_map(op, Opcode::floor_mod)) {
    const std::int64_t modulus = constant_value(program, op.operands[1]).value_or(0);
    if (modulus > 0 && modulus <= largest_modulus) {
      return {.subject = under_casts(program, op.operands[0]),
              .facts = {.modulus = modulus, .remainder = modulo(value, modulus)}};
    }
  }
  return {.subject = subject, .facts = Facts::exactly(value)};
}

Claim comparison_with(const Program& program, Id subject, Opcode comparison, std::int64_t value) {
  switch (comparison) {
    case Opcode::lt: return {.subject = subject, .facts = {.max = value - 1}};
    case Opcode::le: return {.subject = subject, .facts = {.max = value}};
    case Opcode::gt: return {.subject = subject, .facts = {.min = value + 1}};
    case Opcode::ge: return {.subject = subject, .facts = {.min = value}};
    default: return equality_with(program, subject, value);
  }
}

void collect(const Program& program, Id condition, std::vector<Claim>& found) {
  const Op& op = program[condition];
  if (op.kind != Kind::map || op.type.dtype != boolean) return;
  Opcode opcode = op.get<Opcode>();
  if (opcode == Opcode::bit_and) {
    for (const Id part : op.operands) collect(program, part, found);
    return;
  }
  if (opcode != Opcode::eq && mirrored(opcode) == opcode) return;
  Id a = under_casts(program, op.operands[0]);
  Id b = under_casts(program, op.operands[1]);
  const bool flips = opcode == Opcode::gt || opcode == Opcode::ge;
  if (constant_value(program, a) || (flips && !constant_value(program, b))) {
    std::swap(a, b);
    opcode = mirrored(opcode);
  }
  if (constant_value(program, a)) return;
  const std::optional<std::int64_t> value = constant_value(program, b);
  if (!value) {
    found.push_back({.subject = a, .other = b, .equal = opcode == Opcode::eq});
  } else if (*value > -largest_bound && *value < largest_bound) {
    found.push_back(comparison_with(program, a, opcode, *value));
  }
}

/// Null for a product of dims, and for the strides of a dense tensor.
Extent* extent_of(Program& program, const Component& component) {
  TensorSpec& spec = program.declarations[component.tensor].parameter.spec;
  if (component.of == Component::Of::offset) return &spec.offset;
  if (component.of == Component::Of::stride)
    return spec.strides.empty() ? nullptr : &spec.strides[component.first];
  return component.first == component.last ? &spec.dims[component.first] : nullptr;
}

void refine(Extent& extent, const Facts& facts) {
  if (extent.value) return;
  if (facts.modulus == 0) {
    // A value that the spec rules out is left to the launch to refuse.
    if (facts.remainder >= 0 && facts.remainder % extent.multiple_of == 0) extent.value = facts.remainder;
  } else if (facts.remainder == 0 && std::lcm(extent.multiple_of, facts.modulus) <= largest_modulus) {
    extent.multiple_of = std::lcm(extent.multiple_of, facts.modulus);
  }
}

void refine_named(Program& program, const std::string& name, const Facts& facts) {
  for (Declaration& declaration : program.declarations) {
    TensorSpec& spec = declaration.parameter.spec;
    for (const std::span<Extent> extents :
         {std::span(spec.dims), std::span(spec.strides), std::span(&spec.offset, 1)}) {
      for (Extent& extent : extents) {
        if (extent.name == name) refine(extent, facts);
      }
    }
  }
}

}  // namespace

std::vector<Claim> claims_in(const Program& program, Id condition) {
  std::vector<Claim> found;
  collect(program, condition, found);
  return found;
}

void refine_declarations(Program& program, Id condition) {
  for (const Claim& claim : claims_in(program, condition)) {
    const Op& op = program[claim.subject];
    if (op.kind == Kind::argument && claim.facts.modulus == 0) {
      program.declarations[op.get<int>()].pinned = claim.facts.remainder;
    }
    Extent* const extent = op.kind == Kind::component ? extent_of(program, op.get<Component>()) : nullptr;
    if (extent == nullptr) continue;
    refine(*extent, claim.facts);
    if (!extent->name.empty()) refine_named(program, extent->name, claim.facts);
  }
}

}  // namespace ckw::tir
