#include "lower/epilogue.h"

#include <algorithm>

#include "lower/access_patterns.h"
#include "lower/nest.h"

namespace ckw::lower {
namespace {

/// The next op that a dot cannot be moved past, or that reads it.
Id next_barrier(const Lowering& l, Id dot) {
  const std::vector<Id>& ops = l.program.blocks[l.program[dot].block].ops;
  const auto next = std::find_if(std::ranges::find(ops, dot) + 1, ops.end(), [&](Id id) {
    const Kind kind = l.program[id].kind;
    return tir::has_effect(kind) || kind == Kind::stage || kind == Kind::dot ||
           std::ranges::count(l.plan[id].reaches, dot, &Reach::value) > 0;
  });
  return next == ops.end() ? none : *next;
}

/// A ragged vector is cheaper to pad in an array than to compute lane by lane.
bool has_whole_vectors(Lowering& l, const tir::Type& type) {
  return count_along(l, type, 1).facts().multiple_of(dot_lanes(l.program.target, type.dtype));
}

/// Whether the store could overwrite what later blocks of the dot have yet to load.
bool overwrites_operands(const Lowering& l, Id dot, Id store) {
  return std::ranges::any_of(l.plan[dot].reaches, [&](const Reach& reach) {
    const tir::Op& load = l.program[reach.value];
    if (load.kind != Kind::load || l.plan[reach.value].home != Home::lazy ||
        load.get<tir::Access>().tensor != l.program[store].get<tir::Access>().tensor)
      return false;
    return reach.user != dot || reach.slot != 2 || !is_plain_window(l.program, load) ||
           !same_positions(l.program, load, l.program[store]);
  });
}

}  // namespace

bool reads_addend_itself(Lowering& l, Id dot) {
  const OpPlan& planned = l.plan[dot];
  return planned.dot.method == DotMethod::outer_products && planned.read_axis != 0 &&
         !adds_in_place(l.program, l.plan, dot) && has_whole_vectors(l, l.program[dot].type);
}

Id fused_store(Lowering& l, Id dot) {
  const tir::Op& op = l.program[dot];
  if (op.kind != Kind::dot || l.plan[dot].dot.method != DotMethod::outer_products) return none;
  const Id store = next_barrier(l, dot);
  if (store == none || l.program[store].kind != Kind::store || l.plan[store].time != l.plan[dot].last_use)
    return none;
  const tir::Type& stored = l.program[store].type;
  if (stored.shape != op.type.shape || stored.bounds != op.type.bounds || l.plan[store].write_axis != 1)
    return none;
  const bool safe = std::ranges::all_of(l.plan[store].reaches, [&](const Reach& reach) {
    if (reach.value == dot) return !reach.shifted && reach.axes[0] <= 0 && reach.axes[1] == 1;
    // The last block may repeat a row, so the store must not read what it writes.
    const tir::Op& value = l.program[reach.value];
    return value.kind != Kind::load || l.program.tensor_of(value).parameter.kind == Parameter::Kind::input;
  });
  const bool starts_itself = l.program[op.operands[2]].type.single() || reads_addend_itself(l, dot);
  const bool fuses =
      safe && starts_itself && has_whole_vectors(l, op.type) && !overwrites_operands(l, dot, store);
  return fuses ? store : none;
}

Id fused_dot(Lowering& l, Id store) {
  for (const Reach& reach : l.plan[store].reaches) {
    if (fused_store(l, reach.value) == store) return reach.value;
  }
  return none;
}

}  // namespace ckw::lower
