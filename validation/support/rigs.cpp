// The devices that the suite runs on.
#include <algorithm>

#include "support/harness.h"

namespace ckw::test {
namespace {

// The build sets these. The emulator's path is empty without the CUDA Toolkit.
constexpr const char* emulator = CKW_EMULATOR_PATH;
constexpr bool has_opencl = CKW_HAS_OPENCL;

constexpr const char* pocl = "Portable Computing Language";
constexpr const char* intel = "Intel(R) OpenCL";

std::vector<Rig> opencl_shapes(const std::string& prefix, Rig::Kind kind, const std::string& device) {
  const std::string missing = has_opencl ? "" : "ckw was built without OpenCL";
  return {
      {.name = prefix + "_cpu", .kind = kind, .device = device, .target = "opencl-cpu", .missing = missing},
      {.name = prefix + "_gpu", .kind = kind, .device = device, .target = "opencl-gpu", .missing = missing}};
}

Rig emulated(const std::string& architecture, const std::string& device) {
  return {.name = "emu_" + architecture,
          .kind = Rig::Kind::emulator,
          .device = device,
          .libraries = {emulator, emulator},
          .target = "cuda-" + architecture,
          .missing = std::string_view(emulator).empty() ? "the emulator needs the CUDA Toolkit" : ""};
}

void add_gpu(std::vector<Rig>& rigs, const DeviceInfo& info) {
  std::string name = "gpu_" + info.id;
  std::erase(name, ':');
  rigs.push_back({.name = name, .kind = Rig::Kind::gpu, .device = info.id});
  if (info.target.sm == 90) {
    rigs.push_back(
        {.name = name + "_sm90a", .kind = Rig::Kind::gpu, .device = info.id, .target = "cuda-sm90a"});
  }
}

std::vector<Rig> find_rigs() {
  const std::vector<DeviceInfo> devices = Device::list();
  const auto has_cpu_from = [&](std::string_view vendor) {
    return std::ranges::any_of(
        devices, [&](const DeviceInfo& info) { return !info.gpu && info.driver.starts_with(vendor); });
  };
  if (std::ranges::any_of(devices,
                          [](const DeviceInfo& info) { return info.driver.starts_with("Oclgrind"); })) {
    return opencl_shapes("oclgrind", Rig::Kind::oclgrind, "Oclgrind");
  }
  std::vector<Rig> rigs = has_cpu_from(intel) && !has_cpu_from(pocl)
                              ? opencl_shapes("intel", Rig::Kind::pocl, intel)
                              : opencl_shapes("pocl", Rig::Kind::pocl, pocl);
  rigs.insert(rigs.end(),
              {emulated("sm75", "cuda:0"), emulated("sm80", "cuda:1"), emulated("sm90a", "cuda:2")});
  for (const DeviceInfo& info : devices) {
    if (info.gpu) add_gpu(rigs, info);
  }
  return rigs;
}

}  // namespace

const std::vector<Rig>& all_rigs() {
  static const std::vector<Rig> rigs = find_rigs();
  return rigs;
}

void PrintTo(const Rig& rig, std::ostream* out) { *out << rig.name; }

std::string device_name(const testing::TestParamInfo<Rig>& info) { return info.param.name; }

}  // namespace ckw::test
