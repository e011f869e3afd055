#include "core/launch.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/fail.h"
#include "core/overlap.h"

namespace ckw {
namespace {

bool is_written(const Parameter& parameter) {
  return parameter.kind == Parameter::Kind::output || parameter.kind == Parameter::Kind::inout;
}

bool is_index(const Argument& argument) {
  return argument.kind == Argument::Kind::component ||
         (argument.kind == Argument::Kind::scalar && argument.dtype == idx);
}

bool is_narrow(std::int64_t value) { return -max_narrow_index <= value && value <= max_narrow_index; }

bool has_narrow_indices(const Binding& binding) {
  if (binding.tensor == nullptr) return true;
  const TensorDesc& desc = *binding.tensor;
  return is_narrow(desc.end_byte()) && is_narrow(desc.offset()) &&
         std::ranges::all_of(desc.dims(), is_narrow) && std::ranges::all_of(desc.strides(), is_narrow);
}

/// The checks and sums of one launch.
class Call {
 public:
  Call(const Kernel& kernel, std::span<const Binding> bindings, int compute_units, Where where)
      : kernel_(kernel), bindings_(bindings), compute_units_(compute_units), where_(where) {
    for (std::size_t i = 0; i < bindings.size(); ++i) has_absent_ = has_absent_ || is_absent(i);
  }

  bool meets_assumptions() const {
    for (std::size_t i = 0; i < bindings_.size(); ++i) {
      if (!has_type(i)) return false;
    }
    return std::ranges::all_of(kernel_.assumptions,
                               [&](const Assumption& a) { return evaluate(a.holds) != 0; });
  }

  /// All but the check on overlap between tensors.
  void plan(LaunchPlan& plan) const {
    for (std::size_t i = 0; i < bindings_.size(); ++i) check_parameter(i);
    for (const Assumption& assumption : kernel_.assumptions) {
      if (evaluate(assumption.holds) == 0) {
        refuse("the kernel assumes that {}, but it was given {}", assumption.text, describe_all());
      }
    }
    plan.groups = std::max<std::int64_t>(evaluate(kernel_.groups), 0);
    check_groups(kernel_, plan.groups, where_);
    fill(plan.values);
    plan.wide = needs_wide(plan.values);
  }

  void check_overlap() const {
    for (std::size_t written = 0; written < bindings_.size(); ++written) {
      if (!is_written(kernel_.parameters[written]) || is_absent(written)) continue;
      for (std::size_t other = 0; other < bindings_.size(); ++other) {
        const bool near =
            bindings_[other].tensor != nullptr && bindings_[other].space == bindings_[written].space;
        if (near && other != written) check_apart(written, other);
      }
    }
  }

 private:
  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail(where_, "launch of {}: {}", kernel_.entry, fmt::format(format, std::forward<Args>(args)...));
  }

  std::int64_t evaluate(const HostExpr& expr) const {
    return has_absent_ && reads_absent(expr) ? 1 : expr.evaluate(bindings_, compute_units_);
  }

  std::string describe(std::size_t i) const {
    const Binding& binding = bindings_[i];
    return fmt::format("{} = {}", kernel_.parameters[i].name,
                       binding.tensor != nullptr ? to_string(*binding.tensor) : to_string(binding.scalar));
  }

  std::string describe_all() const {
    std::vector<std::string> parts(bindings_.size());
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = describe(i);
    return fmt::format("{}", fmt::join(parts, "; "));
  }

  /// An empty batch has no sample to bind, and all that is assumed of its samples holds.
  bool is_absent(std::size_t i) const {
    return kernel_.parameters[i].batch && bindings_[i].tensor == nullptr;
  }

  bool reads_absent(const HostExpr& expr) const {
    return std::ranges::any_of(expr.steps, [&](const HostExpr::Step& step) {
      return step.op >= HostExpr::Op::dim && step.op < HostExpr::Op::scalar && is_absent(step.parameter);
    });
  }

  bool has_type(std::size_t i) const {
    const TensorSpec& spec = kernel_.parameters[i].spec;
    const TensorDesc* tensor = bindings_[i].tensor;
    if (kernel_.parameters[i].kind == Parameter::Kind::scalar)
      return tensor == nullptr && bindings_[i].scalar.fits(spec.dtype);
    if (tensor == nullptr) return is_absent(i);
    return tensor->dtype() == spec.dtype && tensor->rank() == spec.rank() &&
           std::ranges::equal(tensor->blocks(), spec.blocks);
  }

  void check_parameter(std::size_t i) const {
    const Parameter& parameter = kernel_.parameters[i];
    const TensorDesc* tensor = bindings_[i].tensor;
    if (!has_type(i)) {
      if (parameter.kind == Parameter::Kind::scalar) {
        refuse("expected a number that {} can hold, but got {}", to_string(parameter.spec.dtype),
               describe(i));
      }
      refuse("expected a tensor {}, but got {}", to_string(parameter.spec), describe(i));
    }
    if (is_written(parameter) && tensor != nullptr && may_overlap_itself(*tensor)) {
      refuse("the elements of an output must not overlap each other, but got {}", describe(i));
    }
  }

  void check_apart(std::size_t written, std::size_t other) const {
    const std::vector<int>& aliases = kernel_.parameters[written].may_alias;
    const bool may_alias = std::ranges::find(aliases, static_cast<int>(other)) != aliases.end();
    if (may_alias && same_view(bindings_[written], bindings_[other])) return;
    if (!may_overlap(bindings_[written], bindings_[other])) return;
    refuse("the output {} overlaps {}{}", describe(written), describe(other),
           may_alias ? ", and is not the very same view" : "");
  }

  void fill(std::span<std::uint64_t> values) const {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Argument& argument = kernel_.arguments[i];
      if (argument.kind == Argument::Kind::component) {
        values[i] = static_cast<std::uint64_t>(evaluate(argument.value));
      } else if (argument.kind == Argument::Kind::scalar) {
        values[i] = bindings_[argument.parameter].scalar.to_bits(argument.dtype);
      }
    }
  }

  bool needs_wide(std::span<const std::uint64_t> values) const {
    if (kernel_.wide_source.empty()) return kernel_.index_type == i64;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_index(kernel_.arguments[i]) && !is_narrow(static_cast<std::int64_t>(values[i]))) return true;
    }
    const auto bound_is_narrow = [&](const HostExpr& bound) { return is_narrow(evaluate(bound)); };
    return !std::ranges::all_of(bindings_, has_narrow_indices) ||
           !std::ranges::all_of(kernel_.index_bounds, bound_is_narrow);
  }

  const Kernel& kernel_;
  std::span<const Binding> bindings_;
  int compute_units_;
  Where where_;
  bool has_absent_ = false;
};

}  // namespace

void check_in_buffer(std::string_view name, const TensorDesc& desc, std::int64_t bytes, Where where) {
  if (desc.first_byte() < 0 || desc.end_byte() > bytes) {
    fail(where, "{} = {} reaches bytes [{}, {}), outside its buffer of {} bytes", name, to_string(desc),
         desc.first_byte(), desc.end_byte(), bytes);
  }
}

void check_argument_count(const Kernel& kernel, std::size_t count, Where where) {
  if (count == kernel.parameters.size()) return;
  std::vector<std::string_view> names;
  names.reserve(kernel.parameters.size());
  for (const Parameter& parameter : kernel.parameters) names.emplace_back(parameter.name);
  fail(where, "launch of {}: expected {} arguments ({}), but got {}", kernel.entry, names.size(),
       fmt::join(names, ", "), count);
}

void check_groups(const Kernel& kernel, std::int64_t groups, Where where) {
  if (groups <= max_groups) return;
  fail(ErrorKind::does_not_fit, where, "launch of {}: {} work-groups are past the limit max_groups, {}",
       kernel.entry, groups, max_groups);
}

bool meets_assumptions(const Kernel& kernel, std::span<const Binding> bindings, int compute_units) {
  return Call(kernel, bindings, compute_units, Where::current()).meets_assumptions();
}

LaunchPlanner::LaunchPlanner(const Kernel& kernel, int compute_units)
    : kernel_(kernel), compute_units_(compute_units), seen_(kernel.parameters.size()) {
  plan_.values.resize(kernel.arguments.size());
}

bool SeenBinding::matches(const Binding& binding) const {
  if (binding.tensor != nullptr) {
    // Beside a sample, the scalar is its batch's count.
    return tensor == *binding.tensor && address == binding.address &&
           scalar.integer() == binding.scalar.integer();
  }
  return !tensor && scalar.type() == binding.scalar.type() &&
         scalar.to_bits(scalar.type()) == binding.scalar.to_bits(scalar.type());
}

void SeenBinding::remember(const Binding& binding) {
  address = binding.address;
  scalar = binding.scalar;
  if (binding.tensor != nullptr) {
    tensor = *binding.tensor;
  } else {
    tensor.reset();
  }
}

const LaunchPlan& LaunchPlanner::plan(std::span<const Binding> bindings, Where where) {
  ensure(bindings.size() == seen_.size(), "a launch needs one binding for each parameter");
  const Call call(kernel_, bindings, compute_units_, where);
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    const Binding& binding = bindings[i];
    if (seen_[i].matches(binding)) continue;
    valid_ = false;
    seen_[i].remember(binding);
  }
  if (!valid_) call.plan(plan_);
  valid_ = true;
  call.check_overlap();
  return plan_;
}

int argument_bytes(const Argument& argument, bool wide) {
  if (is_index(argument)) return wide ? 8 : 4;
  if (argument.kind == Argument::Kind::scalar) return size_of(argument.dtype);
  return argument.kind == Argument::Kind::tensor_map ? 128 : 8;
}

void check_limits(const Kernel& kernel, bool wide, const Target& limits, Where where) {
  const auto check = [&](std::int64_t needed, std::string_view unit, std::string_view name,
                         std::int64_t limit) {
    if (needed <= limit) return;
    fail(ErrorKind::does_not_fit, where, "{} needs {} {}, past the limit {}, {}", kernel.entry, needed, unit,
         name, limit);
  };
  std::int64_t total = 0;
  for (const Argument& argument : kernel.arguments) {
    const int bytes = argument_bytes(argument, wide);
    total = ((total + bytes - 1) / bytes * bytes) + bytes;
  }
  check(kernel.threads, "threads a group", "max_threads", limits.max_threads);
  check(kernel.shared_bytes, "bytes of shared memory", "max_shared_bytes", limits.max_shared_bytes);
  check(total, "bytes of arguments", "max_argument_bytes", limits.max_argument_bytes);
}

}  // namespace ckw
