// Plans dots on tensor cores: the instruction, how warps share the result, and how operands are staged.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "lower/access_patterns.h"
#include "lower/gpu/gpu_plan.h"

namespace ckw::lower {
namespace {

/// One warp for each of a multiprocessor's schedulers.
constexpr int fewest_warps = 4;
constexpr int widest_swizzle = 128;
constexpr int banks = 32;
/// Twice a thread's registers. The instructions are all unrolled, and more would take ptxas minutes.
constexpr int most_sums_a_thread = 512;

bool is_byte(DType type) { return type == i8 || type == u8; }
bool is_half(DType type) { return type == f16 || type == bf16; }

const tir::Type& factor_type(const tir::Program& program, Id dot, int side) {
  return program[program[dot].operands[side]].type;
}

/// Why a dot that could be hoped to run on tensor cores does not; empty if it does.
std::string obstacle(const tir::Program& program, Id dot, const MatrixInstruction* instruction) {
  const tir::Type& result = program[dot].type;
  const tir::Type& a = factor_type(program, dot, 0);
  if (instruction == nullptr || instruction->sum != result.dtype) {
    return fmt::format("sm_{} has no instruction that multiplies {} by {} into {}", program.target.sm,
                       to_string(a.dtype), to_string(factor_type(program, dot, 1).dtype),
                       to_string(result.dtype));
  }
  const int depth = step_bytes / size_of(instruction->a);
  if (result.shape[0] % warp_rows != 0 || result.shape[1] % step_columns != 0 || a.shape[1] % depth != 0) {
    return fmt::format("its tiles are {} x {} x {}, not multiples of {} x {} x {}", result.shape[0],
                       result.shape[1], a.shape[1], warp_rows, step_columns, depth);
  }
  if (program.options.threads % warp_size != 0 || program.target.max_threads < warp_size)
    return "the group is not made of whole warps";
  return "";
}

bool is_candidate(const tir::Program& program, Id dot) {
  const tir::Op& op = program[dot];
  if (op.kind != Kind::dot || op.type.scope != Scope::group || program.target.sm == 0) return false;
  const auto suits = [&](int side) {
    const DType type = factor_type(program, dot, side).dtype;
    return is_byte(type) || is_half(type) || (type == f32 && op.get<DotOptions>().allow_tf32);
  };
  return suits(0) && suits(1);
}

/// Staging converts the narrower factor, where that is exact.
const MatrixInstruction* instruction_by_type(const tir::Program& program, Id dot) {
  DType a = factor_type(program, dot, 0).dtype;
  DType b = factor_type(program, dot, 1).dtype;
  if (size_of(a) != size_of(b)) a = b = size_of(a) > size_of(b) ? a : b;
  return find_instruction(program.target, a, b);
}

/// Whether a dot's rows are reduced, or multiplied again. Either is cheap only if each lies within one warp.
bool needs_whole_rows(const tir::Program& program) {
  bool needs = false;
  program.walk([&](Id id) {
    const tir::Op& op = program[id];
    const bool reads_rows = op.kind == Kind::dot || (op.kind == Kind::reduce && op.get<int>() == 1);
    needs = needs || (reads_rows && feeding_dot(program, op.operands[0]) != none);
  });
  return needs;
}

int warps_for(const tir::Program& program, Id dot, bool whole_rows) {
  const tir::Op& op = program[dot];
  const Id earlier = feeding_dot(program, op.operands[0]);
  const auto direct = [&](int side) {
    return program.target.sm >= 80 && find_window(program, op.operands[side]).fault.empty();
  };
  // Operands that pass through registers leave fewer for the sums.
  const int most_sums = earlier != none ? (direct(1) ? 160 : 96) : (direct(0) && direct(1) ? 128 : 64);
  const std::int64_t sums = op.type.elements() + (earlier == none ? 0 : program[earlier].type.elements());
  // With more than 8 warps, a thread gets only 128 registers.
  const int most = std::min(program.target.max_threads / warp_size, sums > 160 * 8 * warp_size ? 16 : 8);
  const int strips = op.type.shape[0] / warp_rows;
  int warps = 1;
  for (int more = 2; more <= most && (warps < fewest_warps || sums > most_sums * warp_size * warps); ++more) {
    if (whole_rows && strips > 1 ? strips % more == 0 : more == 2 * warps) warps = more;
  }
  return warps;
}

/// The factor's axis along which its rows in shared memory run.
int row_axis(const tir::Program& program, Id dot, int side, DType dtype) {
  const Id factor = program[dot].operands[side];
  const int contiguous = source_of(program, factor).contiguous_axis;
  const int axis = contiguous >= 0 ? contiguous : 1;
  return program[factor].type.shape[axis] * size_of(dtype) % chunk_bytes == 0 ? axis : depth_axis(side);
}

/// Bytes whose rows run across the depth are read in pairs, which interleaves two steps' rows or columns.
bool in_pairs(const tir::Program& program, Id dot, int side, DType dtype) {
  return is_byte(dtype) && row_axis(program, dot, side, dtype) != depth_axis(side);
}

Arrangement arrangement_for(const tir::Program& program, Id dot, int side, DType dtype) {
  const int axis = row_axis(program, dot, side, dtype);
  const int length = factor_type(program, dot, side).shape[axis];
  // ldmatrix cannot transpose words. Plain loads take 8 from each of 4 rows, which must be 8 banks apart.
  if (dtype == f32 && axis != depth_axis(side))
    return {.inner_axis = axis, .padding = (banks + 8 - length % banks) % 16};
  const int swizzle = std::gcd(length * size_of(dtype), widest_swizzle);
  // An odd number of chunks a row is free of conflicts as it is.
  if (swizzle == chunk_bytes) return {.inner_axis = axis};
  return {.inner_axis = axis, .panel = swizzle / size_of(dtype), .swizzle = swizzle};
}

/// Uses the most warps, and gives each the squarest part, for which it reads the least shared memory.
void share_among_warps(DotPlan& dot, const tir::Type& result, int column_unit, int warps, bool whole_rows) {
  const int strips = result.shape[0] / warp_rows;
  const auto merit = [&](int down, int across) {
    return std::pair(down * across, -(result.shape[0] / down + result.shape[1] / across));
  };
  for (int down = 1; down <= warps; ++down) {
    if (warps % down != 0 || strips % down != 0) continue;
    const int across = whole_rows && strips > 1 ? 1 : std::gcd(warps / down, result.shape[1] / column_unit);
    if (merit(down, across) <= merit(dot.rows, dot.columns)) continue;
    dot.rows = down;
    dot.columns = across;
  }
}

/// A quad of lanes holds neighbouring columns of two rows that are 8 apart.
TileLayout fragment_layout(const tir::Type& type, int warps_down, int warps_across,
                           std::array<bool, 2> paired) {
  const Digit quads{.size = 8, .stride = 4};
  TileLayout layout;
  layout[0] = paired[0] ? AxisLayout{{.size = 2}, quads} : AxisLayout{quads, {.size = 2}};
  layout[0].append({.size = warps_down, .stride = warp_size});
  layout[0].append({.size = type.shape[0] / layout[0].capacity()});
  layout[1] = {{.size = paired[1] ? 4 : 2}, {.size = 4, .stride = 1}};
  layout[1].append({.size = type.shape[1] / layout[1].capacity() / warps_across});
  layout[1].append({.size = warps_across, .stride = warp_size * warps_down});
  return layout;
}

/// Neighbouring threads copy a row of one panel and then the next row, so that they write whole lines.
TileLayout copying_layout(const tir::Type& type, const Arrangement& arrangement, int threads) {
  const int inner = arrangement.inner_axis;
  const int chunks = arrangement.swizzle / chunk_bytes;
  const int rows = std::gcd(type.shape[1 - inner], threads / chunks);
  const int panels = type.shape[inner] / arrangement.panel;
  const int abreast = std::gcd(panels, threads / chunks / rows);
  TileLayout layout;
  layout[1 - inner] = {{.size = rows, .stride = chunks}, {.size = type.shape[1 - inner] / rows}};
  layout[inner] = {{.size = arrangement.panel / chunks},
                   {.size = chunks, .stride = 1},
                   {.size = abreast, .stride = chunks * rows},
                   {.size = panels / abreast}};
  return layout;
}

void plan_dot(tir::Program& program, Plan& plan, Id dot, bool whole_rows) {
  const MatrixInstruction* const instruction = instruction_for(program, dot);
  const std::array<DType, 2> types{instruction->a, instruction->b};
  const std::array<bool, 2> paired{in_pairs(program, dot, 0, types[0]), in_pairs(program, dot, 1, types[1])};
  const bool hopper = plan.producers > 0;
  DotPlan chosen{.method = hopper ? DotMethod::wgmma : DotMethod::mma, .instruction = instruction};
  share_among_warps(chosen, program[dot].type, step_columns * (paired[1] ? 2 : 1), plan.threads / warp_size,
                    whole_rows);
  if (hopper)
    chosen = {.method = chosen.method, .rows = plan.threads / warp_size, .instruction = instruction};
  plan[dot].dot = chosen;
  plan[dot].anchor = fragment_layout(program[dot].type, chosen.rows, chosen.columns, paired);
  if (const std::int64_t sums = program[dot].type.elements() / (chosen.rows * chosen.columns * warp_size);
      sums > most_sums_a_thread) {
    fail(ErrorKind::does_not_fit, program[dot].where,
         "dot: {} gives each thread {} sums, past the limit on tensor cores, {}. Use smaller tiles or more "
         "threads.",
         tir::to_string(program[dot].type), sums, most_sums_a_thread);
  }

  // Decided first, because staging one factor can hide what the other is made from.
  const bool a_in_registers =
      is_half(types[0]) && chosen.columns == 1 && feeding_dot(program, program[dot].operands[0]) != none;
  const std::array<bool, 2> by_tma{hopper && tma_obstacle(program, dot, 0).empty(), hopper};
  for (const int side : {0, 1}) {
    const bool in_registers = side == 0 && a_in_registers;
    const Arrangement arrangement =
        in_registers ? Arrangement{.inner_axis = 1} : arrangement_for(program, dot, side, types[side]);
    if (!in_registers && reuse_stage(program, plan, dot, side, arrangement)) continue;
    const bool copied = find_window(program, program[dot].operands[side]).fault.empty();
    const Id stage = stage_factor(program, plan, dot, side, arrangement);
    program[stage].type.dtype = types[side];
    if (copied && arrangement.swizzle > 0)
      plan[stage].anchor = copying_layout(program[stage].type, arrangement, plan.threads);
    if (by_tma[side]) plan[stage].feed = Feed::tma;
    if (!in_registers) continue;
    plan[stage].feed = Feed::fragments;
    plan[stage].anchor = fragment_layout(program[stage].type, chosen.rows, 1, {});
  }
}

}  // namespace

bool reuse_stage(tir::Program& program, const Plan& plan, Id dot, int side, const Arrangement& arrangement) {
  const Id factor = program[dot].operands[side];
  if (program[factor].type.bounds[depth_axis(side)] != program[dot].operands[3]) return false;
  const std::vector<Id>& block = program.blocks[program[factor].block].ops;
  const auto place = std::ranges::find(block, factor);
  if (place == block.end() || place + 1 == block.end()) return false;
  const tir::Op& next = program[place[1]];
  if (next.kind != Kind::stage || next.operands[0] != factor || next.get<tir::Staging>().side != side)
    return false;
  const Id other = next.get<tir::Staging>().dot;
  if (program[other].type.dtype != program[dot].type.dtype ||
      plan[other].dot.instruction != plan[dot].dot.instruction || plan[place[1]].arrangement != arrangement ||
      program[other].operands[3] != program[dot].operands[3] || plan[place[1]].feed == Feed::fragments) {
    return false;
  }
  program[dot].operands[side] = place[1];
  return true;
}

const MatrixInstruction* instruction_for(const tir::Program& program, Id dot) {
  if (!is_candidate(program, dot)) return nullptr;
  const MatrixInstruction* const instruction = instruction_by_type(program, dot);
  return obstacle(program, dot, instruction).empty() ? instruction : nullptr;
}

int threads_for_cores(const tir::Program& program) {
  std::vector<Id> dots;
  program.walk([&](Id id) {
    if (instruction_for(program, id) != nullptr) dots.push_back(id);
  });
  if (dots.empty()) return 0;
  if (hopper_obstacle(program).empty()) {
    int strips = 0;
    for (const Id dot : dots) strips = std::gcd(strips, program[dot].type.shape[0] / (4 * warp_rows));
    return warpgroup_size * (strips % 2 == 0 ? 2 : strips == 3 ? 3 : 1);
  }
  const bool whole_rows = needs_whole_rows(program);
  int warps = 1;
  for (const Id dot : dots) warps = std::max(warps, warps_for(program, dot, whole_rows));
  return warps * warp_size;
}

void plan_core_dots(tir::Program& program, Plan& plan, const std::vector<Id>& dots) {
  std::vector<Id> accepted;
  for (const Id dot : dots) {
    if (!is_candidate(program, dot)) continue;
    const std::string reason = obstacle(program, dot, instruction_by_type(program, dot));
    if (reason.empty()) {
      accepted.push_back(dot);
    } else {
      plan.slow_paths.push_back(fmt::format("A dot does not use tensor cores: {}.", reason));
    }
  }
  if (accepted.empty()) return;
  if (const std::string reason = hopper_obstacle(program); reason.empty()) {
    // Registers move between whole warpgroups, and only more than one group of consumers needs them to.
    plan.producers = plan.threads > warpgroup_size ? warpgroup_size : warp_size;
  } else if (program.target.hopper) {
    plan.slow_paths.push_back(fmt::format("Dots use mma.sync, not wgmma and TMA: {}.", reason));
  }
  const bool whole_rows = needs_whole_rows(program);
  for (const Id dot : accepted) plan_dot(program, plan, dot, whole_rows);
}

}  // namespace ckw::lower
