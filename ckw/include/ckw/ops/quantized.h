// Matrix products of quantised numbers: integers on both sides, or integer weights beside float activations.
// Shapes follow `batched_matmul`.
#pragma once

#include <optional>

#include "ckw/ops/linear.h"

namespace ckw::ops {

struct IntegerMatmulOptions {
  /// A scalar. Zero points have their factor's type.
  std::optional<Operand> a_zero_point{};
  /// Takes a position with one entry, the columns. `broadcast_from` suits a tensor of rank 0 or 1.
  Source b_zero_points{};
  MatmulOptions matmul{};
};

/// `(a - a_zero_point) (b - b_zero_points)` for i8 or u8 factors, in i32. It is exact unless a sum overflows,
/// which takes a depth past 33025.
void integer_matmul(KernelWriter& w, const Input& a, const Input& b, const Sink& out,
                    const IntegerMatmulOptions& options = {}, Where where = Where::current());

/// The sources take the result's position, so `broadcast_from` gives each channel its own value.
struct Requantization {
  DType dtype = i8;
  /// The product of the factors' scales, over the result's.
  Source multipliers{};
  /// Integers, on the scale of the sums. Empty for none.
  Source bias{};
  Operand zero_point = 0;
};

/// Takes integer sums, and hands `out` `(sums + bias) * multipliers`, computed in f32 and rounded to nearest
/// even, plus the zero point, saturated.
[[nodiscard]] Sink requantized(Sink out, Requantization how, Where where = Where::current());

/// A matrix whose elements stand for `(value - zero_point) * scale`.
///
/// Scales and zero points each have rank 0, for the whole matrix; rank 1, for each column of the product; or
/// rank 2, shaped like the values, with one entry for each `group_size` positions along the depth.
struct QuantizedWeights {
  /// Of 4 or 8 bits, as [k, n], or as [n, k] with `transpose_b`.
  Tensor values;
  Tensor scales;
  /// Integers or floats.
  std::optional<Tensor> zero_points{};
  int group_size = 0;
};

/// Floats times quantised weights, which are widened in registers and never written out.
///
/// Sums are in f32. To reach CUDA's tensor cores, more than four rows of f16 or bf16 meet weights that are
/// rounded to that type. One row on a CPU is fastest with `transpose_b` and, for 4 bits, a depth that is
/// known to be a multiple of 8. There an infinity in `x` may give NaN, since zero points are taken from the
/// sums.
void weight_only_matmul(KernelWriter& w, const Input& x, const QuantizedWeights& weights, const Sink& out,
                        const MatmulOptions& options = {}, Where where = Where::current());

/// The weights as floats of `dtype`, for any other product, such as `gated_matmul`.
[[nodiscard]] Input dequantized(KernelWriter& w, const QuantizedWeights& weights, bool transposed,
                                DType dtype = f32, Where where = Where::current());

}  // namespace ckw::ops
