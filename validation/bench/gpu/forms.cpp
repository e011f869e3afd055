#include "bench/gpu/forms.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "ckw/runtime/executable.h"

namespace ckw::bench {
namespace {

TensorSpec spec_of(const CaseTensor& tensor) {
  return {tensor.dtype, {tensor.dims.begin(), tensor.dims.end()}};
}

Kernel written(const GpuCase& item, const Target& target) {
  KernelWriter w(item.operation, target);
  std::vector<Tensor> tensors;
  tensors.reserve(item.inputs.size() + 1);
  for (const CaseTensor& input : item.inputs)
    tensors.push_back(w.input(fmt::format("x{}", tensors.size()), spec_of(input)));
  tensors.push_back(w.output("y", spec_of(item.output)));
  item.write(w, tensors);
  return w.finish();
}

graph::Plan planned(const GpuCase& item, const Form& form, const Target& target) {
  const graph::Graph g;
  graph::Values inputs;
  for (const CaseTensor& input : item.inputs) {
    graph::Dims shape(input.dims.begin(), input.dims.end());
    if (form.open && input.open_axis >= 0) shape[input.open_axis] = "n";
    inputs.push_back(g.input(fmt::format("x{}", inputs.size()), input.dtype, shape));
  }
  g.output("y", item.build(inputs));
  return graph::plan(g, target);
}

std::int64_t elements_of(const CaseTensor& tensor) {
  return TensorDesc(tensor.dtype, tensor.dims).elements();
}

/// Floats are exact in bf16, so that the reference sees what the device does.
std::vector<float> random_values(const CaseTensor& tensor, unsigned seed) {
  std::vector<float> values = random_floats(elements_of(tensor), seed);
  for (float& value : values) {
    value = is_float(tensor.dtype)
                ? std::bit_cast<float>(std::bit_cast<std::uint32_t>(value * tensor.scale) & 0xffff0000U)
                : std::round(std::abs(value) * (tensor.scale - 1));
  }
  return values;
}

}  // namespace

std::vector<Kernel> kernels_of(const GpuCase& item, const Form& form, const Target& target) {
  if (!form.is_graph) return {written(item, target)};
  const graph::Plan plan = planned(item, form, target);
  std::vector<Kernel> kernels;
  kernels.reserve(plan.steps.size());
  for (const graph::Step& step : plan.steps) kernels.push_back(plan.kernels[step.kernel]);
  return kernels;
}

std::int64_t bytes_of(const GpuCase& item) {
  std::int64_t bytes = elements_of(item.output) * size_of(item.output.dtype);
  for (const CaseTensor& input : item.inputs) bytes += elements_of(input) * size_of(input.dtype);
  return bytes;
}

Trial::Trial(const Device& device, const GpuCase& item) : device_(device), item_(item) {
  for (const CaseTensor& input : item.inputs) {
    values_.push_back(random_values(input, static_cast<unsigned>(values_.size()) + 1));
    inputs_.push_back(device.tensor(input.dtype, input.dims, values_.back()));
  }
  expected_ = item.reference(values_);
}

std::function<void()> Trial::checked(const Form& form, const Target& target) const {
  const std::vector outputs{blank(device_, item_.output.dims, item_.output.dtype)};
  std::function<void()> run;
  if (form.is_graph) {
    run = [executable = graph::Executable(device_, planned(item_, form, target)), inputs = inputs_, outputs] {
      executable.run(inputs, outputs);
    };
  } else {
    // The arguments refer to the tensors.
    const auto tensors = std::make_shared<std::vector<TensorView>>(inputs_);
    tensors->push_back(outputs[0]);
    run = [program = device_.build(written(item_, target)), tensors,
           arguments = std::vector<LaunchArgument>(tensors->begin(), tensors->end())] {
      program.launch(arguments);
    };
  }
  run();
  check_close(outputs[0].download<float>(), expected_, item_.tolerance);
  return run;
}

}  // namespace ckw::bench
