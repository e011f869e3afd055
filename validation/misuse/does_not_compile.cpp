// Mistakes that must not compile. check.cmake tries each marked line alone, and expects an error with its
// text.
#include <cmath>

#include "ckw/writer.h"

using namespace ckw;

// clang-format off
void mistakes(KernelWriter& w, const Tensor& x, const Span& i, Tile tile, Var sum) {
  if (tile > 0) return;        // says: Use writer.if_, writer.for_, writer.while_ or select
  sum = sum + tile;            // says: Use variable.set(value)
  tile += 1;                   // says: To accumulate, make a Var with writer.var
  tile = tile[0];              // says: use at(tile, {position}) or slice
  tile = x[i];                 // says: Use writer.load(tensor, {position}) or writer.store
  tile = x + 1;                // says: not tensors. Get one with writer.load(tensor, {position})
  w.span(0, x.dim(0));         // says: use writer.loop, writer.grid or writer.span(origin, size, limit)
  w.grid(x.dim(0), x.dim(1));  // says: For two axes, use writer.grid({rows, 16}, {columns, 16})
  w.store(x, {i});             // says: Use writer.store(tensor, {position}, value)
  KernelWriter copy = w;       // says: Pass it by reference, and capture it with
  // A library may add nothing to std, so this one has only the compiler's own words.
  tile = std::exp(tile);       // says: no matching function for call to
  tile = exp(tile);
}
// clang-format on
