#include "runtime/tuner/race.h"

#include <algorithm>

#include "runtime/tuner/stopwatch.h"

namespace ckw::tuner {
namespace {

/// A sample is long enough for the timer's own cost not to count.
constexpr double sample_seconds = 1e-3;
constexpr double most_launches = 100;
constexpr int fewest_rounds = 3;
constexpr int most_rounds = 11;
constexpr double race_seconds = 0.3;

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[(samples.size() - 1) / 2];
}

/// Noise only adds time, so the least samples are compared. Few rounds need a wider gap than many.
bool has_lost(const std::vector<double>& first, const std::vector<double>& second) {
  return std::ranges::min(first) > std::ranges::min(second) * (first.size() < fewest_rounds ? 4 : 1.15);
}

}  // namespace

std::vector<double> race(const Workload& workload, const std::vector<Program>& programs, double expected) {
  const auto launches =
      static_cast<int>(std::max(sample_seconds / std::max(expected, sample_seconds / most_launches), 1.0));
  const Stopwatch stopwatch;
  std::vector<std::vector<double>> samples(programs.size());
  for (int round = 1; round <= most_rounds; ++round) {
    for (std::size_t i = 0; i < programs.size(); ++i)
      samples[i].push_back(workload.time(programs[i], launches));
    const bool is_late = stopwatch.seconds() > race_seconds;
    // A single short sample may have met a stall.
    if (programs.size() > 1 && (round > 1 || is_late) && has_lost(samples[0], samples[1])) break;
    if (round >= fewest_rounds && is_late) break;
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

}  // namespace ckw::tuner
