#include "ckw/runtime/program.h"

#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/launch.h"
#include "runtime/batch_planner.h"
#include "runtime/sample_table.h"

namespace ckw {

struct Program::State {
  State(std::shared_ptr<backend::Backend> owner, Kernel source)
      : device(std::move(owner)),
        kernel(std::move(source)),
        memories(kernel.arguments.size()),
        planner(kernel, device->info.target.compute_units),
        batch_planner(kernel, planner) {
    passed.resize(kernel.parameters.size());
  }

  /// Builds it on first use.
  backend::Module& module(bool wide, Where where) {
    std::unique_ptr<backend::Module>& built = modules[wide ? 1 : 0];
    if (!built) {
      std::shared_ptr<const backend::Code>& code = codes[wide ? 1 : 0];
      code = device->builder.code(kernel, wide, where);
      built = code->module(kernel, wide, where);
    }
    return *built;
  }

  /// Null for an argument that is a number or a tensor map.
  [[nodiscard]] const backend::Memory* memory_for(const Argument& argument) const {
    switch (argument.kind) {
      case Argument::Kind::buffer: return passed.memories[argument.parameter];
      case Argument::Kind::samples: return &passed.batches[argument.parameter]->rows();
      case Argument::Kind::first_groups: return batch_planner.first_groups();
      default: return nullptr;
    }
  }

  const std::shared_ptr<backend::Backend> device;
  const Kernel kernel;

  // Guards all below. A cl_kernel holds its arguments, so launches must take turns in any case.
  std::mutex mutex;
  std::array<std::shared_ptr<const backend::Code>, 2> codes;
  std::array<std::unique_ptr<backend::Module>, 2> modules;
  backend::Passed passed;
  std::vector<const backend::Memory*> memories;
  LaunchPlanner planner;
  backend::BatchPlanner batch_planner;
};

Program::Program(std::shared_ptr<backend::Backend> device, Kernel kernel, Where where)
    : state_(std::make_shared<State>(std::move(device), std::move(kernel))) {
  state_->module(state_->kernel.index_type == i64, where);
}

void Program::launch(std::span<const LaunchArgument> arguments, Where where) const {
  if (!state_) fail(where, "this Program was moved from. Copy it instead: copies share the kernel.");
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  backend::Passed& passed = state.passed;
  passed.bind(arguments);
  passed.check(state.kernel, *state.device, where);
  const LaunchPlan& plan = passed.samples < 0 ? state.planner.plan(passed.bindings, where)
                                              : state.batch_planner.plan(passed, Device(state.device), where);
  if (plan.groups == 0) return;
  for (std::size_t i = 0; i < state.memories.size(); ++i)
    state.memories[i] = state.memory_for(state.kernel.arguments[i]);
  state.module(plan.wide, where).launch({passed.bindings, state.memories, plan.values, plan.groups}, where);
}

const Kernel& Program::kernel() const { return state_->kernel; }

std::string Program::build_log() const {
  const std::scoped_lock lock(state_->mutex);
  std::string log;
  for (const auto& code : state_->codes) {
    if (code) log += code->log;
  }
  return log;
}

}  // namespace ckw
