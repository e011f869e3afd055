// Writes the kernel of a piece, with ckw's own operators around an `Evaluator`.
#pragma once

#include "ckw/chooser.h"
#include "graph/evaluator.h"

namespace ckw::graph {

struct Writing {
  KernelWriter& w;
  const Grouping& grouping;
  const Piece& piece;
  Evaluator& evaluator;
  DotOptions dot;
  Chooser choose;
};

/// Elementwise work, and chains of reductions along rows.
void write_sweep(const Writing& writing);
void write_anchored(const Writing& writing);

}  // namespace ckw::graph
