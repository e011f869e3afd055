// Where a value's elements lie, in terms of run-time dims, and the views that only change that.
#pragma once

#include <optional>
#include <string_view>

#include "graph/net.h"

namespace ckw::graph {

struct Strided {
  /// The stored value whose memory this is.
  int base = -1;
  DType dtype = f32;
  Dims shape{};
  /// In bytes, as is the offset.
  Dims strides{};
  Dim offset{};
  std::vector<InnerBlock> blocks{};

  friend bool operator==(const Strided&, const Strided&) = default;
};

/// A reshape, transpose, broadcast or slice, with the fields of `Primitive`.
struct View {
  Kind kind = Kind::reshape;
  Dims shape{};
  std::vector<int> axes{};
  Dims amounts{};
};

[[nodiscard]] View view_of(const Primitive& primitive);

[[nodiscard]] Format row_major(int rank);
/// For [batch, channels, ...].
[[nodiscard]] Format channels_last(int rank);
/// An empty tag is row-major.
[[nodiscard]] Format format_of(std::string_view tag, DType dtype, int rank, Where where);
/// That of a dense tensor.
[[nodiscard]] Format format_of(const TensorDesc& desc);
/// The axes by falling stride, with those that are broadcast first.
[[nodiscard]] std::vector<int> order_of(const Strided& strided);

/// `net[id]` in its own format.
[[nodiscard]] Strided dense(const Net& net, int id);
[[nodiscard]] Dim dense_bytes(const Primitive& primitive);
/// Unset if strides cannot express it.
[[nodiscard]] std::optional<Strided> viewed(const Strided& strided, const View& view);
/// Whether axis `outer` continues in memory where axis `inner` ends.
[[nodiscard]] bool continues(const Strided& strided, int outer, int inner);

/// Axes of a reshape's two shapes that hold the same elements, outermost first. Those of size 1 are left out.
struct AxisRun {
  std::vector<int> from;
  std::vector<int> to;
};
[[nodiscard]] std::vector<AxisRun> matching_runs(const Dims& from, const Dims& to);

template <typename T>
[[nodiscard]] std::vector<T> permuted(const std::vector<T>& entries, const std::vector<int>& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int axis : order) result.push_back(entries[axis]);
  return result;
}
[[nodiscard]] std::vector<int> inverse(const std::vector<int>& order);

}  // namespace ckw::graph
