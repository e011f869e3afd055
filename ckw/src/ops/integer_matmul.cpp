// Products of 8-bit integers, and bringing their sums back to 8 bits.
#include <utility>

#include "ckw/ops/quantized.h"
#include "core/fail.h"
#include "ops/product.h"

namespace ckw::ops {
namespace {

void check_integer(DType type, std::string_view what, Where where) {
  if (!is_integer(type)) fail(where, "{} must be integers, not {}.", what, to_string(type));
}

/// The zero points as i32 tiles. Those that are absent are left out of the kernel.
struct ZeroPoints {
  std::optional<Tile> a;
  Source b;
};

ZeroPoints zero_points_of(KernelWriter& w, const IntegerMatmulOptions& options, DType a_type, DType b_type,
                          Where where) {
  const auto widened = [where](const Tile& zero, DType type) {
    if (zero.dtype() != type) {
      fail(where, "integer_matmul: a zero point must have its factor's type, {}, not {}.", to_string(type),
           to_string(zero.dtype()));
    }
    return cast(zero, i32);
  };
  ZeroPoints zero;
  if (const std::optional<Operand>& a = options.a_zero_point) {
    zero.a = widened(a->literal ? w.constant(a_type, *a->literal, where) : a->tile, a_type);
    if (zero.a->rank() != 0) fail(where, "integer_matmul: a's zero point must be a scalar.");
  }
  if (options.b_zero_points)
    zero.b = [widened, b_type, b = options.b_zero_points](const Position& at) {
      return widened(b(at), b_type);
    };
  return zero;
}

/// Subtracts the zero points as the factors are read. With 16 bits, a CPU multiplies them in pairs.
void multiply_shifted(const Product& product, const Source& a, const Source& b, const ZeroPoints& zero,
                      const Sink& out) {
  const auto left = [&](const Position& at) { return zero.a ? cast(a(at) - *zero.a, i16) : a(at); };
  const auto right = [&](const Position& at) {
    const Tile values = b(at);
    return zero.b ? cast(values - zero.b({at[1]}), i16) : values;
  };
  product.multiply(left, right, out);
}

/// The sums along the depth of `lines` rows of a (`depth_axis` 1) or columns of b (0).
Tile line_sums(KernelWriter& w, const Source& matrix, const Operand& lines, const Operand& depth,
               int depth_axis) {
  constexpr int step = 32;
  const auto block = [&](const Operand& k) {
    return depth_axis == 1 ? Position{lines, k} : Position{k, lines};
  };
  const Var partial = w.var("line_sums", i32, block(step), 0);
  w.loop(depth, step, [&](const Span& k) { partial += matrix(block(k)); });
  return reduce_sum(partial, depth_axis);
}

/// Tensor cores need the factors as they are, so the terms that the zero points add are taken off afterwards.
void multiply_corrected(KernelWriter& w, const Product& product, const Source& a, const Source& b,
                        const ZeroPoints& zero, const Sink& out) {
  const Operand depth = product.dims().k;
  product.multiply(a, b, [&](const Position& at, Tile sums) {
    if (zero.a) sums = sums - *zero.a * line_sums(w, b, at[1], depth, 0);
    if (zero.b) {
      Tile rows = line_sums(w, a, at[0], depth, 1);
      if (zero.a) rows = rows - *zero.a * cast(w.index(depth), i32);
      sums = sums - rows * zero.b({at[1]});
    }
    out(at, sums);
  });
}

}  // namespace

void integer_matmul(KernelWriter& w, const Input& a, const Input& b, const Sink& out,
                    const IntegerMatmulOptions& options, Where where) {
  const Product product(w, "integer_matmul", a, b, options.matmul, where);
  const Source left = product.left();
  const Source right = product.right(b);
  const DType a_type = product.type_of(left);
  const DType b_type = product.type_of(right);
  for (const DType type : {a_type, b_type}) {
    if (type != i8 && type != u8) fail(where, "integer_matmul: it takes i8 or u8, not {}.", to_string(type));
  }
  const ZeroPoints zero = zero_points_of(w, options, a_type, b_type, where);
  if (w.target().sm >= 80 && !product.is_thin()) {
    multiply_corrected(w, product, left, right, zero, product.result(out));
  } else {
    multiply_shifted(product, left, right, zero, product.result(out));
  }
}

Sink requantized(Sink out, Requantization how, Where where) {
  check_integer(how.dtype, "requantized: the results", where);
  if (!how.multipliers) fail(where, "requantized: it needs multipliers.");
  return [out = std::move(out), how = std::move(how), where](const Position& at, Tile sums) {
    if (how.bias) sums = sums + how.bias(at);
    check_integer(sums.dtype(), "requantized: the sums and the bias", where);
    out(at, cast(rint(cast(sums, f32) * how.multipliers(at)) + how.zero_point, how.dtype));
  };
}

}  // namespace ckw::ops
