// Evaluates a tile at a position, and keeps a thread's pieces.
#include <algorithm>

#include "core/fail.h"
#include "ir/host_value.h"
#include "lower/arithmetic.h"
#include "lower/gpu/ptx.h"
#include "lower/lowering.h"
#include "lower/signs.h"

namespace ckw::lower {
namespace {

/// A CPU keeps arrays this large in local memory, because the stacks of a driver's threads may be small.
constexpr std::int64_t large_array_bytes = 16384;

Expr compute_floating(Lowering& l, const tir::Op& op) {
  switch (op.kind) {
    case Kind::constant:
      if (op.type.dtype == idx)
        l.kernel.index_bounds.push_back(HostExpr::constant(op.get<Number>().integer()));
      return l.b.constant(op.type.dtype, op.get<Number>());
    case Kind::argument: return l.arguments.scalar(op.get<int>());
    case Kind::component: return l.arguments.component(op.get<tir::Component>());
    case Kind::thread_id: return l.b.thread_id();
    case Kind::group_id: return l.b.group_id({.min = 0});
    default: return l.grid_origins[op.get<int>()];
  }
}

Expr compute_count(Lowering& l, Id id) {
  const tir::Op& span = l.program[id];
  const tir::SpanInfo info = span.get<tir::SpanInfo>();
  if (info.full) return l.b.index(info.size);
  const Expr origin = scalar(l, span.operands[0]);
  const Expr left = scalar(l, span.operands[1]) - origin;
  // What is left of a limit that is a multiple of the size is at least one more span.
  if (info.nonempty && left.facts().multiple_of(info.size)) return l.b.index(info.size);
  const Expr count = min(info.nonempty ? left : max(left, 0), info.size);
  return l.b.let(name_of(l, id) + "_count", count, {.min = info.nonempty ? 1 : 0, .max = info.size});
}

Expr compute_slice(Lowering& l, const tir::Op& op, const Point& position) {
  const int axis = op.get<int>();
  Point source = operand_position(l, op, 0, position);
  const Expr wanted =
      scalar(l, op.operands[1]) + (op.type.shape[axis] > 1 ? position.coordinates[axis] : l.b.index(0));
  source.coordinates[axis] = source.registers[axis] =
      min(max(wanted, 0), l.program[op.operands[0]].type.shape[axis] - 1);
  return evaluate(l, op.operands[0], source);
}

Expr compute_cast(Lowering& l, Id id, const Point& position) {
  const tir::Op& op = l.program[id];
  const bool of_argument = op.type.dtype == idx && l.program[op.operands[0]].kind == Kind::argument;
  const Expr value = of_argument ? scalar(l, l.arguments.knowledge().representative(op.operands[0]))
                                 : evaluate_operand(l, id, 0, position);
  if (op.type.dtype == idx) {
    if (const std::optional<HostExpr> known = tir::host_value(l.program, id))
      l.kernel.index_bounds.push_back(*known);
  }
  return convert(l.b, value, op.type.dtype, op.get<CastOptions>().rounding, op.get<CastOptions>().saturate);
}

Expr compute_table(Lowering& l, Id id, const Point& position) {
  const tir::Op& op = l.program[id];
  const auto& values = op.get<std::vector<Number>>();
  const Expr index = row_major(l, op.type.rank, op.type.shape, position.coordinates);
  if (const std::optional<std::int64_t> known = index.constant())
    return l.b.constant(op.type.dtype, values[*known]);
  if (!l.slots[id].buffer) l.slots[id].buffer = l.b.table(name_of(l, id), op.type.dtype, values);
  return l.b.load(l.slots[id].buffer, index);
}

/// Whether it is a constant plus an exponential, as a sigmoid's divisor is. That has an error of its own, so
/// nothing can count on how a quotient by it is rounded.
bool is_logistic(const tir::Program& program, const tir::Op& sum) {
  const auto has_constant_at = [&](int slot) {
    return program[sum.operands[slot]].kind == Kind::constant &&
           is_map(program[sum.operands[1 - slot]], Opcode::exp);
  };
  return is_map(sum, Opcode::add) && (has_constant_at(0) || has_constant_at(1));
}

Expr compute_map(Lowering& l, Id id, const Point& position) {
  const tir::Op& op = l.program[id];
  Opcode opcode = op.get<Opcode>();
  std::array<Expr, 3> operands;
  for (int slot = 0; slot < std::ssize(op.operands); ++slot)
    operands[slot] = evaluate_operand(l, id, slot, position);
  const bool has_ptx = l.program.target.sm > 0 && op.type.dtype == f32;
  if (has_ptx && opcode == Opcode::div && is_logistic(l.program, l.program[op.operands[1]]))
    return ptx::quick_quotient(operands[0], operands[1]);
  if (opcode == Opcode::exp2_flushed) {
    if (has_ptx) return ptx::exp2_flushed(operands[0]);
    opcode = Opcode::exp2;
  }
  const bool cpu_power =
      l.program.target.cpu && op.type.dtype == f32 && (opcode == Opcode::exp || opcode == Opcode::exp2);
  if (cpu_power && never_positive(l.program, op.operands[0]))
    return power_of_nonpositive(opcode, operands[0]);
  return arithmetic(l.b, opcode, std::span(operands).first(op.operands.size()));
}

Expr compute_unnamed(Lowering& l, Id id, const Point& position) {
  const tir::Op& op = l.program[id];
  switch (op.kind) {
    case Kind::span: return compute_count(l, id);
    case Kind::index:
      return scalar(l, op.operands[0]) + (op.type.shape[0] > 1 ? position.coordinates[0] : l.b.index(0));
    case Kind::table: return compute_table(l, id, position);
    case Kind::cast: return compute_cast(l, id, position);
    case Kind::bit_cast: return l.b.bit_cast(evaluate_operand(l, id, 0, position), op.type.dtype);
    case Kind::slice: return compute_slice(l, op, position);
    case Kind::load: return load(l, id, position);
    case Kind::read: return read_piece(l, l.slots[op.operands[0]].piece, position.registers);
    case Kind::map: return compute_map(l, id, position);
    default: return evaluate_operand(l, id, 0, position);
  }
}

/// A gather needs each position in a scalar register, and a CPU loads one faster than it extracts one.
Expr read_lanes(Lowering& l, const Piece& piece, const Point& position) {
  const Expr index = piece_index(l, piece, position.registers);
  std::vector<Expr> lanes;
  lanes.reserve(index.lanes());
  for (int lane = 0; lane < index.lanes(); ++lane)
    lanes.push_back(l.b.load(piece.array, l.b.extract(index, lane)));
  return l.b.pack(lanes);
}

Expr evaluate_lazily(Lowering& l, Id id, const Point& position) {
  Slot& slot = l.slots[id];
  // A wide store leaves memos of what it has loaded.
  if (l.plan[id].uses == 1 && slot.memo_visit != position.visit) return compute(l, id, position);
  if (slot.memo_visit != position.visit) slot.memos.clear();
  slot.memo_visit = position.visit;
  const auto known = std::ranges::find(slot.memos, position.coordinates, &Slot::Memo::coordinates);
  if (known != slot.memos.end()) return known->value;
  const Expr value = compute(l, id, position);
  slot.memos.push_back({position.coordinates, value});
  return value;
}

}  // namespace

Expr scalar(Lowering& l, Id id) {
  Slot& slot = l.slots[id];
  if (tir::is_floating(l.program[id].kind) && !slot.scalar) slot.scalar = compute_floating(l, l.program[id]);
  return slot.scalar ? slot.scalar : read_piece(l, slot.piece, {});
}

Expr evaluate(Lowering& l, Id id, const Point& position) {
  const tir::Type& type = l.program[id].type;
  if (type.single() && l.program[id].kind != Kind::stage) return scalar(l, id);
  switch (l.plan[id].home) {
    case Home::lazy: return evaluate_lazily(l, id, position);
    case Home::memory:
      return l.b.load(l.slots[id].buffer, l.plan[id].arrangement.index(type, position.coordinates));
    default: break;
  }
  const Piece& piece = l.slots[id].piece;
  const bool are_positions =
      l.plan.rolled && piece.array && type.dtype == idx && l.program[id].kind == Kind::map;
  return are_positions ? read_lanes(l, piece, position) : read_piece(l, piece, position.registers);
}

Point operand_position(Lowering& l, const tir::Op& op, int slot, const Point& position) {
  const PerAxis<int> axes = tir::operand_axes(l.program, op, slot);
  Point result{.visit = position.visit};
  for (int axis = 0; axis < l.program[op.operands[slot]].type.rank; ++axis) {
    result.coordinates[axis] = axes[axis] < 0 ? l.b.index(0) : position.coordinates[axes[axis]];
    result.registers[axis] = axes[axis] < 0 ? l.b.index(0) : position.registers[axes[axis]];
  }
  return result;
}

Expr evaluate_operand(Lowering& l, Id id, int slot, const Point& position) {
  const tir::Op& op = l.program[id];
  const Id operand = op.operands[slot];
  if (l.program[operand].type.single()) return scalar(l, operand);
  return evaluate(l, operand, operand_position(l, op, slot, position));
}

Expr compute(Lowering& l, Id id, const Point& position) {
  const Expr value = compute_unnamed(l, id, position);
  const std::string& name = l.program[id].name;
  if (const std::optional<Facts> required = l.arguments.knowledge().facts_of_result(id)) {
    return l.b.let(name.empty() ? "extent" : name, value, *required);
  }
  return name.empty() || l.plan[id].home == Home::registers ? value : l.b.suggest_name(value, name);
}

Point position_at(Lowering& l, std::initializer_list<Expr> coordinates) {
  Point position{.visit = ++l.visits};
  std::ranges::copy(coordinates, position.coordinates.begin());
  position.registers = position.coordinates;
  return position;
}

bool fits_local_memory(const Lowering& l, std::int64_t bytes) {
  if (bytes < large_array_bytes) return false;
  for (const tir::Declaration& declaration : l.program.declarations) {
    if (!declaration.shared()) continue;
    std::int64_t size = size_of(declaration.parameter.spec.dtype);
    for (const Extent& dim : declaration.parameter.spec.dims) size *= dim.value.value_or(0);
    bytes += size;
  }
  // The margin is for each array's alignment.
  return l.shared.bytes() + bytes + large_array_bytes / 4 <= l.program.target.max_shared_bytes;
}

Piece declare_piece(Lowering& l, std::string_view name, const tir::Type& type, const TileLayout& layout) {
  Piece piece{.rank = type.rank};
  std::int64_t size = 1;
  bool partial = type.bounded();
  for (int axis = 0; axis < type.rank; ++axis) {
    piece.shape[axis] = type.shape[axis] == 1 ? 1 : layout[axis].registers();
    size *= piece.shape[axis];
    partial = partial || layout[axis].capacity() > type.shape[axis];
  }
  if (size == 1) {
    piece.variable = l.b.variable(name, l.b.constant(type.dtype, 0));
  } else if (l.plan.rolled && fits_local_memory(l, size * size_of(type.dtype))) {
    piece.array = l.shared.acquire(name, type.dtype, size, 0, static_cast<int>(l.program.ops.size()));
  } else {
    // Unguarded nests read what masked ones left out.
    piece.array = l.b.local_array(name, type.dtype, size, partial && !l.plan.rolled);
  }
  return piece;
}

Expr row_major(Lowering& l, int rank, const PerAxis<int>& shape, const PerAxis<Expr>& indices) {
  Expr index = l.b.index(0);
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] > 1) index = index * shape[axis] + indices[axis];
  }
  return index;
}

Expr piece_index(Lowering& l, const Piece& piece, const PerAxis<Expr>& registers) {
  return row_major(l, piece.rank, piece.shape, registers);
}

Expr read_piece(Lowering& l, const Piece& piece, const PerAxis<Expr>& registers) {
  if (!piece.array) return l.b.read(piece.variable);
  return l.b.load(piece.array, piece_index(l, piece, registers));
}

void write_piece(Lowering& l, const Piece& piece, const PerAxis<Expr>& registers, Expr value) {
  if (piece.array) {
    l.b.store(piece.array, piece_index(l, piece, registers), value);
  } else {
    l.b.assign(piece.variable, value);
  }
}

std::string name_of(const Lowering& l, Id id) {
  const tir::Op& op = l.program[id];
  if (!op.name.empty()) return op.name;
  // A position is named after the dim that it runs along.
  const auto position_name = [&](Id limit, std::string fallback) {
    if (l.program[limit].kind != Kind::component) return fallback;
    const auto& dim = l.program[limit].get<tir::Component>();
    if (dim.of != tir::Component::Of::dim_product || dim.first != dim.last) return fallback;
    const std::string& label = l.program.declarations[dim.tensor].parameter.spec.dims[dim.first].name;
    return label.empty() ? fallback : label + "0";
  };
  switch (op.kind) {
    case Kind::grid_origin:
      return position_name(l.program.grid[op.get<int>()].extent, op.get<int>() % 2 == 0 ? "i" : "j");
    case Kind::parameter: return position_name(l.program[l.program.parent(id)].operands[1], "k");
    case Kind::span: {
      const tir::Op& origin = l.program[op.operands[0]];
      const bool nameless =
          origin.name.empty() && origin.kind != Kind::grid_origin && origin.kind != Kind::parameter;
      return nameless ? position_name(op.operands[1], "span") : name_of(l, op.operands[0]);
    }
    case Kind::load: return l.program.tensor_of(op).parameter.name + "_tile";
    case Kind::atomic: return "old";
    case Kind::table: return "table";
    case Kind::dot: return "product";
    case Kind::read: return "old_" + name_of(l, op.operands[0]);
    case Kind::map: return op.type.single() ? "origin" : "values";
    default: return op.operands.empty() ? "origin" : name_of(l, op.operands[0]);
  }
}

}  // namespace ckw::lower
