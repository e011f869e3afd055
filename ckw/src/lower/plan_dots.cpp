// Chooses how each dot is computed, and stages its operands to suit.
#include <algorithm>
#include <bit>
#include <numeric>

#include "core/carriers.h"
#include "lower/access_patterns.h"
#include "lower/gpu/gpu_plan.h"

namespace ckw::lower {
namespace {

constexpr int cache_line_bytes = 64;
/// With this many rows or fewer, transposing the other operand costs more than the dot.
constexpr int few_rows = 4;

bool is_untested(const tir::Program& program, const tir::Op& load) {
  return tir::AccessOperands(program, load).mask == none && !program.tensor_of(load).indirect &&
         load.get<tir::Access>().border == Borders(Border::unchecked);
}

/// Whether a load takes runs of its tensor's contiguous axis. The runs may lie anywhere, so long as no test
/// stands between them and the multiply-adds.
bool reads_plain_runs(const tir::Program& program, const tir::Op& load) {
  const int axis = program.tensor_of(load).parameter.spec.contiguous_axis();
  return axis >= 0 && is_untested(program, load) &&
         program[tir::under_axes(program, load.operands[axis]).first].kind == Kind::index;
}

/// Whether a micro-kernel can read a where it lies, element by element or else in vectors along the depth.
bool readable_in_place(const tir::Program& program, Id a, bool by_elements) {
  const Source source = source_of(program, a);
  const tir::Op& load = program[source.id];
  if (load.kind != Kind::load || !source.unchanged) return false;
  // The group has just written a shared array, so all of it is near, in any order.
  if (by_elements && program.tensor_of(load).shared() && is_untested(program, load)) return true;
  if (source.contiguous_axis != 1) return false;
  const TensorSpec& spec = program.tensor_of(load).parameter.spec;
  return is_strided_window(program, load) ||
         (spec.blocks.empty() && is_pointee_sized(spec.dtype) && reads_plain_runs(program, load));
}

/// Whether b's tensor is already cut into panels of whole vectors, as a stage would be.
bool lies_in_panels(const tir::Program& program, Id b, DType type, int lanes) {
  const Source source = source_of(program, b);
  if (source.contiguous_axis != 1 || !source.unchanged || program[b].type.dtype != type) return false;
  const tir::Op& load = program[source.id];
  const std::vector<InnerBlock>& blocks = program.tensor_of(load).parameter.spec.blocks;
  return blocks.size() == 1 && blocks[0].size % lanes == 0 &&
         (is_plain_window(program, load) || reads_plain_runs(program, load));
}

/// The block with the most accumulators that leaves registers for a row of b and one element of a.
DotPlan outer_product_block(const Target& target, const tir::Type& result) {
  const int lanes = dot_lanes(target, result.dtype);
  const int accumulators = target.vector_bytes == 64 ? 24 : 12;
  // An odd vector at the end of each row would run at three quarters of the speed.
  const bool by_three = divide_up(result.shape[1], lanes) % 6 == 3 && result.shape[0] >= 4;
  const int rows = by_three ? 4 : std::min(result.shape[0], 6);
  const int vectors =
      by_three ? 3
               : static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(accumulators / rows, 8))));
  const int columns = std::min(vectors, divide_up(result.shape[1], lanes)) * lanes;
  return {.method = DotMethod::outer_products, .rows = rows, .columns = columns};
}

void plan_cpu_dot(tir::Program& program, Plan& plan, Id dot) {
  const tir::Type result = program[dot].type;
  const Id a = program[dot].operands[0];
  const Id b = program[dot].operands[1];
  const int lanes = dot_lanes(program.target, result.dtype);
  const int line = cache_line_bytes / size_of(result.dtype);
  const bool b_along_depth = source_of(program, b).contiguous_axis == 0;
  const bool deep = program[a].type.shape[1] >= lanes;

  DotPlan& chosen = plan[dot].dot;
  if (deep && (result.shape[1] <= few_rows || (result.shape[0] <= few_rows && b_along_depth))) {
    const int rows = std::min(result.shape[0], few_rows);
    const int columns = std::min(result.shape[1], rows == 1 ? 8 : 12 / rows);
    chosen = {.method = DotMethod::inner_products,
              .rows = columns == 1 ? std::min(result.shape[0], 8) : rows,
              .columns = columns};
  } else {
    chosen = outer_product_block(program.target, result);
  }
  const DotPlan block = chosen;

  // An operand that the micro-kernel reads only once is not worth a copy, even if it needs converting.
  const bool a_once = result.shape[1] <= block.columns;
  const bool b_once = result.shape[0] <= block.rows;
  const bool inner = block.method == DotMethod::inner_products;
  const bool a_as_is =
      readable_in_place(program, a, !inner) && (program[a].type.dtype == result.dtype || (a_once && inner));
  const bool a_kept = program[source_of(program, a).id].kind != Kind::load && program[a].kind != Kind::axes &&
                      program[a].type.dtype == result.dtype;
  if (!a_as_is && !a_kept) stage_factor(program, plan, dot, 0, {.inner_axis = 1, .padding = line});
  if (!inner && lies_in_panels(program, b, result.dtype, lanes)) {
    plan[dot].dot.reads_panels = true;
    // With few rows, fetching all of b for the first block of them would be a large part of the time.
    plan[dot].dot.panels_first =
        program[b].type.elements() > program[a].type.elements() / 2 && program[b].type.elements() > 2048;
    return;
  }
  if (b_once && source_of(program, b).contiguous_axis == (inner ? 0 : 1)) return;
  stage_factor(program, plan, dot, 1,
               inner ? Arrangement{.inner_axis = 0} : Arrangement{.inner_axis = 1, .panel = block.columns});
}

/// For a tile that is read along the depth and written across it. A warp takes two runs of 4 from each of 16
/// rows, so that it reads whole sectors and, with rows padded by 4, writes to 32 different banks.
std::optional<TileLayout> transposing_layout(const tir::Type& type, int side, int threads) {
  const int rows = std::gcd(type.shape[side], threads / 2);
  const int depth = type.shape[depth_axis(side)];
  if (threads % 2 != 0 || rows % 16 != 0 || depth % 8 != 0) return std::nullopt;
  const int deeper = std::gcd(depth / 8, threads / 2 / rows);
  TileLayout layout;
  layout[side] = {{.size = rows, .stride = 2}, {.size = type.shape[side] / rows}};
  layout[depth_axis(side)] = {{.size = 4},
                              {.size = 2, .stride = 1},
                              {.size = deeper, .stride = 2 * rows},
                              {.size = depth / 8 / deeper}};
  return layout;
}

void plan_fma_dot(tir::Program& program, Plan& plan, Id dot) {
  if (program[dot].type.scope == Scope::thread || plan.threads == 1) return;
  // Rows of both stages run across the depth, so that a thread reads its operands as vectors.
  for (const int side : {0, 1}) {
    const Source source = source_of(program, program[dot].operands[side]);
    const bool transposed = source.contiguous_axis != side;
    const Arrangement arrangement{.inner_axis = side, .padding = transposed ? 4 : 0};
    if (reuse_stage(program, plan, dot, side, arrangement)) continue;
    const Id stage = stage_factor(program, plan, dot, side, arrangement);
    if (stage != none && source.contiguous_axis == depth_axis(side) && source.unchanged)
      plan[stage].anchor = transposing_layout(program[stage].type, side, plan.threads);
  }
}

}  // namespace

Id stage_factor(tir::Program& program, Plan& plan, Id dot, int side, const Arrangement& arrangement) {
  const Id depth = program[dot].operands[3];
  // Every thread has a single element already.
  if (depth == none && program[program[dot].operands[side]].type.single()) return none;
  const bool shortened = program[program[dot].operands[side]].type.bounds[depth_axis(side)] != depth;
  const bool floating = tir::is_floating(program[program[dot].operands[side]].kind);
  const Id stage = stage_operand(program, plan, dot, side, shortened || floating);
  program[stage].type.bounds[depth_axis(side)] = depth;
  program[stage].type.dtype = program[dot].type.dtype;
  program[stage].attribute = tir::Staging{.dot = dot, .side = side};
  plan[stage].arrangement = arrangement;
  return stage;
}

bool adds_in_place(const tir::Program& program, const Plan& plan, Id dot) {
  const Id addend = program[dot].operands[2];
  return program[addend].kind == Kind::read && program[addend].operands[0] == plan[dot].partner &&
         plan[addend].home == Home::lazy;
}

int dot_lanes(const Target& target, DType type) {
  return std::clamp(target.vector_bytes / size_of(type), 1, 16);
}

void plan_dots(tir::Program& program, Plan& plan) {
  std::vector<Id> dots;
  program.walk([&](Id id) {
    if (program[id].kind == Kind::dot) dots.push_back(id);
  });
  plan_core_dots(program, plan, dots);
  for (const Id dot : dots) {
    if (plan[dot].dot.instruction != nullptr) continue;
    if (plan.rolled) {
      plan_cpu_dot(program, plan, dot);
    } else {
      plan_fma_dot(program, plan, dot);
    }
  }
}

}  // namespace ckw::lower
