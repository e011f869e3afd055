#include "lower/address.h"

#include <algorithm>

#include "core/blocks.h"
#include "core/carriers.h"
#include "lower/elements.h"
#include "lower/nest.h"

namespace ckw::lower {
namespace {

using Coordinates = std::vector<Expr>;

const TensorSpec& spec_of(const Lowering& l, int tensor) {
  return l.program.declarations[tensor].parameter.spec;
}

Expr sum_over_axes(Lowering& l, int tensor, std::span<const Expr> coordinates) {
  const std::vector<InnerBlock>& blocks = spec_of(l, tensor).blocks;
  Expr index = l.b.index(0);
  for (int axis = 0; axis < std::ssize(coordinates); ++axis) {
    const Expr brick = coordinates[axis] / block_size(blocks, axis);
    index = index + brick * l.arguments.stride(tensor, axis);
  }
  const DType dtype = spec_of(l, tensor).dtype;
  const int pointee_bits = bit_size(pointee_type(dtype));
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    const BlockDigit digit = block_digit(blocks, block);
    const Expr coordinate = coordinates[blocks[block].axis];
    const std::int64_t bits = digit.stride * bit_size(dtype);
    index = index + (bits < pointee_bits ? coordinate / 2 % (digit.size / 2)
                                         : coordinate / digit.unit % digit.size * (bits / pointee_bits));
  }
  return index;
}

Coordinates lane_of(Lowering& l, std::span<const Expr> coordinates, int lane) {
  Coordinates scalars;
  scalars.reserve(coordinates.size());
  for (const Expr coordinate : coordinates) scalars.push_back(l.b.extract(coordinate, lane));
  return scalars;
}

/// Whether the lanes are evenly spaced by construction.
bool is_ramp(Lowering& l, Expr value) {
  const Expr first = l.b.extract(value, 0);
  return value == l.b.ramp(first, l.b.extract(value, 1) - first, value.lanes());
}

class Padding {
 public:
  Padding(Lowering& l, int tensor, int word) : l_(l), tensor_(tensor), word_(word) {
    for (int axis = 0; axis < spec_of(l, tensor).rank(); ++axis) {
      if (block(axis) > 1 && !dim(axis).facts().multiple_of(block(axis))) axes_.push_back(axis);
    }
  }

  /// Zeroes what lies behind `at` along each non-empty set of the padded axes from `first` on.
  void zero_behind(const Coordinates& at, Expr mask, std::size_t first = 0) {
    for (std::size_t i = first; i < axes_.size(); ++i) {
      const int axis = axes_[i];
      const auto [any, lanes] = at_end(at, axis, mask);
      l_.b.if_(any, [&] {
        zero_along(at, axis, lanes, [&](const Coordinates& padding) { zero_behind(padding, lanes, i + 1); });
      });
    }
  }

 private:
  [[nodiscard]] std::int64_t block(int axis) const { return block_size(spec_of(l_, tensor_).blocks, axis); }
  [[nodiscard]] Expr dim(int axis) const { return l_.arguments.dim(tensor_, axis); }

  /// Whether any lane has written the last element along `axis`, and which lanes of the other axes that
  /// means.
  std::pair<Expr, Expr> at_end(const Coordinates& at, int axis, Expr mask) {
    const Expr all = l_.b.constant(boolean, true);
    const Expr coordinate = at[axis];
    const int lanes = coordinate.lanes();
    const bool alone = std::ranges::count_if(at, [](Expr c) { return c.lanes() > 1; }) == (lanes > 1 ? 1 : 0);
    const Expr last = dim(axis) - 1;
    // Neighbours that are all inside can end the axis only with their last lane.
    if (alone && mask.lanes() == 1 && coordinate == lanes_from(l_.b.extract(coordinate, 0), lanes)) {
      return {mask & eq(l_.b.extract(coordinate, lanes - 1), last), all};
    }
    if (lanes == 1) return {eq(coordinate, last), mask};
    const Expr ends = mask & eq(coordinate, last);
    Expr any = ~all;
    for (int lane = 0; lane < lanes; ++lane) any = any | l_.b.extract(ends, lane);
    return {any, alone ? all : ends};
  }

  void zero_along(Coordinates at, int axis, Expr mask, const std::function<void(const Coordinates&)>& then) {
    const Expr brick = (dim(axis) - 1) / block(axis) * block(axis);
    const Expr start = l_.b.let("last_brick", brick, {.min = 0, .modulus = block(axis)});
    const Expr used = l_.b.let("used", dim(axis) - start, {.min = 1, .max = block(axis)});
    const Expr zero = l_.b.constant(carrier_type(spec_of(l_, tensor_).dtype), 0);
    l_.b.for_("pad", used, l_.b.index(block(axis)), l_.b.index(1), used.constant() ? 0 : 1, [&](Expr pad) {
      at[axis] = start + pad;
      store_elements(l_, {tensor_, word_, at, element_index(l_, tensor_, at), mask}, zero);
      then(at);
    });
  }

  Lowering& l_;
  int tensor_;
  int word_;
  /// The axes that may have padding.
  std::vector<int> axes_;
};

}  // namespace

Expr element_index(Lowering& l, int tensor, std::span<const Expr> coordinates) {
  const Expr index = sum_over_axes(l, tensor, coordinates);
  if (index.lanes() == 1 || is_ramp(l, index)) return index;
  // Only scalars fold `p / n * n + p % n`, so lanes may still turn out to be neighbours, or runs of them.
  std::vector<Expr> lanes;
  lanes.reserve(index.lanes());
  for (int lane = 0; lane < index.lanes(); ++lane) {
    lanes.push_back(sum_over_axes(l, tensor, lane_of(l, coordinates, lane)));
  }
  return l.b.pack(lanes);
}

void zero_padding(Lowering& l, int tensor, int word, std::span<const Expr> coordinates, Expr mask) {
  Padding(l, tensor, word)
      .zero_behind({coordinates.begin(), coordinates.end()}, mask ? mask : l.b.constant(boolean, true));
}

}  // namespace ckw::lower
