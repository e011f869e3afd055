// Floats times quantised weights.
#include "ckw/ops/quantized.h"
#include "ops/product.h"
#include "ops/sweep.h"
#include "ops/weights_by_vector.h"

namespace ckw::ops {

void weight_only_matmul(KernelWriter& w, const Input& x, const QuantizedWeights& weights, const Sink& out,
                        const MatmulOptions& options, Where where) {
  constexpr std::string_view operation = "weight_only_matmul";
  const Weights reader(w, operation, weights, options.transpose_b, where);
  const Product product(w, operation, x, {weights.values, where}, options, where);
  const Source left = product.left();
  const DType stored = product.type_of(left);
  const DType type = float_type(stored, operation, where);

  // A scale that is the same all along the depth is applied once, to the sum.
  const Sink result = product.result(out);
  const Sink scaled = [&](const Position& at, const Tile& sums) {
    result(at, reader.scaled_by_group() ? sums : sums * reader.parameter(weights.scales, 0, at[1]));
  };
  const bool one_row = product.dims().m.tile.as_constant() == 1;
  if (one_row && type == f32 && !options.tiling && suits_vector(w.target(), reader)) {
    multiply_vector(w, product, reader, scaled);
    return;
  }
  const bool on_tensor_cores = w.target().sm > 0 && !product.is_thin();
  product.multiply(
      left, product.right(reader.factor(reader.scaled_by_group(), on_tensor_cores ? stored : type)), scaled);
}

}  // namespace ckw::ops
