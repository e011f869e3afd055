// A library convolution with your own activation fused into it: bias, then snake, x + sin(x)^2.
#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "ckw/ckw.h"
#include "ckw/runtime.h"

using namespace ckw;

namespace {

Tile snake(const Tile& x) {
  const Tile wave = sin(x);
  return fma(wave, wave, x);
}

Kernel convolution_snake(const Target& target) {
  KernelWriter w("convolution_snake", target);
  const Layout channels_last("nhwc");
  const Tensor x = w.input("x", channels_last.spec(f32, {"batch", 16, "height", "width"}));
  const Tensor weights = w.input("weights", {f32, {32, 16, 3, 3}});
  const Tensor bias = w.input("bias", {f32, {32}});
  const Tensor y = w.output("y", channels_last.spec(f32, {"batch", 32, "height", "width"}));

  const auto activate = [&](const Position& at, const Tile& sums) {
    w.store(y, at, snake(sums + w.load(bias, {at[1]})));
  };
  ops::convolution(w, x, weights, {y, activate}, {.window = {.pad_before = {1, 1}, .pad_after = {1, 1}}});
  return w.finish();
}

TensorView filled(const Device& device, const TensorDesc& desc, float value) {
  TensorView tensor = device.tensor(desc);
  tensor.upload(std::vector(desc.elements(), value));
  return tensor;
}

}  // namespace

int main() try {
  const Device device = Device::open();
  const TensorView x = filled(device, Layout("nhwc").desc(f32, {1, 16, 5, 7}), 0.125);
  const TensorView weights = filled(device, {f32, {32, 16, 3, 3}}, 0.25);
  const TensorView bias = filled(device, {f32, {32}}, -1);
  const TensorView y = device.tensor(Layout("nhwc").desc(f32, {1, 32, 5, 7}));
  device.build(convolution_snake(device.target())).launch({x, weights, bias, y});

  // Four taps of a corner's window are inside: 4 * 16 / 32 - 1 = 1.
  const float corner = y.download<float>()[0];
  fmt::print("snake(1) = {}\n", corner);
  return std::abs(corner - (1 + (std::sin(1.0) * std::sin(1.0)))) < 1e-6 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
