// A kernel with settings left open, for the tuner to choose.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ckw/chooser.h"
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

/// The space is made of the settings that `write` hands to the chooser, in one call of it here. They do not
/// depend on each other's values. What `write` refers to must outlive the result.
[[nodiscard]] Tunable make_tunable(std::string key, std::function<Kernel(const Chooser&)> write,
                                   Where where = Where::current());

/// Gives the config's value, or the initial one if the config has none that the setting offers.
[[nodiscard]] Chooser choose_from(Config config);

}  // namespace ckw
