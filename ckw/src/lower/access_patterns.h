// What Tile IR shows of how loads and stores move through their tensors.
#pragma once

#include "lower/plan.h"

namespace ckw::lower {

/// The tile axis along which an access most likely touches neighbouring elements; -1 for none.
[[nodiscard]] int contiguous_axis(const tir::Program& program, const tir::Op& access);

/// The origin of the span along a tensor's contiguous axis, if no other coordinate of the access moves with
/// it.
[[nodiscard]] Id start_of_runs(const tir::Program& program, const tir::Op& access);

/// Where most of a value's elements come from, seen through elementwise operations.
struct Source {
  Id id = none;
  /// The value's axis along which that is contiguous, if it is a load; otherwise -1.
  int contiguous_axis = -1;
  /// Whether only `axes` ops lie between.
  bool unchanged = true;
};
[[nodiscard]] Source source_of(const tir::Program& program, Id value);

/// The scalar that a coordinate is known to stay below: its span's limit, its loop's end or its grid's
/// extent.
[[nodiscard]] Id upper_limit(const tir::Program& program, Id coordinate);

/// Whether an access has no mask, no border that remaps, and only scalars and spans for coordinates.
[[nodiscard]] bool has_plain_positions(const tir::Program& program, const tir::Op& access);
/// The same, of a tensor that is known to exist.
[[nodiscard]] bool is_plain_window(const tir::Program& program, const tir::Op& access);

/// Whether it is also in a tensor without blocks, so that one stride for each axis gives its addresses.
[[nodiscard]] bool is_strided_window(const tir::Program& program, const tir::Op& access);
/// The same, and not of an image.
[[nodiscard]] bool is_buffer_window(const tir::Program& program, const tir::Op& access);

/// Whether an op is a store to an OpenCL image.
[[nodiscard]] bool writes_image(const tir::Program& program, Id id);

/// Whether an access moves the tensor's own bytes, with nothing to pack or unpack.
[[nodiscard]] bool moves_plain_elements(const tir::Program& program, const tir::Op& access);

/// Whether it is a constant with no bit set.
[[nodiscard]] bool is_zero(const tir::Program& program, Id id);

[[nodiscard]] bool same_positions(const tir::Program& program, const tir::Op& a, const tir::Op& b);

/// Whether an access reaches other elements in each iteration of its loops and, with `across_groups`, in each
/// group, and no element twice at once.
[[nodiscard]] bool visits_once(const tir::Program& program, Id access, bool across_groups);

/// Whether no op combines or moves elements of a tile.
[[nodiscard]] bool is_elementwise(const tir::Program& program);

}  // namespace ckw::lower
