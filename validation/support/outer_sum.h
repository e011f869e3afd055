// A graph whose arena can be made far larger than its input and its output.
#pragma once

#include "ckw/graph.h"

namespace ckw::test {

/// y[i] = the sum over j of x[i] x[j]. It is not fused, so the arena holds all n * n products, in f32.
[[nodiscard]] inline graph::Plan outer_sum(const Target& target) {
  const graph::Graph g;
  const graph::Value x = g.input("x", f32, {"n"});
  g.output("y", graph::reduce_sum(graph::reshape(x, {x.dim(0), 1}) * x, {1}));
  return graph::plan(g, target, {.fuse = false});
}

}  // namespace ckw::test
