#include "lower/arithmetic.h"

#include "core/fail.h"
#include "lower/formula.h"

namespace ckw::lower {

using kir::Expr;

Expr arithmetic(kir::Builder& b, Opcode opcode, std::span<const Expr> operands) {
  if (opcode == Opcode::select) return b.op(opcode, operands);
  const DType type = operands[0].dtype();
  ensure(type == compute_type(type), "arithmetic on a narrow float");
  if (type == boolean && opcode == Opcode::min) return operands[0] & operands[1];
  if (type == boolean && opcode == Opcode::max) return operands[0] | operands[1];
  return is_float(type) ? float_arithmetic(b, opcode, operands) : integer_arithmetic(b, opcode, operands);
}

}  // namespace ckw::lower
