// A small kernel that tells which binary ran, for the tests of builds, faults and leaks.
#pragma once

#include <string_view>
#include <vector>

#include "ckw/runtime.h"
#include "ckw/writer.h"

namespace ckw::test {

/// x += step
[[nodiscard]] inline Kernel add_step(const Target& target, int step, std::string_view name = "add") {
  KernelWriter w(name, target);
  const Tensor x = w.inout("x", {i32, {"n"}});
  const Span i = w.grid(x.dim(0), 32);
  w.store(x, {i}, w.load(x, {i}) + step);
  return w.finish();
}

[[nodiscard]] inline int step_of(const Device& device, const Program& program) {
  const TensorView x = device.tensor(i32, {1}, std::vector{0});
  program.launch({x});
  return x.download<int>()[0];
}

[[nodiscard]] inline int step_of(const Device& device, const Kernel& kernel) {
  return step_of(device, device.build(kernel));
}

}  // namespace ckw::test
