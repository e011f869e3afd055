// The configs of a search space, as points of a grid.
#pragma once

#include <optional>
#include <vector>

#include "ckw/search_space.h"

namespace ckw::tuner {

[[nodiscard]] bool contains(const SearchSpace& space, const Config& config);

/// In the order of the settings' names.
[[nodiscard]] std::vector<int> values_of(const Config& config);

/// The config that is the fewest steps from `start`, and not in `tried`. Its time does not depend on the size
/// of the space.
[[nodiscard]] std::optional<Config> nearest_untried(const SearchSpace& space, const Config& start,
                                                    const std::vector<std::vector<int>>& tried);

}  // namespace ckw::tuner
