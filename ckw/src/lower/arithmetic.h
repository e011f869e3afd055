// Gives tile arithmetic its meaning, the same on every target, in terms of Kernel IR's plain C operations.
#pragma once

#include <span>

#include "ir/builder.h"

namespace ckw::lower {

/// Operands share a dtype (apart from select's condition), which is f16 or bf16 only for select.
kir::Expr arithmetic(kir::Builder& b, Opcode opcode, std::span<const kir::Expr> operands);

/// On a CPU, `exp` or `exp2` of an f32 that is at most 0 or NaN, in fewer instructions.
kir::Expr power_of_nonpositive(Opcode opcode, kir::Expr x);

/// Any dtype to any other. Floats saturate on the way to integers; integers wrap unless `saturate` is set.
kir::Expr convert(kir::Builder& b, kir::Expr value, DType to, Rounding rounding = Rounding::standard,
                  bool saturate = false);

}  // namespace ckw::lower
