// Expression handles and their operators.
#include "core/fail.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace ckw::kir {
namespace {

Expr as_expr(const Term& term, const Term& other) {
  if (term.expr) return term.expr;
  ensure(static_cast<bool>(other.expr), "neither operand is an expression");
  return other.expr.builder->constant(other.expr.dtype(), term.number);
}

Expr binary(Opcode opcode, const Term& a, const Term& b) {
  const Expr left = as_expr(a, b);
  return left.builder->op(opcode, {left, as_expr(b, a)});
}

}  // namespace

Type Expr::type() const { return (*builder->graph_)[id].type(); }
Facts Expr::facts() const { return (*builder->graph_)[id].facts; }
std::optional<std::int64_t> Expr::constant() const { return builder->graph_->integer(id); }

Expr operator+(const Term& a, const Term& b) { return binary(Opcode::add, a, b); }
Expr operator-(const Term& a, const Term& b) { return binary(Opcode::sub, a, b); }
Expr operator*(const Term& a, const Term& b) { return binary(Opcode::mul, a, b); }
Expr operator/(const Term& a, const Term& b) { return binary(Opcode::div, a, b); }
Expr operator%(const Term& a, const Term& b) { return binary(Opcode::rem, a, b); }
Expr operator&(const Term& a, const Term& b) { return binary(Opcode::bit_and, a, b); }
Expr operator|(const Term& a, const Term& b) { return binary(Opcode::bit_or, a, b); }
Expr operator^(const Term& a, const Term& b) { return binary(Opcode::bit_xor, a, b); }
Expr operator<<(const Term& a, const Term& b) { return binary(Opcode::shl, a, b); }
Expr operator>>(const Term& a, const Term& b) { return binary(Opcode::shr, a, b); }
Expr operator<(const Term& a, const Term& b) { return binary(Opcode::lt, a, b); }
Expr operator<=(const Term& a, const Term& b) { return binary(Opcode::le, a, b); }
Expr operator>(const Term& a, const Term& b) { return binary(Opcode::gt, a, b); }
Expr operator>=(const Term& a, const Term& b) { return binary(Opcode::ge, a, b); }
Expr operator-(Expr a) { return a.builder->op(Opcode::neg, {a}); }
Expr operator~(Expr a) { return a.builder->op(Opcode::bit_not, {a}); }
Expr eq(const Term& a, const Term& b) { return binary(Opcode::eq, a, b); }
Expr ne(const Term& a, const Term& b) { return binary(Opcode::ne, a, b); }
Expr min(const Term& a, const Term& b) { return binary(Opcode::min, a, b); }
Expr max(const Term& a, const Term& b) { return binary(Opcode::max, a, b); }

Expr select(Expr condition, const Term& a, const Term& b) {
  return condition.builder->op(Opcode::select, {condition, as_expr(a, b), as_expr(b, a)});
}

}  // namespace ckw::kir
