#include "lower/borders.h"

#include <algorithm>

#include "lower/access_patterns.h"
#include "lower/contract.h"

namespace ckw::lower {
namespace {

/// A wide coordinate is tested before it is narrowed.
Expr widened(Expr coordinate) {
  const DType type = coordinate.dtype();
  return coordinate.builder->cast(coordinate, type == idx || type == i32 || size_of(type) < 4 ? idx : i64);
}

/// The scalar that an author's `min` or `max` keeps a coordinate at or below (`upper`), or at or above; else
/// unset. Unlike Kernel IR's facts, this holds of a value that is kept in an array too.
Expr clamp_bound(Lowering& l, Id coordinate, bool upper, int depth = 3) {
  const Id id = tir::under_axes(l.program, coordinate).first;
  const tir::Op& op = l.program[id];
  if (op.type.dtype != idx) return {};
  if (op.type.single()) return scalar(l, id);
  if (op.kind != Kind::map || depth == 0) return {};
  const auto opcode = op.get<Opcode>();
  if (opcode != Opcode::min && opcode != Opcode::max) return {};
  const Expr a = clamp_bound(l, op.operands[0], upper, depth - 1);
  const Expr b = clamp_bound(l, op.operands[1], upper, depth - 1);
  if (a && b) return l.b.op(opcode, {a, b});
  if ((opcode == Opcode::min) != upper) return {};
  return a ? a : b;
}

Expr wrapped(Expr i, Expr size) {
  const Expr rest = i % size;
  return select(rest < 0, rest + size, rest);
}

// These two count whole passes over the axis from the nearer edge, since twice the size could overflow.

Expr reflected(Expr i, Expr size) {
  const Expr distance = select(i < 0, -1 - i, i);
  const Expr rest = distance % size;
  return select(eq(distance / size % 2, 0), rest, size - 1 - rest);
}

Expr reflected101(Expr i, Expr size) {
  const Expr period = max(size - 1, 1);
  const Expr distance = select(i < 0, -1 - i, i - 1);
  const Expr rest = distance % period + 1;
  return min(select(eq(distance / period % 2, 0), rest, period - rest), size - 1);
}

/// A position that the rule takes to the same element, and that a signed type holds.
Expr within_one_period(Border border, Expr i, Expr size) {
  if (border == Border::replicate) return min(i, size);
  if (border == Border::wrap) return i % size;
  return i % (border == Border::reflect ? size * 2 : max(size * 2 - 2, 1));
}

/// A function that divides only for a position outside.
Expr folded(Border border, Expr i, Expr size) {
  kir::Builder& b = *i.builder;
  const bool wraps = border == Border::wrap;
  const bool repeats_edge = border == Border::reflect;
  const std::string_view mirror_name = repeats_edge ? "reflect" : "reflect101";
  const auto mirror = repeats_edge ? reflected : reflected101;
  return b.function(wraps ? "wrap" : mirror_name, std::array{i, size}, [&](std::span<const Expr> x) {
    const kir::Variable position = b.variable("position", x[0]);
    b.if_((x[0] < 0) | (x[0] >= x[1]), [&] { b.assign(position, (wraps ? wrapped : mirror)(x[0], x[1])); });
    return b.read(position);
  });
}

}  // namespace

bool limited_to_dim(Lowering& l, const tir::Op& op, int axis, Expr dim) {
  const Id limit = upper_limit(l.program, op.operands[axis]);
  if (limit == none) return false;
  if ((scalar(l, limit) <= dim).is(1)) return true;
  if (l.program.tensor_of(op).indirect) return false;
  const auto& access = op.get<tir::Access>();
  if (l.arguments.knowledge().at_most(limit, {.tensor = access.tensor, .first = axis, .last = axis}))
    return true;
  // The author's own condition may be what keeps the access inside.
  if (access.border[axis] != Border::checked || l.may_have_returned) return false;
  return assume_within_dim(l.program, op, axis, limit, l.kernel);
}

Expr inside(Lowering& l, const tir::Op& access, int axis, Expr coordinate) {
  const Expr dim = l.arguments.dim(access.get<tir::Access>().tensor, axis);
  const Expr wide = widened(coordinate);
  Expr from_start = wide >= 0;
  const Expr before_end = wide < l.b.cast(dim, wide.dtype());
  if (!from_start.is(1)) {
    const Expr least = clamp_bound(l, access.operands[axis], false);
    if (least && (least >= 0).is(1)) from_start = least >= 0;
  }
  if (before_end.is(1) || limited_to_dim(l, access, axis, dim)) return from_start;
  const Expr most = clamp_bound(l, access.operands[axis], true);
  if (most && (most < dim).is(1)) return from_start;
  const bool clamped = most && (most == max(dim - 1, 0) || most == max(0, dim - 1));
  return from_start & (clamped ? has_elements(l, access.get<tir::Access>().tensor, axis) : before_end);
}

Expr has_elements(Lowering& l, int tensor, int axis) {
  return std::ranges::count(l.word_tensors, tensor) > 0 ? l.b.constant(boolean, true)
                                                        : l.arguments.dim(tensor, axis) > 0;
}

Expr remap(Border border, Expr coordinate, Expr dim) {
  kir::Builder& b = *coordinate.builder;
  if (coordinate.dtype() == u64) coordinate = within_one_period(border, coordinate, b.cast(max(dim, 1), u64));
  const Expr wide = widened(coordinate);
  const Expr size = b.cast(dim, wide.dtype());
  if (border == Border::replicate) return b.cast(max(min(wide, size - 1), 0), idx);
  std::vector<Expr> lanes;
  lanes.reserve(wide.lanes());
  for (int lane = 0; lane < wide.lanes(); ++lane) {
    lanes.push_back(b.cast(folded(border, b.extract(wide, lane), max(size, 1)), idx));
  }
  return b.pack(lanes);
}

}  // namespace ckw::lower
