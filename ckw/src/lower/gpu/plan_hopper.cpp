// What TMA can fetch, and which kernels can be split into a producer and consumers that use wgmma.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "ir/host_value.h"
#include "lower/access_patterns.h"
#include "lower/gpu/gpu_plan.h"

namespace ckw::lower {
namespace {

constexpr int most_map_axes = 5;
/// Of a box along an axis, and of a wgmma's columns.
constexpr int longest_box = 256;
constexpr int wgmma_rows = 4 * warp_rows;

std::int64_t known_factor(const Extent& extent) { return extent.value.value_or(extent.multiple_of); }

/// Of the product of the dims from `first` to `last`. Only small factors matter, so it cannot overflow.
std::int64_t known_factor(const TensorSpec& spec, int first, int last) {
  constexpr std::int64_t enough = std::int64_t{3 * 5 * 7} << 16;
  std::int64_t factor = 1;
  for (int axis = first; axis <= last; ++axis)
    factor = std::gcd(factor * std::gcd(known_factor(spec.dims[axis]), enough), enough);
  return factor;
}

/// A number that an integer scalar is known to be a multiple of. It looks only so deep.
std::int64_t known_factor(const tir::Program& program, Id id, int depth = 8) {
  const tir::Op& op = program[id];
  if (const std::optional<std::int64_t> known = tir::constant_value(program, id)) return *known;
  if (depth == 0) return 1;
  const auto of = [&](const tir::Op& user, int slot) {
    return known_factor(program, user.operands[slot], depth - 1);
  };
  if (op.kind == Kind::grid_origin) return program.grid[op.get<int>()].size;
  if (op.kind == Kind::parameter) {
    const tir::Op& loop = program[program.parent(id)];
    return std::gcd(of(loop, 0), of(loop, 2));
  }
  if (const auto* dims = std::get_if<tir::Component>(&op.attribute);
      dims != nullptr && dims->of == tir::Component::Of::dim_product) {
    return known_factor(program.declarations[dims->tensor].parameter.spec, dims->first, dims->last);
  }
  if (op.kind != Kind::map || op.type.dtype != idx) return 1;
  switch (op.get<Opcode>()) {
    case Opcode::mul: return std::gcd(of(op, 0), 1 << 16) * std::gcd(of(op, 1), 1 << 16);
    case Opcode::add:
    case Opcode::sub:
    case Opcode::min:
    case Opcode::max: return std::gcd(of(op, 0), of(op, 1));
    default: return 1;
  }
}

const tir::Op& index_along(const tir::Program& program, Id load, int axis) {
  return program[tir::under_axes(program, program[load].operands[axis]).first];
}

bool fills_with_zeros(const tir::Program& program, const tir::Op& load) {
  return !load.get<tir::Access>().border.remaps() &&
         is_zero(program, tir::AccessOperands(program, load).value);
}

bool rows_are_aligned(const tir::Program& program, const Window& window) {
  const TensorSpec& spec = program.tensor_of(program[window.load]).parameter.spec;
  const int bytes = size_of(spec.dtype);
  const Id origin = index_along(program, window.load, window.inner).operands[0];
  std::int64_t factor = std::gcd(std::gcd(known_factor(spec.offset), spec.alignment),
                                 known_factor(program, origin) % chunk_bytes * bytes);
  for (int axis = 0; axis < spec.rank(); ++axis) {
    if (axis == window.inner || spec.dims[axis].value == 1) continue;
    factor = std::gcd(factor, spec.strides.empty() ? known_factor(spec, axis + 1, spec.rank() - 1) * bytes
                                                   : known_factor(spec.strides[axis]));
  }
  return factor % chunk_bytes == 0;
}

bool has_map_strides(const TensorSpec& spec) {
  for (int axis = 0; axis < std::ssize(spec.strides); ++axis) {
    const Extent& stride = spec.strides[axis];
    if (spec.dims[axis].value != 1 && (stride.value ? *stride.value <= 0 : !stride.positive)) return false;
  }
  return true;
}

/// Whether TMA's zeros can stand exactly where elements are missing along the depth.
bool ends_with_map(const tir::Program& program, Id dot, int side, const Window& window) {
  const Id depth = program[dot].operands[3];
  if (depth == none) return true;
  const tir::Op& index =
      index_along(program, window.load, window.tile_axis == depth_axis(side) ? window.inner : window.outer);
  if (index.operands[1] != depth) return false;
  const tir::Op& span = program[depth];
  const tir::SpanInfo info = span.get<tir::SpanInfo>();
  const auto whole = [&](int slot) { return known_factor(program, span.operands[slot]) % info.size == 0; };
  return tir::host_value(program, span.operands[1]) || (info.nonempty && whole(0) && whole(1));
}

/// Whether the op sees the group as a whole, which producers would change.
bool rules_out_roles(const tir::Op& op) {
  return op.type.scope == Scope::thread || op.kind == Kind::group_id || op.kind == Kind::return_ ||
         op.kind == Kind::raw || op.kind == Kind::assemble;
}

std::string wgmma_obstacle(const tir::Program& program, Id dot, const MatrixInstruction& instruction) {
  const tir::Op& op = program[dot];
  const int column_unit = instruction.sum == i32 ? 2 * step_columns : step_columns;
  if (op.type.shape[0] % wgmma_rows != 0 || op.type.shape[1] > longest_box ||
      op.type.shape[1] % column_unit != 0) {
    return fmt::format("a result is {} x {}, not a multiple of {} x {} with at most {} columns",
                       op.type.shape[0], op.type.shape[1], wgmma_rows, column_unit, longest_box);
  }
  const Id a = op.operands[0];
  const bool halves = size_of(instruction.a) == 2;
  // Consumers can make an operand themselves if it comes from a dot, or is made once for many.
  const bool made_once = program[a].block != op.block && program[a].type.bounds[1] == op.operands[3];
  const bool own_a = halves && (feeding_dot(program, a) != none || made_once);
  for (int side = own_a ? 1 : 0; side < 2; ++side) {
    if (std::string reason = tma_obstacle(program, dot, side); !reason.empty()) return reason;
    if (!halves && find_window(program, op.operands[side]).tile_axis != depth_axis(side))
      return "wgmma transposes only 16-bit factors, and one is not contiguous along the depth";
  }
  return "";
}

}  // namespace

Window find_window(const tir::Program& program, Id factor) {
  const Source source = source_of(program, factor);
  const tir::Op& load = program[source.id];
  if (load.kind != Kind::load || !source.unchanged || !moves_plain_elements(program, load))
    return {.fault = "a factor is computed, not loaded"};
  const Parameter& tensor = program.tensor_of(load).parameter;
  const TensorSpec& spec = tensor.spec;
  const auto fault = [&](std::string_view what) {
    return Window{.fault = fmt::format("'{}' {}", tensor.name, what)};
  };
  if (tensor.kind != Parameter::Kind::input) return fault("is not an input");
  if (!is_strided_window(program, load) || !fills_with_zeros(program, load))
    return fault("is blocked, or is read with a mask, a border or a list of positions");

  Window window{.load = source.id, .tile_axis = source.contiguous_axis};
  std::int64_t elements = 1;
  int spans = 0;
  for (int axis = 0; axis < spec.rank(); ++axis) {
    const tir::Type& coordinate = program[load.operands[axis]].type;
    if (coordinate.single()) continue;
    const bool unit =
        spec.strides.empty() ? axis == spec.rank() - 1 : spec.strides[axis].value == size_of(spec.dtype);
    (unit && window.inner < 0 ? window.inner : window.outer) = axis;
    elements *= coordinate.elements();
    ++spans;
  }
  if (spans != 2 || window.inner < 0 || elements != load.type.elements())
    return fault("is not read as two spans of which one is known to be contiguous");
  if (!rows_are_aligned(program, window))
    return fault("has rows that are not known to be aligned to 16 bytes");
  return window;
}

std::vector<Id> producer_needs(const tir::Program& program, Id factor) {
  std::vector<Id> roots{factor};
  for (Id outer = program.parent(factor); outer != none; outer = program.parent(outer))
    roots.push_back(outer);
  return dependencies(program, roots, [&](Id id) {
    return is_repeatable(program, id) || program[id].kind == Kind::loop || program[id].kind == Kind::if_;
  });
}

std::string tma_obstacle(const tir::Program& program, Id dot, int side) {
  const Id factor = program[dot].operands[side];
  const Window window = find_window(program, factor);
  if (!window.fault.empty()) return window.fault;
  const Parameter& tensor = program.tensor_of(program[window.load]).parameter;
  const tir::Type& type = program[factor].type;
  const auto fault = [&](std::string_view what) { return fmt::format("'{}' {}", tensor.name, what); };
  if (size_of(type.dtype) != size_of(instruction_for(program, dot)->a)) return fault("must be converted");
  if (tensor.spec.rank() > most_map_axes) return fault("has more than 5 axes");
  if (!has_map_strides(tensor.spec)) return fault("has a stride that is not known to be positive");
  if (type.shape[1 - window.tile_axis] > longest_box ||
      type.shape[window.tile_axis] * size_of(type.dtype) % step_bytes != 0) {
    return fault("is read in tiles of more than 256 rows, or with rows that are no multiple of 32 bytes");
  }
  if (!ends_with_map(program, dot, side, window))
    return fault("is read up to a limit that the host cannot compute");

  for (const Id id : producer_needs(program, factor)) {
    const tir::Op& op = program[id];
    const bool position = op.kind == Kind::index || op.kind == Kind::axes || id == window.load;
    const bool control = op.kind == Kind::loop || op.kind == Kind::if_;
    if (!control && !(is_repeatable(program, id) && (position || op.type.single())))
      return fault("is read at a place or under a condition that depends on computed data");
  }
  return "";
}

std::string hopper_obstacle(const tir::Program& program) {
  if (!program.target.hopper) return "the target lacks them";
  if (program.options.threads != 0) return "the kernel fixes its number of threads";
  if (std::ranges::any_of(program.declarations, &tir::Declaration::is_sample))
    return "the kernel takes a batch";
  std::string reason;
  program.walk([&](Id id) {
    if (!reason.empty()) return;
    const auto uses_threads = [&](Id part) { return part != none && rules_out_roles(program[part]); };
    if (uses_threads(id) || std::ranges::any_of(program[id].operands, uses_threads)) {
      reason = "the kernel has thread tiles, raw code, a return or its group's number";
    } else if (const MatrixInstruction* instruction = instruction_for(program, id)) {
      reason = wgmma_obstacle(program, id, *instruction);
    }
  });
  return reason;
}

}  // namespace ckw::lower
