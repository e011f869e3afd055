#include "lower/layout.h"

#include <algorithm>

namespace ckw::lower {

AxisLayout::AxisLayout(std::initializer_list<Digit> digits) {
  for (const Digit digit : digits) append(digit);
}

void AxisLayout::append(Digit digit) {
  if (digit.size == 1) return;
  if (!digits_.empty() && digits_.back().stride * digits_.back().size == digit.stride) {
    digits_.back().size *= digit.size;
  } else {
    digits_.push_back(digit);
  }
}

int AxisLayout::registers() const {
  int count = 1;
  for (const Digit digit : digits_) count *= digit.counts_threads() ? 1 : digit.size;
  return count;
}

int AxisLayout::capacity() const {
  int count = 1;
  for (const Digit digit : digits_) count *= digit.size;
  return count;
}

int AxisLayout::run() const { return digits_.empty() || digits_[0].counts_threads() ? 1 : digits_[0].size; }

TileLayout whole_in_registers(const tir::Type& type) {
  TileLayout layout;
  for (int axis = 0; axis < type.rank; ++axis) layout[axis].append({.size = type.shape[axis]});
  return layout;
}

std::optional<std::vector<Digit>> unused_threads(const TileLayout& layout, int threads) {
  std::vector<Digit> used;
  for (const AxisLayout& axis : layout) {
    std::ranges::copy_if(axis.digits(), std::back_inserter(used), &Digit::counts_threads);
  }
  std::ranges::sort(used, {}, &Digit::stride);
  used.push_back({.size = 1, .stride = threads});

  std::vector<Digit> unused;
  int stride = 1;
  for (const Digit digit : used) {
    if (digit.stride % stride != 0) return std::nullopt;
    if (digit.stride > stride) unused.push_back({.size = digit.stride / stride, .stride = stride});
    stride = digit.stride * digit.size;
  }
  return unused;
}

kir::Expr thread_digit(kir::Builder& b, Digit digit) { return b.thread_id() / digit.stride % digit.size; }

std::int64_t Arrangement::size(const tir::Type& type) const {
  const int length = type.shape[inner_axis];
  const int width = panel > 0 ? panel : length;
  return type.elements() / length * divide_up(length, width) * (width + padding);
}

kir::Expr Arrangement::index(const tir::Type& type, const tir::PerAxis<kir::Expr>& coordinates) const {
  const kir::Expr inner = coordinates[inner_axis];
  const int length = type.shape[inner_axis];
  const bool cut = panel > 0 && panel < length;
  kir::Expr row = cut ? inner / panel : inner.builder->index(0);
  for (int axis = 0; axis < type.rank; ++axis) {
    if (axis != inner_axis) row = row * type.shape[axis] + coordinates[axis];
  }
  kir::Expr column = cut ? inner % panel : inner;
  if (swizzle > 0) {
    const int chunks = swizzle / 16;
    const int chunk = panel / chunks;
    column = (column / chunk ^ row / (8 / chunks) % chunks) * chunk + column % chunk;
  }
  return row * ((panel > 0 ? panel : length) + padding) + column;
}

}  // namespace ckw::lower
