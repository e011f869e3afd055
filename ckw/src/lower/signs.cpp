#include "lower/signs.h"

#include <algorithm>

namespace ckw::lower {
namespace {

using tir::Id;
using tir::Kind;

Id before_widening(const tir::Program& program, Id value) {
  const tir::Op& op = program[value];
  const bool widens =
      op.kind == Kind::cast && compute_type(program[op.operands[0]].type.dtype) == op.type.dtype;
  return widens ? op.operands[0] : value;
}

bool is_maximum_of(const tir::Program& program, const tir::Op& op, Id value) {
  if (op.kind != Kind::reduce || before_widening(program, op.operands[0]) != before_widening(program, value))
    return false;
  const tir::Block& combiner = program.blocks[op.blocks[0]];
  const tir::Op& result = program[combiner.yields[0]];
  return is_map(result, Opcode::max) && result.operands == combiner.parameters;
}

bool is_at_least(const tir::Program& program, Id bound, Id value) {
  const auto is_maximum = [&](Id id) { return is_maximum_of(program, program[id], value); };
  return is_maximum(bound) ||
         (is_map(program[bound], Opcode::max) && std::ranges::any_of(program[bound].operands, is_maximum));
}

}  // namespace

bool never_positive(const tir::Program& program, Id value) {
  const tir::Op* op = &program[value];
  if (is_map(*op, Opcode::mul)) {
    const tir::Op& factor = program[op->operands[1]];
    if (factor.kind != Kind::constant || !(factor.get<Number>().real() > 0)) return false;
    op = &program[op->operands[0]];
  }
  if (is_map(*op, Opcode::neg)) return is_map(program[op->operands[0]], Opcode::abs);
  return is_map(*op, Opcode::sub) && is_at_least(program, op->operands[1], op->operands[0]);
}

}  // namespace ckw::lower
