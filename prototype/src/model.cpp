#include "ckw/onnx/model.h"

#include <algorithm>

#include "fault.h"
#include "operators/table.h"
#include "translation.h"

namespace ckw::onnx {
namespace {

/// Turns what `work` throws into errors that name the file and the caller.
template <typename Work>
auto reporting(const std::string& path, Where where, const Work& work) try {
  return work();
} catch (const Invalid& fault) {
  throw Error(ErrorKind::usage, fmt::format("{}: {}", path, fault.what()), where);
} catch (const Missing& missing) {
  throw Unsupported(fmt::format("{} needs what is not supported:\n  {}", path, missing.what()), where);
}

void refuse_obstacles(const Translation& translation) {
  std::string list;
  for (const std::string& obstacle : translation.obstacles) list += (list.empty() ? "" : "\n  ") + obstacle;
  if (!list.empty()) unsupported("{}", list);
}

}  // namespace

Model Model::load(const std::string& path, Where where) {
  return reporting(path, where, [&] { return Model(std::make_shared<file::Model>(file::read_model(path))); });
}

std::vector<Input> Model::inputs(Where where) const {
  return reporting(contents_->path, where, [&] {
    const std::set<std::string> needed = needed_values(contents_->graph);
    std::vector<Input> inputs;
    for (const file::Declaration& input : contents_->graph.inputs) {
      if (!input.missing.empty()) refuse_obstacles(translate(contents_->graph, {}));
      inputs.push_back({input.name, *input.dtype, *input.shape, needed.contains(input.name)});
    }
    return inputs;
  });
}

std::vector<std::string> Model::outputs() const {
  std::vector<std::string> names;
  for (const file::Declaration& output : contents_->graph.outputs) names.push_back(output.name);
  return names;
}

std::vector<NodeSupport> Model::support(const ImportOptions& options, Where where) const {
  return reporting(contents_->path, where, [&] { return translate(contents_->graph, options).nodes; });
}

graph::Graph Model::to_graph(const ImportOptions& options, Where where) const {
  return reporting(contents_->path, where, [&] {
    const Translation translation = translate(contents_->graph, options);
    refuse_obstacles(translation);
    return translation.graph;
  });
}

NpyArray read_tensor(const std::string& path, Where where) {
  return reporting(path, where, [&] {
    const file::Tensor tensor = file::read_tensor(path);
    if (!tensor.missing.empty()) unsupported("{}", tensor.missing);
    return NpyArray{TensorDesc(tensor.dtype, tensor.dims, where),
                    {tensor.bytes.data.begin(), tensor.bytes.data.end()}};
  });
}

std::vector<std::string_view> operators() {
  std::vector<std::string_view> names = {branch_operator};
  for (const auto& [name, entry] : operator_table()) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

}  // namespace ckw::onnx
