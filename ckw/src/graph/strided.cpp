#include "graph/strided.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "ckw/layout.h"
#include "core/blocks.h"
#include "core/carriers.h"

namespace ckw::graph {
namespace {

/// The strides, and after them the size in bytes.
Dims dense_steps(const Primitive& primitive, const std::vector<InnerBlock>& blocks) {
  Dims steps(primitive.shape.size() + 1);
  Dim stride = brick_bytes(primitive.dtype, blocks);
  for (const int axis : std::views::reverse(primitive.format.order)) {
    steps[axis] = stride;
    const std::int64_t block = block_size(blocks, axis);
    stride = stride * ((primitive.shape[axis] + (block - 1)) / block);
  }
  steps.back() = stride;
  return steps;
}

std::vector<InnerBlock> blocks_of(const Primitive& primitive) {
  return with_pairs(primitive.dtype, primitive.format.blocks, primitive.rank(), Where::current());
}

/// For each axis but those of size 1, from the innermost, the product of it and all inside it.
std::vector<std::pair<int, Dim>> running_products(const Dims& shape) {
  std::vector<std::pair<int, Dim>> products;
  Dim count = 1;
  for (auto axis = static_cast<int>(shape.size()); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    count = count * shape[axis];
    products.emplace_back(axis, count);
  }
  return products;
}

std::optional<Dims> reshaped_strides(const Strided& strided, const Dims& shape) {
  Dims strides(shape.size(), stride_unit(strided.dtype));
  for (const AxisRun& run : matching_runs(strided.shape, shape)) {
    for (std::size_t i = 1; i < run.from.size(); ++i) {
      if (!continues(strided, run.from[i - 1], run.from[i])) return std::nullopt;
    }
    Dim stride = run.from.empty() ? Dim(size_of(strided.dtype)) : strided.strides[run.from.back()];
    for (const int axis : std::views::reverse(run.to)) {
      strides[axis] = stride;
      stride = stride * shape[axis];
    }
  }
  // An axis of size 1 goes just outside its right neighbour, so that it disturbs no order.
  for (auto axis = static_cast<int>(shape.size()) - 1; axis-- > 0;) {
    if (shape[axis] == 1) strides[axis] = strides[axis + 1] * shape[axis + 1];
  }
  return strides;
}

}  // namespace

View view_of(const Primitive& primitive) {
  return {
      .kind = primitive.kind, .shape = primitive.shape, .axes = primitive.axes, .amounts = primitive.amounts};
}

Format row_major(int rank) { return {.order = counting(rank)}; }

Format channels_last(int rank) {
  Format format = row_major(rank);
  std::rotate(format.order.begin() + 1, format.order.begin() + 2, format.order.end());
  return format;
}

Format format_of(std::string_view tag, DType dtype, int rank, Where where) {
  if (tag.empty()) return row_major(rank);
  const Layout layout(tag, where);
  // With two bricks along each axis, no two strides are equal.
  std::vector<std::int64_t> dims(rank, 1);
  const TensorDesc smallest = layout.desc(dtype, dims, where);
  for (int axis = 0; axis < rank; ++axis) dims[axis] = 2 * block_size(smallest.blocks(), axis);
  return format_of(layout.desc(dtype, dims, where));
}

Format format_of(const TensorDesc& desc) {
  Format format{.order = counting(desc.rank()), .blocks = {desc.blocks().begin(), desc.blocks().end()}};
  const auto is_long = [&](int axis) { return desc.dims()[axis] > block_size(desc.blocks(), axis); };
  std::ranges::stable_sort(format.order, std::greater(),
                           [&](int axis) { return std::pair(desc.strides()[axis], is_long(axis)); });
  return format;
}

std::vector<int> order_of(const Strided& strided) {
  std::vector<std::pair<double, bool>> keys;
  for (std::size_t axis = 0; axis < strided.shape.size(); ++axis) {
    const Dim& stride = strided.strides[axis];
    keys.emplace_back(stride == 0 ? std::numeric_limits<double>::max() : std::abs(typical(stride)),
                      strided.shape[axis] != 1);
  }
  std::vector<int> order = counting(static_cast<int>(keys.size()));
  std::ranges::stable_sort(order, std::greater(), [&](int axis) { return keys[axis]; });
  return order;
}

Strided dense(const Net& net, int id) {
  const Primitive& primitive = net[id];
  Strided strided{
      .base = id, .dtype = primitive.dtype, .shape = primitive.shape, .blocks = blocks_of(primitive)};
  strided.strides = dense_steps(primitive, strided.blocks);
  strided.strides.pop_back();
  return strided;
}

Dim dense_bytes(const Primitive& primitive) { return dense_steps(primitive, blocks_of(primitive)).back(); }

std::optional<Strided> viewed(const Strided& strided, const View& view) {
  if (!strided.blocks.empty() && view.kind != Kind::transpose) return std::nullopt;
  Strided result = strided;
  result.shape = view.shape;
  if (view.kind == Kind::reshape) {
    std::optional<Dims> strides = reshaped_strides(strided, view.shape);
    if (!strides) return std::nullopt;
    result.strides = std::move(*strides);
  } else if (view.kind == Kind::transpose) {
    result.strides = permuted(strided.strides, view.axes);
    for (InnerBlock& block : result.blocks) block.axis = inverse(view.axes)[block.axis];
  } else if (view.kind == Kind::broadcast) {
    const std::size_t added = view.shape.size() - strided.shape.size();
    result.strides.insert(result.strides.begin(), added, 0);
    for (std::size_t axis = added; axis < view.shape.size(); ++axis) {
      if (strided.shape[axis - added] == 1 && view.shape[axis] != 1) result.strides[axis] = 0;
    }
  } else {
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
      result.offset = result.offset + view.amounts[axis] * strided.strides[axis];
      if (view.shape[axis] != 1) result.strides[axis] = strided.strides[axis] * view.axes[axis];
    }
  }
  return result;
}

bool continues(const Strided& strided, int outer, int inner) {
  return strided.blocks.empty() && strided.strides[outer] == strided.strides[inner] * strided.shape[inner];
}

std::vector<AxisRun> matching_runs(const Dims& from, const Dims& to) {
  const auto left = running_products(from);
  const auto right = running_products(to);
  std::vector<AxisRun> runs(1);
  std::size_t next = 0;
  const auto take_until = [&](std::size_t end) {
    for (; next < end; ++next) runs.back().to.insert(runs.back().to.begin(), right[next].first);
  };
  for (const auto& [axis, count] : left) {
    runs.back().from.insert(runs.back().from.begin(), axis);
    std::size_t match = next;
    while (match < right.size() && right[match].second != count) ++match;
    if (match == right.size()) continue;
    take_until(match + 1);
    runs.emplace_back();
  }
  // What is left holds equally many elements, though the dims may not show it.
  take_until(right.size());
  if (runs.back().from.empty() && runs.back().to.empty()) runs.pop_back();
  return runs;
}

std::vector<int> inverse(const std::vector<int>& order) {
  std::vector<int> result(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) result[order[axis]] = axis;
  return result;
}

}  // namespace ckw::graph
