// ckw_gpu_bench: checks and times ckw's kernels on a GPU, and prints one line of JSON for each.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "bench/gpu/cases.h"

namespace ckw::bench {
namespace {

struct Options {
  std::string device = "cuda:0";
  std::string target;
  std::string emulator;
  bool list = false;

  [[nodiscard]] CudaLibraries libraries() const { return {emulator, emulator}; }
};

void list_gpus(const Options& options) {
  for (const DeviceInfo& info : Device::list(options.libraries())) {
    if (info.gpu) fmt::print("{} sm={} {} ({})\n", info.id, info.target.sm, info.name, info.driver);
  }
}

bool run_cases(const Options& options) {
  const Device device = Device::open(options.device, options.libraries());
  const Target target = options.target.empty() ? device.target() : device.target(options.target);
  const bool tiny = !options.emulator.empty();
  bool passed = true;
  for (const GpuCase& item : gpu_cases(tiny)) {
    nlohmann::ordered_json result{
        {"device", device.info().name}, {"target", options.target.empty() ? "default" : options.target},
        {"operation", item.operation},  {"dims", item.dims},
        {"flops", item.flops},          {"bytes", item.bytes}};
    try {
      const double seconds = check_and_time(device, item.prepare(device, target), tiny);
      result["seconds"] = seconds;
    } catch (const std::exception& error) {
      result["error"] = error.what();
      passed = false;
    }
    fmt::print("{}\n", result.dump());
    // The next kernel may hang.
    std::fflush(stdout);
  }
  return passed;
}

}  // namespace
}  // namespace ckw::bench

int main(int argc, char** argv) {
  ckw::bench::Options options;
  CLI::App app("Checks and times ckw's kernels on a GPU");
  app.add_option("--device", options.device, "The device")->capture_default_str();
  app.add_option("--target", options.target, "A target in place of the device's own");
  app.add_option("--emulator", options.emulator, "Run tiny sizes on this libckw_emulator.so")
      ->check(CLI::ExistingFile);
  app.add_flag("--list", options.list, "Only list the GPUs");
  CLI11_PARSE(app, argc, argv);
  try {
    if (!options.list) return ckw::bench::run_cases(options) ? 0 : 1;
    ckw::bench::list_gpus(options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "ckw_gpu_bench: {}\n", error.what());
    return 1;
  }
}
