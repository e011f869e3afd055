// A benchmark is a contest: several ways to do one job, timed in turn, so that a noisy machine slows all
// alike.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ckw/runtime.h"

namespace ckw::bench {

struct Contender {
  /// Contenders of one name are variants, and the fastest stands for them all.
  std::string name;
  /// Does the job once, and waits until it is done.
  std::function<void()> run{};
  /// Throws if the job was done wrongly.
  std::function<void()> check;
  /// If set, these come before and after each run, and are not timed.
  std::function<void()> before{};
  std::function<void()> after{};
  /// If set, it stands in for `run`, and gives the seconds that the job took by its own clock.
  std::function<double()> timed{};
};

struct Contest {
  /// The first is the subject, and the rest are its peers.
  std::vector<Contender> contenders;
  /// Operations, bytes or calls in one run, as the group's unit has it.
  double work = 1;
  /// Where the work is operations: the bytes of their operands and results, if the roofline needs them.
  double bytes = 0;
};

struct Case {
  std::string name;
  /// Called only if the case is picked.
  std::function<Contest(const Device&)> set_up;
};

enum class Unit : std::uint8_t { gflops, gigabytes, microseconds };

struct Group {
  std::string name;
  Unit unit;
  std::vector<Case> cases;
};

struct Score {
  std::string name;
  double seconds = 0;
};

inline constexpr double usual_seconds = 1.5;

/// Checks each contender, and gives the median time of a run for each name, the subject's first. After the
/// first few rounds, more are run while `seconds` last.
[[nodiscard]] std::vector<Score> measure(const Contest& contest, double seconds = usual_seconds);

}  // namespace ckw::bench
