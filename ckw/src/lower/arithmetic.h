// Gives tile arithmetic its meaning, the same on every target, in terms of Kernel IR's plain C operations.
#pragma once

#include <span>

#include "ir/builder.h"

namespace ckw::lower {

/// Operands share a dtype (apart from select's condition), which is f16 or bf16 only for select.
kir::Expr arithmetic(kir::Builder& b, Opcode opcode, std::span<const kir::Expr> operands);

/// Any dtype to any other. Floats saturate on the way to integers; integers wrap unless `saturate` is set.
kir::Expr convert(kir::Builder& b, kir::Expr value, DType to, Rounding rounding = Rounding::standard,
                  bool saturate = false);

}  // namespace ckw::lower
