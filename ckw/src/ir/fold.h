// Makes expressions in their simplest form. Floats are never reassociated, and lose no NaN, infinity or -0.
#pragma once

#include <array>

#include "ir/graph.h"

namespace ckw::kir::fold {

// fold.cpp: operations and conversions.

/// Splats scalar operands to the lanes of the others.
int op(Graph& g, Opcode opcode, Ids operands);
int cast(Graph& g, int value, DType dtype);
int bit_cast(Graph& g, int value, DType dtype);

// lanes.cpp: vectors.

int splat(Graph& g, int value, int lanes);
int ramp(Graph& g, int base, int stride, int lanes);
/// Of scalars.
int pack(Graph& g, Ids lanes);
int extract(Graph& g, int value, int first, int count = 1);
/// Gives a vector a form that can be printed whole, which in CUDA ramps and operations do not have.
int materialize(Graph& g, int value);
/// Whether every lane of a boolean is true, as a scalar.
int all_lanes(Graph& g, int mask);
/// The stride of a ramp or a splat, if it is a constant.
[[nodiscard]] std::optional<std::int64_t> constant_stride(const Graph& g, int value);
/// The result as a ramp or a splat, if the operands are such and it is one; else -1.
int affine_op(Graph& g, Opcode opcode, Ids operands);

/// A vector whose lane i is `make(i)`.
template <typename Make>
int pack_each(Graph& g, int lanes, const Make& make) {
  std::array<int, max_lanes> parts{};
  for (int i = 0; i < lanes; ++i) parts[i] = make(i);
  return pack(g, {parts.data(), static_cast<std::size_t>(lanes)});
}

// compare.cpp: integer comparisons.

/// The result, if it is the same in every lane whatever the operands hold.
[[nodiscard]] std::optional<bool> decide(Graph& g, Opcode comparison, int a, int b);
/// Whether a comparison of ramps and splats has one result for all lanes.
[[nodiscard]] bool lanes_agree(const Graph& g, Opcode comparison, int a, int b);
/// The comparison that holds of integers where this one does not.
[[nodiscard]] Opcode opposite(Opcode comparison);

[[nodiscard]] inline bool is_comparison(Opcode opcode) {
  return opcode >= Opcode::eq && opcode <= Opcode::ge;
}
[[nodiscard]] inline bool is_ordering(Opcode opcode) { return opcode >= Opcode::lt && opcode <= Opcode::ge; }
[[nodiscard]] inline bool is_affine(const Node& node) {
  return node.dtype == idx && (node.kind == Kind::ramp || node.kind == Kind::splat);
}

}  // namespace ckw::kir::fold
