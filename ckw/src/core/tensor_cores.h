// The types and shapes that tensor cores take. Operators size their tiles by them, and the lowering issues
// them.
#pragma once

#include "ckw/dtype.h"
#include "ckw/target.h"

namespace ckw {

/// A warp multiplies 16 rows by a multiple of 8 columns, over 32 bytes of depth, in each step.
inline constexpr int warp_rows = 16;
inline constexpr int step_columns = 8;
inline constexpr int step_bytes = 32;

struct MatrixInstruction {
  /// f32 stands for TF32.
  DType a;
  DType b;
  DType sum;
  int least_sm;
  /// Of one instruction. Turing takes two for a step.
  int depth;
};

/// Null if the target has none.
[[nodiscard]] const MatrixInstruction* find_instruction(const Target& target, DType a, DType b);

}  // namespace ckw
