// ONNX models as FILE.
#include "ckw/onnx/model.h"
#include "model.h"

namespace ckw::cli {

void load_onnx(const Options& options, Model& model) {
  const onnx::Model file = onnx::Model::load(options.file);
  const std::vector<onnx::Input> inputs = file.inputs();
  for (const onnx::Input& input : inputs) model.ports.push_back({input.name, input.dtype, input.shape});
  bind_inputs(options, model);

  onnx::ImportOptions importing{.dims = plan_options(model, options).dims};
  for (const onnx::Input& input : inputs) {
    const auto given = model.inputs.find(input.name);
    if (input.needs_value && given != model.inputs.end())
      importing.values.emplace(input.name, given->second.array);
  }
  model.graph = file.to_graph(importing);
}

}  // namespace ckw::cli
