// Rings: slots of shared memory into which dots' operands are fetched ahead of their use.
//
// TMA's rings last for the whole kernel. Otherwise a loop has one, for those of its stages that depend only
// on its counter and on what it does not change.
#include <algorithm>
#include <utility>

#include "ir/host_value.h"
#include "lower/gpu/gpu_plan.h"

namespace ckw::lower {
namespace {

constexpr int most_copy_slots = 4;
constexpr int most_tma_slots = 8;
/// What the driver keeps for each group, and room for the barriers.
constexpr std::int64_t reserved_bytes = 1024;

class RingPlanner {
 public:
  RingPlanner(const tir::Program& program, Plan& plan) : program_(program), plan_(plan) {}

  void run() {
    program_.walk([&](Id id) {
      if (program_[id].kind == Kind::loop) gather_loop(id);
      if (program_[id].kind == Kind::stage && plan_[id].feed == Feed::tma) gather_tma(id);
    });
    std::int64_t spare = program_.target.max_shared_bytes;
    program_.walk([&](Id id) {
      if (program_[id].kind == Kind::stage && plan_[id].batch < 0 && plan_[id].feed != Feed::fragments)
        spare -= stage_bytes(id);
    });
    for (Batch& batch : plan_.batches) {
      if (by_tma(batch)) {
        join_ring(batch);
      } else {
        batch.ring = static_cast<int>(plan_.ring_slots.size());
        plan_.ring_slots.push_back(loop_slots(batch, spare));
      }
    }
    lengthen_tma_rings(spare - reserved_bytes);
  }

 private:
  [[nodiscard]] std::int64_t stage_bytes(Id stage) const {
    return plan_[stage].arrangement.size(program_[stage].type) * size_of(program_[stage].type.dtype);
  }
  [[nodiscard]] std::int64_t slot_bytes(const Batch& batch) const {
    std::int64_t bytes = 0;
    for (const Id stage : batch.stages) bytes += stage_bytes(stage);
    return bytes;
  }
  [[nodiscard]] bool by_tma(const Batch& batch) const { return plan_[batch.stages[0]].feed == Feed::tma; }

  [[nodiscard]] Id loop_around(Id id) const {
    do {
      id = program_.parent(id);
    } while (id != none && program_[id].kind != Kind::loop);
    return id;
  }

  [[nodiscard]] bool reads_stage(Id id) const {
    return std::ranges::any_of(plan_[id].reaches,
                               [&](const Reach& reach) { return program_[reach.value].kind == Kind::stage; });
  }

  /// The ops in a stage's block that it is made from. Unset if they cannot run for a later iteration.
  [[nodiscard]] std::optional<std::vector<Id>> recipe(Id stage) const {
    const auto inside = [&](Id id) {
      return program_[id].block == program_[stage].block && program_[id].kind != Kind::parameter &&
             !tir::is_floating(program_[id].kind);
    };
    std::vector<Id> ops = dependencies(program_, {stage}, inside);
    std::erase_if(ops, [&](Id id) { return id == stage || !inside(id); });
    const bool repeatable = std::ranges::all_of(ops, [&](Id id) {
      return is_repeatable(program_, id) && plan_[id].partner == none && !reads_stage(id);
    });
    return repeatable && !reads_stage(stage) ? std::optional(ops) : std::nullopt;
  }

  void gather_loop(Id loop) {
    const int block = program_[loop].blocks[0];
    // Copies must not outlive the group, nor start before their tensor is known.
    bool unsafe = false;
    program_.walk(
        [&](Id id) {
          unsafe = unsafe || program_[id].kind == Kind::return_ || program_[id].kind == Kind::sample;
        },
        block);
    if (unsafe) return;
    Batch batch;
    for (const Id id : program_.blocks[block].ops) {
      if (program_[id].kind != Kind::stage || plan_[id].feed != Feed::threads) continue;
      const Id dot = program_[id].get<tir::Staging>().dot;
      if (dot == none || plan_[dot].dot.method == DotMethod::wgmma) continue;
      const std::optional<std::vector<Id>> ops = recipe(id);
      if (!ops) continue;
      batch.stages.push_back(id);
      batch.recipe.insert(batch.recipe.end(), ops->begin(), ops->end());
      plan_[id].batch = plan_[loop].batch = static_cast<int>(plan_.batches.size());
    }
    if (batch.stages.empty()) return;
    std::ranges::sort(batch.recipe, {}, [&](Id id) { return plan_[id].time; });
    batch.recipe.erase(std::ranges::unique(batch.recipe).begin(), batch.recipe.end());
    plan_.batches.push_back(std::move(batch));
  }

  void gather_tma(Id stage) {
    const Id overlapped = last_accumulation(program_.parent(stage));
    plan_[stage].batch = overlapped != none ? batch_of_loop(overlapped) : batch_of_dot(stage);
    plan_.batches[plan_[stage].batch].stages.push_back(stage);
  }

  int add_batch(Batch batch) {
    plan_.batches.push_back(std::move(batch));
    return static_cast<int>(plan_.batches.size()) - 1;
  }

  /// All the factors of a loop that only accumulates share their barriers.
  int batch_of_loop(Id last_dot) {
    const auto known = std::ranges::find(plan_.batches, last_dot, &Batch::overlapped);
    return known != plan_.batches.end() ? static_cast<int>(known - plan_.batches.begin())
                                        : add_batch({.last_user = last_dot, .overlapped = last_dot});
  }

  /// So do the two of one dot, if nothing else uses either.
  int batch_of_dot(Id stage) {
    const std::vector<Id>& block = program_.blocks[program_[stage].block].ops;
    const Id last_user =
        *std::ranges::find_if(block, [&](Id id) { return plan_[id].end_time >= plan_[stage].last_use; });
    const auto& staging = program_[stage].get<tir::Staging>();
    const Id other = program_[staging.dot].operands[1 - staging.side];
    const bool together = plan_[other].feed == Feed::tma && plan_[other].batch >= 0 &&
                          plan_[other].uses == 1 && plan_[stage].uses == 1 &&
                          program_[other].block == program_[stage].block;
    return together ? plan_[other].batch : add_batch({.last_user = last_user});
  }

  /// Batches of one form share a ring if each is released before the next is needed.
  void join_ring(Batch& batch) {
    const auto same_form = [&](Id a, Id b) {
      return stage_bytes(a) == stage_bytes(b) && program_[a].type.dtype == program_[b].type.dtype;
    };
    const auto fits = [&](const Batch& other) {
      return by_tma(other) && std::ranges::equal(other.stages, batch.stages, same_form) &&
             plan_[other.last_user].end_time < plan_[batch.stages.back()].time &&
             (loop_around(other.stages[0]) == none) == (loop_around(batch.stages[0]) == none);
    };
    for (int ring = 0; ring < std::ssize(plan_.ring_slots); ++ring) {
      if (std::ranges::all_of(plan_.batches,
                              [&](const Batch& other) { return other.ring != ring || fits(other); })) {
        batch.ring = ring;
        return;
      }
    }
    batch.ring = static_cast<int>(plan_.ring_slots.size());
    plan_.ring_slots.push_back(1);
  }

  /// The last dot of a loop that does nothing but fetch factors by TMA and add their dots to variables; or
  /// none.
  [[nodiscard]] Id last_accumulation(Id loop) const {
    if (loop == none || program_[loop].kind != Kind::loop) return none;
    const int block = program_[loop].blocks[0];
    const auto fetched = [&](Id id) { return plan_[id].feed == Feed::tma && program_[id].block == block; };
    std::vector<Id> dots;
    for (const Id id : program_.blocks[block].ops) {
      const tir::Op& op = program_[id];
      if (op.kind == Kind::dot && fetched(op.operands[0]) && fetched(op.operands[1]) &&
          adds_in_place(program_, plan_, id))
        dots.push_back(id);
    }
    const auto belongs = [&](Id id) {
      const tir::Op& op = program_[id];
      return fetched(id) || is_repeatable(program_, id) || std::ranges::any_of(dots, [&](Id dot) {
               return id == dot || id == program_[dot].operands[2] ||
                      (op.kind == Kind::assign && op.operands[0] == dot);
             });
    };
    return !dots.empty() && std::ranges::all_of(program_.blocks[block].ops, belongs) ? dots.back() : none;
  }

  /// As many as leave room for a second group on the multiprocessor, or failing that, as fit.
  [[nodiscard]] int loop_slots(const Batch& batch, std::int64_t spare) const {
    const tir::Op& loop = program_[program_.parent(batch.stages[0])];
    const std::int64_t bytes = slot_bytes(batch);
    const std::int64_t half = spare - (program_.target.max_shared_bytes + reserved_bytes) / 2;
    std::int64_t slots = loop.get<int>();
    if (slots == 0)
      slots = std::min<std::int64_t>((half >= 2 * bytes ? half : spare) / bytes, most_copy_slots);
    if (program_.target.sm < 80) slots = std::min<std::int64_t>(slots, 2);
    const auto known = [&](int slot) { return tir::constant_value(program_, loop.operands[slot]); };
    if (known(0) && known(1) && known(2))
      slots = std::min(slots, (*known(1) - *known(0) - 1) / *known(2) + 1);
    return static_cast<int>(std::max<std::int64_t>(std::min(slots, spare / bytes), 1));
  }

  /// Deals out the shared memory a slot at a time, the rings in loops first.
  void lengthen_tma_rings(std::int64_t spare) {
    std::vector<int> wanted(plan_.ring_slots.size());
    std::vector<std::int64_t> bytes(wanted.size());
    for (const Batch& batch : plan_.batches) {
      if (!by_tma(batch)) continue;
      const Id loop = loop_around(batch.stages[0]);
      const auto beside = std::ranges::count_if(plan_.batches, [&](const Batch& other) {
        return other.ring == batch.ring && loop_around(other.stages[0]) == loop;
      });
      const int asked =
          loop == none ? 2 : std::min(program_[loop].get<int>(), most_tma_slots) * static_cast<int>(beside);
      wanted[batch.ring] = std::max(wanted[batch.ring], asked > 0 ? asked : most_tma_slots);
      if (std::exchange(bytes[batch.ring], slot_bytes(batch)) == 0) spare -= bytes[batch.ring];
    }
    for (int missing = 2 * most_tma_slots; missing > 0; --missing) {
      for (std::size_t ring = 0; ring < wanted.size(); ++ring) {
        if (wanted[ring] - plan_.ring_slots[ring] < missing || bytes[ring] > spare) continue;
        ++plan_.ring_slots[ring];
        spare -= bytes[ring];
      }
    }
  }

  const tir::Program& program_;
  Plan& plan_;
};

}  // namespace

void plan_rings(const tir::Program& program, Plan& plan) {
  if (plan.threads > 1 && !program.target.cpu) RingPlanner(program, plan).run();
}

bool shorten_rings(Plan& plan) {
  const auto longest = std::ranges::max_element(plan.ring_slots);
  if (longest == plan.ring_slots.end() || *longest == 1) return false;
  --*longest;
  return true;
}

}  // namespace ckw::lower
