// ckw_gpu_bench: checks and times ckw's kernels on a GPU, or reads them without one. It prints one line of
// JSON for each form of each case.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "bench/gpu/forms.h"
#include "ckw/runtime/cubin.h"
#include "support/emulator_counts.h"

namespace ckw::bench {
namespace {

using Json = nlohmann::ordered_json;

struct Options {
  std::string device = "cuda:0";
  std::string target;
  std::string emulator;
  std::string cases;
  std::string folder;
  bool list = false;

  [[nodiscard]] CudaLibraries libraries() const { return {emulator, emulator}; }
};

std::string name_of(const GpuCase& item) {
  std::string name = item.operation + "-" + std::string(to_string(item.inputs[0].dtype));
  for (const std::int64_t dim : item.dims) name += fmt::format("-{}", dim);
  return name;
}

Json describe(const Kernel& kernel, const std::string& stem) {
  const Cubin cubin = compile_cubin(kernel);
  std::ofstream(stem + ".cu") << kernel.source;
  std::ofstream(stem + ".cubin", std::ios::binary).write(cubin.image.data(), std::ssize(cubin.image));
  Json accesses = Json::array();
  for (const Report::Access& access : kernel.report.accesses) {
    const DType dtype = std::ranges::find(kernel.parameters, access.tensor, &Parameter::name)->spec.dtype;
    accesses.push_back({{"tensor", access.tensor},
                        {"writes", access.writes},
                        {"bytes", access.vector_width * size_of(dtype)}});
  }
  return {{"cubin", stem + ".cubin"},
          {"log", cubin.log},
          {"threads", kernel.threads},
          {"groups", kernel.groups.as_constant().value_or(0)},
          {"shared_bytes", kernel.shared_bytes},
          {"dots", kernel.report.dots},
          {"accesses", accesses},
          {"slow_paths", kernel.report.slow_paths}};
}

class Bench {
 public:
  explicit Bench(const Options& options)
      : options_(options),
        device_(Device::open(options.device, options.libraries())),
        target_(options.target.empty() ? device_.target() : device_.target(options.target)),
        tiny_(!options.emulator.empty()) {
    // So the few blocks of a tiny case keep the size of a real one's.
    if (tiny_) target_.compute_units = 1;
  }

  bool run() {
    const std::vector<GpuCase> real = gpu_cases(false);
    const std::vector<GpuCase> runnable = gpu_cases(tiny_);
    std::set<std::string> timed;
    for (std::size_t i = 0; i < real.size(); ++i) {
      if (!is_wanted(real[i])) continue;
      if (!options_.folder.empty()) {
        read(real[i], runnable[i]);
      } else if (timed.insert(name_of(runnable[i])).second) {
        time(runnable[i], false);
      }
    }
    GpuCase launch = add_exp_case(1024);
    launch.operation = "launch";
    if (options_.folder.empty() && is_wanted(launch)) time(launch, true);
    if (lines_ == 0) throw std::runtime_error(fmt::format("no case's name contains '{}'", options_.cases));
    return passed_;
  }

 private:
  [[nodiscard]] bool is_wanted(const GpuCase& item) const {
    return name_of(item).find(options_.cases) != std::string::npos;
  }

  /// Prints what `measure` finds for each form, or why it failed.
  void report(const GpuCase& item, const std::function<Json(const Form&)>& measure) {
    for (const Form& form : forms) {
      Json result{{"device", device_.info().name},
                  {"target", options_.target.empty() ? "default" : options_.target},
                  {"name", name_of(item)},
                  {"form", form.name},
                  {"operation", item.operation},
                  {"dtype", to_string(item.inputs[0].dtype)},
                  {"dims", item.dims},
                  {"flops", item.flops},
                  {"bytes", bytes_of(item)}};
      try {
        result.update(measure(form));
      } catch (const std::exception& error) {
        result["error"] = error.what();
        passed_ = false;
      }
      fmt::print("{}\n", result.dump());
      ++lines_;
      // The next kernel may hang.
      std::fflush(stdout);
    }
  }

  [[nodiscard]] double host_seconds(const std::function<void()>& work) const {
    device_.finish();
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  /// The median seconds of a run: between device events, or with `on_host`, that it takes to queue one.
  void time(const GpuCase& item, bool on_host) {
    const Trial trial(device_, item);
    report(item, [&](const Form& form) {
      const std::function<void()> run = trial.checked(form, target_);
      const int launches = tiny_ ? 1 : 20;
      const auto batch = [&] {
        for (int i = 0; i < launches; ++i) run();
      };
      std::vector<double> seconds(tiny_ ? 1 : 15);
      for (double& sample : seconds)
        sample = (on_host ? host_seconds(batch) : device_.time(batch)) / launches;
      std::ranges::sort(seconds);
      return Json{{"seconds", seconds[seconds.size() / 2]}};
    });
  }

  /// Compiles the real case, and counts what the last kernel of the tiny one does in the emulator.
  void read(const GpuCase& real, const GpuCase& tiny) {
    const Trial trial(device_, tiny);
    const test::EmulatorCounts counts(options_.emulator);
    report(real, [&](const Form& form) {
      Json kernels = Json::array();
      for (const Kernel& kernel : kernels_of(real, form, Target::named(options_.target))) {
        kernels.push_back(describe(kernel, fmt::format("{}/{}-{}-{}-{}", options_.folder, options_.target,
                                                       name_of(real), form.name, kernels.size())));
      }
      static_cast<void>(trial.checked(form, target_));
      return Json{{"kernels", kernels},
                  {"bank_conflicts", counts.bank_conflicts()},
                  {"load_sector_use", counts.sector_use({ckw_emulator_load, ckw_emulator_cp_async})},
                  {"store_sector_use", counts.sector_use({ckw_emulator_store})}};
    });
  }

  const Options& options_;
  Device device_;
  Target target_;
  bool tiny_;
  bool passed_ = true;
  int lines_ = 0;
};

void list_gpus(const Options& options) {
  for (const DeviceInfo& info : Device::list(options.libraries())) {
    if (info.gpu) fmt::print("{} sm={} {} ({})\n", info.id, info.target.sm, info.name, info.driver);
  }
}

}  // namespace
}  // namespace ckw::bench

int main(int argc, char** argv) {
  ckw::bench::Options options;
  CLI::App app("Checks and times ckw's kernels on a GPU");
  app.add_option("--device", options.device, "The device")->capture_default_str();
  auto* const target = app.add_option("--target", options.target, "A target in place of the device's own");
  auto* const emulator =
      app.add_option("--emulator", options.emulator, "Run tiny sizes on this libckw_emulator.so")
          ->check(CLI::ExistingFile);
  app.add_option("--cases", options.cases, "Only those whose name contains this, as in softmax-bf16");
  app.add_option("--read", options.folder, "Time nothing: put sources and cubins here, and describe them")
      ->check(CLI::ExistingDirectory)
      ->needs(target, emulator);
  app.add_flag("--list", options.list, "Only list the GPUs");
  CLI11_PARSE(app, argc, argv);
  try {
    if (!options.list) return ckw::bench::Bench(options).run() ? 0 : 1;
    ckw::bench::list_gpus(options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "ckw_gpu_bench: {}\n", error.what());
    return 1;
  }
}
