// The search: it always tries the config nearest to the best so far, so a short budget climbs the hill and a
// long one covers the space.
#include "ckw/runtime/tuner.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "runtime/cache/digest.h"
#include "runtime/cache/store.h"
#include "runtime/tuner/checks.h"
#include "runtime/tuner/grid.h"
#include "runtime/tuner/race.h"
#include "runtime/tuner/random_tensors.h"
#include "runtime/tuner/stopwatch.h"

namespace ckw {
namespace tuner {
namespace {

using backend::TuningKey;
using backend::TuningRecord;
using Outcome = Trial::Outcome;

/// A candidate wins with this share of the best time, in two races in a row.
constexpr double winning_share = 0.97;

std::string fingerprint(const SearchSpace& space, const Kernel& initial,
                        std::span<const LaunchArgument> arguments, std::optional<double> tolerance) {
  std::string shapes;
  for (const LaunchArgument& argument : arguments) {
    if (argument.tensor != nullptr) shapes += to_string(argument.tensor->desc);
  }
  return backend::digest(
      {fmt::format("{} {}", space.values, tolerance.value_or(-1)), initial.source, shapes});
}

bool same_parameters(const Kernel& a, const Kernel& b) {
  return std::ranges::equal(a.parameters, b.parameters, {}, &Parameter::kind, &Parameter::kind);
}

class Search {
 public:
  Search(const Device& device, const Tunable& tunable, const TuneOptions& options, Where where)
      : device_(device), tunable_(tunable), options_(options), where_(where), cache_(device.cache(where)) {
    check_tunable(tunable, where);
    check_options(options, where);
    initial_kernel_ = tunable.generate(tunable.space.initial);
  }

  [[nodiscard]] const Kernel& initial_kernel() const { return initial_kernel_; }

  TuneResult run(std::span<const LaunchArgument> arguments) {
    record_ = {.key = TuningKey::of(tunable_.key, device_, initial_kernel_.target),
               .fingerprint = fingerprint(tunable_.space, initial_kernel_, arguments, options_.tolerance),
               .config = tunable_.space.initial};
    std::optional<TuningRecord> stored = cache_.store().tuning.find(record_.key);
    if (stored && !contains(tunable_.space, stored->config)) stored.reset();
    if (stored && stored->fingerprint == record_.fingerprint) {
      record_ = *stored;
      if (!next()) return result();
    }

    const Program initial = device_.build(initial_kernel_, where_);
    const Workload workload(device_, initial, arguments, options_.tolerance, where_);
    Field field{.workload = workload, .initial = initial, .best = initial};
    const double start = stopwatch_.seconds();
    begin(field, stored);
    search(field, start);
    return result();
  }

 private:
  /// What a candidate runs on, and against.
  struct Field {
    const Workload& workload;
    Program initial;
    Program best;
  };

  [[nodiscard]] std::optional<Config> next() const {
    return nearest_untried(tunable_.space, record_.config, record_.tried);
  }

  [[nodiscard]] TuneResult result() const {
    return {.key = tunable_.key,
            .config = record_.config,
            .seconds = record_.seconds,
            .initial_seconds = record_.initial_seconds,
            .trials = trials_,
            .complete = !next()};
  }

  void save() const { cache_.store().tuning.put(record_); }

  void report(Trial trial) {
    trials_.push_back(std::move(trial));
    if (options_.progress) options_.progress(result());
  }

  /// Takes up the stored search if its best config still works. Otherwise it starts anew, and a stored config
  /// keeps its place only if it wins again.
  void begin(Field& field, const std::optional<TuningRecord>& stored) {
    const Config& initial = tunable_.space.initial;
    if (!record_.tried.empty()) {
      if (record_.config == initial) return;
      Trial trial{record_.config};
      if (const std::optional<Program> best = checked(field, trial)) {
        field.best = *best;
        return;
      }
    }
    const double seconds = race(field.workload, {field.initial}, field.workload.time(field.initial, 1))[0];
    record_.config = initial;
    record_.seconds = record_.initial_seconds = seconds;
    record_.tried = {values_of(initial)};
    std::optional<Trial> again;
    if (stored && stored->config != initial) {
      record_.tried.push_back(values_of(stored->config));
      again = attempt(field, stored->config);
    }
    save();
    report({.config = initial, .seconds = seconds});
    if (again) report(*again);
  }

  /// `set_up` is how long the initial config took, which stands in for a trial until one has run.
  void search(Field& field, double set_up) {
    const double start = stopwatch_.seconds();
    double expected = set_up;
    for (int count = 1; const std::optional<Config> config = next(); ++count) {
      const bool stopped = options_.stop != nullptr && *options_.stop;
      if (stopped || stopwatch_.seconds() + expected >= options_.budget_seconds) return;
      // Stored first, so that a candidate that takes the process down is not tried by the next one.
      record_.tried.push_back(values_of(*config));
      save();
      Trial trial = attempt(field, *config);
      if (record_.config == *config) save();
      report(std::move(trial));
      expected = (stopwatch_.seconds() - start) / count;
    }
  }

  /// Most candidates are never used again, so their binaries stay out of the cache.
  [[nodiscard]] Program build(const Config& config) const {
    Kernel kernel = tunable_.generate(config);
    if (!same_parameters(kernel, initial_kernel_))
      fail(where_, "tune: the config {} of {} has other parameters than the initial one", config,
           tunable_.key);
    const auto code =
        device_.backend().builder.code(kernel, kernel.index_type == i64, where_, /*keep=*/false);
    return device_.build(std::move(kernel), where_);
  }

  /// The trial's program if it runs and is right. Otherwise the trial says why not.
  [[nodiscard]] std::optional<Program> checked(const Field& field, Trial& trial) const {
    std::optional<Program> program;
    try {
      program = build(trial.config);
      const std::optional<std::string> difference = field.workload.difference(*program);
      if (!difference) return program;
      trial.outcome = Outcome::wrong;
      trial.reason = *difference;
    } catch (const Error& error) {
      // A launch refuses arguments that break an assumption, as a usage error. A device that fails to run a
      // kernel may be lost, so that ends the tuning.
      const bool misfit =
          error.kind() == ErrorKind::does_not_fit || (program && error.kind() == ErrorKind::usage);
      if (!misfit && (program || error.kind() != ErrorKind::device)) throw;
      trial.outcome = misfit ? Outcome::does_not_fit : Outcome::failed;
      trial.reason = message_of(error);
    }
    return std::nullopt;
  }

  Trial attempt(Field& field, const Config& config) {
    Trial trial{config};
    const std::optional<Program> candidate = checked(field, trial);
    if (!candidate) return trial;
    const std::vector<double> heat = race(field.workload, {*candidate, field.best}, record_.seconds);
    trial.seconds = heat[0];
    if (heat[0] >= heat[1] * winning_share) return trial;

    // The initial config runs too, so that the two times that are stored can be compared.
    std::vector<Program> finalists{*candidate, field.best};
    if (record_.config != tunable_.space.initial) finalists.push_back(field.initial);
    const std::vector<double> times = race(field.workload, finalists, record_.seconds);
    trial.seconds = times[0];
    if (times[0] >= std::min(times[1], times.back()) * winning_share) return trial;
    field.best = *candidate;
    record_.config = config;
    record_.seconds = times[0];
    record_.initial_seconds = times.back();
    return trial;
  }

  const Stopwatch stopwatch_;
  const Device& device_;
  const Tunable& tunable_;
  const TuneOptions& options_;
  Where where_;
  Cache cache_;
  Kernel initial_kernel_;
  TuningRecord record_;
  std::vector<Trial> trials_;
};

}  // namespace
}  // namespace tuner

TuneResult tune(const Device& device, const Tunable& tunable, std::span<const LaunchArgument> arguments,
                const TuneOptions& options, Where where) {
  return tuner::Search(device, tunable, options, where).run(arguments);
}

TuneResult tune(const Device& device, const Tunable& tunable, const TuneOptions& options, Where where) {
  tuner::Search search(device, tunable, options, where);
  const std::vector<TensorView> views =
      tuner::random_arguments(device, search.initial_kernel(), options.dims, where);
  return search.run(std::vector<LaunchArgument>(views.begin(), views.end()));
}

std::optional<Config> tuned_config(const Device& device, const Target& target, const std::string& key) {
  const std::optional<backend::TuningRecord> record =
      device.cache().store().tuning.find(backend::TuningKey::of(key, device, target));
  if (!record) return std::nullopt;
  return record->config;
}

Kernel tuned_kernel(const Device& device, const Tunable& tunable) {
  tuner::check_tunable(tunable, Where::current());
  Kernel initial = tunable.generate(tunable.space.initial);
  const std::optional<Config> config = tuned_config(device, initial.target, tunable.key);
  if (!config || *config == tunable.space.initial || !tuner::contains(tunable.space, *config)) return initial;
  try {
    return tunable.generate(*config);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::does_not_fit) throw;
    return initial;
  }
}

}  // namespace ckw
