// Storage: which values are kept, and which are computed again by each nest that needs them.
//
// A value stays lazy unless that would repeat real work or read something after it has been overwritten.
#include <algorithm>
#include <ranges>

#include "lower/access_patterns.h"
#include "lower/plan.h"

namespace ckw::lower {
namespace {

/// Instructions an element that are cheaper to repeat than to store and reload.
constexpr int cheap = 4;
/// The same for arithmetic on positions, which must stay visible for accesses to be seen as contiguous.
constexpr int cheap_positions = 64;
/// Evaluation recurses through lazy values.
constexpr int deepest_chain = 200;

/// What computing a value afresh involves.
struct Work {
  int cost = 0;
  bool loads = false;
  /// Whether it depends on anything but positions and scalars.
  bool has_data = false;
};

/// What the nests that need a value ask of it.
struct Demand {
  Id first = none;
  Id last = none;
  int depth = 0;
  /// Each element is needed many times over, through a broadcast or by a dot.
  bool repeated = false;
  /// It is not read at the position that the nest writes.
  bool moved = false;
  bool must_keep = false;
  /// It is a factor that a CPU's micro-kernel is to read where it lies.
  bool in_place = false;
};

bool may_be_lazy(Kind kind) {
  return (kind >= Kind::index && kind <= Kind::slice) || kind == Kind::load || kind == Kind::read;
}

class StoragePlanner {
 public:
  StoragePlanner(const tir::Program& program, Plan& plan)
      : program_(program), plan_(plan), work_(program.ops.size()), demand_(program.ops.size()) {}

  void run() {
    for (OpPlan& op : plan_.ops) {
      op.home = Home::scalar;
      op.uses = 0;
      op.partner = none;
    }
    program_.walk([&](Id id) { note(id); });
    for (const Id id : order_) {
      if (program_[id].kind == Kind::assign) accumulate_in_place(id);
    }
    for (const Id id : std::views::reverse(order_)) decide(id);
  }

 private:
  void note(Id id) {
    const tir::Op& op = program_[id];
    const auto time = static_cast<int>(order_.size());
    plan_[id].time = time;
    for (Id outer = id; outer != none; outer = program_.parent(outer)) plan_[outer].end_time = time;
    order_.push_back(id);
    if (op.kind == Kind::store || op.kind == Kind::atomic || op.kind == Kind::assign ||
        op.kind == Kind::raw) {
      writers_.push_back(id);
    }
    for (const Id operand : op.operands) {
      if (operand != none) ++plan_[operand].uses;
    }
    if (op.type.single()) return;

    Work& work = work_[id];
    work.loads = op.kind == Kind::load;
    work.has_data = work.loads || op.kind == Kind::read || !may_be_lazy(op.kind);
    work.cost = op.kind == Kind::map ? op_info(op.get<Opcode>()).cost
                                     : static_cast<int>(work.has_data || op.kind == Kind::cast);
    if (work.loads && !is_plain_window(program_, op)) work.cost += cheap;
    if (work.has_data) return;
    // Positions that pass through floats or i64 are never seen to be neighbours, so they may as well be kept.
    work.has_data = op.kind == Kind::cast && (is_float(op.type.dtype) || op.type.dtype == i64);
    for (const Id operand : op.operands) {
      if (operand == none) continue;
      work.cost = std::min(work.cost + work_[operand].cost, 2 * cheap_positions);
      work.loads = work.loads || work_[operand].loads;
      work.has_data = work.has_data || work_[operand].has_data;
    }
  }

  /// Lets the dot in `acc.set(dot(a, b, ...))` write the variable itself.
  void accumulate_in_place(Id assign) {
    const tir::Op& op = program_[assign];
    const Id dot = op.operands[0];
    const tir::Type& variable = program_[op.operands[1]].type;
    if (program_[dot].kind != Kind::dot || plan_[dot].uses != 1 || op.operands.size() > 2) return;
    const tir::Type& result = program_[dot].type;
    if (plan_[dot].time + 1 != plan_[assign].time || program_[dot].block != op.block) return;
    if (result.shape != variable.shape || result.bounds != variable.bounds || result.scope != variable.scope)
      return;
    const auto rival = [&](Id other) {
      return plan_[other].partner == op.operands[1] && plan_[other].anchor != plan_[dot].anchor;
    };
    if (std::ranges::any_of(writers_, rival)) return;
    plan_[dot].partner = op.operands[1];
    *std::ranges::find(writers_, assign) = dot;
  }

  /// The outermost loop that holds `nest` but not `value`, or else `nest`.
  [[nodiscard]] Id loop_around(Id nest, Id value) const {
    Id result = nest;
    for (Id inner = nest; program_[inner].block != program_[value].block && program_.parent(inner) != none;) {
      inner = program_.parent(inner);
      if (program_[inner].kind != Kind::if_) result = inner;
    }
    return result;
  }

  /// Whether a writer for which `affects` holds runs between a value and its last use.
  template <typename Affects>
  [[nodiscard]] bool overwritten(Id id, const Affects& affects) const {
    const Demand& demand = demand_[id];
    const bool in_loop = loop_around(demand.last, id) != demand.last;
    const auto first =
        std::ranges::upper_bound(writers_, plan_[id].time, {}, [&](Id w) { return plan_[w].time; });
    for (auto writer = first; writer != writers_.end() && plan_[*writer].time <= plan_[id].last_use;
         ++writer) {
      const bool reads_then_writes = *writer == demand.last && !in_loop && !demand.moved;
      if (!reads_then_writes && affects(*writer)) return true;
    }
    return false;
  }

  [[nodiscard]] bool can_read_late(Id id) const {
    const Id variable = program_[id].operands[0];
    return !overwritten(id, [&](Id writer) {
      return plan_[writer].partner == variable || std::ranges::count(program_[writer].operands, variable) > 0;
    });
  }

  /// Whether a load's shared array is written before the load's last use is over.
  [[nodiscard]] bool array_changes(Id load) const {
    const auto writes_array = [&](Id writer) {
      const auto* access = std::get_if<tir::Access>(&program_[writer].attribute);
      return access != nullptr && access->tensor == program_[load].get<tir::Access>().tensor;
    };
    return writes_array(demand_[load].last) || overwritten(load, writes_array);
  }

  [[nodiscard]] bool can_load_late(Id id) const {
    const tir::Op& load = program_[id];
    const Demand& demand = demand_[id];
    if (program_.tensor_of(load).parameter.kind == Parameter::Kind::input) {
      // An elementwise kernel may be launched with an output on top of this input.
      return !elementwise_ || !overwritten(id, [&](Id writer) {
        return program_[writer].kind == Kind::store && writer != demand.last;
      });
    }
    if (plan_.rolled && program_.tensor_of(load).shared() && !array_changes(id)) return true;
    // Of any other tensor that is written, only `y = f(y)` is read late.
    const tir::Op& user = program_[demand.last];
    const auto quiet = [&](Id between) { return !tir::has_effect(program_[between].kind); };
    return demand.first == demand.last && user.kind == Kind::store && !demand.moved &&
           user.block == load.block && user.get<tir::Access>().tensor == load.get<tir::Access>().tensor &&
           is_plain_window(program_, load) && same_positions(program_, load, user) &&
           std::all_of(order_.begin() + plan_[id].time, order_.begin() + plan_[demand.last].time, quiet);
  }

  [[nodiscard]] bool stays_lazy(Id id) const {
    const tir::Op& op = program_[id];
    const Demand& demand = demand_[id];
    const Work& work = work_[id];
    if (!may_be_lazy(op.kind) || demand.depth > deepest_chain || demand.must_keep) return false;
    if (demand.last == none) return true;
    if (op.kind == Kind::read) return can_read_late(id);
    if (op.kind == Kind::load && !can_load_late(id)) return false;
    if (op.kind == Kind::axes || op.kind == Kind::broadcast || op.kind == Kind::slice) return true;
    if (op.kind == Kind::load && demand.in_place) return true;

    const bool again = demand.first != demand.last || loop_around(demand.last, id) != demand.last;
    if (!again && !demand.repeated) return true;
    // A CPU finds a load in its cache again; a GPU does better to keep it in registers.
    if (again && work.loads && !plan_.rolled) return op.kind == Kind::cast;
    return work.cost <= (work.has_data ? cheap : cheap_positions);
  }

  /// Whether the first nest to need a kept value is a reduce of it, which can then store it in passing.
  [[nodiscard]] bool stored_by_reduce(Id id) const {
    const Id first = demand_[id].first;
    if (program_[id].kind != Kind::map || first == none || demand_[id].depth > deepest_chain) return false;
    const tir::Op& reduce = program_[first];
    return reduce.kind == Kind::reduce && reduce.operands[0] == id && reduce.block == program_[id].block;
  }

  void decide(Id id) {
    const tir::Op& op = program_[id];
    OpPlan& decided = plan_[id];
    const Id last = demand_[id].last;
    decided.last_use = last == none ? decided.time : plan_[loop_around(last, id)].end_time;
    if (op.kind == Kind::stage) {
      decided.home = Home::memory;
    } else if (op.type.single() && (may_be_lazy(op.kind) || op.kind == Kind::span)) {
      decided.home = Home::scalar;
    } else if (stays_lazy(id)) {
      decided.home = Home::lazy;
    } else {
      decided.home = Home::registers;
      if (stored_by_reduce(id)) decided.partner = demand_[id].first;
    }

    Demand passed_on = demand_[id];
    if (decided.home != Home::lazy) {
      const Id nest = op.kind == Kind::map && decided.partner != none ? decided.partner : id;
      passed_on = {.first = nest, .last = nest};
    }
    if (passed_on.last == none) return;
    for (int slot = 0; slot < std::ssize(op.operands); ++slot) {
      if (op.operands[slot] != none) pass_on(id, slot, passed_on);
    }
  }

  /// Whether a dot needs each element of a factor more than once. A CPU's micro-kernel does not, if one block
  /// of registers spans the other factor.
  [[nodiscard]] bool read_often(Id dot, int side) const {
    const DotPlan& block = plan_[dot].dot;
    return !plan_.rolled || program_[dot].type.shape[1 - side] > (side == 0 ? block.columns : block.rows);
  }

  void pass_on(Id user, int slot, const Demand& from) {
    const tir::Op& op = program_[user];
    const Id operand = op.operands[slot];
    Demand& demand = demand_[operand];
    if (demand.first == none || plan_[from.first].time < plan_[demand.first].time) demand.first = from.first;
    if (demand.last == none || plan_[from.last].time > plan_[demand.last].time) demand.last = from.last;
    demand.depth = std::max(demand.depth, from.depth + 1);

    const bool factor = op.kind == Kind::dot && slot < 2;
    const bool broadcast = program_[operand].type.elements() < nest_type(program_, user).elements();
    const bool partial = op.kind == Kind::assign && op.operands.size() > 2;
    demand.repeated = demand.repeated || from.repeated || (factor ? read_often(user, slot) : broadcast);
    demand.moved = demand.moved || from.moved || factor || broadcast || partial || op.kind == Kind::axes ||
                   op.kind == Kind::slice;
    demand.in_place = demand.in_place || (factor && plan_.rolled) || (op.kind == Kind::axes && from.in_place);
    // A slice can reach past a tile's bounds, and a GPU thread's dot runs unmasked: neither may load.
    const bool unguarded = op.kind == Kind::slice || (factor && !plan_.rolled);
    demand.must_keep = demand.must_keep || op.kind == Kind::raw || (unguarded && work_[operand].loads);
  }

  const tir::Program& program_;
  Plan& plan_;
  bool elementwise_ = is_elementwise(program_);
  std::vector<Work> work_;
  std::vector<Demand> demand_;
  std::vector<Id> order_;
  /// Ops that write a tensor or a variable, in program order.
  std::vector<Id> writers_;
};

}  // namespace

void plan_storage(const tir::Program& program, Plan& plan) { StoragePlanner(program, plan).run(); }

}  // namespace ckw::lower
