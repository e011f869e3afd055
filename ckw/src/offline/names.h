// Distinct names, from text that may repeat.
#pragma once

#include <map>
#include <string>

namespace ckw::offline {

class DistinctNames {
 public:
  /// The name itself if it is free, or else with "_2", "_3" and so on.
  std::string take(const std::string& name) {
    int& count = counts_[name];
    if (++count == 1) return name;
    while (!counts_.try_emplace(name + "_" + std::to_string(count), 1).second) ++count;
    return name + "_" + std::to_string(count);
  }

 private:
  std::map<std::string, int> counts_;
};

}  // namespace ckw::offline
