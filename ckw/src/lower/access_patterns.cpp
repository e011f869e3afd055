#include "lower/access_patterns.h"

#include <algorithm>
#include <ranges>

#include "core/carriers.h"
#include "core/images.h"
#include "ir/host_value.h"

namespace ckw::lower {
namespace {

/// The axis of the access along which a coordinate changes fastest.
int varying_axis(const tir::Type& access, const tir::Type& coordinate) {
  for (int axis = coordinate.rank - 1; axis >= 0; --axis) {
    if (coordinate.shape[axis] > 1) return axis + access.rank - coordinate.rank;
  }
  return -1;
}

/// Whether two ops compute the same value in the same way. It looks only so deep.
bool same_value(const tir::Program& program, Id a, Id b, int depth = 6) {
  if (a == b) return true;
  if (a == none || b == none || depth == 0) return false;
  const tir::Op& x = program[a];
  const tir::Op& y = program[b];
  if (x.kind != y.kind || x.type.dtype != y.type.dtype || x.type.shape != y.type.shape) return false;
  switch (x.kind) {
    case Kind::constant:
    case Kind::component: {
      const std::optional<HostExpr> value = tir::host_value(program, a);
      return value && value == tir::host_value(program, b);
    }
    case Kind::axes:
      if (x.get<PerAxis<int>>() != y.get<PerAxis<int>>()) return false;
      break;
    case Kind::map:
      if (x.get<Opcode>() != y.get<Opcode>()) return false;
      break;
    case Kind::index:
    case Kind::span:
    case Kind::thread_id: break;
    default: return false;
  }
  return std::ranges::equal(x.operands, y.operands,
                            [&](Id p, Id q) { return same_value(program, p, q, depth - 1); });
}

/// The grid origin or loop counter that a coordinate starts from, if its steps do not overlap.
Id stepping_origin(const tir::Program& program, Id coordinate) {
  const Id source = tir::under_axes(program, coordinate).first;
  const tir::Op& op = program[source];
  const Id origin = op.kind == Kind::index ? op.operands[0] : source;
  std::int64_t step = 0;
  if (program[origin].kind == Kind::grid_origin) step = program.grid[program[origin].get<int>()].size;
  if (program[origin].kind == Kind::parameter) {
    step = tir::constant_value(program, program[program.parent(origin)].operands[2]).value_or(1);
  }
  return op.type.elements() <= step ? origin : none;
}

bool reorders_axes(const tir::Program& program, const tir::Op& op) {
  if (op.kind != Kind::axes) return false;
  const PerAxis<int> axes = tir::operand_axes(program, op, 0);
  return !std::ranges::is_sorted(axes | std::views::filter([](int axis) { return axis >= 0; }));
}

}  // namespace

int contiguous_axis(const tir::Program& program, const tir::Op& access) {
  const TensorSpec& spec = program.tensor_of(access).parameter.spec;
  const int innermost = spec.contiguous_axis();
  // With no unit stride in sight, the last axis that moves is the best guess.
  int guess = -1;
  for (int axis = 0; axis < spec.rank(); ++axis) {
    const int varying = varying_axis(access.type, program[access.operands[axis]].type);
    if (varying < 0) continue;
    if (axis == innermost) return varying;
    guess = varying;
  }
  return guess;
}

Id start_of_runs(const tir::Program& program, const tir::Op& access) {
  const TensorSpec& spec = program.tensor_of(access).parameter.spec;
  const int along = contiguous_axis(program, access);
  if (spec.contiguous_axis() < 0 || along < 0) return none;
  for (int axis = 0; axis < spec.rank(); ++axis) {
    const tir::Type& coordinate = program[access.operands[axis]].type;
    const int own = along - (access.type.rank - coordinate.rank);
    if ((own >= 0 && coordinate.shape[own] > 1) != (axis == spec.contiguous_axis())) return none;
  }
  const tir::Op& span = program[tir::under_axes(program, access.operands[spec.contiguous_axis()]).first];
  return span.kind == Kind::index ? span.operands[0] : none;
}

Source source_of(const tir::Program& program, Id value) {
  Source source{.id = value};
  PerAxis<int> axes{0, 1, 2, 3};
  while (true) {
    const tir::Op& op = program[source.id];
    if (op.kind != Kind::map && op.kind != Kind::cast && op.kind != Kind::bit_cast && op.kind != Kind::axes)
      break;
    // The last of the largest, to pass over the condition of a select.
    const auto largest = std::ranges::max_element(op.operands.rbegin(), op.operands.rend(), [&](Id a, Id b) {
      return program[a].type.elements() < program[b].type.elements();
    });
    const auto slot = static_cast<int>(op.operands.rend() - largest) - 1;
    PerAxis<int> next = tir::operand_axes(program, op, slot);
    for (int& axis : next) axis = axis < 0 ? -1 : axes[axis];
    axes = next;
    source.unchanged = source.unchanged && op.kind == Kind::axes;
    source.id = *largest;
  }
  if (program[source.id].kind == Kind::load) {
    const int axis = contiguous_axis(program, program[source.id]);
    source.contiguous_axis = axis < 0 ? -1 : axes[axis];
  }
  return source;
}

Id upper_limit(const tir::Program& program, Id coordinate) {
  const Id source = tir::under_axes(program, coordinate).first;
  const tir::Op& op = program[source];
  if (op.kind == Kind::index && op.operands[1] != none) return program[op.operands[1]].operands[1];
  if (op.kind == Kind::grid_origin) return program.grid[op.get<int>()].extent;
  if (op.kind == Kind::parameter) return program[program.parent(source)].operands[1];
  return none;
}

bool has_plain_positions(const tir::Program& program, const tir::Op& access) {
  if (access.get<tir::Access>().border.remaps()) return false;
  const tir::AccessOperands operands(program, access);
  return operands.mask == none && std::ranges::all_of(operands.coordinates, [&](Id coordinate) {
           return program[coordinate].type.single() ||
                  program[tir::under_axes(program, coordinate).first].kind == Kind::index;
         });
}

bool is_plain_window(const tir::Program& program, const tir::Op& access) {
  // A sample that may not exist has a mask of its own.
  return has_plain_positions(program, access) && !program.tensor_of(access).indirect;
}

bool is_strided_window(const tir::Program& program, const tir::Op& access) {
  const TensorSpec& spec = program.tensor_of(access).parameter.spec;
  return spec.blocks.empty() && is_pointee_sized(spec.dtype) && is_plain_window(program, access);
}

bool is_buffer_window(const tir::Program& program, const tir::Op& access) {
  return is_strided_window(program, access) &&
         !is_image(program.tensor_of(access).parameter.spec, program.target);
}

bool writes_image(const tir::Program& program, Id id) {
  return program[id].kind == Kind::store &&
         is_image(program.tensor_of(program[id]).parameter.spec, program.target);
}

bool moves_plain_elements(const tir::Program& program, const tir::Op& access) {
  return program.tensor_of(access).parameter.spec.dtype == access.type.dtype && access.type.dtype <= f64;
}

bool is_zero(const tir::Program& program, Id id) {
  const tir::Op& op = program[id];
  return op.kind == Kind::constant && op.get<Number>().to_bits(op.type.dtype) == 0;
}

bool same_positions(const tir::Program& program, const tir::Op& a, const tir::Op& b) {
  return std::ranges::equal(tir::AccessOperands(program, a).coordinates,
                            tir::AccessOperands(program, b).coordinates,
                            [&](Id x, Id y) { return same_value(program, x, y); });
}

bool visits_once(const tir::Program& program, Id access, bool across_groups) {
  if (!is_plain_window(program, program[access])) return false;
  std::vector<Id> origins;
  std::vector<bool> on_grid_axis(program.grid.size());
  if (program.tensor_of(program[access]).is_sample()) on_grid_axis[0] = true;
  for (const Id coordinate : tir::AccessOperands(program, program[access]).coordinates) {
    const Id origin = stepping_origin(program, coordinate);
    origins.push_back(origin);
    if (origin != none && program[origin].kind == Kind::grid_origin)
      on_grid_axis[program[origin].get<int>()] = true;
  }
  for (Id outer = program.parent(access); outer != none; outer = program.parent(outer)) {
    if (program[outer].kind == Kind::while_) return false;
    if (program[outer].kind != Kind::loop) continue;
    if (std::ranges::count(origins, program.blocks[program[outer].blocks[0]].parameters[0]) == 0)
      return false;
  }
  const bool one_owner = program[access].type.scope == program.options.scope;
  return !across_groups || (one_owner && std::ranges::count(on_grid_axis, false) == 0);
}

bool is_elementwise(const tir::Program& program) {
  bool elementwise = true;
  program.walk([&](Id id) {
    const Kind kind = program[id].kind;
    const bool moves =
        kind == Kind::slice || (kind >= Kind::reduce && kind <= Kind::shuffle) || kind == Kind::stage;
    elementwise = elementwise && !moves && kind != Kind::raw && !reorders_axes(program, program[id]);
  });
  return elementwise;
}

}  // namespace ckw::lower
