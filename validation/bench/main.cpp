// Runs each case as one Google Benchmark, whose counters are the contenders' median times and their ratios.
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <getopt.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <random>

#include "bench/common.h"
#include "bench/groups.h"
#include "bench/sweep/sweep.h"
#include "bench/table.h"

namespace ckw::bench {
namespace {

void print_help() {
  fmt::print(
      "usage: ckw_bench [PATTERN] [--benchmark_list_tests] [--benchmark_out=FILE.json]\n"
      "       ckw_bench sweep [PATTERN] [--seed N] [--out DIR]\n"
      "PATTERN is a regular expression over the names group/case, such as matmul or 'softmax|launch'.\n"
      "The sweep draws its shapes from the seed, by default a new one, and writes sweep.json and "
      "sweep.svg.\n");
}

/// The table is the display.
class NoDisplay : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

/// Takes a case's scores. It may add counters.
using Record = std::function<void(const Group&, const Case&, const Contest&, const std::vector<Score>&,
                                  benchmark::UserCounters&)>;

class Session {
 public:
  /// `seconds` is for `measure`.
  Session(Device device, double seconds, Record record)
      : device_(std::move(device)), seconds_(seconds), record_(std::move(record)) {}

  /// Whether anything ran, and all of it passed its checks.
  bool run_all(const std::vector<Group>& groups, const std::string& pattern,
               benchmark::BenchmarkReporter& reporter) {
    for (const Group& group : groups) {
      for (const Case& item : group.cases) add(group, item);
    }
    return benchmark::RunSpecifiedBenchmarks(&reporter, pattern) > 0 && !failed_;
  }

 private:
  void add(const Group& group, const Case& item) {
    const auto body = [this, &group, &item](benchmark::State& state) {
      while (state.KeepRunning()) run(group, item, state);
    };
    benchmark::RegisterBenchmark((group.name + "/" + item.name).c_str(), body)
        ->Iterations(1)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }

  void run(const Group& group, const Case& item, benchmark::State& state) {
    try {
      const Contest contest = item.set_up(device_);
      const std::vector<Score> scores = measure(contest, seconds_);
      record_(group, item, contest, scores, state.counters);
      state.SetIterationTime(scores[0].seconds);
      state.counters["work"] = contest.work;
      for (const Score& score : scores) {
        state.counters[score.name + " seconds"] = score.seconds;
        if (&score != scores.data()) state.counters["vs " + score.name] = score.seconds / scores[0].seconds;
      }
    } catch (const std::exception& error) {
      failed_ = true;
      fmt::print(stderr, "{}/{} FAILED: {}\n", group.name, item.name, error.what());
      state.SkipWithError(error.what());
    }
  }

  Device device_;
  double seconds_;
  Record record_;
  bool failed_ = false;
};

Device open_device() {
  setenv("POCL_AFFINITY", "1", 0);  // See only_core.
  pin_onednn_workers();
  // The peers run on the CPU, so a GPU would not be a fair place for ckw.
  Device device = Device::open("Portable Computing Language");
  benchmark::AddCustomContext("device", device.info().name);
  benchmark::AddCustomContext("driver", device.info().driver);
  fmt::print("{}, {} cores; {}\n", device.info().name, device.target().compute_units, device.info().driver);
  return device;
}

struct Options {
  bool sweep = false;
  std::string pattern = benchmark::GetBenchmarkFilter();
  unsigned seed = std::random_device()() % 1'000'000;
  std::filesystem::path folder = ".";
};

/// Unset for a command line that is not understood.
std::optional<Options> parse(int argc, char** argv) {
  constexpr std::array known{option{"seed", required_argument, nullptr, 's'},
                             option{"out", required_argument, nullptr, 'o'}, option{}};
  Options options;
  for (int letter = 0; (letter = getopt_long(argc, argv, "", known.data(), nullptr)) != -1;) {
    if (letter == '?') return std::nullopt;
    if (letter == 's') options.seed = static_cast<unsigned>(std::stoul(optarg));
    if (letter == 'o') options.folder = optarg;
  }
  options.sweep = optind < argc && argv[optind] == std::string_view("sweep");
  if (options.sweep) ++optind;
  if (optind < argc) options.pattern = argv[optind++];
  return optind == argc ? std::optional(options) : std::nullopt;
}

bool run_sweep(const Options& options) {
  // No later run will want these kernels.
  setenv("CKW_CACHE_DIR", "off", 0);
  const Device device = open_device();
  const Roofline roofline = measure_roofline(device);
  const std::string machine = fmt::format("seed {}, peak {:.0f} GFLOP/s, copy {:.1f} GB/s", options.seed,
                                          roofline.operations * 1e-9, roofline.bytes * 1e-9);
  fmt::print("{}\n", machine);
  benchmark::AddCustomContext("sweep", machine);

  Draw draw(options.seed);
  std::vector<Group> groups = draw_products(draw);
  std::ranges::move(draw_memory_bound(draw), std::back_inserter(groups));
  groups.push_back(draw_interfaces(draw, options.folder / "sweep-files"));
  std::vector<Result> results;
  const auto record = [&](const Group& group, const Case& item, const Contest& contest,
                          const std::vector<Score>& scores, benchmark::UserCounters& counters) {
    const double floor = group.unit == Unit::gigabytes
                             ? contest.work / roofline.bytes
                             : std::max(contest.work / roofline.operations, contest.bytes / roofline.bytes);
    counters["vs roofline"] = floor / scores[0].seconds;
    results.push_back({group.name, item.name, scores, floor});
    fmt::print(stderr, "{:6.2f}x  {}/{}\n", results.back().ratio(), group.name, item.name);
  };
  std::filesystem::create_directories(options.folder);
  std::ofstream json;
  json.exceptions(std::ios::failbit | std::ios::badbit);
  json.open(options.folder / "sweep.json");
  benchmark::JSONReporter reporter;
  reporter.SetOutputStream(&json);
  const bool passed = Session(device, 0, record).run_all(groups, options.pattern, reporter);
  print_summary(results);
  write_chart(results, "ckw's speed over the fastest peer's; " + machine, options.folder / "sweep.svg");
  fmt::print("\nWrote sweep.json and sweep.svg in {}\n", options.folder.string());
  return passed;
}

bool run_benchmarks(const std::string& pattern) {
  std::vector<Group> groups{matmul_group(),    epilogue_group(),  matrix_vector_group(), linear_group(),
                            attention_group(), bandwidth_group(), rows_group(),          reorder_group(),
                            ragged_group(),    images_group(),    generation_group(),    launch_group()};
  std::ranges::move(convolution_groups(), std::back_inserter(groups));
  std::ranges::move(graph_groups(), std::back_inserter(groups));
  Table table;
  const auto record = [&](const Group& group, const Case& item, const Contest& contest,
                          const std::vector<Score>& scores,
                          benchmark::UserCounters&) { table.add(group, item.name, contest.work, scores); };
  NoDisplay display;
  const bool passed = Session(open_device(), usual_seconds, record).run_all(groups, pattern, display);
  table.end_group();
  return passed;
}

}  // namespace
}  // namespace ckw::bench

int main(int argc, char** argv) {
  using namespace ckw::bench;
  benchmark::Initialize(&argc, argv, print_help);
  try {
    const std::optional<Options> options = parse(argc, argv);
    if (!options) {
      print_help();
      return 2;
    }
    return (options->sweep ? run_sweep(*options) : run_benchmarks(options->pattern)) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
