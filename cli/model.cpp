#include "model.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "ckw/offline.h"
#include "ckw/runtime/tuner.h"
#include "tensors.h"

namespace ckw::cli {
namespace {

namespace fs = std::filesystem;

template <typename Names>
std::string hint(std::string_view name, const Names& names, std::string_view plural) {
  if (names.empty()) return fmt::format(" There are no {}.", plural);
  const std::string nearest = graph::suggestion(name, {names.begin(), names.end()});
  return nearest.empty() ? fmt::format(" The {} are {}.", plural, fmt::join(names, ", ")) : nearest;
}

graph::DimValues read_dims(const Options& options) {
  graph::DimValues dims;
  for (const std::string& text : options.dims) {
    const std::size_t mark = text.rfind('=');
    const char* const end = text.data() + text.size();
    std::int64_t value = -1;
    if (mark == std::string::npos || std::from_chars(text.data() + mark + 1, end, value).ptr != end ||
        value < 0)
      refuse("--dim {}: expected a name and a size, as in --dim batch=8.", text);
    if (!dims.emplace(text.substr(0, mark), value).second) refuse("--dim {}: that dim is given twice.", text);
  }
  return dims;
}

std::set<std::string> dim_names(const Model& model) {
  std::set<std::string> names;
  for (const InputPort& port : model.ports) {
    for (const graph::Dim& dim : port.shape) {
      if (!dim.as_constant()) names.insert(dim.form().name);
    }
  }
  return names;
}

/// Importing an ONNX model may have fixed some of the known dims already.
graph::DimValues dims_of_ports(const Model& model) {
  const std::set<std::string> names = dim_names(model);
  graph::DimValues dims = model.dims;
  std::erase_if(dims, [&](const auto& dim) { return !names.contains(dim.first); });
  return dims;
}

std::vector<InputPort> ports_of(const graph::Graph& graph) {
  std::vector<InputPort> ports;
  for (const graph::Port& port : graph.inputs())
    ports.push_back({port.name, port.value.dtype(), port.value.shape(), port.layout});
  return ports;
}

std::vector<InputPort> ports_of(const graph::Plan& plan) {
  std::vector<InputPort> ports;
  for (const graph::PlanPort& port : plan.inputs) {
    graph::Dims shape;
    for (const HostExpr& dim : port.tensor.dims)
      shape.push_back(dim.as_constant() ? graph::Dim(*dim.as_constant())
                                        : plan.dims.at(dim.steps[0].parameter));
    ports.push_back({port.tensor.name, port.tensor.dtype, shape, port.layout});
  }
  return ports;
}

void load_folder(const Options& options, const fs::path& folder, Model& model) {
  if (!options.target.empty() || options.fixed || options.no_fuse || options.tf32) {
    refuse(
        "{} is a generated folder, whose kernels are already written. To change them, pass the graph file.",
        options.file);
  }
  model.plan = offline::load_plan(folder.string());
}

InputFiles read_inputs(const Options& options, const std::vector<std::string>& names) {
  InputFiles files;
  for (const std::string& text : options.inputs) {
    // Both a name and a path may hold a '=', so the longest known name counts.
    std::size_t mark = text.rfind('=');
    while (mark != std::string::npos && mark > 0 && std::ranges::count(names, text.substr(0, mark)) == 0)
      mark = text.rfind('=', mark - 1);
    const bool named = mark != std::string::npos && mark > 0;
    if (!named && text.find('=') != std::string::npos) {
      const std::string name = text.substr(0, text.find('='));
      refuse("{} has no input '{}'.{}", options.file, name, hint(name, names, "inputs"));
    }
    if (!named && names.size() != 1)
      refuse("--input {}: expected a name and a file, as in --input x=x.npy.", text);
    const std::string name = named ? text.substr(0, mark) : names[0];
    const std::string path = named ? text.substr(mark + 1) : text;
    if (files.contains(name)) refuse("--input {}: that input is given twice.", text);
    files.emplace(name, InputFile{path, read_npy(path)});
  }
  return files;
}

}  // namespace

Model load_model(const Options& options) {
  const fs::path path = options.file;
  Model model{.dims = read_dims(options), .files = {options.file}};
  const bool is_onnx = path.extension() == ".onnx" || path.extension() == ".ONNX";
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    load_folder(options, path, model);
  } else if (path.filename() == "manifest.json") {
    load_folder(options, path.has_parent_path() ? path.parent_path() : ".", model);
  } else if (is_onnx) {
    load_onnx(options, model);
    model.ports = ports_of(*model.graph);
    return model;
  } else {
    model.graph =
        offline::read_graph(options.file, [&](const std::string& file) { model.files.push_back(file); });
  }
  model.ports = model.graph ? ports_of(*model.graph) : ports_of(*model.plan);
  bind_inputs(options, model);
  return model;
}

void bind_inputs(const Options& options, Model& model) {
  const std::set<std::string> dims = dim_names(model);
  for (const auto& [name, value] : model.dims) {
    if (!dims.contains(name))
      refuse("{} has no run-time dim '{}'.{}", options.file, name, hint(name, dims, "run-time dims"));
  }
  std::vector<std::string> names(model.ports.size());
  std::ranges::transform(model.ports, names.begin(), &InputPort::name);
  model.inputs = read_inputs(options, names);
  for (const InputPort& port : model.ports) {
    const auto file = model.inputs.find(port.name);
    if (file == model.inputs.end()) continue;
    NpyArray& array = file->second.array;
    array = about(file->second.path, [&] { return for_port(std::move(array), port, model.dims); });
  }
}

void check_dims_are_known(const Model& model, const Options& options) {
  for (const std::string& name : dim_names(model)) {
    if (!model.dims.contains(name))
      refuse("{0}: the run-time dim '{1}' needs a size, as in --dim {1}=8.", options.file, name);
  }
}

Target named_target(const std::string& name) {
  const std::vector<std::string> names = Target::names();
  if (std::ranges::count(names, name) == 0)
    refuse("there is no target '{}'.{}", name, hint(name, names, "targets"));
  return Target::named(name);
}

Device open_device(const Options& options, const Model& model) {
  if (!options.device.empty() || (!model.plan && options.target.empty())) return Device::open(options.device);
  const Target target = model.plan ? model.plan->target : named_target(options.target);
  return Device::open(target.language == Language::cuda ? "cuda:" : "opencl:");
}

Target target_on(const Device& device, const Options& options) {
  return options.target.empty() ? device.target() : device.target(named_target(options.target).name);
}

graph::PlanOptions plan_options(const Model& model, const Options& options) {
  return {.dims = options.fixed ? dims_of_ports(model) : graph::DimValues(),
          .fuse = !options.no_fuse,
          .dot = {.allow_tf32 = options.tf32}};
}

graph::DimValues open_dims(const Model& model, const Options& options) {
  return options.fixed ? graph::DimValues() : dims_of_ports(model);
}

graph::Plan take_plan(Model& model, const Options& options, const Target& target, const Device* device) {
  if (model.plan) return *std::exchange(model.plan, std::nullopt);
  graph::PlanOptions planning = plan_options(model, options);
  if (device != nullptr)
    planning.tuned = [&](const std::string& key) { return tuned_config(*device, target, key); };
  const graph::Graph graph = *std::exchange(model.graph, std::nullopt);
  return about(options.file, [&] { return graph::plan(graph, target, planning); });
}

}  // namespace ckw::cli
