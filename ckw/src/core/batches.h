// The rows of a batch's table, as `Argument::Kind::samples` lays them out.
#pragma once

namespace ckw::sample_row {

inline constexpr int start = 0;
inline constexpr int offset = 1;
[[nodiscard]] constexpr int dim(int axis) { return 2 + axis; }
[[nodiscard]] constexpr int stride(int rank, int axis) { return 2 + rank + axis; }
[[nodiscard]] constexpr int size(int rank) { return 2 + (2 * rank); }

}  // namespace ckw::sample_row
