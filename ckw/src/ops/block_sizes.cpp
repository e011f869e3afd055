// Default block shapes for elementwise work and reductions.
#include <algorithm>
#include <bit>
#include <ranges>
#include <span>

#include "core/rounding.h"
#include "ops/sweep.h"

namespace ckw::ops {
namespace {

/// One axis of a tile is left for what a callback may add.
constexpr int most_spans = max_tile_rank - 1;

/// Sizes in elements.
struct Budget {
  /// The most that a CPU's second-level cache, or a GPU's registers, should hold for several passes.
  std::int64_t whole;
  /// A block of reduced axes that are known to be longer. It stays in a CPU's nearest cache, and gives a
  /// GPU's threads much work for each time that they meet.
  std::int64_t walked;
  /// A block that is worth starting a group for.
  std::int64_t block;
  /// The span for a contiguous axis of unknown size, and for a kept one across which is reduced.
  std::int64_t unknown_row;
  std::int64_t columns;
  std::int64_t square;
};

Budget budget_of(const Target& target, bool reduces) {
  if (target.cpu)
    return {.whole = 65536,
            .walked = 4096,
            .block = reduces ? 2048 : 16384,
            .unknown_row = reduces ? 65536 : 2048,
            .columns = 256,
            .square = 64};
  // On CUDA, half of a multiprocessor's registers.
  const std::int64_t whole = std::int64_t{target.sm > 0 ? 32 : 16} * std::min(target.max_threads, 1024);
  return {.whole = whole,
          .walked = target.sm > 0 ? whole / 2 : 4096,
          .block = 2048,
          .unknown_row = reduces ? 2048 : 256,
          .columns = 32,
          .square = 32};
}

class BlockSizer {
 public:
  BlockSizer(const Target& target, const std::vector<std::optional<std::int64_t>>& dims)
      : target_(target), dims_(dims), sizes_(dims.size()) {}

  std::vector<int> choose(const std::vector<int>& kept, const std::vector<int>& reduced, int innermost,
                          bool square) {
    const Budget budget = budget_of(target_, !reduced.empty());
    std::span<const int> rest = kept;
    if (square && kept.size() >= 2) {
      for (const int axis : rest.first(2)) take(axis, budget.square);
      rest = rest.subspan(2);
    } else if (!kept.empty() && kept[0] == innermost) {
      const std::int64_t row = dims_[innermost] || kept.size() == 1 ? budget.block : budget.unknown_row;
      take(innermost, reduced.empty() ? row : columns_for(innermost, budget), !reduced.empty());
      rest = rest.subspan(1);
    }
    take_reduced(reduced, budget);
    for (const int axis : rest) {
      if (spans_ == most_spans || budget.block / elements_ < 2) break;
      take(axis, budget.block / elements_);
    }
    leave_work_for_all(kept);
    return sizes_;
  }

 private:
  /// All of an axis if it is no longer than `most`, and otherwise a power of two, or with `exact`, that many.
  void take(int axis, std::int64_t most, bool exact = false) {
    const std::int64_t dim = std::max<std::int64_t>(dims_[axis].value_or(2 * most), 1);
    const auto part = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)));
    sizes_[axis] = static_cast<int>(std::min(dim, dim <= most || exact ? most : part));
    elements_ *= sizes_[axis];
    ++spans_;
  }

  /// A CPU reads long runs fastest, so each core gets an even share of a row, in whole cache lines.
  [[nodiscard]] std::int64_t columns_for(int axis, const Budget& budget) const {
    if (!target_.cpu || !dims_[axis] || *dims_[axis] < 1) return budget.columns;
    const std::int64_t blocks = round_up(divide_up(*dims_[axis], 1024), target_.compute_units);
    return std::max<std::int64_t>(round_up(divide_up(*dims_[axis], blocks), 16), budget.columns);
  }

  void take_reduced(const std::vector<int>& reduced, const Budget& budget) {
    for (const int axis : reduced) {
      const bool first = axis == reduced[0];
      const std::int64_t room = budget.whole / elements_;
      if (spans_ == most_spans || (!first && (!dims_[axis] || room < 2))) return;
      if (dims_[axis] && *dims_[axis] <= room) {
        take(axis, room);
        continue;
      }
      const std::int64_t unknown = elements_ > 1 ? 2 * budget.block : budget.unknown_row;
      const std::int64_t walked = dims_[axis] ? budget.walked : unknown;
      if (first || walked / elements_ >= 2) take(axis, std::max<std::int64_t>(walked / elements_, 8));
      return;
    }
  }

  /// Halves kept spans, outermost first, while some compute units would have no group.
  void leave_work_for_all(const std::vector<int>& kept) {
    constexpr int fewest_elements = 2048;
    const auto groups = [&] {
      double count = 1;
      for (const int axis : kept) {
        const int size = std::max(sizes_[axis], 1);
        count *= static_cast<double>(dims_[axis] ? divide_up(*dims_[axis], size) : target_.compute_units);
      }
      return count;
    };
    for (auto axis = kept.rbegin(); axis != kept.rend(); ++axis) {
      int& size = sizes_[*axis];
      while (size > 1 && elements_ > fewest_elements && groups() < target_.compute_units &&
             (size > 32 || *axis != kept[0])) {
        const auto half = static_cast<int>(std::bit_ceil(static_cast<unsigned>(size)) / 2);
        elements_ = elements_ / size * half;
        size = half;
      }
    }
  }

  const Target& target_;
  const std::vector<std::optional<std::int64_t>>& dims_;
  std::vector<int> sizes_;
  std::int64_t elements_ = 1;
  int spans_ = 0;
};

}  // namespace

std::vector<int> block_sizes(const Target& target, const std::vector<std::optional<std::int64_t>>& dims,
                             const std::vector<int>& order, const std::vector<int>& reduced, bool square) {
  // Innermost first. An axis of one position needs no span, unless nothing else is reduced.
  std::vector<int> kept_axes;
  std::vector<int> reduced_axes;
  int innermost = -1;
  for (int axis : std::views::reverse(order)) {
    if (dims[axis] == 1) continue;
    if (innermost < 0) innermost = axis;
    (std::ranges::count(reduced, axis) > 0 ? reduced_axes : kept_axes).push_back(axis);
  }
  if (reduced_axes.empty() && !reduced.empty()) reduced_axes.push_back(reduced[0]);
  return BlockSizer(target, dims).choose(kept_axes, reduced_axes, innermost, square);
}

}  // namespace ckw::ops
