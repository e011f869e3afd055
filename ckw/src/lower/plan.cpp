#include "lower/plan.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "core/fail.h"
#include "lower/gpu/gpu_plan.h"
#include "lower/lower.h"

namespace ckw::lower {
namespace {

/// Each round of planning reads the whole kernel, and may add only one conversion.
constexpr int careful_rounds = 16;

/// The threads that an op's distribution or shuffle names.
int threads_named(const tir::Op& op) {
  if (op.kind == Kind::shuffle) return op.get<int>();
  if (op.kind != Kind::local && op.kind != Kind::assemble) return 1;
  const std::vector<int>& threads = op.get<Distribution>().threads;
  return std::accumulate(threads.begin(), threads.end(), 1, std::multiplies());
}

/// Four elements a thread, but not so many threads that a small tile leaves most idle, nor so few that a
/// large one overflows the registers.
int threads_for_tiles(const tir::Program& program) {
  constexpr int fewest = 32;
  std::int64_t largest = 1;
  bool per_thread = program.options.scope == Scope::thread;
  const int usual = usual_threads(program.target);
  program.walk([&](Id id) {
    const tir::Op& op = program[id];
    per_thread = per_thread || op.type.scope == Scope::thread;
    largest = std::max(largest, op.type.elements());
  });
  if (per_thread) return usual;
  // With scalars alone, more threads would only repeat the work and wait for one another.
  if (largest == 1) return 1;
  const std::int64_t wanted = std::max(std::min<std::int64_t>(largest / 4, usual), largest / 64);
  const auto most = std::bit_floor(static_cast<unsigned>(program.target.max_threads));
  return static_cast<int>(
      std::min(std::bit_ceil(static_cast<unsigned>(std::max<std::int64_t>(wanted, fewest))), most));
}

int choose_threads(const tir::Program& program) {
  int threads = program.options.threads;
  if (threads == 0) {
    threads = program.target.cpu ? 1 : threads_for_cores(program);
    if (threads == 0) threads = threads_for_tiles(program);
    program.walk([&](Id id) {
      const int named = threads_named(program[id]);
      if (threads % named != 0) threads = std::min(named, program.target.max_threads);
    });
  }
  program.walk([&](Id id) {
    const int named = threads_named(program[id]);
    if (named > program.target.max_threads) {
      fail(ErrorKind::does_not_fit, program[id].where,
           "this spreads over {} threads, past max_threads of {}, which is {}. Spread it over fewer.", named,
           program.target.name, program.target.max_threads);
    }
    if (threads % named != 0) {
      fail(program[id].where,
           "this spreads over {} threads, which must divide the group's {}. Set "
           "WriterOptions::threads.",
           named, threads);
    }
  });
  return threads;
}

/// Stages what a nest could not reach in registers, as a plain copy with rows along its last long axis.
void convert_layout(tir::Program& program, Plan& plan, const Reach& reach) {
  if (program[program[reach.user].operands[reach.slot]].kind == Kind::stage) return;
  // Serve all the users of a value from one copy.
  const std::vector<Id>& block = program.blocks[program[reach.value].block].ops;
  const auto next = std::ranges::find(block, reach.value) + 1;
  if (next != block.end() && program[*next].kind == Kind::stage &&
      program[*next].get<tir::Staging>().dot == none) {
    program[reach.user].operands[reach.slot] = *next;
    return;
  }
  const Id stage = stage_operand(program, plan, reach.user, reach.slot);
  const tir::Type& type = program[stage].type;
  int axis = type.rank - 1;
  while (axis > 0 && type.shape[axis] == 1) --axis;
  const bool has_columns = type.elements() > type.shape[axis];
  plan[stage].arrangement = {.inner_axis = axis,
                             .padding = has_columns ? divide_up(4, size_of(type.dtype)) : 0};
}

}  // namespace

int usual_threads(const Target& target) { return target.cpu ? 1 : std::min(256, target.max_threads); }

Plan make_plan(tir::Program& program) {
  Plan plan{.threads = choose_threads(program), .ops = std::vector<OpPlan>(program.ops.size())};
  plan.rolled = program.target.cpu && plan.threads == 1;
  plan_dots(program, plan);
  for (int round = 0;; ++round) {
    plan_storage(program, plan);
    find_reaches(program, plan);
    const std::vector<Reach> conflicts = infer_layouts(program, plan, round >= careful_rounds);
    if (conflicts.empty()) break;
    for (const Reach& reach : conflicts) convert_layout(program, plan, reach);
  }
  plan_rings(program, plan);
  return plan;
}

Id stage_operand(tir::Program& program, Plan& plan, Id user, int slot, bool late) {
  const Id value = program[user].operands[slot];
  const Id beside = late ? user : value;
  const auto stage = static_cast<Id>(program.ops.size());
  program.ops.push_back({.kind = Kind::stage,
                         .type = program[value].type,
                         .operands = {value},
                         .attribute = tir::Staging{},
                         .block = program[beside].block,
                         .name = program[value].name,
                         .where = program[user].where});
  plan.ops.emplace_back();
  std::vector<Id>& block = program.blocks[program[beside].block].ops;
  block.insert(std::ranges::find(block, beside) + (late ? 0 : 1), stage);
  program[user].operands[slot] = stage;
  return stage;
}

bool is_nest(const tir::Program& program, const Plan& plan, Id id) {
  const Kind kind = program[id].kind;
  if (tir::has_effect(kind)) return kind <= Kind::assign || kind == Kind::print;
  if (plan[id].home == Home::scalar) return kind == Kind::slice;
  return plan[id].home != Home::lazy && kind != Kind::result &&
         (kind == Kind::dot || plan[id].partner == none);
}

const tir::Type& nest_type(const tir::Program& program, Id id) {
  const tir::Op& op = program[id];
  return op.kind == Kind::reduce || op.kind == Kind::local ? program[op.operands[0]].type : op.type;
}

int widest_lanes(const Target& target, int element_bytes) {
  return std::clamp(target.vector_bytes / (target.cpu ? 4 : element_bytes), 1, 16);
}

}  // namespace ckw::lower
