// Writes a kernel to a folder that builds without ckw, and loads that folder again.
// It takes the arguments that ckw_add_kernels gives a generator: 09_offline [FOLDER NAME TARGET]
#include <fmt/core.h>

#include <vector>

#include "ckw/ckw.h"
#include "ckw/offline.h"
#include "ckw/runtime.h"

using namespace ckw;

namespace {

Kernel scale(const Target& target) {
  KernelWriter w("scale", target);
  const Tensor x = w.input("x", {f32, {"n"}}), y = w.output("y", {f32, {"n"}});
  const Tile factor = w.scalar("factor", f32);
  const Span i = w.grid(y.dim(0));
  w.store(y, {i}, w.load(x, {i}) * factor);
  return w.finish();
}

}  // namespace

int main(int count, char** arguments) try {
  if (count == 4) {
    offline::generate(arguments[1], {scale(Target::named(arguments[3]))}, {.name = arguments[2]});
    return 0;
  }

  // A C program would include scaling/scaling.h and call scaling_launch_scale.
  const Device device = Device::open();
  for (const std::string& file : offline::generate("scaling", {scale(device.target())}, {.name = "scaling"}))
    fmt::print("scaling/{}\n", file);

  const TensorView x = device.tensor(f32, {3}, std::vector{1, 2, 3});
  device.build(offline::load_kernels("scaling")[0]).launch({x, x, 10});
  return x.download<float>() == std::vector<float>{10, 20, 30} ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
