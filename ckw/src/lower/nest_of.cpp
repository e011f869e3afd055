// Chooses an op's nest: its vectors, its tests and its cost.
#include <algorithm>
#include <bit>
#include <numeric>

#include "core/images.h"
#include "lower/access_patterns.h"
#include "lower/nest.h"
#include "lower/pixels.h"

namespace ckw::lower {
namespace {

/// What an element's own address and border tests take.
constexpr int gather_cost = 16;
constexpr int lone_row_elements = 1024;

/// The axis along which a thread's array is contiguous.
int last_long_axis(const tir::Type& type) {
  int axis = type.rank - 1;
  while (axis >= 0 && type.shape[axis] == 1) --axis;
  return axis;
}

/// If a CPU nest reads pixels, has it take all the channels of a vector of them together.
void group_channels(const Lowering& l, Id id, Nest& nest) {
  for (const Reach& reach : l.plan[id].reaches) {
    const tir::Op& load = l.program[reach.value];
    if (load.kind != Kind::load || l.plan[reach.value].home != Home::lazy || reach.shifted) continue;
    const int own = channel_axis(l, reach.value);
    const int axis = own < 0 ? -1 : reach.axes[own];
    if (axis < 0 || nest.type.bounds[axis] != none || (nest.channel_axis >= 0 && axis != nest.channel_axis))
      continue;
    tir::Type others = nest.type;
    others.shape[axis] = 1;
    const bool along_channels = axis == nest.lane_axis;
    const bool is_vector = along_channels && nest.type.shape[axis] == 4 && is_plain_window(l.program, load);
    if (is_vector || others.elements() == 1) continue;
    nest.channel_axis = axis;
    nest.pixel_tensors.push_back(load.get<tir::Access>().tensor);
    if (along_channels) nest.lane_axis = last_long_axis(others);
  }
}

/// With a combiner's operations and the addresses of gathers.
int cost_of(const Lowering& l, Id nest) {
  const tir::Op& op = l.program[nest];
  int cost = 1 + l.plan[nest].cost;
  const auto add_map = [&](Id id) {
    if (l.program[id].kind == Kind::map) cost += op_info(l.program[id].get<Opcode>()).cost;
  };
  const auto add_gather = [&](Id id) {
    if (l.program[id].kind == Kind::load && !is_plain_window(l.program, l.program[id])) cost += gather_cost;
  };
  add_gather(nest);
  for (const int combiner : op.blocks) l.program.walk(add_map, combiner);
  for (const Reach& reach : l.plan[nest].reaches) {
    if (l.plan[reach.value].home == Home::lazy) add_gather(reach.value);
  }
  return cost;
}

/// Whether a vector of a nest's elements is as cheap from any start as from a multiple of its lanes.
bool starts_anywhere(const Lowering& l, Id nest) {
  const auto is_free = [&](Id id) {
    const tir::Op& op = l.program[id];
    const bool accesses =
        op.kind == Kind::store || (op.kind == Kind::load && (id == nest || l.plan[id].home == Home::lazy));
    if (!accesses) return op.kind != Kind::stage;
    return is_buffer_window(l.program, op);
  };
  return is_free(nest) && std::ranges::all_of(l.plan[nest].reaches, is_free, &Reach::value);
}

/// A run-time count needs the scalar loop as well, in case it is less than one vector. One long row does not
/// repay the compiler's time for both.
bool ends_with_vector(const Lowering& l, Id id, const Nest& nest) {
  const int size = nest.type.shape[nest.lane_axis];
  const bool one_long_row =
      nest.type.bounds[nest.lane_axis] != none && size == nest.type.elements() && size >= lone_row_elements;
  return nest.lanes > 1 && nest.channel_axis < 0 && !one_long_row && starts_anywhere(l, id);
}

}  // namespace

Nest nest_of(const Lowering& l, Id id) {
  const OpPlan& planned = l.plan[id];
  const Kind kind = l.program[id].kind;
  Nest nest{.type = nest_type(l.program, id), .layout = planned.layout, .cost = cost_of(l, id)};
  nest.once = kind == Kind::store || kind == Kind::stage || kind == Kind::atomic || kind == Kind::print;
  if (kind == Kind::atomic || kind == Kind::print) return nest;

  if (l.plan.rolled) {
    nest.lane_axis = planned.write_axis >= 0 ? planned.write_axis : last_long_axis(nest.type);
    if (kind == Kind::store || kind == Kind::map || kind == Kind::cast) group_channels(l, id, nest);
  } else if (planned.element_bytes > 0) {
    nest.lane_axis = preferred_axis(l.program, l.plan, id);
  }
  if (nest.lane_axis >= 0) {
    const int widest =
        writes_image(l.program, id) ? texel_elements : widest_lanes(l.program.target, planned.element_bytes);
    const int run = nest.layout[nest.lane_axis].run();
    nest.lanes = l.plan.rolled
                     ? static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(run, widest))))
                     : std::gcd(run, widest);
    nest.overlaps = l.plan.rolled && ends_with_vector(l, id, nest);
  }
  const bool loads = std::ranges::any_of(planned.reaches, [&](const Reach& reach) {
    return l.program[reach.value].kind == Kind::load && l.plan[reach.value].home == Home::lazy;
  });
  const bool indexes = std::ranges::any_of(planned.reaches, &Reach::shifted);
  const bool assigns_part =
      kind == Kind::assign && nest.type.bounds != l.program[l.program[id].operands[1]].type.bounds;
  nest.guarded = planned.element_bytes > 0 || indexes || assigns_part || kind == Kind::reduce ||
                 kind == Kind::scan || kind == Kind::pad;
  nest.fast_interior = loads && (kind == Kind::store || kind == Kind::reduce || kind == Kind::assign);
  return nest;
}

}  // namespace ckw::lower
