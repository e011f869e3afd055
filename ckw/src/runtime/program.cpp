#include "ckw/runtime/program.h"

#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/launch.h"
#include "runtime/backend.h"

namespace ckw {

struct Program::State {
  State(std::shared_ptr<backend::Backend> owner, Kernel source)
      : device(std::move(owner)),
        kernel(std::move(source)),
        bindings(kernel.parameters.size()),
        memories(kernel.parameters.size()),
        planner(kernel, device->info.target.compute_units) {}

  /// Builds it on first use.
  backend::Module& module(bool wide, Where where) {
    std::unique_ptr<backend::Module>& built = modules[wide ? 1 : 0];
    if (!built) {
      check_limits(kernel, wide, device->info.target, where);
      built = device->build(kernel, wide, where);
    }
    return *built;
  }

  void bind(std::size_t parameter, const LaunchArgument& argument, Where where) {
    if (argument.tensor == nullptr) {
      bindings[parameter] = {.scalar = argument.scalar};
      return;
    }
    const std::string& name = kernel.parameters[parameter].name;
    const backend::Memory& memory = argument.tensor->buffer.memory();
    if (memory.device != device) {
      fail(where, "launch of {}: the buffer of {} belongs to another Device than the program", kernel.entry,
           name);
    }
    check_in_buffer(name, argument.tensor->desc, memory.bytes, where);
    backend::check_unlocked(memory, name, where);
    bindings[parameter] = {
        .tensor = &argument.tensor->desc, .address = memory.address, .space = memory.space};
    memories[parameter] = &memory;
  }

  const std::shared_ptr<backend::Backend> device;
  const Kernel kernel;

  // Guards all below. A cl_kernel holds its arguments, so launches must take turns in any case.
  std::mutex mutex;
  std::array<std::unique_ptr<backend::Module>, 2> modules;
  std::vector<Binding> bindings;
  std::vector<const backend::Memory*> memories;
  LaunchPlanner planner;
};

Program::Program(std::shared_ptr<backend::Backend> device, Kernel kernel, Where where)
    : state_(std::make_shared<State>(std::move(device), std::move(kernel))) {
  state_->module(state_->kernel.index_type == i64, where);
}

void Program::launch(std::span<const LaunchArgument> arguments, Where where) const {
  State& state = *state_;
  check_argument_count(state.kernel, arguments.size(), where);

  const std::scoped_lock lock(state.mutex);
  for (std::size_t i = 0; i < arguments.size(); ++i) state.bind(i, arguments[i], where);
  const LaunchPlan& plan = state.planner.plan(state.bindings, where);
  if (plan.groups == 0) return;
  state.module(plan.wide, where).launch({state.bindings, state.memories, plan.values, plan.groups}, where);
}

const Kernel& Program::kernel() const { return state_->kernel; }

std::string Program::build_log() const {
  const std::scoped_lock lock(state_->mutex);
  std::string log;
  for (const auto& module : state_->modules) {
    if (module) log += module->log;
  }
  return log;
}

}  // namespace ckw
