#include "ops/matmul_block.h"

#include "ops/gpu_tiling.h"

namespace ckw::ops {
namespace {

/// With few rows or columns, no element of the larger factor is worth sharing. Each thread reads its own
/// straight from memory and sums along its part of k, and the threads' sums are added once, at the end.
void add_partial_products(const Var& partial, DType type, const Tile& a, const Tile& b) {
  const Tile left = expand(cast(a, type), 2);
  const Tile right = expand(cast(b, type), 0);
  // The first load sets the layout.
  const bool tall = a.shape()[0] > b.shape()[1];
  const Tile& large = tall ? left : right;
  const Tile& small = tall ? right : left;
  partial.set(is_float(type) ? fma(large, small, partial) : large * small + partial);
}

}  // namespace

MatmulBlock matmul_block(KernelWriter& w, const MatmulDims& dims, const MatmulTiling& tiling, const Source& a,
                         const std::vector<Source>& bs, DotOptions options) {
  const std::pair<Span, Span> grid = declare_grid(w, dims, tiling);
  const Span& m = grid.first;
  const Span& n = grid.second;
  MatmulBlock block{.at = {m, n}};
  if (const std::optional<std::int64_t> depth = w.index(dims.k).as_constant();
      w.target().cpu && depth > 0 && depth <= tiling.k) {
    // One step needs no pass to clear the sums.
    const Span k = w.span(0, static_cast<int>(*depth));
    const Tile left = a({m, k});
    for (const Source& b : bs) block.sums.push_back(dot(left, b({k, n}), options));
    return block;
  }

  const bool thin = is_matrix_vector(w.target(), tiling);
  const Span first = w.span(0, 1, dims.k);
  std::vector<DType> types;
  std::vector<Var> sums;
  for (const Source& b : bs) {
    // The callbacks alone know the factors' types. This product is never used, so it is not printed.
    const DType type = types.emplace_back(dot(a({m, first}), b({first, n})).dtype());
    sums.push_back(thin ? w.var("partial", type, {m, tiling.k, n}, 0) : w.var("acc", type, {m, n}, 0));
  }
  w.loop(dims.k, tiling.k, [&](const Span& k) {
    const Tile left = a({m, k});
    for (std::size_t i = 0; i < bs.size(); ++i) {
      const Tile right = bs[i]({k, n});
      if (thin) {
        add_partial_products(sums[i], types[i], left, right);
      } else {
        sums[i].set(dot(left, right, sums[i], options));
      }
    }
  });
  for (const Var& sum : sums) block.sums.push_back(thin ? squeeze(reduce_sum(sum, 1), 1) : sum.get());
  return block;
}

}  // namespace ckw::ops
