// The helpers that issue the tensor cores' instructions.
#pragma once

#include "core/tensor_cores.h"
#include "ir/builder.h"

namespace ckw::lower {

inline constexpr int warp_size = 32;
inline constexpr int warpgroup_size = 128;
/// The rows of ldmatrix, cp.async and the swizzles are made of these.
inline constexpr int chunk_bytes = 16;
/// The widest swizzle repeats after this many bytes, so TMA and wgmma need their arrays aligned to it.
inline constexpr int pattern_bytes = 1024;

namespace ptx {

/// One warp's step. `upper` and `lower` point at the sums of a thread's two rows, whose columns are `gap`
/// apart; `a` and `b` point at 4 and 2 words.
void mma(const MatrixInstruction& instruction, kir::Expr upper, kir::Expr lower, int gap, kir::Expr a,
         kir::Expr b);

struct WgmmaForm {
  int columns = 0;
  bool a_in_registers = false;
  /// Whether an operand's rows in shared memory run across the depth.
  bool a_transposed = false;
  bool b_transposed = false;
};

/// One warpgroup's step. `sums` points at a thread's two rows; `a` is a descriptor or points at 4 words.
/// Unless `accumulate` holds, the sums start from 0.
void wgmma(const MatrixInstruction& instruction, const WgmmaForm& form, kir::Expr sums, kir::Expr a,
           kir::Expr b, kir::Expr accumulate);
/// Describes to wgmma a matrix whose rows are `swizzle` bytes long, in panels `panel_bytes` apart. Adding n
/// moves it by n chunks.
[[nodiscard]] kir::Expr matrix_descriptor(kir::Expr start, int swizzle, int panel_bytes);
void wgmma_fence(kir::Builder& b);
void wgmma_commit(kir::Builder& b);
void wgmma_wait(kir::Builder& b, int pending);
/// Keeps the compiler from moving a register's other uses across this point.
void pin(kir::Expr element, DType dtype);

}  // namespace ptx
}  // namespace ckw::lower
