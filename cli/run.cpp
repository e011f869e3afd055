// The subcommands run and bench.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "ckw/offline/files.h"
#include "ckw/runtime/executable.h"
#include "ckw/runtime/random_tensor.h"
#include "model.h"
#include "progress.h"
#include "tensors.h"
#include "timings.h"

namespace ckw::cli {
namespace {

graph::Executable build(Model& model, const Options& options) {
  check_dims_are_known(model, options);
  const Device device = open_device(options, model);
  graph::Plan plan = take_plan(model, options, target_on(device, options), &device);
  // Sizes that break a requirement are refused before the long build.
  about(options.file, [&] { graph::Sizes(plan, open_dims(model, options)); });
  Progress progress;
  return {device, std::move(plan), [&](int done, int total) { progress.show_building(done, total); }};
}

/// A built model and its tensors. An input that has no file is random.
struct Job {
  Job(Model model, const Options& options)
      : executable(build(model, options)),
        dims(model.dims),
        sizes(executable.plan(), open_dims(model, options)) {
    const Device& device = executable.device();
    for (const graph::PlanPort& port : executable.plan().inputs) {
      const TensorDesc desc = sizes.desc(port.tensor);
      if (const auto file = model.inputs.extract(port.tensor.name)) {
        inputs.emplace_back(device.tensor(desc)).buffer.write(file.mapped().array.bytes);
      } else {
        inputs.push_back(random_tensor(device, desc, static_cast<unsigned>(inputs.size())));
      }
    }
    outputs = executable.new_outputs(inputs);
  }

  void run() const {
    executable.run(inputs, outputs);
    executable.device().finish();
  }

  graph::Executable executable;
  graph::DimValues dims;
  graph::Sizes sizes;
  std::vector<TensorView> inputs;
  std::vector<TensorView> outputs;
};

/// Calls `work` for so long, and at least so often.
void repeat(double seconds, int least, std::string_view label, const std::function<void()>& work) {
  constexpr double redraw_seconds = 0.1;
  Progress progress;
  double shown = 0;
  for (int done = 0; done < least || progress.seconds() < seconds; ++done) {
    work();
    if (progress.seconds() < shown + redraw_seconds) continue;
    shown = progress.seconds();
    progress.show(label, std::min(shown / seconds, (done + 1.0) / least));
  }
}

std::vector<StepTime> time_steps(const Job& job, double seconds) {
  const graph::Plan& plan = job.executable.plan();
  std::vector<std::vector<double>> samples(plan.steps.size());
  repeat(seconds, 3, "Timing each kernel", [&] {
    const std::vector<double> each = job.executable.profile(job.inputs, job.outputs);
    for (std::size_t i = 0; i < each.size(); ++i) samples[i].push_back(each[i]);
  });
  std::vector<StepTime> times;
  for (const graph::Step& step : plan.steps) {
    const double taken = median(samples[times.size()]);
    const auto rate = [&](const HostExpr& amount) {
      return taken > 0 ? static_cast<double>(job.sizes(amount)) / taken * 1e-9 : 0;
    };
    times.push_back(
        {plan.kernels[step.kernel].entry, step.nodes, taken * 1e3, rate(step.flops), rate(step.bytes)});
  }
  return times;
}

}  // namespace

void run(const Options& options) {
  Model model = load_model(options);
  for (const InputPort& port : model.ports) {
    if (model.inputs.contains(port.name)) continue;
    refuse("{0}: the input '{1}', {2}{3}, needs a file, as in --input {1}=FILE.npy.", options.file, port.name,
           to_string(port.dtype), to_string(port.shape));
  }
  const Job job(std::move(model), options);
  job.run();

  const std::filesystem::path folder = options.output;
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) refuse("{}: cannot make the folder: {}", options.output, error.message());
  for (std::size_t i = 0; i < job.outputs.size(); ++i) {
    const graph::PlanPort& port = job.executable.plan().outputs[i];
    const std::string path = (folder / file_name_for(port.tensor.name)).string();
    const NpyArray array = for_file(job.outputs[i], port.layout);
    offline::save_npy(path, array);
    fmt::print("{}: {}\n", path, to_string(array.desc));
  }
}

void bench(const Options& options) {
  if (!std::isfinite(options.seconds) || options.seconds <= 0) refuse("--seconds must be above 0.");
  const Progress clock;
  const Job job(load_model(options), options);
  job.run();
  Timings timings{.device = job.executable.device().info().name,
                  .target = job.executable.plan().target.name,
                  .dims = job.dims,
                  .scratch_bytes = job.sizes.scratch_bytes(),
                  .build_ms = clock.seconds() * 1e3};

  repeat(options.seconds / 5, 1, "Warming up", [&] { job.run(); });
  repeat(options.seconds, 5, "Timing", [&] {
    const double start = clock.seconds();
    job.run();
    timings.ms.push_back((clock.seconds() - start) * 1e3);
  });
  timings.steps = time_steps(job, options.seconds / 3);
  fmt::print("{}", options.json ? as_json(timings) : as_table(timings));
}

}  // namespace ckw::cli
