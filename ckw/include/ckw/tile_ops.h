// Operations across the elements of a tile, and across threads. Negative axes count from the end.
#pragma once

#include <functional>
#include <vector>

#include "ckw/tile.h"

namespace ckw {

// Shapes.

/// The span's positions, as `idx[size]`.
Tile index(const Span& span, Where where = Where::current());
/// Swaps the last two axes.
Tile transpose(const Operand& x);
/// Axis i of the result is axis `order[i]` of `x`.
Tile permute(const Operand& x, const std::vector<int>& order);
/// Adds an axis of size 1, which is axis `axis` of the result.
Tile expand(const Operand& x, int axis);
/// Drops an axis of size 1. If its element is missing, the result is 0.
Tile squeeze(const Operand& x, int axis);
/// [n] as [n, 1].
Tile column(const Operand& x);
/// Each entry of `shape` is a size or a span.
Tile broadcast(const Operand& x, const Operands& shape);
/// `size` elements along `axis`. Where a run-time `start` reaches outside the tile, the edge element repeats.
Tile slice(const Operand& x, int axis, const Operand& start, int size);
/// Fixes the leading axes: `at(x, {i})` is a row of a matrix and `at(x, {i, j})` an element.
Tile at(const Operand& x, const Operands& position);
/// Puts `value` in place of the missing elements.
Tile fill_missing(const Operand& x, Number value);

// Reductions keep the axis, with size 1. Sums and products of booleans and narrow integers have 32 bits.

Tile reduce_sum(const Operand& x, int axis);
Tile reduce_prod(const Operand& x, int axis);
Tile reduce_min(const Operand& x, int axis);
Tile reduce_max(const Operand& x, int axis);
/// The position within the tile of the first NaN, or else of the first extreme value; 0 if there is no
/// element.
Tile argmin(const Operand& x, int axis);
Tile argmax(const Operand& x, int axis);

/// Takes and gives scalars, using elementwise operations alone.
using Combine = std::function<Tile(const Tile&, const Tile&)>;
using Tiles = std::vector<Tile>;
using CombineTuples = std::function<Tiles(const Tiles&, const Tiles&)>;

/// `combine` must be associative and commutative, and leave a value as it is beside `identity`.
Tile reduce(const Operand& x, int axis, Number identity, const Combine& combine);
/// Reduces several tiles together, as for a mean with its variance.
Tiles reduce(const Operands& xs, int axis, const std::vector<Number>& identities,
             const CombineTuples& combine, Where where = Where::current());

/// Element i combines elements 0 to i, in that order. `combine` must be associative.
Tile scan(const Operand& x, int axis, const Combine& combine);
Tile cumsum(const Operand& x, int axis);

// Matrix products.

struct DotOptions {
  /// Lets tensor cores round f32 operands to 10 bits of mantissa.
  bool allow_tf32 = false;
};

/// [m, k] times [k, n]; `transpose` of either costs nothing. Floats accumulate in f32 (or f64), and integers
/// in at least 32 bits.
Tile dot(const Operand& a, const Operand& b, DotOptions options = {});
/// `dot(a, b) + addend`, accumulated in place.
Tile dot(const Operand& a, const Operand& b, const Operand& addend, DotOptions options = {});

// Between scopes and between threads.

/// How a group tile is dealt out. Along axis i, each of `threads[i]` threads in turn takes `run[i]` elements,
/// until none is left. Thread ids count through the last axis first. Empty vectors mean all ones.
struct Distribution {
  std::vector<int> threads{};
  std::vector<int> run{};
};

/// This thread's part of a group tile; by default, all of it. Missing elements become 0.
Tile local(const Operand& x, const Distribution& distribution = {});
/// The group tile of which each thread holds `piece`.
Tile assemble(const Operand& piece, const Distribution& distribution);

/// The value in thread `lane` (modulo `width`) of this thread's aligned run of `width` threads. Every thread
/// of the group must get here. It goes through shared memory where `width` is more than the subgroup.
Tile shuffle(const Operand& x, const Operand& lane, int width);
/// The value in thread `thread_id ^ mask`.
Tile shuffle_xor(const Operand& x, int mask);

}  // namespace ckw
