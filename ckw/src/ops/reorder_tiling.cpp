#include "ops/reorder_tiling.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "ckw/tile.h"
#include "core/blocks.h"

namespace ckw::ops {
namespace {

using Axes = std::vector<ReorderAxis>;
using Known = std::optional<std::int64_t>;

constexpr int source_side = 0;
constexpr int destination_side = 1;
constexpr std::int64_t unbounded = std::numeric_limits<std::int64_t>::max();

Known times(Known a, Known b) {
  std::int64_t product = 0;
  return a && b && !__builtin_mul_overflow(*a, *b, &product) ? Known(product) : std::nullopt;
}

/// In elements, from one brick to the next.
Known outer_stride(const TensorSpec& spec, int axis) {
  if (!spec.strides.empty()) {
    const Known bits = times(spec.strides[axis].value, 8);
    return bits ? Known(*bits / bit_size(spec.dtype)) : std::nullopt;
  }
  Known stride = 1;
  for (int inner = axis + 1; inner < spec.rank(); ++inner) stride = times(stride, spec.dims[inner].value);
  return stride;
}

/// In elements, between positions that are `unit` apart.
Known stride_of(const TensorSpec& spec, int axis, std::int64_t unit) {
  const std::int64_t brick = block_size(spec.blocks, axis);
  if (unit % brick == 0) return times(outer_stride(spec, axis), unit / brick);
  for (std::size_t block = 0; block < spec.blocks.size(); ++block) {
    const BlockDigit digit = block_digit(spec.blocks, block);
    if (spec.blocks[block].axis == axis && unit % digit.unit == 0 && unit < digit.unit * digit.size) {
      return unit / digit.unit * digit.stride;
    }
  }
  return std::nullopt;
}

/// Where blocks cut an axis, in rising order. Each divides the next, so a cut of the source's that does not
/// suit the destination's is left out.
std::vector<std::int64_t> cuts_along(const TensorSpec& from, const TensorSpec& to, int axis) {
  std::vector<std::int64_t> cuts{1};
  for (const TensorSpec* spec : {&to, &from}) {
    for (std::size_t block = 0; block < spec->blocks.size(); ++block) {
      const BlockDigit digit = block_digit(spec->blocks, block);
      const std::int64_t cut = digit.unit * digit.size;
      const auto nests = [&](std::int64_t other) {
        return cut != other && (cut % other == 0 || other % cut == 0);
      };
      if (spec->blocks[block].axis == axis && std::ranges::all_of(cuts, nests)) cuts.push_back(cut);
    }
  }
  std::ranges::sort(cuts);
  return cuts;
}

/// Adds one axis of work for each digit of a dim.
void add_digits(const TensorSpec& from, const TensorSpec& to, int axis, ReorderTiling& tiling) {
  const std::int64_t brick = block_size(to.blocks, axis);
  const Known dim = to.dims[axis].value;
  const std::int64_t padded = dim ? divide_up(*dim, brick) * brick : unbounded;
  std::vector<std::int64_t> cuts = cuts_along(from, to, axis);
  while (cuts.size() > 1 && cuts.back() >= padded) cuts.pop_back();
  tiling.top_units.push_back(cuts.back());

  for (std::size_t i = cuts.size(); i-- > 0;) {
    const std::int64_t unit = cuts[i];
    const Known top_size = dim ? Known(divide_up(padded, unit)) : std::nullopt;
    const ReorderDigit digit{.axis = axis,
                             .unit = unit,
                             .size = i + 1 < cuts.size() ? cuts[i + 1] / unit : top_size,
                             .strides = {stride_of(from, axis, unit), stride_of(to, axis, unit)}};
    if (digit.size != 1) tiling.axes.push_back({.digits = {digit}});
  }
}

std::int64_t extent_of(const ReorderAxis& axis) {
  Known extent = 1;
  for (const ReorderDigit& digit : axis.digits) extent = times(extent, digit.size);
  return extent.value_or(unbounded);
}

/// The axes by their strides in one tensor, innermost first. Unknown and zero strides come last.
std::vector<int> memory_order(const Axes& axes, int side) {
  std::vector<int> order(axes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, [&](int axis) {
    const std::int64_t stride = axes[axis].digits.front().strides[side].value_or(0);
    return stride == 0 ? unbounded : std::abs(stride);
  });
  return order;
}

bool follows(const ReorderAxis& inner, const ReorderAxis& outer, int side) {
  const Known end = times(inner.digits.back().strides[side], inner.digits.back().size);
  return end && end == outer.digits.front().strides[side];
}

void join(Axes& axes, int inner, int outer) {
  std::ranges::copy(axes[outer].digits, std::back_inserter(axes[inner].digits));
  axes.erase(axes.begin() + outer);
}

/// Joins one pair of axes that follow each other in both tensors, if there is one.
bool join_common(Axes& axes) {
  for (int inner = 0; inner < std::ssize(axes); ++inner) {
    for (int outer = 0; outer < std::ssize(axes); ++outer) {
      if (inner != outer && follows(axes[inner], axes[outer], source_side) &&
          follows(axes[inner], axes[outer], destination_side)) {
        join(axes, inner, outer);
        return true;
      }
    }
  }
  return false;
}

/// Lengthens a tensor's innermost axis if vectors would not fill it. The other tensor then pays for
/// divisions.
bool lengthen_innermost(Axes& axes, int side, int lanes) {
  if (axes.size() < 2) return false;
  const std::vector<int> order = memory_order(axes, side);
  const int other = memory_order(axes, 1 - side).front();
  const std::int64_t extent = extent_of(axes[order[0]]);
  if (extent % lanes == 0 || extent > 8 * lanes || !follows(axes[order[0]], axes[order[1]], side))
    return false;
  // The other tensor keeps the axis of its own vectors, and an axis that both share grows with the
  // destination.
  if (order[1] == other || (order[0] == other && side == source_side)) return false;
  join(axes, order[0], order[1]);
  return true;
}

/// How many neighbours a tile holds in one tensor, and the axis that would add to them; -1 for none.
std::pair<std::int64_t, int> run_in(const Axes& axes, int side) {
  const auto in_tile = std::ranges::count_if(axes, [](const ReorderAxis& axis) { return axis.tile > 1; });
  std::int64_t run = 1;
  for (const int axis : memory_order(axes, side)) {
    run *= axes[axis].tile;
    if (axes[axis].tile >= extent_of(axes[axis])) continue;
    return axes[axis].tile > 1 || in_tile < max_tile_rank ? std::pair(run, axis) : std::pair(unbounded, -1);
  }
  return {unbounded, -1};
}

/// Doubles the tile wherever its run is shorter, until it holds about `budget` elements.
void grow_tile(Axes& axes, std::int64_t budget) {
  for (std::int64_t elements = 1; elements * 3 / 2 < budget;) {
    const auto written = run_in(axes, destination_side);
    const auto read = run_in(axes, source_side);
    const int grown = written.first <= read.first ? written.second : read.second;
    if (grown < 0) return;
    int& tile = axes[grown].tile;
    const auto longer = static_cast<int>(std::min<std::int64_t>(2 * tile, extent_of(axes[grown])));
    elements = elements / tile * longer;
    tile = longer;
  }
}

std::int64_t tile_budget(const Target& target, const Axes& axes, int element_bytes) {
  // A CPU's tile stays in its second-level cache. A GPU's gives each of 256 threads two 16-byte accesses.
  const std::int64_t most = (target.cpu ? 65536 : 8192) / element_bytes;
  Known elements = 1;
  for (const ReorderAxis& axis : axes) elements = times(elements, extent_of(axis));
  return std::clamp<std::int64_t>(elements.value_or(unbounded) / (8 * target.compute_units), 1024,
                                  std::max<std::int64_t>(most, 1024));
}

}  // namespace

ReorderTiling reorder_tiling(const Target& target, const TensorSpec& from, const TensorSpec& to) {
  ReorderTiling tiling;
  for (int axis = 0; axis < to.rank(); ++axis) add_digits(from, to, axis, tiling);

  Axes& axes = tiling.axes;
  const int lanes = target.cpu ? target.vector_bytes / 4 : 16;
  while (join_common(axes) || lengthen_innermost(axes, destination_side, lanes) ||
         lengthen_innermost(axes, source_side, lanes)) {
  }
  grow_tile(axes, tile_budget(target, axes, std::max(size_of(from.dtype), size_of(to.dtype))));

  Axes ordered;
  for (const int axis : memory_order(axes, destination_side)) ordered.insert(ordered.begin(), axes[axis]);
  axes = std::move(ordered);
  return tiling;
}

}  // namespace ckw::ops
