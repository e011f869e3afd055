#include "lower/prefetch.h"

#include <algorithm>

#include "ir/host_value.h"
#include "lower/access_patterns.h"
#include "lower/address.h"

namespace ckw::lower {
namespace {

/// Nearer than this, the hardware's own prefetcher is ahead already.
constexpr std::int64_t least_tile_bytes = 1024;

/// The scalar from which a coordinate of a plain window counts.
Id origin_of(const tir::Program& program, Id coordinate) {
  const Id source = tir::under_axes(program, coordinate).first;
  return program[source].kind == Kind::index ? program[source].operands[0] : source;
}

/// How far `origin` moves from one tile to the next that this core is likely to take; 0 if it stays.
std::int64_t step_to_next_tile(const tir::Program& program, Id access, Id origin) {
  Id loop = program.parent(access);
  while (loop != none && program[loop].kind != Kind::loop) loop = program.parent(loop);
  const tir::Op& op = program[origin];
  if (loop != none) {
    const bool counts = op.kind == Kind::parameter && program.parent(origin) == loop;
    return counts ? tir::constant_value(program, program[loop].operands[2]).value_or(0) : 0;
  }
  return op.kind == Kind::grid_origin && op.get<int>() + 1 == std::ssize(program.grid)
             ? program.grid.back().size
             : 0;
}

bool can_prefetch(const tir::Program& program, const Plan& plan, Id host, Id access) {
  const tir::Op& op = program[access];
  if (op.type.shape != nest_type(program, host).shape ||
      op.type.elements() * size_of(op.type.dtype) < least_tile_bytes)
    return false;
  if (!is_plain_window(program, op) || contiguous_axis(program, op) != op.type.rank - 1) return false;
  bool moves = false;
  for (const Id coordinate : tir::AccessOperands(program, op).coordinates) {
    const Id origin = origin_of(program, coordinate);
    const Id needed = program[coordinate].type.single() ? coordinate : origin;
    if (plan[needed].time > plan[host].time) return false;
    moves = moves || step_to_next_tile(program, access, origin) > 0;
  }
  return op.kind == Kind::store ? plan[access].time > plan[host].time : moves;
}

void prefetch_access(Lowering& l, Id access, const Position& position, bool in_next_tile) {
  const tir::Op& op = l.program[access];
  std::vector<Expr> coordinates;
  for (const Id coordinate : tir::AccessOperands(l.program, op).coordinates) {
    const std::int64_t ahead =
        in_next_tile ? step_to_next_tile(l.program, access, origin_of(l.program, coordinate)) : 0;
    coordinates.push_back(
        l.b.cast(evaluate_operand(l, access, static_cast<int>(coordinates.size()), position), idx) + ahead);
  }
  const int tensor = op.get<tir::Access>().tensor;
  l.b.prefetch(l.arguments.data(tensor), element_index(l, tensor, coordinates));
}

}  // namespace

void plan_prefetches(const tir::Program& program, Plan& plan) {
  for (const tir::Block& block : program.blocks) {
    Id host = none;
    int passes = 0;
    for (const Id id : block.ops) {
      if (!is_nest(program, plan, id) || nest_type(program, id).elements() * 4 < least_tile_bytes) continue;
      ++passes;
      const bool computes = program[id].kind == Kind::reduce || program[id].kind == Kind::map;
      if (computes && (host == none || plan[id].cost >= plan[host].cost)) host = id;
    }
    if (host == none || passes < 2) continue;
    for (const Id id : block.ops) {
      const bool accesses = program[id].kind == Kind::load || program[id].kind == Kind::store;
      if (accesses && can_prefetch(program, plan, host, id)) plan[host].prefetches.push_back(id);
    }
  }
}

void prefetch(Lowering& l, Id nest, const Position& position) {
  const int last = nest_type(l.program, nest).rank - 1;
  if (l.plan[nest].prefetches.empty() || position.coordinates[last].lanes() == 1) return;
  Position first = position;
  first.coordinates[last] = l.b.extract(position.coordinates[last], 0);
  for (const Id access : l.plan[nest].prefetches)
    prefetch_access(l, access, first, l.program[access].kind == Kind::load);
}

void prefetch_element(Lowering& l, Id value, const Position& position) {
  const tir::Op& op = l.program[value];
  if (op.kind == Kind::axes) {
    prefetch_element(l, op.operands[0], operand_position(l, op, 0, position));
  } else if (l.plan[value].home == Home::lazy) {
    prefetch_access(l, value, position, false);
  }
}

}  // namespace ckw::lower
