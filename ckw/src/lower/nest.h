// Loop nests over a thread's piece of a tile. All masks for tails are made here, and nowhere else.
//
// CPU-shaped code gets rolled loops that run to each axis's count. A row ends with a vector that overlaps the
// one before it, or else with a scalar loop.
// GPU-shaped code gets unrolled loops, and a test for each vector unless the whole tile is known to exist.
#pragma once

#include <functional>

#include "lower/lowering.h"

namespace ckw::lower {

struct Nest {
  tir::Type type;
  TileLayout layout;
  /// Roughly the instructions for each element.
  int cost = 0;
  /// The axis along which it takes vectors; -1 for none.
  int lane_axis = -1;
  int lanes = 1;
  /// Whether a CPU may end a row with a vector that is moved back to fit.
  bool overlaps = false;
  /// A short axis of constant length that a CPU unrolls within one visit; -1 for none.
  int channel_axis = -1;
  /// The tensors whose pixels have those channels.
  std::vector<int> pixel_tensors{};
  /// If not, a GPU thread may also visit missing elements, which spares the tests.
  bool guarded = true;
  /// Whether one thread alone visits an element of which several hold copies.
  bool once = false;
  /// Whether to print an unmasked version too, so that a thread's loads can overlap.
  bool fast_interior = false;
};

using Visit = std::function<void(const Point&)>;
using Produce = std::function<Expr(const Point&)>;
using Consume = std::function<void(const Point&, Expr)>;

/// The nest that the plan gives an op.
[[nodiscard]] Nest nest_of(const Lowering& l, Id id);

/// The first element of each row along `axis`, one at a time.
[[nodiscard]] Nest row_starts(Nest nest, int axis);

/// A new visit, to `place` along `axis` of a CPU's tile.
[[nodiscard]] Point moved_to(Lowering& l, Point position, int axis, Expr place);

void for_each(Lowering& l, const Nest& nest, const Visit& visit);

/// If any element is missing, visits all of them, so that a later pass can leave the missing ones alone.
void for_each_at_edge(Lowering& l, Nest nest, const Visit& visit);

/// Hands each of a nest's values to `consume`, on a CPU some of them twice. If they are contiguous along
/// `source_axis` and not along the nest's own axis, a CPU transposes or interleaves them in registers.
void copy(Lowering& l, const Nest& nest, int source_axis, const Produce& produce, const Consume& consume);

/// The same along the nest's own axis.
void copy_rows(Lowering& l, const Nest& nest, const Produce& produce, const Consume& consume);

/// Counts from 0 to `count` in a loop that the vendor's compiler unrolls.
void unrolled(Lowering& l, std::string_view name, int count, const std::function<void(Expr)>& body);

/// How many elements exist along an axis.
[[nodiscard]] Expr count_along(Lowering& l, const tir::Type& type, int axis);

/// Visits [begin, end) in vectors and then, for what is left, one by one. `begin` is a multiple of `lanes`.
void vector_loop(Lowering& l, std::string_view name, Expr begin, Expr end, int lanes,
                 const std::function<void(Expr)>& body);

/// `base` and the positions after it.
[[nodiscard]] Expr lanes_from(Expr base, int lanes);

}  // namespace ckw::lower
