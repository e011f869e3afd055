// What a value is computed from.
#include <algorithm>

#include "lower/gpu/gpu_plan.h"

namespace ckw::lower {

std::vector<Id> dependencies(const tir::Program& program, std::vector<Id> roots,
                             const std::function<bool(Id)>& follow) {
  std::vector<bool> seen(program.ops.size());
  std::vector<Id> found;
  while (!roots.empty()) {
    const Id id = roots.back();
    roots.pop_back();
    if (id == none || seen[id]) continue;
    seen[id] = true;
    found.push_back(id);
    if (!follow(id)) continue;
    const tir::Op& op = program[id];
    roots.insert(roots.end(), op.operands.begin(), op.operands.end());
    roots.insert(roots.end(), op.type.bounds.begin(), op.type.bounds.end());
  }
  return found;
}

bool is_repeatable(const tir::Program& program, Id id) {
  const tir::Op& op = program[id];
  if (op.kind == Kind::load) return program.tensor_of(op).parameter.kind == Parameter::Kind::input;
  return op.kind <= Kind::axes;
}

Id feeding_dot(const tir::Program& program, Id value) {
  if (program[value].type.rank != 2) return none;
  const auto same_shape = [&](Id id) { return program[id].type.shape == program[value].type.shape; };
  const auto elementwise = [&](Id id) {
    const Kind kind = program[id].kind;
    return same_shape(id) &&
           (kind == Kind::map || kind == Kind::cast || kind == Kind::pad || kind == Kind::read);
  };
  std::vector<Id> sources = dependencies(program, {value}, elementwise);
  program.walk([&](Id id) {
    const tir::Op& op = program[id];
    if (op.kind == Kind::assign && std::ranges::count(sources, op.operands[1]) > 0)
      sources.push_back(op.operands[0]);
  });
  const auto dot =
      std::ranges::find_if(sources, [&](Id id) { return program[id].kind == Kind::dot && same_shape(id); });
  return dot == sources.end() ? none : *dot;
}

}  // namespace ckw::lower
