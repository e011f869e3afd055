// A kernel with settings left open, for the tuner to choose.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ckw/kernel.h"

namespace ckw {

/// A value for each named setting, such as a tile size.
using Config = std::map<std::string, int>;

struct SearchSpace {
  /// The values to try for each setting, in an order in which neighbours are alike.
  std::map<std::string, std::vector<int>> values{};
  /// What is used without tuning. Its kernel's output is what the others are checked against.
  Config initial{};
};

struct Tunable {
  /// Names the problem, with all that the best config depends on apart from the device and the target.
  std::string key;
  SearchSpace space;
  /// Every config gives a kernel with the same parameters, or an error of `ErrorKind::does_not_fit`.
  std::function<Kernel(const Config&)> generate;
};

}  // namespace ckw
