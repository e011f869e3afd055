#include "ckw/ops/linear.h"

#include "core/fail.h"
#include "ops/matmul_block.h"
#include "ops/product.h"
#include "ops/sweep.h"

namespace ckw::ops {

void batched_matmul(KernelWriter& w, const Input& a, const Input& b, const Sink& out,
                    const MatmulOptions& options, Where where) {
  const Product product(w, "batched_matmul", a, b, options, where);
  product.multiply(product.left(), product.right(b), product.result(out));
}

void gated_matmul(KernelWriter& w, const Input& x, const Input& gate, const Input& up, const Sink& out,
                  const GatedOptions& options, Where where) {
  const Operands& dims = gate.domain.dims;
  if (dims.size() != up.domain.dims.size()) {
    fail(where, "gated_matmul: gate and up must have one shape, but their ranks are {} and {}.", dims.size(),
         up.domain.rank());
  }
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    w.require({w.index(dims[axis]) == up.domain.dims[axis], where},
              "gated_matmul's gate and up have one shape");
  }
  if (!options.activation) fail(where, "gated_matmul: the activation is an empty function.");

  const Product product(w, "gated_matmul", x, gate, options.matmul, where);
  const Source left = product.left();
  const std::vector<Source> weights{product.right(gate), product.right(up)};
  float_type(product.type_of(left), "gated_matmul", where);
  const MatmulBlock block =
      matmul_block(w, product.dims(), product.tiling(left, weights[0], 2), left, weights, options.matmul.dot);
  product.result(out)(block.at, options.activation({block.sums[0], where}) * block.sums[1]);
}

}  // namespace ckw::ops
