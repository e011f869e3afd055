// Winograd's minimal filtering: y = A' [(G g G') . (B' d B)] A, for a 3 x 3 filter g and a square patch d of
// x.
//
// A patch of 4 gives 2 x 2 results, by interpolating at 0, 1, -1 and infinity. One of 6 gives 4 x 4, at 0,
// +-5/8, +-3/2 and infinity, which loses less to rounding than +-1 and +-2 do.
#pragma once

#include <vector>

#include "ckw/tile_ops.h"

namespace ckw::ops {

/// B' times a line of 4 or 6 values.
[[nodiscard]] Tiles transform_input(const Tiles& d);
/// A' times a line of 4 or 6 values.
[[nodiscard]] Tiles transform_output(const Tiles& m);
/// G, which has `size` rows of 3.
[[nodiscard]] std::vector<Number> filter_transform(int size);

}  // namespace ckw::ops
