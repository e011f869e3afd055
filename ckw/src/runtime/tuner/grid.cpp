#include "runtime/tuner/grid.h"

#include <algorithm>
#include <deque>
#include <set>

namespace ckw::tuner {
namespace {

std::vector<Config> neighbours(const SearchSpace& space, const Config& config) {
  std::vector<Config> found;
  for (const auto& [name, values] : space.values) {
    const std::ptrdiff_t place = std::ranges::find(values, config.at(name)) - values.begin();
    for (const std::ptrdiff_t next : {place - 1, place + 1}) {
      if (next >= 0 && next < std::ssize(values)) found.emplace_back(config)[name] = values[next];
    }
  }
  return found;
}

}  // namespace

bool contains(const SearchSpace& space, const Config& config) {
  return std::ranges::equal(space.values, config, [](const auto& setting, const auto& chosen) {
    return setting.first == chosen.first && std::ranges::count(setting.second, chosen.second) > 0;
  });
}

std::vector<int> values_of(const Config& config) {
  std::vector<int> values;
  for (const auto& [name, value] : config) values.push_back(value);
  return values;
}

std::optional<Config> nearest_untried(const SearchSpace& space, const Config& start,
                                      const std::vector<std::vector<int>>& tried) {
  const std::set<std::vector<int>> done(tried.begin(), tried.end());
  std::set<Config> seen{start};
  for (std::deque<Config> queue{start}; !queue.empty(); queue.pop_front()) {
    if (!done.contains(values_of(queue.front()))) return queue.front();
    for (const Config& next : neighbours(space, queue.front())) {
      if (seen.insert(next).second) queue.push_back(next);
    }
  }
  return std::nullopt;
}

}  // namespace ckw::tuner
