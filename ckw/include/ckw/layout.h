// Dense layouts by name or by tag, as in "NHWC", "aBx16b" or "OIhw8i16o2i".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/tensor_desc.h"
#include "ckw/tensor_spec.h"

namespace ckw {

/// A tag lists the axes from the outermost in memory to the innermost, and then the inner blocks, each a size
/// and a letter. An axis that has blocks is in upper case, and `x` stands for the remaining, spatial axes. A
/// name in upper case alone, such as "NHWC", means the same as in lower case.
///
/// A layout never changes the order of a tensor's dims, which is that of the letters in "abcd...", "ngcdhw",
/// "goidhw", "tnc", "ldnc" or "ldigo". So an "nhwc" tensor has the dims {n, c, h, w}, as an "nchw" one does.
class Layout {
 public:
  explicit Layout(std::string_view tag, Where where = Where::current());
  /// NCHWx: "nChw16c" for 16.
  [[nodiscard]] static Layout nchwx(int x, Where where = Where::current());
  /// The layout in which a tensor is dense, if there is one. It has the tensor's letters if those are a
  /// tag's.
  [[nodiscard]] static std::optional<Layout> of(const TensorDesc& desc);

  [[nodiscard]] std::string tag() const;
  /// In the order of the dims.
  [[nodiscard]] const std::string& letters() const { return letters_; }

  /// With letters in place of `x`.
  [[nodiscard]] Layout with_rank(int rank, Where where = Where::current()) const;
  /// With the letters a, b, c...: "nChw16c" becomes "aBcd16b".
  [[nodiscard]] Layout generic() const;
  /// With an axis of groups just outside the channels, which keep their blocks: "ngChw16c" from "nChw16c".
  /// The channels are `c`, or `b` among generic letters.
  [[nodiscard]] Layout grouped(Where where = Where::current()) const;
  /// As `grouped`, for one channel a group, so the groups take the blocks: "nGchw16g".
  [[nodiscard]] Layout depthwise(Where where = Where::current()) const;

  /// A dense tensor at the start of its buffer.
  [[nodiscard]] TensorDesc desc(DType dtype, const std::vector<std::int64_t>& dims,
                                Where where = Where::current()) const;
  /// Tensors in this layout. The strides that depend on run-time dims are run-time values.
  [[nodiscard]] TensorSpec spec(DType dtype, const std::vector<Extent>& dims,
                                Where where = Where::current()) const;
  /// Whether the tensor is dense in this layout. The place of an axis of size 1 does not matter.
  [[nodiscard]] bool matches(const TensorDesc& desc) const;

  /// Whatever the letters.
  friend bool operator==(const Layout& a, const Layout& b) { return a.generic().tag() == b.generic().tag(); }

 private:
  Layout() = default;

  [[nodiscard]] bool allows_rank(int rank) const;
  [[nodiscard]] Layout with_groups(bool take_blocks, Where where) const;

  std::string letters_;
  /// Places in `letters_`, outermost first.
  std::vector<int> order_;
  std::vector<InnerBlock> blocks_;
};

}  // namespace ckw
