// How the types that no kernel language has are held in the types that all have.
#pragma once

#include <span>
#include <vector>

#include "ckw/tensor_desc.h"

namespace ckw {

[[nodiscard]] inline bool is_nibble(DType type) { return type == i4 || type == u4; }
[[nodiscard]] inline bool is_fp8(DType type) { return type == f8e4m3 || type == f8e5m2; }
[[nodiscard]] inline bool is_128_bit(DType type) { return type == i128 || type == u128; }

/// What holds a value in a kernel: a wider integer, the bits of an 8-bit float, or each of two words.
[[nodiscard]] inline DType carrier_type(DType type) {
  if (is_fp8(type)) return u8;
  if (is_128_bit(type)) return u64;
  return is_integer(type) ? compute_type(type) : type;
}

/// What a kernel's pointer to such a tensor points to.
[[nodiscard]] inline DType pointee_type(DType type) {
  return is_nibble(type) || type == u24 ? u8 : carrier_type(type);
}

/// Whether each element is one value of its `pointee_type`.
[[nodiscard]] inline bool is_pointee_sized(DType type) {
  return bit_size(pointee_type(type)) == bit_size(type);
}

/// What strides and offsets are multiples of, in bytes.
[[nodiscard]] inline int stride_unit(DType type) { return type == u24 ? 1 : size_of(type); }

/// `blocks`, or for a 4-bit tensor that has none, pairs along the last axis.
[[nodiscard]] std::vector<InnerBlock> with_pairs(DType type, std::span<const InnerBlock> blocks, int rank,
                                                 Where where);

}  // namespace ckw
