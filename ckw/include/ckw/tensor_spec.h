// What a kernel knows about a tensor argument when it is written. The launch checks all of it.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ckw/dtype.h"
#include "ckw/error.h"
#include "ckw/tensor_desc.h"

namespace ckw {

/// A dim, a byte stride or a byte offset: a constant, or a run-time value with what is known of it.
struct Extent {
  /// A run-time value.
  Extent() = default;
  template <std::integral T>
  Extent(T constant) : value(static_cast<std::int64_t>(constant)) {}
  /// A named run-time value. Within a kernel, extents of one name are equal and share a parameter.
  Extent(const char* label, std::int64_t factor = 1) : name(label), multiple_of(factor) {}
  Extent(std::string label, std::int64_t factor = 1) : name(std::move(label)), multiple_of(factor) {}

  std::optional<std::int64_t> value;
  std::string name;
  std::int64_t multiple_of = 1;
  /// Whether a run-time stride is known to be above zero.
  bool positive = false;

  friend bool operator==(const Extent&, const Extent&) = default;
};

/// A run-time value that is a multiple of `multiple_of`.
[[nodiscard]] inline Extent dynamic(std::int64_t multiple_of = 1) { return {"", multiple_of}; }

enum class TensorStorage : std::uint8_t {
  buffer,
  /// In OpenCL a 2-D RGBA image of f32 or f16, from `Device::image`; in CUDA a buffer. The tensor is dense,
  /// and its last dim is a multiple of 4. The last two dims, or below rank 3 the last, make a row of the
  /// image.
  image,
};

struct TensorSpec {
  DType dtype = f32;
  /// Outermost first.
  std::vector<Extent> dims{};
  /// In bytes, one for each dim. Empty means dense and row-major.
  std::vector<Extent> strides{};
  /// In bytes, from the start of the buffer to the first element.
  Extent offset = 0;
  /// What the buffer's own address is a multiple of. It is checked only if the kernel relies on it.
  int alignment = 16;
  TensorStorage storage = TensorStorage::buffer;
  /// As in `TensorDesc`; they need `strides`. With any, no stride alone says where an element lies.
  std::vector<InnerBlock> blocks{};
  /// One for each axis, or none.
  std::string letters{};

  [[nodiscard]] int rank() const { return static_cast<int>(dims.size()); }
  /// The axis along which neighbours are known to be neighbours in memory, at least within a block; else -1.
  [[nodiscard]] int contiguous_axis() const;

  /// Exactly this tensor: every component is a constant.
  [[nodiscard]] static TensorSpec exactly(const TensorDesc& desc);
  /// Tensors of any size with these blocks that are as contiguous, as well aligned (up to 16 bytes) and as
  /// free of padding as this one.
  [[nodiscard]] static TensorSpec like(const TensorDesc& desc);
  /// Every tensor of this type and rank that has no blocks, whatever its strides and offset.
  [[nodiscard]] static TensorSpec any(DType dtype, int rank, Where where = Where::current());

  friend bool operator==(const TensorSpec&, const TensorSpec&) = default;
};

/// As in "f32[m, 64, ?]".
[[nodiscard]] std::string to_string(const TensorSpec& spec);

}  // namespace ckw
