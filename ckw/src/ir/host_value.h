// Scalars of a kernel that the host can compute too, before the launch.
#pragma once

#include <optional>

#include "ckw/host_expr.h"
#include "ir/tile_ir.h"

namespace ckw {

inline HostExpr operator+(HostExpr a, const HostExpr& b) {
  return HostExpr::binary(HostExpr::Op::add, std::move(a), b);
}
inline HostExpr operator-(HostExpr a, const HostExpr& b) {
  return HostExpr::binary(HostExpr::Op::sub, std::move(a), b);
}
inline HostExpr operator*(HostExpr a, const HostExpr& b) {
  return HostExpr::binary(HostExpr::Op::mul, std::move(a), b);
}
inline HostExpr operator/(HostExpr a, const HostExpr& b) {
  return HostExpr::binary(HostExpr::Op::div, std::move(a), b);
}
inline HostExpr operator%(HostExpr a, const HostExpr& b) {
  return HostExpr::binary(HostExpr::Op::mod, std::move(a), b);
}

/// How many blocks of `size` cover `extent`; 0 if it is negative.
[[nodiscard]] HostExpr blocks_in(const HostExpr& extent, std::int64_t size);

namespace tir {

/// Whether it is an i32 that, computed in 64 bits, could lie outside 32.
[[nodiscard]] bool may_wrap(const Program& program, const Op& op);

/// Set for integer arithmetic and comparisons on literals, components and scalar arguments.
[[nodiscard]] std::optional<HostExpr> host_value(const Program& program, Id id);
[[nodiscard]] HostExpr host_value(const Program& program, const Component& component);
[[nodiscard]] std::optional<std::int64_t> constant_value(const Program& program, Id id);

}  // namespace tir
}  // namespace ckw
