// Random graphs.
#pragma once

#include "graph/case.h"

namespace ckw::graph::test {

/// The same for one seed, with any compiler. About one in twelve has tensors that span many blocks.
[[nodiscard]] Case random_case(unsigned seed);

}  // namespace ckw::graph::test
