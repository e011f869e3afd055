// A sweep cuts a domain into blocks: the grid covers the kept axes, and each group walks the reduced ones.
//
// Inside a sweep, a tile's axes are in memory order, so that its last axis is the contiguous one.
#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "ckw/ops/domain.h"

namespace ckw::ops {

/// A way to combine values, for a tile's axis and for two tiles.
struct Fold {
  std::string_view name;
  Tile (*reduce)(const Operand&, int);
  Tile (*combine)(const Operand&, const Operand&);
  Number (*identity)(DType);
};
extern const Fold sum_fold;
extern const Fold product_fold;
extern const Fold max_fold;
extern const Fold min_fold;

class Sweep {
 public:
  /// Declares the grid. `reduced` holds distinct axes, counted from the front. With `square`, the two
  /// innermost axes get equal sizes, as a transposition needs.
  Sweep(KernelWriter& w, const Domain& domain, const std::vector<int>& reduced, bool square = false);

  /// Calls `body`, under conditions if only the launch can tell whether one block holds all of the reduced
  /// axes, or on a CPU many short rows. Within it, `whole` says which. All positions must be taken within it.
  void specialise(const Body& body);
  [[nodiscard]] KernelWriter& writer() const { return w_; }
  [[nodiscard]] bool whole() const { return whole_; }

  /// Visits the blocks along the reduced axes, in order.
  void walk(const std::function<void(const Position&)>& body) const;
  /// Over all the reduced axes, which keep a size of 1.
  [[nodiscard]] Tile fold(const Fold& fold, const Source& values) const;
  /// Over the reduced axes of one block.
  [[nodiscard]] Tile fold(const Fold& fold, Tile block) const;
  /// Each result's sum, and its sum of squared distances from the mean, in one walk over the blocks.
  [[nodiscard]] std::pair<Tile, Tile> moments(const Source& values, DType type) const;
  /// A variable shaped like what a fold gives.
  [[nodiscard]] Var state(std::string_view name, DType type, const Operand& initial) const;
  /// The type of what a source gives.
  [[nodiscard]] DType type_of(const Source& source) const { return source(result_).dtype(); }

  /// A source that is asked only once if the block is whole.
  [[nodiscard]] Source kept(const Source& source) const;
  /// These put a callback's tiles in memory order.
  [[nodiscard]] Source reading(const Source& source) const;
  [[nodiscard]] Sink writing(const Sink& sink) const;
  [[nodiscard]] Tile coordinates(const Position& at, int axis) const;

  /// This group's block of the result, at position 0 of the reduced axes.
  [[nodiscard]] const Position& result() const { return result_; }
  [[nodiscard]] const Tile& origin(int axis) const { return origins_[axis]; }
  /// Of the axis's span; 0 if it has none.
  [[nodiscard]] int size(int axis) const { return sizes_[axis]; }
  /// The elements that each result covers.
  [[nodiscard]] Tile count() const;
  /// The axis of a tile that runs along this axis of the domain, which must have a span.
  [[nodiscard]] int tile_axis(int axis) const;

 private:
  /// Also takes how many of the block's elements each result covers.
  using CountingBody = std::function<void(const Position&, const Tile& count)>;

  /// Sets `row_axis_` and its number of groups, unless the host cannot tell how long the rows are.
  void share_short_rows(int reduced, Operands& groups);
  /// Puts `spanned_` and `permutation_` in step with `sizes_`.
  void arrange_spans();
  void in_one_block(const Body& body);
  void in_short_rows(const Body& body);
  void walk_from(std::size_t depth, Position at, const Tile& count, const CountingBody& body) const;
  [[nodiscard]] Operands shape_of(const Position& at) const;

  KernelWriter& w_;
  Tiles dims_;
  Tiles origins_;
  /// Outermost first.
  std::vector<int> order_;
  std::vector<int> reduced_;
  std::vector<int> sizes_;
  /// The axes with spans, in memory order, and where each is in a callback's tile.
  std::vector<int> spanned_;
  std::vector<int> permutation_;
  Position result_;
  /// The one block, while `whole_`.
  Position block_;
  bool whole_ = false;
  /// The kept axis along which a group takes several rows if `short_rows_` holds; -1 for none.
  int row_axis_ = -1;
  Tile short_rows_;
};

/// The size of a span for each axis, or 0 for a scalar.
[[nodiscard]] std::vector<int> block_sizes(const Target& target,
                                           const std::vector<std::optional<std::int64_t>>& dims,
                                           const std::vector<int>& order, const std::vector<int>& reduced,
                                           bool square);

/// Adapt a callback whose positions lack `axes`, which ascend, to positions that have them with size 1.
[[nodiscard]] Source without_axes(Source source, std::vector<int> axes);
[[nodiscard]] Sink without_axes(Sink sink, std::vector<int> axes);

/// With as many axes as `rank`, since a callback may give a tile that only broadcasts to its block.
[[nodiscard]] Tile with_rank(Tile tile, std::size_t rank);

/// How many axes of a tile the entries of a position before `end` make.
[[nodiscard]] int tile_axes(const Position& at, int end);

/// `axes` counted from the front, checked to be distinct.
[[nodiscard]] std::vector<int> distinct_axes(const Domain& domain, std::vector<int> axes,
                                             std::string_view operation);

/// Refuses anything but floats, and gives the type to compute in.
DType float_type(DType type, std::string_view operation, Where where);

}  // namespace ckw::ops
