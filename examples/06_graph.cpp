// A graph of operators: two layers and a softmax, compiled once and run for two batch sizes.
#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "ckw/runtime/executable.h"

using namespace ckw;
using namespace ckw::graph;

namespace {

Graph classifier() {
  const Graph g;
  const Value x = g.input("x", f32, {"batch", 64});
  const Value up = g.constant(f32, {64, 128}, std::vector(64 * 128, 0.125F));
  const Value bias = g.constant(f32, {128}, std::vector(128, -1.0F));
  const Value down = g.constant(f32, {128, 10}, std::vector(128 * 10, 0.25F));

  const Value hidden = gelu(matmul(x, up) + bias).named("hidden");
  g.output("chances", softmax(matmul(hidden, down).named("scores")));
  return g;
}

}  // namespace

int main() try {
  const Device device = Device::open();
  const Executable model = compile(classifier(), device);
  fmt::print("{}", explain(model.plan()));

  for (const int batch : {1, 50}) {
    const TensorView x = device.tensor(f32, {batch, 64}, std::vector(batch * 64, 0.5F));
    const TensorView chances = device.tensor(f32, {batch, 10});
    model.run({x}, {chances});

    // The ten classes have equal weights.
    const float last = chances.download<float>().back();
    fmt::print("batch of {}: {}\n", batch, last);
    if (!(std::abs(last - 0.1) < 1e-4)) return 1;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
