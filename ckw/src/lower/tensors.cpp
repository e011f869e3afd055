// Accesses to tensors: their borders and their entries in the report.
#include <fmt/core.h>

#include <algorithm>

#include "lower/access_patterns.h"
#include "lower/address.h"
#include "lower/contract.h"
#include "lower/lowering.h"

namespace ckw::lower {
namespace {

struct Location {
  kir::Buffer buffer;
  /// Of the element, within the tensor wherever `mask` holds.
  std::vector<Expr> coordinates;
  Expr index;
  /// Unset if every lane is inside.
  Expr mask;
};

/// Whether a coordinate is below the tensor's dim because its own limit is, by proof or by a check at launch.
bool limited_to_dim(Lowering& l, const tir::Op& op, int axis, Expr dim) {
  const Id limit = upper_limit(l.program, op.operands[axis]);
  if (limit == none) return false;
  if ((scalar(l, limit) <= dim).is(1)) return true;
  // The author's own condition may be what keeps the access inside.
  if (op.get<tir::Access>().border[axis] != Border::checked || l.open_conditions > 0) return false;
  return assume_within_dim(l.program, op, axis, limit, l.kernel);
}

Expr inside(Lowering& l, const tir::Op& op, int axis, Expr coordinate) {
  const Expr dim = l.arguments.dim(op.get<tir::Access>().tensor, axis);
  // A wide coordinate is tested before it is narrowed.
  const DType type =
      coordinate.dtype() == idx || size_of(coordinate.dtype()) < 4 || coordinate.dtype() == i32 ? idx : i64;
  const Expr wide = l.b.cast(coordinate, type);
  const Expr from_start = wide >= 0;
  const Expr before_end = wide < l.b.cast(dim, type);
  return before_end.is(1) || limited_to_dim(l, op, axis, dim) ? from_start : from_start & before_end;
}

Location locate(Lowering& l, Id id, const Position& position) {
  const tir::Op& op = l.program[id];
  const tir::Access& access = op.get<tir::Access>();
  const tir::AccessOperands operands(l.program, op);
  const auto rank = static_cast<int>(operands.coordinates.size());
  std::vector<Expr> coordinates;
  Expr mask = operands.mask == none ? l.b.constant(boolean, true) : evaluate_operand(l, id, rank, position);
  for (int axis = 0; axis < rank; ++axis) {
    const Expr coordinate = evaluate_operand(l, id, axis, position);
    if (access.border[axis] != Border::unchecked) mask = mask & inside(l, op, axis, coordinate);
    coordinates.push_back(l.b.cast(coordinate, idx));
  }
  const Expr index = element_index(l, access.tensor, coordinates);
  return {.buffer = l.arguments.data(access.tensor),
          .coordinates = std::move(coordinates),
          .index = index,
          .mask = mask.is(1) ? Expr() : mask};
}

std::string why_narrow(const Lowering& l, const tir::Op& op) {
  const TensorSpec& spec = l.program.tensor_of(op).parameter.spec;
  if (spec.contiguous_axis() < 0) return "no stride is known to be one element";
  if (!is_plain_window(l.program, op)) return "its positions are not known to be neighbours";
  if (l.program.target.language == Language::cuda) {
    return "its rows are not known to be aligned to 16 bytes (say so with multiple_of), or the tile's layout "
           "runs another way";
  }
  return "the tile's layout runs along another axis";
}

void report(Lowering& l, Id id, const Location& location, int lanes) {
  const tir::Op& op = l.program[id];
  Report& result = l.kernel.report;
  const int width = l.b.access_width(location.buffer, location.index);
  int& entry = l.slots[id].access;
  if (entry < 0) {
    entry = static_cast<int>(result.accesses.size());
    const std::string& name = l.program.tensor_of(op).parameter.name;
    result.accesses.push_back({.tensor = name, .writes = op.kind != Kind::load});
    // The widest version of an access is built first.
    if (width == 1 && lanes > 1) {
      result.slow_paths.push_back(fmt::format("'{}' is {} one element at a time: {}.", name,
                                              op.kind == Kind::load ? "read" : "written", why_narrow(l, op)));
    }
  }
  Report::Access& access = result.accesses[entry];
  access.vector_width = std::max(access.vector_width, width);
  access.masked = access.masked || l.masked || location.mask;
}

Expr operand_after_mask(Lowering& l, Id id, int place, const Position& position) {
  return evaluate_operand(l, id, l.program.tensor_of(l.program[id]).parameter.spec.rank() + place, position);
}

}  // namespace

Expr load(Lowering& l, Id id, const Position& position) {
  const Location location = locate(l, id, position);
  report(l, id, location, location.index.lanes());
  if (!location.mask) return l.b.load(location.buffer, location.index);
  return l.b.load(location.buffer, location.index, location.mask, operand_after_mask(l, id, 1, position));
}

void store(Lowering& l, Id id, const Position& position, Expr value) {
  Location location = locate(l, id, position);
  // Lanes that go to one element still each bring their own value and mask.
  location.index =
      l.b.splat(location.index,
                std::max({location.index.lanes(), value.lanes(), location.mask ? location.mask.lanes() : 1}));
  report(l, id, location, location.index.lanes());
  l.b.store(location.buffer, location.index, value, location.mask);
  const tir::Access& access = l.program[id].get<tir::Access>();
  if (access.zero_padding) zero_padding(l, access.tensor, location.coordinates, location.mask);
}

Expr atomic(Lowering& l, Id id, const Position& position) {
  const tir::Op& op = l.program[id];
  const Location location = locate(l, id, position);
  report(l, id, location, 1);
  const bool compares = tir::AccessOperands(l.program, op).expected != none;
  const Expr value = operand_after_mask(l, id, 1, position);
  const Expr expected = compares ? operand_after_mask(l, id, 2, position) : Expr();
  const kir::Atomic kind =
      compares ? kir::Atomic::compare_exchange : static_cast<kir::Atomic>(op.get<tir::Access>().atomic);
  if (!location.mask) return l.b.atomic(kind, location.buffer, location.index, value, expected);
  const kir::Variable old = l.b.variable("old", l.b.constant(op.type.dtype, 0));
  l.b.if_(location.mask,
          [&] { l.b.assign(old, l.b.atomic(kind, location.buffer, location.index, value, expected)); });
  return l.b.read(old);
}

void announce(Lowering& l, Id nest) {
  if (l.plan.threads == 1) return;
  using Mode = MemoryUse::Mode;
  std::vector<MemoryUse> uses;
  for (const Reach& reach : l.plan[nest].reaches) {
    if (l.program[reach.value].kind == Kind::stage) uses.push_back({.buffer = l.slots[reach.value].buffer});
  }
  const tir::Op& op = l.program[nest];
  if (op.kind == Kind::stage) uses.push_back({.buffer = l.slots[nest].buffer, .mode = Mode::write});
  if (const auto* access = std::get_if<tir::Access>(&op.attribute);
      access != nullptr && op.type.scope == Scope::group && l.ordered[access->tensor]) {
    const Mode writing = op.kind == Kind::store ? Mode::write : Mode::atomic;
    uses.push_back(
        {.buffer = l.arguments.data(access->tensor),
         .mode = op.kind == Kind::load ? Mode::read : writing,
         .disjoint_access = op.type.single() || visits_once(l.program, nest, false) ? nest : none});
  }
  l.shared.before(uses);
}

}  // namespace ckw::lower
