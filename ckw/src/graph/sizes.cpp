// A plan's numbers for the dims of one run, and the checks on a run's tensors.
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "ckw/graph/plan.h"
#include "core/blocks.h"
#include "core/fail.h"
#include "core/rounding.h"

namespace ckw::graph {
namespace {

/// Which of the plan's dims the expression is, or -1.
int named_dim(const HostExpr& dim) {
  return dim.steps.size() == 1 && dim.steps[0].op == HostExpr::Op::scalar ? dim.steps[0].parameter : -1;
}

std::string describe(const Plan& plan, const PlanPort& port, const Sizes* sizes) {
  std::vector<std::string> dims;
  for (const HostExpr& dim : port.tensor.dims) {
    const int number = named_dim(dim);
    if (number < 0) {
      dims.push_back(dim.as_constant() || sizes != nullptr
                         ? std::to_string(sizes != nullptr ? (*sizes)(dim) : *dim.as_constant())
                         : "?");
    } else {
      dims.push_back(sizes == nullptr ? plan.dims[number]
                                      : fmt::format("{} = {}", plan.dims[number], (*sizes)(dim)));
    }
  }
  return fmt::format("{}[{}]", to_string(port.tensor.dtype), fmt::join(dims, ", "));
}

std::string_view role(const PlanPort& port) {
  return port.tensor.place == PlanTensor::Place::input ? "input" : "output";
}

}  // namespace

Sizes::Sizes(const Plan& plan)
    : plan_(&plan), values_(plan.dims.size()), slot_offsets_(plan.slots.size() + 1) {
  dims_.reserve(max_tensor_rank);
  strides_.reserve(max_tensor_rank);
}

Sizes::Sizes(const Plan& plan, const DimValues& values, Where where) : Sizes(plan) {
  for (const auto& [name, value] : values) {
    const auto found = std::ranges::find(plan.dims, name);
    if (found == plan.dims.end())
      fail(where, "the plan has no run-time dim '{}'.{}", name,
           suggestion(name, {plan.dims.begin(), plan.dims.end()}));
    if (value < 0) fail(where, "the dim '{}' cannot be {}.", name, value);
    values_[found - plan.dims.begin()].scalar = value;
  }
  for (const std::string& name : plan.dims) {
    if (!values.contains(name)) fail(where, "the run-time dim '{}' needs a value.", name);
  }
  settle(where);
}

void Sizes::settle(Where where) {
  for (const Assumption& assumption : plan_->assumptions) {
    if ((*this)(assumption.holds) != 0) continue;
    std::vector<std::string> values;
    values.reserve(values_.size());
    for (std::size_t i = 0; i < values_.size(); ++i)
      values.push_back(fmt::format("{} = {}", plan_->dims[i], values_[i].scalar.integer()));
    fail(where, "the graph needs that, {}. That does not hold for {}.", assumption.text,
         fmt::join(values, ", "));
  }
  for (std::size_t slot = 0; slot < plan_->slots.size(); ++slot) {
    std::int64_t size = 0;
    for (const HostExpr& bytes : plan_->slots[slot].sizes) size = std::max(size, (*this)(bytes));
    if (size > (std::int64_t{1} << 62) - slot_offsets_[slot])
      fail(where, "the size of the scratch arena overflows 64 bits.");
    slot_offsets_[slot + 1] = slot_offsets_[slot] + round_up(size, slot_alignment);
  }
  settled_ = true;
}

bool Sizes::bind(std::span<const TensorDesc* const> inputs, Where where) {
  const std::vector<PlanPort>& ports = plan_->inputs;
  if (inputs.size() != ports.size())
    fail(where, "the graph has {} inputs, but was given {}.", ports.size(), inputs.size());
  // Backwards, so that the first input to have a dim decides it.
  for (std::size_t i = ports.size(); i-- > 0;) {
    const std::vector<HostExpr>& dims = ports[i].tensor.dims;
    if (inputs[i]->rank() != std::ssize(dims)) {
      fail(where, "the input '{}' must be {}, but is {}.", ports[i].tensor.name,
           describe(*plan_, ports[i], nullptr), to_string(*inputs[i]));
    }
    for (std::size_t axis = dims.size(); axis-- > 0;) {
      const int number = named_dim(dims[axis]);
      if (number < 0 || values_[number].scalar.integer() == inputs[i]->dims()[axis]) continue;
      values_[number].scalar = inputs[i]->dims()[axis];
      settled_ = false;
    }
  }
  for (std::size_t i = 0; i < ports.size(); ++i) check(ports[i], *inputs[i], where);
  const bool changed = !settled_;
  if (changed) settle(where);
  return changed;
}

void Sizes::check(const PlanPort& port, const TensorDesc& given, Where where) const {
  const PlanTensor& tensor = port.tensor;
  if (given.dtype() != tensor.dtype || !std::ranges::equal(tensor.dims, given.dims(), {}, std::cref(*this))) {
    fail(where, "the {} '{}' must be {}, but is {}.", role(port), tensor.name, describe(*plan_, port, this),
         to_string(given));
  }
  bool dense = std::ranges::equal(tensor.blocks, given.blocks());
  for (int axis = 0; axis < given.rank() && given.elements() > 0; ++axis)
    dense =
        dense && (bricks_along(given, axis) == 1 || given.strides()[axis] == (*this)(tensor.strides[axis]));
  if (!dense) {
    fail(where,
         "the {} '{}' must be dense and {}, but is {}. Copy it with ops::reorder, or pass the whole tensor "
         "and take the view in the graph.",
         role(port), tensor.name, port.layout.empty() ? "row-major" : "in the layout " + port.layout,
         to_string(given));
  }
}

std::int64_t Sizes::operator()(const HostExpr& expression) const {
  return expression.evaluate(values_, plan_->target.compute_units);
}

TensorDesc Sizes::desc(const PlanTensor& tensor, Where where) const {
  dims_.clear();
  strides_.clear();
  for (const HostExpr& dim : tensor.dims) dims_.push_back((*this)(dim));
  for (const HostExpr& stride : tensor.strides) strides_.push_back((*this)(stride));
  const std::int64_t start = tensor.place == PlanTensor::Place::scratch ? slot_offsets_[tensor.index] : 0;
  return {tensor.dtype, dims_, strides_, start + (*this)(tensor.offset), tensor.blocks, where};
}

}  // namespace ckw::graph
