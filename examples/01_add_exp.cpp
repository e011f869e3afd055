// The smallest fused kernel: y = exp(a + b), printed for two targets and run on the default device.
#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "ckw/ckw.h"
#include "ckw/runtime.h"

using namespace ckw;

namespace {

Kernel add_exp(const Target& target) {
  KernelWriter w("add_exp", target);
  const TensorSpec vector{f32, {"n"}};
  const Tensor a = w.input("a", vector), b = w.input("b", vector), y = w.output("y", vector);
  const Span i = w.grid(y.dim(0));
  w.store(y, {i}, exp(w.load(a, {i}) + w.load(b, {i})));
  return w.finish();
}

}  // namespace

int main() try {
  for (const char* name : {"opencl-gpu", "cuda-sm80"})
    fmt::print("{}\n", add_exp(Target::named(name)).source);

  const Device device = Device::open();
  const TensorView a = device.tensor(f32, {3}, std::vector{0.0, 0.5, 1.0});
  const TensorView b = device.tensor(f32, {3}, std::vector{0.0, 0.5, -2.0});
  const TensorView y = device.tensor(f32, {3});
  device.build(add_exp(device.target())).launch({a, b, y});

  const std::vector<float> result = y.download<float>();
  fmt::print("exp(0), exp(1), exp(-1) = {}, {}, {}\n", result[0], result[1], result[2]);
  return std::abs(result[1] - std::exp(1.0)) < 1e-6 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
