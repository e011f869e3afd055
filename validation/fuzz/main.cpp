// ckw_fuzz FIRST_SEED PROGRAMS [DEVICE...]: compares random programs with the interpreter, on the suite's
// devices or on those that are named. It saves a shrunk form of each failure, and goes on.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "fuzz/trial.h"
#include "support/harness.h"

namespace ckw::fuzz {
namespace {

struct NamedBench {
  std::string name;
  Bench bench;
};

struct Tally {
  int kernels = 0;
  int programs = 0;
  int in_a_row = 0;
  int failed = 0;
  int too_large = 0;
  std::int64_t written_elements = 0;
  std::int64_t known_elements = 0;
};

std::vector<NamedBench> open_benches(const std::vector<std::string>& names) {
  std::vector<NamedBench> benches;
  for (const test::Rig& rig : test::all_rigs()) {
    const auto named = [&](const std::string& name) { return rig.name.starts_with(name); };
    if (!rig.missing.empty() || (!names.empty() && std::ranges::none_of(names, named))) continue;
    const Device device = Device::open(rig.device, rig.libraries);
    benches.push_back({.name = rig.name,
                       .bench = {.device = device,
                                 .target = rig.target.empty() ? device.target() : device.target(rig.target),
                                 .checks_bounds = rig.kind == test::Rig::Kind::emulator}});
  }
  if (benches.empty()) throw std::invalid_argument("no device has such a name");
  return benches;
}

/// The emulated architectures differ in little but `dot`, so they take turns.
std::vector<NamedBench> benches_for(std::uint64_t seed, std::vector<NamedBench> benches) {
  const auto emulated = std::ranges::stable_partition(
      benches, [](const NamedBench& named) { return !named.name.starts_with("emu_"); });
  if (emulated.empty()) return benches;
  std::swap(emulated.front(), emulated[Random(seed).below(emulated.size())]);
  benches.erase(emulated.begin() + 1, benches.end());
  return benches;
}

void save_failure(const Recipe& recipe, const NamedBench& named) {
  const std::filesystem::path folder = std::filesystem::path(CKW_TEST_OUTPUT) / "failed";
  const std::filesystem::path path = folder / fmt::format("seed_{}_{}.txt", recipe.seed, named.name);
  std::filesystem::create_directories(folder);
  const std::string text = describe(shrink(recipe, named.bench), named.bench);
  std::ofstream(path) << text;
  fmt::print("  shrunk: {}\n", path.string());
}

void try_seed(std::uint64_t seed, const std::vector<NamedBench>& benches, Tally& tally) {
  const Recipe recipe{.seed = seed};
  // A driver may crash, so each line is written before its work.
  fmt::print("seed {} after {} programs:", seed, tally.in_a_row);
  const Case written = generate(recipe, benches.front().bench.target);
  const Expectation expected(written);
  for (const NamedBench& named : benches) {
    fmt::print(" {}", named.name);
    const Outcome outcome = run(recipe, named.bench, expected);
    if (!outcome.warnings.empty()) fmt::print("\n{}", outcome.warnings);
    if (outcome.kind == Outcome::Kind::agrees) continue;
    fmt::print(" {}: {}\n", outcome.failed() ? "FAILED" : "refuses it", outcome.text);
    ++(outcome.failed() ? tally.failed : tally.too_large);
    if (!outcome.failed()) return;
    tally.programs += written.programs;
    tally.in_a_row = 0;
    save_failure(recipe, named);
    return;
  }
  fmt::print("\n");
  ++tally.kernels;
  tally.programs += written.programs;
  tally.in_a_row += written.programs;
  tally.written_elements += expected.written_elements;
  tally.known_elements += expected.known_elements;
}

int fuzz(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2) throw std::invalid_argument("usage: ckw_fuzz FIRST_SEED PROGRAMS [DEVICE...]");
  const int programs = std::stoi(arguments[1]);
  const std::vector<NamedBench> benches = open_benches({arguments.begin() + 2, arguments.end()});
  Tally tally;
  for (std::uint64_t seed = std::stoull(arguments[0]); tally.programs < programs; ++seed)
    try_seed(seed, benches_for(seed, benches), tally);
  fmt::print("{} kernels agreed, {} failed and {} were refused for a limit. The last {} programs agreed.\n",
             tally.kernels, tally.failed, tally.too_large, tally.in_a_row);
  fmt::print("Of {} elements written, {} were specified and compared.\n", tally.written_elements,
             tally.known_elements);
  return tally.failed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace ckw::fuzz

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  // No kernel is built twice.
  setenv("CKW_CACHE_DIR", "off", 1);
  try {
    return ckw::fuzz::fuzz({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "\nckw_fuzz: {}\n", error.what());
    return 2;
  }
}
