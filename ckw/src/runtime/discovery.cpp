// Listing the devices of both back ends, and picking one by name.
#include <algorithm>
#include <iterator>

#include "ckw/runtime/device.h"
#include "core/ascii.h"
#include "core/fail.h"
#include "runtime/backend.h"

namespace ckw {
namespace {

using backend::Candidate;

struct Survey {
  std::vector<Candidate> devices;
  /// A line for each back end that has no device.
  std::string problems;

  void add(const std::function<std::vector<Candidate>()>& find) {
    try {
      std::ranges::move(find(), std::back_inserter(devices));
    } catch (const Error& error) {
      problems += fmt::format("\n  {}", message_of(error));
    }
  }
};

/// Starting a driver is slow, so one that `name` rules out is left alone.
Survey survey(std::string_view name, const CudaLibraries& libraries, Where where) {
  Survey found;
  if (!name.starts_with("opencl:")) found.add([&] { return backend::find_cuda_devices(libraries, where); });
  if (!name.starts_with("cuda:")) found.add([&] { return backend::find_opencl_devices(where); });
  return found;
}

bool contains(std::string_view text, std::string_view part) {
  return part.empty() || !std::ranges::search(text, part, {}, ascii::to_lower, ascii::to_lower).empty();
}

bool is_pocl(const DeviceInfo& info) { return contains(info.driver, "Portable Computing Language"); }

/// How well a device answers to a name; 0 if not at all.
int score(const DeviceInfo& info, std::string_view name) {
  if (info.id == name) return 4;
  const bool named = contains(info.id, name) || contains(info.name, name) || contains(info.driver, name);
  if (!named) return 0;
  if (info.gpu) return 3;
  return is_pocl(info) ? 2 : 1;
}

}  // namespace

std::vector<DeviceInfo> Device::list(const CudaLibraries& libraries) {
  std::vector<DeviceInfo> infos;
  for (Candidate& device : survey("", libraries, Where::current()).devices)
    infos.push_back(std::move(device.info));
  return infos;
}

Device Device::open(std::string_view name, const CudaLibraries& libraries, Where where) {
  const Survey found = survey(name, libraries, where);
  if (found.devices.empty()) fail(ErrorKind::device, where, "no device was found:{}", found.problems);

  const auto score_of = [&](const Candidate& device) { return score(device.info, name); };
  const Candidate& best = *std::ranges::max_element(found.devices, {}, score_of);
  if (score_of(best) > 0) return Device(best.open(where));

  std::string choices;
  for (const Candidate& device : found.devices) {
    choices += fmt::format("\n  {}: {} ({})", device.info.id, device.info.name, device.info.driver);
  }
  fail(ErrorKind::device, where, "no device matches \"{}\"; there are:{}{}", name, choices, found.problems);
}

}  // namespace ckw
