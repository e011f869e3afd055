#include "fuzz/interpreter.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "fuzz/machine.h"

namespace ckw::fuzz {

void interpret(const tir::Program& program, std::vector<Tensors>& parameters) {
  Machine(program, parameters).run();
}

// In a grid of threads, each is run as a group of one.
Machine::Machine(const tir::Program& program, std::vector<Tensors>& parameters)
    : program_(program),
      parameters_(parameters),
      threads_(program.options.scope == Scope::thread ? 1 : std::max(program.options.threads, 1)),
      values_(program.ops.size()) {
  for (Id id = 0; id < std::ssize(program.ops); ++id) {
    const tir::Type& type = program[id].type;
    values_[id].resize(type.scope == Scope::thread ? threads_ : 1);
    if (program[id].kind == Kind::result) results_[program[id].operands[0]].push_back(id);
  }
}

void Machine::run() {
  origins_.assign(program_.grid.size(), 0);
  if (program_.grid.empty() || !program_.grid[0].samples) {
    run_groups(0);
    return;
  }
  for (; origins_[0] < host_value(program_.grid[0].extent).integer; ++origins_[0]) run_groups(1);
}

void Machine::run_groups(int first_axis) {
  std::vector<std::int64_t> blocks;
  std::int64_t groups = 1;
  for (const tir::GridAxis& axis : std::span(program_.grid).subspan(first_axis)) {
    const auto extent = static_cast<std::int64_t>(host_value(axis.extent).integer);
    groups *= blocks.emplace_back(std::max<std::int64_t>(extent + axis.size - 1, 0) / axis.size);
  }
  for (std::int64_t group = 0; group < groups; ++group) {
    std::int64_t left = group;
    for (int axis = first_axis; const std::int64_t count : blocks) {
      origins_[axis] = left % count * program_.grid[axis].size;
      left /= count;
      ++axis;
    }
    run_group();
  }
}

void Machine::run_group() {
  ++turn_.group;
  shared_.clear();
  returned_.assign(threads_, false);
  for (Id id = 0; id < std::ssize(program_.ops); ++id) {
    if (!tir::is_floating(program_[id].kind)) continue;
    for (thread_ = 0; thread_ < std::ssize(values_[id]); ++thread_) held(id) = {floating_value(program_[id])};
  }
  Threads all(threads_);
  std::iota(all.begin(), all.end(), 0);
  run_block(0, all);
}

Element Machine::floating_value(const tir::Op& op) {
  switch (op.kind) {
    case Kind::constant:
      return is_float(op.type.dtype) ? Element::exactly(op.get<Number>().real())
                                     : Element::of(op.get<Number>(), op.type.dtype);
    case Kind::argument: {
      const tir::Declaration& declared = program_.declarations[op.get<int>()];
      const Tensors& passed = parameters_[declared.position];
      return declared.parameter.batch ? Element::whole(std::ssize(passed), idx) : passed[0][0];
    }
    case Kind::thread_id: return Element::whole(thread_, idx);
    case Kind::grid_origin: return Element::whole(origins_[op.get<int>()], idx);
    case Kind::component: {
      const auto& component = op.get<tir::Component>();
      if (component.of != tir::Component::Of::dim_product || program_.declarations[component.tensor].indirect)
        return Element::unknown();
      Wide product = 1;
      for (int axis = component.first; axis <= component.last; ++axis)
        product *= memory(component.tensor)->dim(axis);
      return Element::whole(product, idx);
    }
    default: return Element::unknown();
  }
}

Element Machine::host_value(Id id) {
  const tir::Op& op = program_[id];
  for (const Id operand : op.operands) held(operand) = {host_value(operand)};
  return tir::is_floating(op.kind) ? floating_value(op) : element_of(op, {});
}

Machine::Threads Machine::those(const Threads& threads, const std::function<bool()>& test) {
  Threads chosen;
  for (const int thread : threads) {
    thread_ = thread;
    if (!returned_[thread] && test()) chosen.push_back(thread);
  }
  return chosen;
}

void Machine::run_block(int block, Threads active) {
  for (const Id id : program_.blocks[block].ops) {
    if (active.empty()) return;
    const tir::Op& op = program_[id];
    ++turn_.step;
    if (op.kind == Kind::loop || op.kind == Kind::while_) {
      run_loop(id, active);
    } else if (op.kind == Kind::if_) {
      run_block(op.blocks[0], those(active, [&] { return scalar(op.operands[0]) != 0; }));
      if (op.blocks.size() > 1)
        run_block(op.blocks[1], those(active, [&] { return scalar(op.operands[0]) == 0; }));
    } else if (op.kind == Kind::return_) {
      for (const int thread : active) returned_[thread] = true;
    } else {
      for (const int thread : std::span(active).first(op.type.scope == Scope::thread ? active.size() : 1)) {
        thread_ = thread;
        run_op(id);
      }
      continue;
    }
    active = those(active, [] { return true; });
  }
}

void Machine::run_loop(Id loop, Threads active) {
  const tir::Op& op = program_[loop];
  const tir::Block& first = program_.blocks[op.blocks[0]];
  for (std::int64_t turn = 0; !active.empty(); ++turn) {
    if (op.kind == Kind::while_) run_block(op.blocks[0], active);
    active = those(active, [&] {
      if (op.kind == Kind::while_) return scalar(first.yields[0]) != 0;
      const std::int64_t counter = scalar(op.operands[0]) + (turn * scalar(op.operands[2]));
      held(first.parameters[0]) = {Element::whole(counter, idx)};
      return counter < scalar(op.operands[1]);
    });
    run_block(op.blocks.back(), active);
  }
}

void Machine::run_op(Id id) {
  const tir::Op& op = program_[id];
  switch (op.kind) {
    case Kind::reduce: reduce(id); break;
    case Kind::scan: scan(id); break;
    case Kind::store: store(op); break;
    case Kind::atomic: atomic(id); break;
    case Kind::assign: assign(op); break;
    case Kind::sample: samples_[op.get<int>()] = scalar(op.operands[0]); break;
    case Kind::result:
    case Kind::barrier:
    case Kind::comment: break;
    default: define(id, [&](const Index& at) { return element_of(op, at); });
  }
}

Machine::Elements& Machine::held(Id id) {
  return values_[id][program_[id].type.scope == Scope::thread ? thread_ : 0];
}

Element& Machine::slot(Id id, const Index& at) {
  const tir::Type& type = program_[id].type;
  int flat = 0;
  for (int axis = 0; axis < type.rank; ++axis) flat = (flat * type.shape[axis]) + at[axis];
  return held(id).at(flat);
}

const Element& Machine::get(Id id, const Index& at) {
  const Element& element = slot(id, at);
  if (element.state == Element::State::missing)
    throw std::logic_error(fmt::format("a missing element of %{} is read", id));
  return element;
}

const Element& Machine::broadcast(Id id, const tir::Type& whole, const Index& at) {
  const tir::Type& type = program_[id].type;
  Index own{};
  for (int axis = 0; axis < type.rank; ++axis) {
    if (type.shape[axis] > 1) own[axis] = at[axis + whole.rank - type.rank];
  }
  return get(id, own);
}

std::int64_t Machine::scalar(Id id) {
  if (!get(id).known()) throw std::logic_error(fmt::format("%{} steers the program, but is unknown", id));
  return static_cast<std::int64_t>(get(id).integer);
}

Index Machine::counts(const tir::Type& type) {
  Index result{1, 1, 1, 1};
  for (int axis = 0; axis < type.rank; ++axis)
    result[axis] = type.bounds[axis] == none ? type.shape[axis] : static_cast<int>(scalar(type.bounds[axis]));
  return result;
}

void Machine::for_each(const Index& counts, const std::function<void(const Index&)>& visit) {
  const auto [first, second, third, fourth] = counts;
  for (int i = 0; i < first * second * third * fourth; ++i)
    visit({i / (second * third * fourth), i / (third * fourth) % second, i / fourth % third, i % fourth});
}

void Machine::define(Id id, const std::function<Element(const Index&)>& element) {
  const tir::Type& type = program_[id].type;
  held(id).assign(type.elements(), {});
  for_each(counts(type), [&](const Index& at) { slot(id, at) = element(at); });
}

}  // namespace ckw::fuzz
