#include "lower/prefetch.h"

#include <algorithm>

#include "ir/host_value.h"
#include "lower/access_patterns.h"
#include "lower/address.h"
#include "lower/nest.h"
#include "lower/streaming.h"

namespace ckw::lower {
namespace {

/// Nearer than this, the hardware's own prefetcher is ahead already.
constexpr std::int64_t least_tile_bytes = 1024;
constexpr int line_bytes = 64;

/// The scalar from which a coordinate of a plain window counts.
Id origin_of(const tir::Program& program, Id coordinate) {
  const Id source = tir::under_axes(program, coordinate).first;
  return program[source].kind == Kind::index ? program[source].operands[0] : source;
}

Id loop_around(const tir::Program& program, Id access) {
  Id loop = program.parent(access);
  while (loop != none && program[loop].kind != Kind::loop) loop = program.parent(loop);
  return loop;
}

/// How far `origin` moves from one tile to the next that this core is likely to take; 0 if it stays.
std::int64_t step_to_next_tile(const tir::Program& program, Id access, Id origin) {
  const Id loop = loop_around(program, access);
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
  if (program.tensor_of(op).shared() || !is_plain_window(program, op) ||
      contiguous_axis(program, op) != op.type.rank - 1)
    return false;
  bool moves = false;
  for (const Id coordinate : tir::AccessOperands(program, op).coordinates) {
    const Id origin = origin_of(program, coordinate);
    const Id needed = program[coordinate].type.single() ? coordinate : origin;
    if (plan[needed].time > plan[host].time) return false;
    moves = moves || step_to_next_tile(program, access, origin) > 0;
  }
  return op.kind == Kind::store ? plan[access].time > plan[host].time && !plan[access].may_stream : moves;
}

/// Whether a load's next tile is known, and is likely to lie in no cache.
bool is_far_window(const tir::Program& program, Id load) {
  const tir::Op& op = program[load];
  const auto moves = [&](Id coordinate) {
    return step_to_next_tile(program, load, origin_of(program, coordinate)) > 0;
  };
  return !program.tensor_of(op).shared() && is_buffer_window(program, op) &&
         may_outgrow_caches(program.tensor_of(op).parameter.spec) &&
         std::ranges::any_of(tir::AccessOperands(program, op).coordinates, moves);
}

Expr index_at(Lowering& l, Id access, const Point& position, bool in_next_tile) {
  const tir::Op& op = l.program[access];
  std::vector<Expr> coordinates;
  for (const Id coordinate : tir::AccessOperands(l.program, op).coordinates) {
    const std::int64_t ahead =
        in_next_tile ? step_to_next_tile(l.program, access, origin_of(l.program, coordinate)) : 0;
    coordinates.push_back(
        l.b.cast(evaluate_operand(l, access, static_cast<int>(coordinates.size()), position), idx) + ahead);
  }
  return element_index(l, op.get<tir::Access>().tensor, coordinates);
}

kir::Buffer data_of(const Lowering& l, Id access) {
  return l.arguments.data(l.program[access].get<tir::Access>().tensor);
}

/// Whether a coordinate needs nothing but scalars and spans, and so can be computed early.
bool is_position(const tir::Program& program, Id id) {
  const tir::Op& op = program[id];
  if (op.kind == Kind::index || op.type.single()) return true;
  return op.type.dtype == idx && (op.kind == Kind::map || op.kind == Kind::axes) &&
         std::ranges::all_of(op.operands, [&](Id operand) { return is_position(program, operand); });
}

/// The same as `index_at`, for a load or a transpose of one.
Expr index_under(Lowering& l, Id value, const Point& position, bool in_next_tile) {
  const tir::Op& op = l.program[value];
  if (op.kind != Kind::axes) return index_at(l, value, position, in_next_tile);
  return index_under(l, op.operands[0], operand_position(l, op, 0, position), in_next_tile);
}

}  // namespace

void plan_prefetches(const tir::Program& program, Plan& plan) {
  for (const tir::Block& block : program.blocks) {
    Id host = none;
    int passes = 0;
    for (const Id id : block.ops) {
      if (!is_nest(program, plan, id) || nest_type(program, id).elements() * 4 < least_tile_bytes) continue;
      ++passes;
      const bool computes =
          program[id].kind == Kind::reduce || program[id].kind == Kind::map || plan[id].may_stream;
      if (computes && (host == none || plan[id].cost >= plan[host].cost)) host = id;
    }
    if (host == none) continue;
    // A reduction down columns reads short runs, which the hardware does not follow.
    const bool down_columns =
        program[host].kind == Kind::reduce && program[host].get<int>() < nest_type(program, host).rank - 1;
    if (passes < 2 && !down_columns) continue;
    for (const Id id : block.ops) {
      const bool accesses = program[id].kind == Kind::load || program[id].kind == Kind::store;
      if (accesses && can_prefetch(program, plan, host, id)) plan[host].prefetches.push_back(id);
    }
  }
}

void prefetch(Lowering& l, Id nest, const Point& position) {
  const int last = nest_type(l.program, nest).rank - 1;
  if (l.plan[nest].prefetches.empty() || position.coordinates[last].lanes() == 1) return;
  Point first = position;
  first.coordinates[last] = l.b.extract(position.coordinates[last], 0);
  for (const Id access : l.plan[nest].prefetches)
    l.b.prefetch(data_of(l, access), index_at(l, access, first, l.program[access].kind == Kind::load));
}

void prefetch_for_transposition(Lowering& l, Id store, Point position) {
  const int along = l.plan[store].read_axis;
  const int across = l.plan[store].write_axis;
  if (!l.plan.rolled || along < 0 || across < 0 || along == across) return;
  const int lanes = position.coordinates[along].lanes();
  const PerAxis<int>& shape = l.program[store].type.shape;
  if (lanes == 1 || shape[along] % lanes != 0 || shape[across] > shape[along]) return;
  // The copy takes a vector of each row in turn, but memory is faster a row at a time.
  const Expr turn =
      l.b.extract(position.coordinates[along], 0) / lanes * shape[across] + position.coordinates[across];
  position.coordinates[across] = turn / (shape[along] / lanes);
  position.coordinates[along] = turn % (shape[along] / lanes) * lanes;
  for (const Reach& reach : l.plan[store].reaches) {
    const tir::Op& load = l.program[reach.value];
    if (load.kind != Kind::load || l.plan[reach.value].home != Home::lazy || reach.shifted ||
        load.type.elements() != l.program[store].type.elements() || !is_far_window(l.program, reach.value))
      continue;
    const int vectors_in_line = std::max(line_bytes / (lanes * size_of(load.type.dtype)), 1);
    if (!turn.facts().multiple_of(vectors_in_line)) continue;
    Point own{.visit = ++l.visits};
    for (int axis = 0; axis < load.type.rank; ++axis)
      own.coordinates[axis] = reach.axes[axis] < 0 ? l.b.index(0) : position.coordinates[reach.axes[axis]];
    own.registers = own.coordinates;
    l.b.prefetch(data_of(l, reach.value), index_at(l, reach.value, own, true));
  }
}

void prefetch_for_store(Lowering& l, Id store, const Point& position) {
  const auto ask = [&](Id access) {
    const auto early = [&](Id coordinate) { return is_position(l.program, coordinate); };
    if (std::ranges::all_of(tir::AccessOperands(l.program, l.program[access]).coordinates, early))
      l.b.prefetch(data_of(l, access), index_at(l, access, position, false));
  };
  ask(store);
  for (const Reach& reach : l.plan[store].reaches) {
    const tir::Op& op = l.program[reach.value];
    if (op.kind == Kind::load && l.plan[reach.value].home == Home::lazy && !reach.shifted &&
        op.type.rank == 2 && op.type.shape == l.program[store].type.shape && reach.axes[0] == 0 &&
        reach.axes[1] == 1)
      ask(reach.value);
  }
}

std::optional<PanelPrefetch> PanelPrefetch::after(Lowering& l, Id dot, Expr column) {
  const Id b = l.program[dot].operands[1];
  const Id load = tir::under_axes(l.program, b).first;
  const DotPlan& block = l.plan[dot].dot;
  const int width = l.program.tensor_of(l.program[load]).parameter.spec.blocks[0].size;
  // With several panels at once, the hardware has enough streams to follow.
  if (l.plan[load].home != Home::lazy || block.columns > 2 * width) return std::nullopt;

  const Expr zero = l.b.index(0);
  const Expr next = column + block.columns;
  Expr start = index_under(l, b, position_at(l, {zero, next}), false);
  if (loop_around(l.program, load) != none) {
    const Expr in_next_tile = index_under(l, b, position_at(l, {zero, zero}), true);
    start = select(next < count_along(l, l.program[b].type, 1), start, in_next_tile);
  }
  const Expr rows = max(count_along(l, l.program[dot].type, 0), 1);
  PanelPrefetch result;
  result.buffer_ = data_of(l, load);
  result.start_ = l.b.let("next_panel", start);
  result.share_ = l.b.let("share", count_along(l, l.program[b].type, 0) * width / rows);
  result.pace_ = l.b.let("pace", (min(rows, block.rows) * width + rows - 1) / rows);
  return result;
}

void PanelPrefetch::issue(Expr row, Expr step) const {
  row.builder->prefetch(buffer_, start_ + row * share_ + step * pace_);
}

}  // namespace ckw::lower
