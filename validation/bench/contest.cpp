#include "bench/contest.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <stdexcept>
#include <thread>

namespace ckw::bench {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr int least_rounds = 7;
constexpr int most_rounds = 101;
/// A contender repeats its job for about this long in each round.
constexpr auto turn_length = 10ms;
/// A variant that is this many times slower than another at first sight is not timed further.
constexpr double hopeless = 3;

double median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// Waits until no thread of this process is busy. OpenBLAS's threads spin for a while after their work, and
/// would take the cores from the next contender.
void settle() {
  for (const auto deadline = Clock::now() + 2s; Clock::now() < deadline;) {
    const std::clock_t start = std::clock();
    // Longer than a scheduler tick, at which the time of a thread on another core is counted.
    std::this_thread::sleep_for(5ms);
    if (std::clock() - start < CLOCKS_PER_SEC / 1000) return;
  }
  throw std::runtime_error("a thread keeps spinning between contenders");
}

double time_once(const Contender& contender) {
  if (contender.timed) return contender.timed();
  if (contender.before) contender.before();
  const auto start = Clock::now();
  contender.run();
  const std::chrono::duration<double> seconds = Clock::now() - start;
  if (contender.after) contender.after();
  return seconds.count();
}

/// The first run of a turn wakes the threads and fills the caches; it counts only if it uses up the turn.
double take_turn(const Contender& contender) {
  settle();
  const double first = time_once(contender);
  if (contender.timed || std::chrono::duration<double>(first) > 5 * turn_length) return first;
  std::vector<double> times;
  for (const auto end = Clock::now() + turn_length; times.empty() || Clock::now() < end;) {
    times.push_back(time_once(contender));
  }
  return median(times);
}

struct Entry {
  const Contender* contender;
  std::vector<double> times;
};

/// The first run also builds whatever the contender builds lazily.
Entry enter(const Contender& contender) {
  try {
    time_once(contender);
    contender.check();
  } catch (const std::exception& error) {
    throw std::runtime_error(contender.name + ": " + error.what());
  }
  return {&contender, {take_turn(contender)}};
}

std::vector<Score> best_by_name(const std::vector<Entry>& entries) {
  std::vector<Score> scores;
  for (const Entry& entry : entries) {
    const double seconds = median(entry.times);
    const auto known = std::ranges::find(scores, entry.contender->name, &Score::name);
    if (known == scores.end()) {
      scores.push_back({entry.contender->name, seconds});
    } else {
      known->seconds = std::min(known->seconds, seconds);
    }
  }
  return scores;
}

}  // namespace

std::vector<Score> measure(const Contest& contest, double seconds) {
  std::vector<Entry> entries;
  entries.reserve(contest.contenders.size());
  for (const Contender& contender : contest.contenders) entries.push_back(enter(contender));

  const std::vector<Score> first_sight = best_by_name(entries);
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.times[0] >
           hopeless * std::ranges::find(first_sight, entry.contender->name, &Score::name)->seconds;
  });

  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  for (int round = 1; round < most_rounds && (round < least_rounds || Clock::now() < deadline); ++round) {
    // Each round starts with another contender, so that none always follows the same one.
    for (std::size_t turn = 0; turn < entries.size(); ++turn) {
      Entry& entry = entries[(round + turn) % entries.size()];
      entry.times.push_back(take_turn(*entry.contender));
    }
  }
  return best_by_name(entries);
}

}  // namespace ckw::bench
