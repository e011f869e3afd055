#include "ckw/search_space.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace ckw {

Chooser choose_from(Config config) {
  return [config = std::move(config)](const Setting& setting) {
    const auto found = config.find(setting.name);
    const bool offered = found != config.end() && std::ranges::count(setting.values, found->second) > 0;
    return offered ? found->second : setting.initial;
  };
}

Tunable make_tunable(std::string key, std::function<Kernel(const Chooser&)> write, Where where) {
  if (!write) fail(where, "make_tunable: the function that writes {} is empty", key);
  SearchSpace space;
  write([&](const Setting& setting) {
    std::vector<int> values = setting.values;
    values.push_back(setting.initial);
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
    if (space.values.try_emplace(setting.name, values).first->second != values ||
        space.initial.try_emplace(setting.name, setting.initial).first->second != setting.initial) {
      fail(where, "{} has two different settings named {}", key, setting.name);
    }
    return setting.initial;
  });
  return {
      .key = std::move(key),
      .space = std::move(space),
      .generate = [write = std::move(write)](const Config& config) { return write(choose_from(config)); }};
}

}  // namespace ckw
