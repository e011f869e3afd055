// The table of results, printed as they arrive.
#pragma once

#include <string>
#include <vector>

#include "bench/contest.h"

namespace ckw::bench {

/// A row has each contender's figure, then the subject's speed as a multiple of each peer's. A group ends
/// with the geometric means of those multiples.
class Table {
 public:
  /// The cases of a group have the same contenders.
  void add(const Group& group, const std::string& name, double work, const std::vector<Score>& scores);
  void end_group();

 private:
  void start_group(const Group& group, const std::vector<Score>& scores);

  const Group* group_ = nullptr;
  /// For each peer, one for each case that it ran.
  std::vector<std::vector<double>> log_ratios_;
};

}  // namespace ckw::bench
