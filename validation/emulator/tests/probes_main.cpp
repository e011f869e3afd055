// ckw_probes: runs the probes on a GPU, and writes their results as fixtures for the emulator's tests.

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "probes.h"

namespace {

// The results are written even when they are not the expected ones: the hardware is right.
bool run(const probes::Probe& probe, const probes::Gpu& gpu, const std::filesystem::path& folder) {
  const probes::Bytes result = gpu.run(probe.job);
  const std::filesystem::path path = folder / (probe.name + ".bin");
  std::ofstream file(path, std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(result.data()), std::ssize(result)).flush()) {
    throw std::runtime_error("cannot write " + path.string());
  }
  return result == probe.expected;
}

int run_all(const std::filesystem::path& folder, void* driver, void* nvrtc, CUdevice device) {
  const int capability = probes::Gpu(driver, nvrtc, device).capability();
  std::filesystem::create_directories(folder);
  int failures = 0;
  for (const probes::Probe& probe : probes::all_probes()) {
    std::string verdict = "skipped: not for this GPU";
    try {
      // Hopper's instructions are gone from later GPUs. A context for each probe lets one fault spare the
      // rest.
      if (probe.job.capability == 90 ? capability == 90 : capability >= probe.job.capability) {
        verdict =
            run(probe, probes::Gpu(driver, nvrtc, device), folder) ? "ok" : "FAILED: not the expected result";
      }
    } catch (const std::exception& error) {
      verdict = fmt::format("FAILED: {}", error.what());
    }
    failures += verdict.starts_with("FAILED") ? 1 : 0;
    fmt::print("{}: {}\n", probe.name, verdict);
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 5) {
    fmt::print(stderr, "usage: ckw_probes FOLDER [DRIVER_LIBRARY NVRTC_LIBRARY DEVICE_NUMBER]\n");
    return 2;
  }
  try {
    const bool chosen = argc == 5;
    void* driver = probes::load_library(chosen ? argv[2] : "libcuda.so.1");
    void* nvrtc = probes::load_library(chosen ? argv[3] : probes::real_nvrtc_name());
    return run_all(argv[1], driver, nvrtc, chosen ? std::stoi(argv[4]) : 0);
  } catch (const std::exception& error) {
    fmt::print(stderr, "ckw_probes: {}\n", error.what());
    return 1;
  }
}
