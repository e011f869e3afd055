// Softmax over rows of any length: variables, a loop and reductions, with no mask in sight.
// ops::softmax does the same with tile sizes of its own choosing.
#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <vector>

#include "ckw/ckw.h"
#include "ckw/runtime.h"

using namespace ckw;

namespace {

Kernel softmax(const Target& target) {
  KernelWriter w("softmax", target);
  const TensorSpec matrix{f32, {"rows", "columns"}};
  const Tensor x = w.input("x", matrix), y = w.output("y", matrix);
  constexpr int block = 1024;

  const Tile row = w.grid_index(x.dim(0));
  // A finite start keeps a block of -inf from computing -inf - -inf.
  const Var peak = w.var("peak", f32, {1}, lowest(f32));
  const Var total = w.var("total", f32, {1}, 0);
  w.loop(x.dim(1), block, [&](const Span& columns) {
    const Tile values = w.load(x, {row, columns});
    const Tile next = max(peak, reduce_max(values, 0));
    total.set(total * exp(peak - next) + reduce_sum(exp(values - next), 0));
    peak.set(next);
  });
  w.loop(x.dim(1), block, [&](const Span& columns) {
    w.store(y, {row, columns}, exp(w.load(x, {row, columns}) - peak) / total);
  });
  return w.finish();
}

}  // namespace

int main() try {
  const Device device = Device::open();
  const Kernel kernel = softmax(device.target());
  fmt::print("{}\n{}\n", kernel.source, to_string(kernel.report));

  // Each element is 1 more than the last, so the last one gets 1 - 1/e.
  std::vector<float> ramp(2500);
  std::iota(ramp.begin(), ramp.end(), 0.0F);
  const TensorView x = device.tensor(f32, {1, 2500}, ramp);
  const TensorView y = device.tensor(f32, {1, 2500});
  device.build(kernel).launch({x, y});

  const float last = y.download<float>().back();
  fmt::print("The last probability is {}\n", last);
  return std::abs(last - (1 - std::exp(-1.0))) < 1e-6 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
