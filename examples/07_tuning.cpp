// Tuning a matrix product with a fused activation. The result is stored, so a second run goes on from the
// first.
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "ckw/ckw.h"
#include "ckw/runtime.h"
#include "ckw/runtime/tuner.h"

using namespace ckw;

int main() try {
  constexpr int m = 200, n = 300, k = 100;
  const Device device = Device::open();
  const Tunable product = make_tunable("relu(a b), 200 x 300 x 100", [&](const Chooser& choose) {
    KernelWriter w("product", device.target());
    const Tensor a = w.input("a", {f32, {m, k}}), b = w.input("b", {f32, {k, n}});
    const Tensor y = w.output("y", {f32, {m, n}});
    ops::matmul(w, a, b, [&](const Position& at, const Tile& sums) { w.store(y, at, ops::relu(sums)); },
                {.choose = choose});
    return w.finish();
  });

  const auto print_trial = [](const TuneResult& so_far) {
    const Trial& trial = so_far.trials.back();
    fmt::print("{}: {:.1f} us {}\n", trial.config, trial.seconds * 1e6, trial.reason);
  };
  const TuneResult result = tune(device, product, {.budget_seconds = 3, .progress = print_trial});
  fmt::print("{} runs at {:.2f}x the default's speed\n", result.config,
             result.initial_seconds / result.seconds);

  // This is all that a program needs once the tuning is done, here or on a machine like this one.
  const Program program = device.build(tuned_kernel(device, product));
  const TensorView y = device.tensor(f32, {m, n});
  program.launch({device.tensor(f32, {m, k}, std::vector(std::size_t{m} * k, 2.0F)),
                  device.tensor(f32, {k, n}, std::vector(std::size_t{k} * n, 0.5F)), y});
  return std::ranges::count(y.download<float>(), float{k}) == y.desc.elements() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
