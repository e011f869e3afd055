#include "lower/arithmetic.h"

#include "core/fail.h"
#include "lower/formula.h"

namespace ckw::lower {
namespace {

using kir::Expr;

/// False is less than true. OpenCL's vectors hold true as -1, so no ordering of theirs can be used.
Expr boolean_arithmetic(kir::Builder& b, Opcode opcode, std::span<const Expr> operands) {
  const Expr x = operands.front();
  const Expr y = operands.back();
  switch (opcode) {
    case Opcode::min: return x & y;
    case Opcode::max: return x | y;
    case Opcode::eq: return ~(x ^ y);
    case Opcode::ne: return x ^ y;
    case Opcode::lt: return ~x & y;
    case Opcode::le: return ~x | y;
    case Opcode::gt: return x & ~y;
    case Opcode::ge: return x | ~y;
    default: return b.op(opcode, operands);
  }
}

}  // namespace

Expr arithmetic(kir::Builder& b, Opcode opcode, std::span<const Expr> operands) {
  if (opcode == Opcode::select) return b.op(opcode, operands);
  const DType type = operands[0].dtype();
  ensure(type == compute_type(type), "arithmetic on a narrow float");
  if (type == boolean) return boolean_arithmetic(b, opcode, operands);
  return is_float(type) ? float_arithmetic(b, opcode, operands) : integer_arithmetic(b, opcode, operands);
}

}  // namespace ckw::lower
