// The subcommands that run no kernel: devices, generate, explain and schema.
#include <fmt/ranges.h>

#include <filesystem>

#include "ckw/offline.h"
#include "model.h"

namespace ckw::cli {
namespace {

namespace fs = std::filesystem;

/// Here a dim or an input is given only to fix sizes.
Options fixing_dims(Options options) {
  options.fixed = !options.dims.empty() || !options.inputs.empty();
  return options;
}

graph::Plan plan_for(Model& model, const Options& options, bool on_device) {
  if (!on_device) return take_plan(model, options, named_target(options.target), nullptr);
  const Device device = open_device(options, model);
  return take_plan(model, options, target_on(device, options), &device);
}

std::string for_make(const fs::path& path) {
  std::string text;
  for (const char c : fs::absolute(path).string()) {
    if (c == ' ' || c == '#') text += '\\';
    text.append(c == '$' ? 2 : 1, c);
  }
  return text;
}

}  // namespace

void devices(const Options&) {
  const std::vector<DeviceInfo> all = Device::list();
  if (all.empty()) fmt::print("No device was found. Install your GPU's driver, or PoCL to run on the CPU.\n");
  for (const DeviceInfo& info : all) {
    fmt::print(
        "{}  {}\n    {}\n    target {}, {} compute units, {} threads and {} KiB of shared memory a group\n",
        info.id, info.name, info.driver, info.target.name, info.target.compute_units, info.target.max_threads,
        info.target.max_shared_bytes / 1024);
  }
  fmt::print("Targets: {}\n", fmt::join(Target::names(), ", "));
}

void generate(const Options& options) {
  Options fixing = fixing_dims(options);
  Model model = load_model(fixing);
  if (model.plan) refuse("{} is a generated folder. Pass the graph file.", fixing.file);
  if (fixing.target.empty() && fixing.device.empty()) fixing.target = "opencl-gpu";
  const graph::Plan plan = plan_for(model, fixing, !fixing.device.empty());

  const std::string stem = fs::path(fixing.file).stem().string();
  const fs::path folder = fixing.output.empty() ? stem : fixing.output;
  const std::vector<std::string> files =
      offline::generate(folder.string(), plan, {.name = fixing.name.empty() ? stem : fixing.name});
  if (!fixing.depfile.empty()) {
    std::string rule = for_make((folder / files[1]).replace_extension(".c")) + ":";
    for (const std::string& file : model.files) rule += " " + for_make(file);
    offline::save_text(fixing.depfile, rule + "\n");
  }
  if (fixing.quiet) return;
  fmt::print("Wrote {} for {}. Kernels: {}. Launches a run: {}. Start with {}.\n", folder.string(),
             plan.target.name, plan.kernels.size(), plan.steps.size(), (folder / files[1]).string());
}

void explain(const Options& options) {
  const Options fixing = fixing_dims(options);
  Model model = load_model(fixing);
  const graph::Plan plan = model.plan
                               ? std::move(*model.plan)
                               : plan_for(model, fixing, fixing.target.empty() || !fixing.device.empty());
  fmt::print("{}", fixing.dot ? graph::to_graphviz(plan) : graph::explain(plan, true));
}

void schema(const Options&) { fmt::print("{}", offline::graph_schema()); }

}  // namespace ckw::cli
