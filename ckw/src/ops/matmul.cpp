#include "ckw/ops/matmul.h"

#include "core/fail.h"
#include "ops/gpu_tiling.h"

namespace ckw::ops {
namespace {

Source maybe_transposed(Source source, bool transposed) {
  if (!transposed) return source;
  return [source = std::move(source)](const Position& at) { return transpose(source({at[1], at[0]})); };
}

/// With few rows or columns, no element of the larger factor is worth sharing. Each thread reads its own
/// straight from memory and sums along its part of k, and the threads' sums are added once, at the end.
Tile matrix_vector(KernelWriter& w, DType type, const Span& m, const Span& n, const Operand& depth, int step,
                   const Source& a, const Source& b) {
  const Var partial = w.var("partial", type, {m, step, n}, 0);
  w.loop(depth, step, [&](const Span& k) {
    const Tile left = expand(cast(a({m, k}), type), 2);
    const Tile right = expand(cast(b({k, n}), type), 0);
    // The first load sets the layout.
    const Tile& large = m.size() > n.size() ? left : right;
    const Tile& small = m.size() > n.size() ? right : left;
    partial.set(is_float(type) ? fma(large, small, partial) : large * small + partial);
  });
  return squeeze(reduce_sum(partial, 1), 1);
}

}  // namespace

std::pair<Span, Span> declare_grid(KernelWriter& w, const MatmulDims& dims, const MatmulTiling& tiling) {
  if (!w.target().cpu) return {w.grid(dims.m, tiling.m), w.grid(dims.n, tiling.n)};
  // CPU drivers give each core a run of groups. With the rows innermost, each run has its share of the short
  // last block.
  const Span n = w.grid(dims.n, tiling.n);
  return {w.grid(dims.m, tiling.m), n};
}

void matmul(KernelWriter& w, const MatmulDims& dims, const MatmulTiling& tiling, const Source& a,
            const Source& b, const Sink& out, DotOptions options) {
  const std::pair<Span, Span> block = declare_grid(w, dims, tiling);
  const Span& m = block.first;
  const Span& n = block.second;
  if (const std::optional<std::int64_t> depth = w.index(dims.k).as_constant();
      w.target().cpu && depth > 0 && depth <= tiling.k) {
    // One step needs no pass to clear the sums.
    const Span k = w.span(0, static_cast<int>(*depth));
    out({m, n}, dot(a({m, k}), b({k, n}), options));
    return;
  }
  // The callbacks alone know the factors' types. This product is never used, so it is not printed.
  const Span first = w.span(0, 1, dims.k);
  const DType type = dot(a({m, first}), b({first, n})).dtype();
  if (is_matrix_vector(w.target(), tiling)) {
    out({m, n}, matrix_vector(w, type, m, n, dims.k, tiling.k, a, b));
    return;
  }
  const Var sum = w.var("acc", type, {m, n}, 0);
  w.loop(dims.k, tiling.k, [&](const Span& k) { sum.set(dot(a({m, k}), b({k, n}), sum, options)); });
  out({m, n}, sum);
}

void matmul(KernelWriter& w, const Tensor& a, const Tensor& b, const Sink& out, const MatmulOptions& options,
            Where where) {
  if (a.rank() != 2 || b.rank() != 2) {
    fail(where, "matmul: a and b must be matrices, but are {} and {}.", to_string(a.spec()),
         to_string(b.spec()));
  }
  const int a_depth = options.transpose_a ? 0 : 1;
  const int b_depth = options.transpose_b ? 1 : 0;
  const MatmulDims dims{
      .m = {a.dim(1 - a_depth), where}, .n = {b.dim(1 - b_depth), where}, .k = {a.dim(a_depth), where}};
  w.require({dims.k == b.dim(b_depth), where}, "the inner sizes of matmul's factors are equal");
  const MatmulProblem problem{.m = dims.m.tile.as_constant(),
                              .n = dims.n.tile.as_constant(),
                              .k = dims.k.tile.as_constant(),
                              .dtype = size_of(a.dtype()) >= size_of(b.dtype()) ? a.dtype() : b.dtype(),
                              .a_along_k = a.spec().contiguous_axis() == a_depth,
                              .b_along_k = b.spec().contiguous_axis() == b_depth,
                              .dot = options.dot,
                              .b_packed = is_packed(w.target(), b.spec(), 1 - b_depth)};
  matmul(w, dims, options.tiling ? *options.tiling : matmul_tiling(w.target(), problem),
         maybe_transposed(from(w, a, where), options.transpose_a),
         maybe_transposed(from(w, b, where), options.transpose_b), out, options.dot);
}

}  // namespace ckw::ops
