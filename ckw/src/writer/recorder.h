// The state behind a KernelWriter and its tiles: the program so far, and where in it the author is.
#pragma once

#include <memory>
#include <vector>

#include "ir/tile_ir.h"

namespace ckw::detail {

class Recorder : public std::enable_shared_from_this<Recorder> {
 public:
  explicit Recorder(tir::Program empty) : program(std::move(empty)) {}

  /// An operator's word that over the launch, a position that it passes on in `block` runs up to `limit`.
  struct Reach {
    tir::Id position;
    tir::Id limit;
    int block;
  };

  tir::Program program;
  std::vector<Reach> reaches;
  /// The blocks being written, outermost first.
  std::vector<int> open{0};
  /// How many of the enclosing conditions differ between threads.
  int divergence = 0;
  /// Whether some threads of a group may have returned while others go on.
  bool partly_returned = false;
  /// Ops so far that need the whole group, and their number when the outermost open loop began.
  int collectives = 0;
  int collectives_before_loop = -1;
  bool in_combiner = false;
  bool finished = false;
  /// Set if a body threw, which leaves its op incomplete.
  bool broken = false;

  [[nodiscard]] bool diverged() const { return divergence > 0 || partly_returned; }
};

/// Whether a scalar can be an extent of the grid or a part of a requirement.
[[nodiscard]] bool host_can_compute(const Tile& scalar);

}  // namespace ckw::detail
