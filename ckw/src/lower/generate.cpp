// Runs the passes, checks the result against the target's limits, and fills in the Kernel.
#include <algorithm>
#include <tuple>

#include "core/fail.h"
#include "core/images.h"
#include "core/launch.h"
#include "ir/kernel_ir.h"
#include "lower/access_patterns.h"
#include "lower/contract.h"
#include "lower/gpu/gpu.h"
#include "lower/gpu/gpu_plan.h"
#include "lower/lower.h"
#include "lower/lowering.h"
#include "lower/order.h"
#include "lower/prefetch.h"
#include "lower/streaming.h"
#include "print/printer.h"

namespace ckw::lower {
namespace {

/// CPU runtimes keep all of a group's private memory on one thread's stack.
constexpr std::int64_t max_group_private_bytes = std::int64_t{2} << 20;
constexpr std::int64_t max_cuda_private_bytes = std::int64_t{256} << 10;

std::vector<bool> ordered_tensors(const tir::Program& program, const Plan& plan) {
  std::vector<bool> seen(program.declarations.size());
  std::vector<bool> ordered(seen.size());
  program.walk([&](Id id) {
    const tir::Op& op = program[id];
    const auto* access = std::get_if<tir::Access>(&op.attribute);
    if (access == nullptr || program.tensor_of(op).parameter.kind == Parameter::Kind::input) return;
    const bool order_matters = op.kind != Kind::load && !writes_in_any_order(program, plan, id);
    // Other declarations may name the same sample.
    if (std::ranges::any_of(program.declarations,
                            [&](const tir::Declaration& other) {
                              return other.indirect && other.batch == program.tensor_of(op).batch;
                            }) ||
        seen[access->tensor] || (order_matters && !visits_once(program, id, false)))
      ordered[access->tensor] = true;
    seen[access->tensor] = true;
  });
  return ordered;
}

bool any_global(const tir::Program& program, const std::vector<bool>& tensors) {
  for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    if (tensors[tensor] && !program.declarations[tensor].shared()) return true;
  }
  return false;
}

void check_fit(const tir::Program& program, const kir::Module& module, const Kernel& kernel) {
  const Target& target = program.target;
  check_limits(kernel, !kernel.source_for(true).empty(), target, program.where);
  const std::int64_t most =
      target.language == Language::cuda ? max_cuda_private_bytes : max_group_private_bytes / kernel.threads;
  if (module.private_bytes > most) {
    fail(ErrorKind::does_not_fit, program.where,
         "{} needs {} bytes of tiles in each thread, past the limit on private memory, {}", kernel.entry,
         module.private_bytes, most);
  }
  if (module.uses_f64 && !target.has_f64)
    fail(program.where, "{} uses f64, which this {} device lacks", kernel.entry, target.name);
}

/// Fills in all of the kernel but its text.
kir::Module build_module(const tir::Program& program, const Plan& plan, Kernel& kernel) {
  kernel = {.target = program.target, .threads = plan.threads + plan.producers};
  kernel.report.slow_paths = plan.slow_paths;
  // With contraction on, a product that is computed twice could be rounded in one place and not in the other.
  kernel.build_options = {program.target.language == Language::cuda ? "--fmad=false" : "-cl-std=CL1.2"};
  // PoCL 7.1 declares its image functions only under this macro, which it leaves out for OpenCL C 1.2.
  const auto holds_image = [&](const tir::Declaration& d) {
    return is_image(d.parameter.spec, program.target);
  };
  if (std::ranges::any_of(program.declarations, holds_image))
    kernel.build_options.emplace_back("-D__opencl_c_images=1");
  declare_contract(program, plan, kernel);

  Lowering l(program, plan, kernel);
  if (plan.producers > 0) {
    lower_roles(l);
  } else {
    for_each_block(l, measure_grid(l, false), [&] { lower_block(l, 0); });
    l.shared.finish();
  }
  for (int tensor = 0; tensor < std::ssize(program.declarations); ++tensor) {
    const tir::Declaration& declaration = program.declarations[tensor];
    const kir::Buffer buffer = l.arguments.buffer(tensor);
    if (buffer && !declaration.shared() && l.b.relied_on_alignment(buffer))
      assume_aligned(declaration, kernel);
  }
  kir::Module module = l.b.finish();

  kernel.entry = module.entry;
  kernel.specialisation = l.arguments.knowledge().settled_bits();
  kernel.shared_bytes = module.shared_bytes;
  kernel.report.barriers = l.shared.barriers();
  kernel.report.private_bytes = module.private_bytes;
  for (const auto& parameter : module.parameters) {
    Argument& argument = kernel.arguments.emplace_back(l.arguments[parameter.tag]);
    argument.name = parameter.name;
  }
  return module;
}

}  // namespace

Lowering::Lowering(const tir::Program& source, const Plan& decisions, Kernel& result)
    : program(source),
      plan(decisions),
      kernel(result),
      b(source.name, source.target, decisions.threads),
      arguments(source, result.parameters, b),
      ordered(ordered_tensors(source, decisions)),
      shared(b, decisions.threads, any_global(source, ordered)),
      slots(source.ops.size()) {}

Kernel generate(tir::Program& program) {
  order_ops(program);
  Plan plan = make_plan(program);
  if (plan.rolled) {
    plan_streams(program, plan);
    plan_prefetches(program, plan);
  }

  Kernel kernel;
  kir::Module module = build_module(program, plan, kernel);
  // Only now is it known how much shared memory the rest of the kernel takes.
  while (module.shared_bytes > program.target.max_shared_bytes && shorten_rings(plan))
    module = build_module(program, plan, kernel);

  const IndexWidths widths = settle_index_widths(program, kernel);
  const std::string comment = heading(kernel);
  kernel.index_type = widths.narrow ? i32 : i64;
  if (widths.narrow && widths.wide) {
    std::tie(kernel.source, kernel.wide_source) = print_both(module, comment);
  } else {
    kernel.source = print(module, comment, kernel.index_type);
  }
  check_fit(program, module, kernel);
  return kernel;
}

}  // namespace ckw::lower
