// Checks that each number in a kernel or a plan names something that is there.
#include <algorithm>

#include "core/blocks.h"
#include "core/dense.h"
#include "core/fail.h"
#include "offline/c_text.h"
#include "offline/manifest.h"

namespace ckw::offline {
namespace {

using Op = HostExpr::Op;
using namespace graph;

void check_index(std::int64_t index, std::size_t count, std::string_view what, Where where) {
  if (index < 0 || std::cmp_greater_equal(index, count))
    fail(where, "there is no {} {}: there are {}.", what, index, count);
}

const Parameter& parameter_of(const Kernel& kernel, int index, bool scalar, Where where) {
  check_index(index, kernel.parameters.size(), "parameter", where);
  const Parameter& parameter = kernel.parameters[index];
  if (!parameter.batch && (parameter.kind == Parameter::Kind::scalar) != scalar)
    fail(where, "the parameter '{}' is not a {}.", parameter.name, scalar ? "number" : "tensor");
  return parameter;
}

void check_expression(const Kernel& kernel, const HostExpr& expression, Where where) {
  for (const HostExpr::Step& step : expression.steps) {
    if (step.op == Op::constant || step.op >= Op::compute_units) continue;
    const Parameter& parameter = parameter_of(kernel, step.parameter, step.op == Op::scalar, where);
    if (step.op <= Op::stride) check_index(step.value, parameter.spec.dims.size(), "axis", where);
  }
}

void check_argument(const Kernel& kernel, const Argument& argument, Where where) {
  using Kind = Argument::Kind;
  constexpr std::size_t max_map_rank = 5;
  check_expression(kernel, argument.value, where);
  if (argument.kind == Kind::component || argument.kind == Kind::first_groups) return;
  const Parameter& parameter = parameter_of(kernel, argument.parameter, argument.kind == Kind::scalar, where);
  if (argument.kind == Kind::samples && !parameter.batch) fail(where, "'{}' is not a batch.", parameter.name);
  if (argument.kind != Kind::tensor_map) return;
  const TensorMap& map = argument.map;
  if (map.dims.size() > max_map_rank || map.box.size() != map.dims.size() ||
      map.strides.size() + 1 != map.dims.size() || kernel.target.language != Language::cuda) {
    fail(where, "the tensor map '{}' is not valid.", argument.name);
  }
  for (const HostExpr& dim : map.dims) check_expression(kernel, dim, where);
  for (const HostExpr& stride : map.strides) check_expression(kernel, stride, where);
}

class PlanChecks {
 public:
  PlanChecks(const Plan& plan, Where where) : plan_(plan), where_(where) {}

  void check(const HostExpr& expression) const {
    for (const HostExpr::Step& step : expression.steps) {
      if (step.op == Op::constant || step.op >= Op::add) continue;
      if (step.op != Op::scalar) fail(where_, "an expression outside a kernel reads more than the dims.");
      check_index(step.parameter, plan_.dims.size(), "dim", where_);
    }
  }

  void check(const Assumption& assumption) const { check(assumption.holds); }
  void check(const PlanSlot& slot) const { check(slot.sizes); }

  void check(const PlanTensor& tensor) const {
    const std::array counts{plan_.inputs.size(), plan_.outputs.size(), plan_.constants.size(),
                            plan_.slots.size()};
    check_index(tensor.index, counts.at(static_cast<std::size_t>(tensor.place)), "place", where_);
    check_tensor_type(tensor.dtype, std::ssize(tensor.dims), where_);
    check_blocks(tensor.blocks, static_cast<int>(tensor.dims.size()), where_);
    if (tensor.strides.size() != tensor.dims.size())
      fail(where_, "'{}' needs a stride for each dim.", tensor.name);
    check(tensor.dims);
    check(tensor.strides);
    check(tensor.offset);
  }

  void check(const PlanPort& port) const {
    check(port.tensor);
    check(port.bytes);
  }

  void check(const Step::Argument& argument) const {
    if (argument.tensor) check(*argument.tensor);
    check(argument.scalar);
  }

  void check(const Step& step) const {
    check_index(step.kernel, plan_.kernels.size(), "kernel", where_);
    const Kernel& kernel = plan_.kernels[step.kernel];
    const auto suits = [](const Step::Argument& argument, const Parameter& parameter) {
      if (parameter.kind == Parameter::Kind::scalar) return !argument.tensor;
      return argument.tensor && argument.tensor->dtype == parameter.spec.dtype &&
             argument.tensor->dims.size() == parameter.spec.dims.size();
    };
    if (!std::ranges::equal(step.arguments, kernel.parameters, suits))
      fail(where_, "a step's arguments do not suit the parameters of {}.", kernel.entry);
    check(step.arguments);
    check(step.flops);
    check(step.bytes);
  }

  template <typename T>
  void check(const std::vector<T>& items) const {
    for (const T& item : items) check(item);
  }

 private:
  const Plan& plan_;
  Where where_;
};

/// The plan of an `Executable` has let go of its constants.
void check_constants_are_filled(const Plan& plan, Where where) {
  std::vector<bool> filled(plan.constants.size());
  for (const Step& step : plan.setup) {
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
      const std::optional<PlanTensor>& tensor = step.arguments[i].tensor;
      if (!tensor) continue;
      if (tensor->place != PlanTensor::Place::constant)
        fail(where, "a setup step touches more than constants.");
      if (plan.kernels[step.kernel].parameters[i].kind != Parameter::Kind::input)
        filled[tensor->index] = true;
    }
  }
  for (std::size_t i = 0; i < filled.size(); ++i) {
    const PlanConstant& constant = plan.constants[i];
    if (constant.bytes ? std::ssize(constant.bytes->data) == constant.size : filled[i] || constant.size == 0)
      continue;
    fail(where,
         "the plan lacks the bytes of the constant '{}'. Use one from graph::plan, not from an Executable.",
         constant.name);
  }
}

}  // namespace

void check_kernel(const Kernel& kernel, Where where) {
  if (!is_identifier(kernel.entry)) fail(where, "'{:.80}' is not the name of an entry point.", kernel.entry);
  if (kernel.threads < 1 || kernel.shared_bytes < 0 || (kernel.index_type != i32 && kernel.index_type != i64))
    fail(where, "the threads, shared bytes or index type of {} are not valid.", kernel.entry);
  for (const Parameter& parameter : kernel.parameters) {
    check_tensor_type(parameter.spec.dtype, parameter.spec.rank(), where);
    check_blocks(parameter.spec.blocks, parameter.spec.rank(), where);
    if (!parameter.spec.letters.empty()) check_letters(parameter.spec.letters, parameter.spec.rank(), where);
    for (const int other : parameter.may_alias) parameter_of(kernel, other, false, where);
  }
  for (const Argument& argument : kernel.arguments) check_argument(kernel, argument, where);
  for (const Assumption& assumption : kernel.assumptions) check_expression(kernel, assumption.holds, where);
  for (const HostExpr& bound : kernel.index_bounds) check_expression(kernel, bound, where);
  check_expression(kernel, kernel.groups, where);
}

void check_plan(const Plan& plan, Where where) {
  const PlanChecks checks(plan, where);
  checks.check(plan.assumptions);
  checks.check(plan.inputs);
  checks.check(plan.outputs);
  checks.check(plan.slots);
  checks.check(plan.setup);
  checks.check(plan.steps);
  check_constants_are_filled(plan, where);
}

}  // namespace ckw::offline
