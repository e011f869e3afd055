// Where a matrix product becomes a matrix-vector product, which is another algorithm.
#pragma once

namespace ckw::ops {

/// The most rows or columns of the smaller factor.
inline constexpr int thin_side = 4;

}  // namespace ckw::ops
