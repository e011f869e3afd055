// Runs the ONNX tests in the folders that are named, on the default device, and counts the outcomes.
#include <fmt/core.h>

#include <cstdio>
#include <exception>
#include <span>

#include "case.h"

int main(int argc, char** argv) {
  if (argc < 2) {
    fmt::print(stderr, "usage: ckw_onnx_cases FOLDER...\n");
    return 2;
  }
  const ckw::Device device = ckw::Device::open();
  int passed = 0;
  int unsupported = 0;
  int failed = 0;
  for (const char* folder : std::span(argv, argc).subspan(1)) {
    try {
      const auto difference = ckw::test::OnnxCase(folder).difference(device, device.target());
      if (difference) fmt::print("FAILED {} {}\n", folder, *difference);
      ++(difference ? failed : passed);
    } catch (const ckw::onnx::Unsupported& error) {
      fmt::print("{}\n", error.what());
      ++unsupported;
    } catch (const std::exception& error) {
      fmt::print("FAILED {} {}\n", folder, error.what());
      ++failed;
    }
    static_cast<void>(std::fflush(stdout));
  }
  fmt::print("{} passed, {} unsupported, {} failed\n", passed, unsupported, failed);
  return failed == 0 ? 0 : 1;
}
