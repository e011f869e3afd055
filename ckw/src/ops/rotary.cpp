// Rotary position embedding.
#include "ckw/ops/rows.h"
#include "ops/covering.h"

namespace ckw::ops {

void rotary(KernelWriter& w, const Domain& domain, const Source& x, const Source& cos, const Source& sin,
            const Sink& out, RotaryPairs pairs) {
  const int last = domain.axis(-1, "rotary");
  const Tile size = w.index(domain.dims[last]);
  w.require({size % 2 == 0, domain.where}, "rotary's last dim is even");
  Domain half = domain;
  half.dims[last] = size / 2;
  const Source source = covering(w, x, domain.dims);
  const Sink result = covering(w, out, domain.dims);
  for_each_block(w, half, [&](const Position& at) {
    Position first = at;
    Position second = at;
    if (pairs == RotaryPairs::neighbours) first[last] = w.index(2) * at[last];
    second[last] = (pairs == RotaryPairs::neighbours ? w.index(1) : size / 2) + first[last];
    const Tile a = source(first);
    const Tile b = source(second);
    const Tile c = cos(at);
    const Tile s = sin(at);
    result(first, fma(a, c, -(b * s)));
    result(second, fma(b, c, a * s));
  });
}

}  // namespace ckw::ops
