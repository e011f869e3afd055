// Reaches: follows each nest through its lazy operands to the kept values and tensors that it reads.
#include <algorithm>

#include "lower/access_patterns.h"
#include "lower/plan.h"

namespace ckw::lower {
namespace {

class ReachFinder {
 public:
  ReachFinder(const tir::Program& program, Plan& plan) : program_(program), plan_(plan) {}

  void find(Id nest) {
    nest_ = nest;
    seen_.clear();
    OpPlan& found = plan_[nest];
    found.reaches.clear();
    found.write_axis = found.read_axis = -1;
    found.element_bytes = found.cost = 0;

    const tir::Op& op = program_[nest];
    if (op.kind == Kind::table) note_size(op);
    if (op.kind == Kind::load) found.read_axis = note_memory(nest);
    if (op.kind == Kind::store || op.kind == Kind::stage) found.write_axis = note_memory(nest);
    if (op.kind == Kind::atomic) found.write_axis = contiguous_axis(program_, op);
    follow_operands(nest, {0, 1, 2, 3}, false);
  }

 private:
  void note_size(const tir::Op& op) {
    int& bytes = plan_[nest_].element_bytes;
    bytes = std::min(bytes == 0 ? 16 : bytes, size_of(op.type.dtype));
  }

  /// Notes that the nest touches this tensor or stage, and gives the axis along which that is contiguous.
  int note_memory(Id id) {
    const tir::Op& op = program_[id];
    note_size(op);
    return op.kind == Kind::stage ? plan_[id].arrangement.inner_axis : contiguous_axis(program_, op);
  }

  void follow_operands(Id user, const PerAxis<int>& axes, bool shifted) {
    const tir::Op& op = program_[user];
    if (op.kind == Kind::map) plan_[nest_].cost += op_info(op.get<Opcode>()).cost;
    for (int slot = 0; slot < std::ssize(op.operands); ++slot) {
      const Id operand = op.operands[slot];
      if (operand == none || program_[operand].type.single() || program_[operand].kind == Kind::var) continue;
      Reach reach{.value = operand,
                  .user = user,
                  .slot = slot,
                  .axes = tir::operand_axes(program_, op, slot),
                  .shifted = shifted || op.kind == Kind::slice};
      for (int& axis : reach.axes) axis = axis < 0 ? -1 : axes[axis];
      // A dot reads its factors in its own way.
      if (op.kind == Kind::dot && slot < 2) reach.axes.fill(-1);
      if (op.kind == Kind::dot && slot < 2 && program_[operand].kind == Kind::stage) {
        plan_[nest_].reaches.push_back(reach);
      } else {
        follow(reach);
      }
    }
  }

  void follow(const Reach& reach) {
    const tir::Op& op = program_[reach.value];
    const bool computed_here = plan_[reach.value].home == Home::lazy || plan_[reach.value].partner == nest_;
    const bool in_memory = op.kind == Kind::stage || (op.kind == Kind::load && computed_here);
    if (in_memory || !computed_here || op.kind == Kind::read) plan_[nest_].reaches.push_back(reach);
    if (op.kind == Kind::table) note_size(op);
    if (in_memory) {
      const int axis = note_memory(reach.value);
      int& read_axis = plan_[nest_].read_axis;
      const bool covers_nest = op.type.elements() == nest_type(program_, nest_).elements();
      if (axis >= 0 && reach.axes[axis] >= 0 && (read_axis < 0 || covers_nest)) read_axis = reach.axes[axis];
    }
    if (!computed_here) return;
    const auto same = [&](const Reach& other) {
      return other.value == reach.value && other.axes == reach.axes && other.shifted == reach.shifted;
    };
    if (plan_[reach.value].uses > 1) {
      if (std::ranges::any_of(seen_, same)) return;
      seen_.push_back(reach);
    }
    follow_operands(reach.value, reach.axes, reach.shifted);
  }

  const tir::Program& program_;
  Plan& plan_;
  Id nest_ = none;
  std::vector<Reach> seen_;
};

}  // namespace

void find_reaches(const tir::Program& program, Plan& plan) {
  ReachFinder finder(program, plan);
  program.walk([&](Id id) {
    if (is_nest(program, plan, id)) finder.find(id);
  });
}

}  // namespace ckw::lower
