// Mistakes that must not compile. check.cmake expects an error that names each marked line and has its text.
#include <cmath>

#include "ckw/writer.h"

using namespace ckw;

// clang-format off
void mistakes(KernelWriter& w, const Tensor& x, const Span& i, Tile tile, Var sum) {
  if (tile > 0) return;  // says: Use writer.if_, writer.for_, writer.while_ or select
  sum = sum + tile;      // says: Use variable.set(value)
  tile += 1;             // says: To accumulate, make a Var with writer.var
  tile = tile[0];        // says: use at(tile, {position}) or slice
  tile = x[i];           // says: Use writer.load(tensor, {position})
  tile = x + 1;          // says: Tensor
  w.span(0, x.dim(0));   // says: int
  w.store(x, {i});       // says: store
  tile = std::exp(tile); // says: exp
  KernelWriter copy = w; // says: deleted
}
// clang-format on
