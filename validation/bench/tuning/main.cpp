// How much the cache and the tuner gain: cold against warm starts, and default against tuned tile sizes.
#include <fmt/ranges.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "bench/contest.h"
#include "bench/tuning/problems.h"
#include "ckw/runtime/tuner.h"
#include "runtime/tuner/random_tensors.h"
#include "runtime/tuner/stopwatch.h"

namespace ckw::bench {
namespace {

constexpr const char* pocl = "Portable Computing Language";
constexpr int start_kernels = 20;
constexpr int shapes_of_a_kind = 6;
constexpr double tuning_seconds = 8;

/// From opening the device to the first result of each kernel, without the time to fill their tensors.
double seconds_to_start(unsigned seed) {
  const tuner::Stopwatch stopwatch;
  const Device device = Device::open(pocl);
  std::mt19937 random(seed);
  std::vector<Kernel> kernels;
  while (kernels.size() < start_kernels)
    kernels.push_back(tuned_kernel(device, random_convolution(device.target(), random)));
  double filling = 0;
  for (const Program& program : device.build(std::move(kernels))) {
    const tuner::Stopwatch fill;
    const std::vector<TensorView> views =
        tuner::random_arguments(device, program.kernel(), {}, Where::current());
    filling += fill.seconds();
    program.launch(std::vector<LaunchArgument>(views.begin(), views.end()));
    device.finish();
  }
  return stopwatch.seconds() - filling;
}

/// PoCL keeps much in memory and reads its settings once, so each start is a new process.
void time_start(const char* name, const std::string& pocl_cache, const std::string& ckw_cache,
                unsigned seed) {
  const pid_t child = fork();
  if (child == 0) {
    setenv("POCL_CACHE_DIR", pocl_cache.c_str(), 1);
    setenv("CKW_CACHE_DIR", ckw_cache.c_str(), 1);
    fmt::print("{:<36}{:7.2f} s\n", name, seconds_to_start(seed));
    _exit(std::fflush(stdout));
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status != 0) throw std::runtime_error("a start failed");
}

void compare_starts(unsigned seed) {
  std::string folder = std::filesystem::temp_directory_path() / "ckw-start-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
  time_start("cold, ckw's cache off", folder + "/a", "off", seed);
  time_start("warm, PoCL's cache alone", folder + "/a", "off", seed);
  time_start("cold", folder + "/b", folder + "/ckw", seed);
  time_start("warm", folder + "/b", folder + "/ckw", seed);
  time_start("warm, ckw's cache alone", folder + "/c", folder + "/ckw", seed);
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 1);
  time_start("cold, without PoCL's specialising", folder + "/d", folder + "/other", seed);
  std::filesystem::remove_all(folder);
}

/// The default's time as a multiple of the tuned one's. They are timed afresh: the tuner's own times favour
/// the config that was lucky.
double default_over_tuned(const Device& device, const Tunable& tunable) {
  const Kernel initial = tunable.generate(tunable.space.initial);
  const std::vector<TensorView> views = tuner::random_arguments(device, initial, {}, Where::current());
  const std::vector<LaunchArgument> arguments(views.begin(), views.end());
  const TuneResult result = tune(device, tunable, arguments, {.budget_seconds = tuning_seconds});
  const auto contender = [&](const char* name, const Kernel& kernel) {
    const auto run = [&, program = device.build(kernel)] {
      program.launch(arguments);
      device.finish();
    };
    // The tuner has compared the two.
    return Contender{name, run, [] {}};
  };
  const std::vector<Score> scores =
      measure({{contender("default", initial), contender("tuned", tuned_kernel(device, tunable))}});
  const double ratio = scores[0].seconds / scores[1].seconds;
  fmt::print("{:<32}{:8.3f} ms  {:.2f}x  {:3} trials  {} to {}\n", tunable.key, scores[0].seconds * 1e3,
             ratio, result.trials.size(), tunable.space.initial, result.config);
  return ratio;
}

void compare_defaults(Tunable (*make)(const Target&, std::mt19937&), unsigned seed) {
  const Device device = Device::open(pocl);
  device.set_cache(Cache::none());
  std::mt19937 random(seed);
  double logs = 0;
  for (int i = 0; i < shapes_of_a_kind; ++i)
    logs += std::log(default_over_tuned(device, make(device.target(), random)));
  fmt::print("The defaults take {:.2f}x the tuned time, by geometric mean.\n",
             std::exp(logs / shapes_of_a_kind));
}

bool run(const std::string& job, unsigned seed) {
  if (job == "start") {
    compare_starts(seed);
    return true;
  }
  const std::map<std::string, decltype(&random_matmul)> kinds{
      {"matmul", random_matmul}, {"conv", random_convolution}, {"attention", random_attention}};
  if (kinds.contains(job)) compare_defaults(kinds.at(job), seed);
  return kinds.contains(job);
}

}  // namespace
}  // namespace ckw::bench

int main(int argc, char** argv) try {
  setenv("POCL_AFFINITY", "1", 0);
  if ((argc == 2 || argc == 3) && ckw::bench::run(argv[1], argc == 3 ? std::stoi(argv[2]) : 1)) return 0;
  fmt::print(stderr, "usage: ckw_tuning_bench start|matmul|conv|attention [SEED]\n");
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
