// Tuning the steps of a graph, the slowest first.
#include <algorithm>
#include <deque>

#include "ckw/runtime/executable.h"
#include "ckw/runtime/tuner.h"
#include "runtime/tuner/checks.h"
#include "runtime/tuner/random_tensors.h"
#include "runtime/tuner/stopwatch.h"

namespace ckw::graph {
namespace {

/// Less than this is spent on setting up, with hardly a trial.
constexpr double least_share_seconds = 2;
constexpr int profile_runs = 3;

struct Problem {
  const Tunable* tunable;
  const Step* step;
  /// Of all the steps with its key.
  double seconds = 0;
};

/// The least seconds that each step takes in a few runs on random inputs.
std::vector<double> step_seconds(const Executable& executable, const Sizes& sizes, Where where) {
  std::vector<TensorView> inputs;
  for (const PlanPort& port : executable.plan().inputs) {
    inputs.push_back(random_tensor(executable.device(), sizes.desc(port.tensor, where),
                                   static_cast<unsigned>(inputs.size()), where));
  }
  const std::vector<TensorView> outputs = executable.new_outputs(inputs, where);
  std::vector<double> least = executable.profile(inputs, outputs, where);
  for (int run = 1; run < profile_runs; ++run) {
    std::ranges::transform(least, executable.profile(inputs, outputs, where), least.begin(),
                           [](double a, double b) { return std::min(a, b); });
  }
  return least;
}

/// The slowest first.
std::vector<Problem> problems_of(const Plan& plan, const std::vector<double>& seconds) {
  std::vector<Problem> problems;
  for (const PlanTunable& listed : plan.tunables) {
    if (listed.tunable.space.values.empty() || listed.steps.empty()) continue;
    auto problem = std::ranges::find(problems, listed.tunable.key,
                                     [](const Problem& known) { return known.tunable->key; });
    if (problem == problems.end())
      problem = problems.insert(problem, {&listed.tunable, &plan.steps[listed.steps[0]]});
    for (const int step : listed.steps) problem->seconds += seconds[step];
  }
  std::ranges::stable_sort(problems, std::greater(), &Problem::seconds);
  return problems;
}

TuneResult tune_step(const Device& device, const Problem& problem, const Sizes& sizes, TuneOptions options,
                     Where where) {
  const tuner::Stopwatch stopwatch;
  std::deque<TensorView> tensors;
  std::vector<LaunchArgument> arguments;
  for (const Step::Argument& argument : problem.step->arguments) {
    if (argument.tensor) {
      const auto seed = static_cast<unsigned>(tensors.size());
      arguments.emplace_back(
          tensors.emplace_back(random_tensor(device, sizes.desc(*argument.tensor, where), seed, where)));
    } else {
      arguments.emplace_back(sizes(argument.scalar));
    }
  }
  options.budget_seconds = std::max(options.budget_seconds - stopwatch.seconds(), 0.0);
  return ckw::tune(device, *problem.tunable, arguments, options, where);
}

}  // namespace

std::vector<TuneResult> tune(const Graph& graph, const Device& device, const TuneOptions& options,
                             const CompileOptions& compiling, Where where) {
  const tuner::Stopwatch stopwatch;
  tuner::check_options(options, where);
  CompileOptions listing = compiling;
  listing.plan.list_tunables = true;
  const Executable executable = compile(graph, device, listing, where);
  const Sizes sizes(executable.plan(), options.dims, where);
  const std::vector<Problem> problems =
      problems_of(executable.plan(), step_seconds(executable, sizes, where));

  double seconds_left = 0;
  for (const Problem& problem : problems) seconds_left += problem.seconds;
  std::vector<TuneResult> results;
  for (const Problem& problem : problems) {
    const double budget = options.budget_seconds - stopwatch.seconds();
    if (budget <= 0 || (options.stop != nullptr && *options.stop)) break;
    // What one problem leaves unused goes to those after it.
    const double share = problem.seconds < seconds_left ? problem.seconds / seconds_left : 1;
    TuneOptions own = options;
    own.budget_seconds = std::min(budget, std::max(least_share_seconds, budget * share));
    results.push_back(tune_step(device, problem, sizes, own, where));
    seconds_left -= problem.seconds;
  }
  return results;
}

}  // namespace ckw::graph
