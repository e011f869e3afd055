// The layout in which products read constant weights fastest.
#include <algorithm>
#include <numeric>

#include "ckw/ops/matmul.h"
#include "core/fail.h"
#include "core/rounding.h"

namespace ckw::ops {
namespace {

/// The columns of a CPU's micro-kernel.
int panel_width(const Target& target, DType dtype) {
  return 2 * target.vector_bytes / std::max(size_of(dtype), 4);
}

}  // namespace

TensorDesc packed_weights(const Target& target, const TensorDesc& weights, int axis, Where where) {
  const int rank = weights.rank();
  if (rank < 2 || axis < -rank || axis >= rank)
    fail(where, "packed_weights: {} has no columns along axis {}.", to_string(weights), axis);
  axis = axis < 0 ? axis + rank : axis;
  const int depth = axis > 0 ? axis - 1 : 1;
  const int width = target.cpu ? panel_width(target, weights.dtype()) : 1;

  // From the innermost: the panel's columns, the depth, any later axes, the panels, any earlier axes. A GPU
  // has no panels, and its tensor cores take the depth innermost.
  std::vector<int> order{depth};
  for (int other = rank - 1; other >= 0; --other) {
    if (other != depth) order.push_back(other);
  }
  const std::vector<std::int64_t> dims(weights.dims().begin(), weights.dims().end());
  std::vector<std::int64_t> strides(rank);
  std::int64_t stride = std::int64_t{width} * size_of(weights.dtype());
  for (const int next : order) {
    strides[next] = stride;
    stride *= std::max<std::int64_t>(next == axis ? divide_up(dims[next], width) : dims[next], 1);
  }
  const std::vector<InnerBlock> blocks(target.cpu ? 1 : 0, {.axis = axis, .size = width});
  return {weights.dtype(), dims, strides, 0, blocks, where};
}

bool is_packed(const Target& target, const TensorSpec& weights, int axis) {
  return weights.blocks ==
         std::vector<InnerBlock>{{.axis = axis, .size = panel_width(target, weights.dtype)}};
}

}  // namespace ckw::ops
