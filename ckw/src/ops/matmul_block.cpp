#include "ops/matmul_block.h"

namespace ckw::ops {

MatmulBlock matmul_block(KernelWriter& w, const MatmulDims& dims, const MatmulTiling& tiling, const Source& a,
                         const std::vector<Source>& bs, DotOptions options) {
  const std::pair<Span, Span> grid = declare_grid(w, dims, tiling);
  const Span& m = grid.first;
  const Span& n = grid.second;
  MatmulBlock block{.at = {m, n}};
  const Span first = w.span(0, 1, dims.k);
  std::vector<Var> sums;
  sums.reserve(bs.size());
  for (const Source& b : bs)
    sums.push_back(w.var("acc", dot(a({m, first}), b({first, n})).dtype(), {m, n}, 0));
  w.loop(dims.k, tiling.k, [&](const Span& k) {
    const Tile left = a({m, k});
    for (std::size_t i = 0; i < bs.size(); ++i) sums[i].set(dot(left, bs[i]({k, n}), sums[i], options));
  });
  block.sums.assign(sums.begin(), sums.end());
  return block;
}

}  // namespace ckw::ops
