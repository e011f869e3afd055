#include "lower/contract.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "core/blocks.h"
#include "core/carriers.h"
#include "core/fail.h"
#include "ir/host_value.h"
#include "lower/access_patterns.h"

namespace ckw::lower {
namespace {

using HostOp = HostExpr::Op;

HostExpr equals(HostExpr a, const HostExpr& b) { return HostExpr::binary(HostOp::equal, std::move(a), b); }
HostExpr either(HostExpr a, const HostExpr& b) { return HostExpr::binary(HostOp::either, std::move(a), b); }
HostExpr no_more_than(HostExpr a, const HostExpr& b) {
  return HostExpr::binary(HostOp::less_equal, std::move(a), b);
}

/// Turns the specs into assumptions.
class SpecChecks {
 public:
  explicit SpecChecks(Kernel& kernel) : kernel_(kernel) {}

  void add(const tir::Declaration& tensor) {
    const std::string& name = tensor.parameter.name;
    const TensorSpec& spec = tensor.parameter.spec;
    const auto leaf = [&](HostOp op, int axis = 0) { return HostExpr::leaf(op, tensor.position, axis); };
    for (int axis = 0; axis < spec.rank(); ++axis) {
      add(fmt::format("{}.dim({})", name, axis), leaf(HostOp::dim, axis), spec.dims[axis], 1);
    }
    const int unit = stride_unit(spec.dtype);
    if (spec.strides.empty()) assume(kernel_, name + " is dense", leaf(HostOp::dense));
    for (int axis = 0; axis < std::ssize(spec.strides); ++axis) {
      // A stride that is never stepped along does not matter, unless others take its value.
      const HostExpr idle =
          either(no_more_than(leaf(HostOp::dim, axis), HostExpr::constant(block_size(spec.blocks, axis))),
                 equals(leaf(HostOp::elements), HostExpr::constant(0)));
      add(fmt::format("{}.stride({})", name, axis), leaf(HostOp::stride, axis), spec.strides[axis], unit,
          spec.strides[axis].name.empty() ? &idle : nullptr);
    }
    add(name + ".offset()", leaf(HostOp::offset), spec.offset, unit);
  }

 private:
  struct Named {
    std::string label;
    std::string text;
    HostExpr value;
  };

  void add(const std::string& text, const HostExpr& actual, const Extent& extent, int unit,
           const HostExpr* excuse = nullptr) {
    const auto require = [&](std::string claim, HostExpr holds) {
      kernel_.assumptions.push_back(
          {std::move(claim), excuse != nullptr ? either(std::move(holds), *excuse) : std::move(holds)});
    };
    if (extent.value) {
      require(fmt::format("{} is {}", text, *extent.value),
              equals(actual, HostExpr::constant(*extent.value)));
      return;
    }
    if (extent.multiple_of > unit) {
      require(fmt::format("{} is a multiple of {}", text, extent.multiple_of),
              equals(actual % HostExpr::constant(extent.multiple_of), HostExpr::constant(0)));
    }
    if (extent.positive) require(text + " is positive", no_more_than(HostExpr::constant(1), actual));
    if (extent.name.empty()) return;
    const auto first = std::ranges::find(named_, extent.name, &Named::label);
    if (first == named_.end()) {
      named_.push_back({.label = extent.name, .text = text, .value = actual});
    } else {
      require(fmt::format("{} equals {}, since both are {}", text, first->text, extent.name),
              equals(actual, first->value));
    }
  }

  Kernel& kernel_;
  std::vector<Named> named_;
};

bool has_copies(const tir::Program& program, const Plan& plan, Id nest) {
  return program[nest].type.scope == Scope::group &&
         unused_threads(plan[nest].layout, plan.threads) != std::vector<Digit>();
}

/// Lets an output lie on an input if each element is read once, by the thread that then writes it.
void find_aliases(const tir::Program& program, const Plan& plan, Kernel& kernel) {
  if (!is_elementwise(program) || std::ranges::any_of(program.declarations, &tir::Declaration::indirect))
    return;
  std::vector<std::vector<Id>> accesses(program.declarations.size());
  int writers = 0;
  program.walk([&](Id id) {
    const auto* access = std::get_if<tir::Access>(&program[id].attribute);
    if (access == nullptr) return;
    accesses[access->tensor].push_back(id);
    writers += static_cast<int>(program[id].kind != Kind::load);
  });
  const auto position = [&](Id access) { return program.tensor_of(program[access]).position; };
  for (const std::vector<Id>& writes : accesses) {
    if (writes.size() != 1 || program[writes[0]].kind != Kind::store || position(writes[0]) < 0) continue;
    const Id store = writes[0];
    if (program.tensor_of(program[store]).parameter.spec.storage == TensorStorage::image) continue;
    // A thread that holds a copy of an element might read it for another output after its owner's write.
    if (!visits_once(program, store, true) || (writers > 1 && has_copies(program, plan, store))) continue;
    const auto comes_first = [&](Id load) {
      const bool kept = plan[load].home != Home::lazy;
      const bool same_thread =
          plan.threads == 1 || !kept ||
          (plan[load].layout == plan[store].layout && plan[load].last_use <= plan[store].time);
      return program[load].block == program[store].block && plan[load].time < plan[store].time &&
             (kept || plan[load].last_use <= plan[store].time) && same_thread &&
             same_positions(program, program[load], program[store]) &&
             program.tensor_of(program[load]).is_sample() == program.tensor_of(program[store]).is_sample();
    };
    for (const std::vector<Id>& reads : accesses) {
      if (reads.empty() || program.tensor_of(program[reads[0]]).parameter.kind != Parameter::Kind::input)
        continue;
      if (std::ranges::all_of(reads, comes_first))
        kernel.parameters[position(store)].may_alias.push_back(position(reads[0]));
    }
  }
}

/// Holds for the launches that never reach an op. Unset if the host cannot tell.
std::optional<HostExpr> unreached(const tir::Program& program, const tir::Op& op) {
  HostExpr skipped = HostExpr::constant(0);
  for (int block = op.block; block != 0; block = program[program.blocks[block].owner].block) {
    const tir::Op& owner = program[program.blocks[block].owner];
    if (owner.kind == Kind::while_) return std::nullopt;
    if (owner.kind != Kind::if_) continue;
    const std::optional<HostExpr> condition = tir::host_value(program, owner.operands[0]);
    if (!condition) return std::nullopt;
    skipped =
        either(std::move(skipped), equals(*condition, HostExpr::constant(block == owner.blocks[0] ? 0 : 1)));
  }
  return skipped;
}

std::string describe_limit(const tir::Program& program, Id limit) {
  const tir::Op& op = program[limit];
  if (const std::optional<std::int64_t> known = tir::constant_value(program, limit))
    return std::to_string(*known);
  if (const auto* dim = std::get_if<tir::Component>(&op.attribute);
      dim != nullptr && dim->of == tir::Component::Of::dim_product && dim->first == dim->last) {
    return fmt::format("{}.dim({})", program.declarations[dim->tensor].parameter.name, dim->first);
  }
  return "the limit of the positions along it";
}

}  // namespace

void assume(Kernel& kernel, std::string text, HostExpr holds) {
  if (std::ranges::find(kernel.assumptions, holds, &Assumption::holds) != kernel.assumptions.end()) return;
  kernel.assumptions.push_back({.text = std::move(text), .holds = std::move(holds)});
}

void declare_contract(const tir::Program& program, const Plan& plan, Kernel& kernel) {
  // These go first, so that an error is in the author's own words.
  kernel.assumptions = program.requirements;
  std::vector<const tir::Declaration*> tensors;
  for (const tir::Declaration& declaration : program.declarations) {
    if (declaration.shared() || declaration.is_sample()) continue;
    kernel.parameters.push_back(declaration.parameter);
    if (declaration.parameter.kind != Parameter::Kind::scalar) tensors.push_back(&declaration);
  }
  // A name's first holder is what the others are compared with, and an empty batch has nothing to compare.
  std::ranges::stable_partition(tensors,
                                [](const tir::Declaration* tensor) { return !tensor->parameter.batch; });
  SpecChecks checks(kernel);
  for (const tir::Declaration* tensor : tensors) checks.add(*tensor);
  find_aliases(program, plan, kernel);
}

bool assume_within_dim(const tir::Program& program, const tir::Op& access, int axis, Id limit,
                       Kernel& kernel) {
  const std::optional<HostExpr> known = tir::host_value(program, limit);
  const std::optional<HostExpr> excused = unreached(program, access);
  if (!known || !excused) return false;
  const Parameter& tensor = program.tensor_of(access).parameter;
  HostExpr holds = no_more_than(
      *known,
      tir::host_value(program, {.tensor = access.get<tir::Access>().tensor, .first = axis, .last = axis}));
  if (excused->as_constant() != 0) holds = either(std::move(holds), *excused);
  if (holds.as_constant() == 0) {
    fail(access.where,
         "positions up to {} run past axis {} of '{}', which is {}. If that is meant, pass Border::constant.",
         describe_limit(program, limit), axis, tensor.name, to_string(tensor.spec));
  }
  assume(kernel, fmt::format("{}.dim({}) is at least {}", tensor.name, axis, describe_limit(program, limit)),
         std::move(holds));
  return true;
}

void assume_aligned(const tir::Declaration& tensor, Kernel& kernel) {
  const int alignment = tensor.parameter.spec.alignment;
  assume(kernel, fmt::format("the buffer of {} is aligned to {} bytes", tensor.parameter.name, alignment),
         equals(HostExpr::leaf(HostOp::address, tensor.position) % HostExpr::constant(alignment),
                HostExpr::constant(0)));
}

IndexWidths settle_index_widths(const tir::Program& program, Kernel& kernel) {
  if (program.target.cpu) {
    // Extending 32-bit offsets to addresses would cost a CPU's inner loops a third of their speed.
    kernel.index_bounds.clear();
    return {.narrow = false, .wide = true};
  }
  IndexWidths widths;
  const auto settled = [&](const HostExpr& bound) {
    const std::optional<std::int64_t> known = bound.as_constant();
    widths.wide = widths.wide || !known;
    if (known && (*known > max_narrow_index || *known < -max_narrow_index))
      widths = {.narrow = false, .wide = true};
    return known.has_value();
  };
  for (int tensor = 0; tensor < std::ssize(program.declarations); ++tensor) {
    const TensorSpec& spec = program.declarations[tensor].parameter.spec;
    if (widths.wide &&
        std::ranges::none_of(spec.dims, [](const Extent& dim) { return dim.value.has_value(); }))
      continue;
    HostExpr last = tir::host_value(program, {.of = tir::Component::Of::offset, .tensor = tensor}) +
                    HostExpr::constant(brick_bytes(spec.dtype, spec.blocks));
    for (int axis = 0; axis < spec.rank(); ++axis) {
      const HostExpr dim = tir::host_value(program, {.tensor = tensor, .first = axis, .last = axis});
      const HostExpr stride =
          tir::host_value(program, {.of = tir::Component::Of::stride, .tensor = tensor, .first = axis});
      settled(dim);
      const HostExpr steps =
          (dim - HostExpr::constant(1)) / HostExpr::constant(block_size(spec.blocks, axis));
      last = std::move(last) + HostExpr::binary(HostOp::max, steps * stride, HostExpr::constant(0));
    }
    settled(last);
  }
  std::erase_if(kernel.index_bounds, settled);
  return widths;
}

std::string heading(const Kernel& kernel) {
  std::string text;
  const auto out = std::back_inserter(text);
  fmt::format_to(out, "Generated by ckw for {}. Build with {}.", kernel.target.name,
                 fmt::join(kernel.build_options, " "));
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.kind == Parameter::Kind::scalar) continue;
    const auto known = [](const Extent& extent) {
      if (extent.value) return std::to_string(*extent.value);
      const std::string name = extent.name.empty() ? "?" : extent.name;
      return extent.multiple_of > 1 ? fmt::format("{} (multiple of {})", name, extent.multiple_of) : name;
    };
    const auto list = [&](const std::vector<Extent>& extents) {
      for (const Extent& extent : extents)
        fmt::format_to(out, "{}{}", &extent == extents.data() ? "" : ", ", known(extent));
    };
    const TensorSpec& spec = parameter.spec;
    fmt::format_to(out, "\n  {}: {}{}[", parameter.name, parameter.batch ? "a batch of " : "",
                   to_string(spec.dtype));
    list(spec.dims);
    text += "]" + describe_blocks(spec.blocks, spec.letters) +
            (spec.strides.empty() ? ", dense" : ", byte strides ");
    list(spec.strides);
  }
  return text;
}

}  // namespace ckw::lower
