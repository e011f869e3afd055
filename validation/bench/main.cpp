// Runs each case as one Google Benchmark, whose counters are the contenders' median times and their ratios.
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <algorithm>

#include <cstdlib>
#include <exception>

#include "bench/common.h"
#include "bench/groups.h"
#include "bench/table.h"

namespace ckw::bench {
namespace {

void print_help() {
  fmt::print(
      "usage: ckw_bench [PATTERN] [--benchmark_list_tests] [--benchmark_out=FILE.json]\n"
      "PATTERN is a regular expression over the names group/case, such as matmul or 'softmax|launch'.\n");
}

/// The table is the display.
class NoDisplay : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

class Session {
 public:
  explicit Session(Device device) : device_(std::move(device)) {}

  void add(const Group& group, const Case& item) {
    const auto body = [this, &group, &item](benchmark::State& state) {
      while (state.KeepRunning()) run(group, item, state);
    };
    benchmark::RegisterBenchmark((group.name + "/" + item.name).c_str(), body)
        ->Iterations(1)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }

  /// Whether anything ran, and all of it passed its checks.
  bool run_all(const std::string& pattern) {
    NoDisplay display;
    const std::size_t count = benchmark::RunSpecifiedBenchmarks(&display, pattern);
    table_.end_group();
    return count > 0 && !failed_;
  }

 private:
  void run(const Group& group, const Case& item, benchmark::State& state) {
    try {
      const Contest contest = item.set_up(device_);
      const std::vector<Score> scores = measure(contest);
      table_.add(group, item.name, contest.work, scores);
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
  Table table_;
  bool failed_ = false;
};

bool run_benchmarks(const std::string& pattern) {
  setenv("POCL_AFFINITY", "1", 0);  // See only_core.
  pin_onednn_workers();
  // The peers run on the CPU, so a GPU would not be a fair place for ckw.
  const Device device = Device::open("Portable Computing Language");
  benchmark::AddCustomContext("device", device.info().name);
  benchmark::AddCustomContext("driver", device.info().driver);
  fmt::print("{}, {} cores; {}\n", device.info().name, device.target().compute_units, device.info().driver);

  std::vector<Group> groups{matmul_group(),    epilogue_group(),  matrix_vector_group(), linear_group(),
                            attention_group(), bandwidth_group(), rows_group(),          reorder_group(),
                            ragged_group(),    images_group(),    generation_group(),    launch_group()};
  std::ranges::move(convolution_groups(), std::back_inserter(groups));
  std::ranges::move(graph_groups(), std::back_inserter(groups));
  Session session(device);
  for (const Group& group : groups) {
    for (const Case& item : group.cases) session.add(group, item);
  }
  return session.run_all(pattern);
}

}  // namespace
}  // namespace ckw::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, ckw::bench::print_help);
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    ckw::bench::print_help();
    return 2;
  }
  try {
    return ckw::bench::run_benchmarks(argc == 2 ? argv[1] : benchmark::GetBenchmarkFilter()) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
