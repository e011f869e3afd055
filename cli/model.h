// What FILE holds, together with the inputs and the dims that the command line gives for it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ckw/graph.h"
#include "ckw/npy.h"
#include "ckw/runtime/device.h"
#include "commands.h"
#include "errors.h"

namespace ckw::cli {

struct InputFile {
  std::string path;
  /// In the type and the layout of its port.
  NpyArray array;
};
using InputFiles = std::map<std::string, InputFile>;

struct InputPort {
  std::string name;
  DType dtype = f32;
  graph::Dims shape{};
  std::string layout{};
};

struct Model {
  /// Of these two, a generated folder has the plan, and a file the graph.
  std::optional<graph::Graph> graph{};
  std::optional<graph::Plan> plan{};
  std::vector<InputPort> ports{};
  InputFiles inputs{};
  /// Those that are known, from `--dim` and the inputs.
  graph::DimValues dims{};
  /// Those that the graph was read from.
  std::vector<std::string> files{};
};

[[nodiscard]] Model load_model(const Options& options);
/// Checks `--dim` against the ports, reads the files of `--input`, and takes the other dims from those.
void bind_inputs(const Options& options, Model& model);
/// Binds the inputs, and sets the graph. An input that decides a shape becomes a constant.
void load_onnx(const Options& options, Model& model);

/// Refuses a model that has a dim with no value.
void check_dims_are_known(const Model& model, const Options& options);

[[nodiscard]] Target named_target(const std::string& name);
/// Without `--device`, one that speaks the language of the target, if that is given.
[[nodiscard]] Device open_device(const Options& options, const Model& model);
[[nodiscard]] Target target_on(const Device& device, const Options& options);

[[nodiscard]] graph::PlanOptions plan_options(const Model& model, const Options& options);
/// Those that a plan leaves for run time, once all are known.
[[nodiscard]] graph::DimValues open_dims(const Model& model, const Options& options);
/// With a device, the plan has its tuning results. The model gives up its graph.
[[nodiscard]] graph::Plan take_plan(Model& model, const Options& options, const Target& target,
                                    const Device* device);

}  // namespace ckw::cli
