// Declaring a search space while writing a kernel. Operators whose options have a `choose` declare their tile
// sizes in this way, so that their defaults and ranges suit the problem.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ckw {

struct Setting {
  std::string name;
  /// What is used without tuning. It need not be among `values`.
  int initial = 0;
  std::vector<int> values{};
};

/// Gives the value to write the kernel with.
using Chooser = std::function<int(const Setting&)>;

}  // namespace ckw
