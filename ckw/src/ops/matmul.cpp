#include "ckw/ops/matmul.h"

#include "core/fail.h"
#include "ops/matmul_block.h"
#include "ops/settings.h"

namespace ckw::ops {
namespace {

Source maybe_transposed(Source source, bool transposed) {
  if (!transposed) return source;
  return [source = std::move(source)](const Position& at) { return transpose(source({at[1], at[0]})); };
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
  const MatmulBlock block = matmul_block(w, dims, tiling, a, {b}, options);
  out(block.at, block.sums[0]);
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
  matmul(w, dims, tiling_for(options, w.target(), problem),
         maybe_transposed(from(w, a, where), options.transpose_a),
         maybe_transposed(from(w, b, where), options.transpose_b), out, options.dot);
}

}  // namespace ckw::ops
