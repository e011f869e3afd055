// The subcommand tune.
#include <fmt/ranges.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "ckw/offline/files.h"
#include "ckw/runtime/cache.h"
#include "ckw/runtime/tuner.h"
#include "model.h"
#include "progress.h"

namespace ckw::cli {
namespace {

/// A signal handler can reach nothing else.
std::atomic<bool> interrupted;

/// The first Ctrl-C ends the tuning after its current trial, and a second ends the process.
void interrupt(int) {
  interrupted = true;
  std::signal(SIGINT, SIG_DFL);
}

std::string read_text(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) refuse("{}: cannot open it.", path);
  return (std::ostringstream() << file.rdbuf()).str();
}

std::vector<TuneResult> tune_file(const Options& options, const Cache& cache) {
  const Model model = load_model(options);
  if (!model.graph) refuse("{} is a generated folder. Pass the graph file.", options.file);
  check_dims_are_known(model, options);
  const Device device = open_device(options, model);
  device.set_cache(cache);

  Progress progress;
  int trials = 0;
  const auto show = [&](const TuneResult&) {
    progress.show("Tuning", progress.seconds() / options.budget, fmt::format("{} trials", ++trials));
  };
  const graph::CompileOptions compiling{
      .target = target_on(device, options),
      .plan = plan_options(model, options),
      .progress = [&](int done, int total) { progress.show_building(done, total); }};
  const TuneOptions tuning{.budget_seconds = options.budget,
                           .progress = show,
                           .stop = &interrupted,
                           .dims = open_dims(model, options)};
  std::signal(SIGINT, interrupt);
  return about(options.file, [&] { return graph::tune(*model.graph, device, tuning, compiling); });
}

void print_results(std::FILE* out, const std::vector<TuneResult>& results) {
  if (results.empty()) {
    fmt::print(out,
               "Nothing was tuned: the graph has no kernel with settings, or building it took the budget.\n");
    return;
  }
  fmt::print(out, "{:>10} {:>10} {:>6}  problem, and its settings\n", "before, ms", "after, ms", "trials");
  for (const TuneResult& result : results) {
    std::vector<std::string> settings;
    for (const auto& [name, value] : result.config) settings.push_back(fmt::format("{}={}", name, value));
    fmt::print(out, "{:10.4f} {:10.4f} {:6}  {:.80}\n{:30}{}{}\n", result.initial_seconds * 1e3,
               result.seconds * 1e3, result.trials.size(), result.key, "", fmt::join(settings, " "),
               result.complete ? "" : " (more are left to try)");
  }
}

}  // namespace

void tune(const Options& options) {
  const bool exports = !options.export_file.empty();
  if (options.file.empty() && !exports && options.merge_files.empty())
    refuse("tune needs a FILE, --export or --merge.");
  const Cache cache(CacheOptions::from_environment());
  if (cache.options().folder.empty() && !exports)
    refuse(
        "the cache is off, so the results would be lost. Set CKW_CACHE_DIR to a folder, or pass --export.");

  std::FILE* const out = options.export_file == "/dev/stdout" ? stderr : stdout;
  for (const std::string& file : options.merge_files) {
    const std::string text = read_text(file);
    fmt::print(out, "{}: new or faster results: {}.\n", file,
               about(file, [&] { return cache.merge_tuning(text); }));
  }
  if (!options.file.empty()) print_results(out, tune_file(options, cache));
  if (exports) {
    offline::save_text(options.export_file, cache.export_tuning());
    fmt::print(out, "{}: exported results: {}.\n", options.export_file, cache.status().tuning_results);
  }
  if (const std::string problem = cache.status().problem; !problem.empty())
    fmt::print(stderr, "ckw: warning: some results may not be stored: {}\n", problem);
}

}  // namespace ckw::cli
