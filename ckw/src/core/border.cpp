#include "ckw/border.h"

#include <algorithm>

#include "core/fail.h"

namespace ckw {

Borders::Borders(std::initializer_list<Border> each, Where where) : listed_(static_cast<int>(each.size())) {
  if (listed_ > max_tensor_rank) {
    fail(where, "{} borders are listed, but a tensor has at most {} axes.", listed_, max_tensor_rank);
  }
  std::ranges::copy(each, rules_.begin());
}

bool Borders::remaps() const { return std::ranges::max(rules_) >= Border::replicate; }

}  // namespace ckw
