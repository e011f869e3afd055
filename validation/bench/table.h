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
  int rows_ = 0;
  std::vector<double> log_ratio_sums_;
};

}  // namespace ckw::bench
