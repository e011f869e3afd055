// A kernel written for one thread: each counts the Collatz steps of its own number, and all share a
// histogram.
#include <fmt/ranges.h>

#include <numeric>
#include <vector>

#include "ckw/ckw.h"
#include "ckw/runtime.h"

using namespace ckw;

namespace {

Kernel collatz(const Target& target) {
  KernelWriter w("collatz", target, {.scope = Scope::thread});
  const Tensor starts = w.input("starts", {u32, {"n"}});
  const Tensor steps = w.output("steps", {i32, {"n"}});
  const Tensor histogram = w.inout("histogram", {i32, {"bins"}});

  const Tile i = w.grid_index(starts.dim(0));
  const Var value = w.var("value", w.load(starts, {i}));
  const Var count = w.var("count", 0);
  w.while_([&] { return value > 1; },
           [&] {
             w.if_(value % 2 == 0, [&] { value /= 2; }).else_([&] { value.set(3 * value + 1); });
             count += 1;
           });
  w.store(steps, {i}, count);
  w.atomic(Atomic::add, histogram, {min(count / 32, histogram.dim(0) - 1)}, 1);
  return w.finish();
}

}  // namespace

int main() try {
  const Device device = Device::open();
  const Kernel kernel = collatz(device.target());
  fmt::print("{}\n", kernel.source);

  std::vector<int> numbers(1000);
  std::iota(numbers.begin(), numbers.end(), 1);
  const TensorView starts = device.tensor(u32, {1000}, numbers);
  const TensorView steps = device.tensor(i32, {1000});
  const TensorView histogram = device.tensor(i32, {6}, std::vector<int>(6));
  device.build(kernel).launch({starts, steps, histogram});

  const std::vector<int> counts = histogram.download<int>();
  const int steps_of_27 = steps.download<int>()[26];
  fmt::print("27 takes {} steps. Numbers by steps, in bins of 32: {}\n", steps_of_27, counts);
  return steps_of_27 == 111 && std::reduce(counts.begin(), counts.end()) == 1000 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
