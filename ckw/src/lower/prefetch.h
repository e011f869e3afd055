// Prefetching on a CPU. A tile that takes several passes leaves memory idle during those that only compute,
// so the costliest pass asks for what later passes will write and what the next tile will read.
#pragma once

#include <optional>

#include "lower/lowering.h"

namespace ckw::lower {

/// Fills in OpPlan::prefetches.
void plan_prefetches(const tir::Program& program, Plan& plan);

/// Issues a nest's prefetches for one of its vectors.
void prefetch(Lowering& l, Id nest, const Point& position);

/// For each vector that a transposing store loads, asks for one of the next tile.
void prefetch_for_transposition(Lowering& l, Id store, Point position);

/// Asks for the element at `position` of what a store writes, and of each whole tile that it loads.
void prefetch_for_store(Lowering& l, Id store, const Point& position);

/// Fetches the next panel of a dot's packed factor while the micro-kernel works on this one. Each step of
/// each block of rows asks for a little: a burst of requests would fill the core's miss queue, and stall it.
class PanelPrefetch {
 public:
  /// For the panel at `column`. Unset if the factor is not read from its tensor.
  [[nodiscard]] static std::optional<PanelPrefetch> after(Lowering& l, Id dot, Expr column);

  void issue(Expr row, Expr step) const;

 private:
  kir::Buffer buffer_;
  /// In elements: where the panel starts, and how far a row and a step move the requests.
  Expr start_;
  Expr share_;
  Expr pace_;
};

}  // namespace ckw::lower
