#include "bench/tuning/problems.h"

#include <fmt/core.h>

#include <cmath>

#include "ckw/ckw.h"

namespace ckw::bench {
namespace {

/// A multiple of `unit` whose logarithm is uniform. The standard distributions differ between libraries.
int size_between(std::mt19937& random, double low, double high, int unit = 1) {
  const double share = static_cast<double>(random()) / std::mt19937::max();
  return static_cast<int>(std::lround(low * std::pow(high / low, share) / unit)) * unit;
}

TensorSpec channels_last(int channels, int size) {
  return TensorSpec::exactly(Layout("nhwc").desc(f32, {1, channels, size, size}));
}

TensorSpec packed(const Target& target, const std::vector<std::int64_t>& dims, int axis) {
  return TensorSpec::exactly(ops::packed_weights(target, {f32, dims}, axis));
}

}  // namespace

Tunable random_matmul(const Target& target, std::mt19937& random) {
  const int m = size_between(random, 24, 2048);
  const int n = size_between(random, 96, 2048);
  const int k = size_between(random, 96, 2048);
  const bool packs = random() % 2 == 0;
  return make_tunable(
      fmt::format("matmul {}x{}x{}{}", m, n, k, packs ? " packed" : ""), [=](const Chooser& choose) {
        KernelWriter w("matmul", target);
        const Tensor a = w.input("a", {f32, {m, k}});
        const Tensor b = w.input("b", packs ? packed(target, {k, n}, 1) : TensorSpec{f32, {k, n}});
        ops::matmul(w, a, b, ops::into(w, w.output("y", {f32, {m, n}})), {.choose = choose});
        return w.finish();
      });
}

Tunable random_convolution(const Target& target, std::mt19937& random) {
  const int size = size_between(random, 10, 80);
  const int channels = size_between(random, 1500.0 / size, 10000.0 / size, 8);
  const int filters = size_between(random, 1500.0 / size, 10000.0 / size, 8);
  const int window = random() % 2 == 0 ? 1 : 3;
  const int stride = random() % 3 == 0 ? 2 : 1;
  const std::string name =
      fmt::format("conv {}>{} on {}, {}x{}/{}", channels, filters, size, window, window, stride);
  return make_tunable(name, [=](const Chooser& choose) {
    const std::vector<int> padding(2, window / 2);
    const ops::ConvOptions options{
        .window = {.strides = {stride, stride}, .pad_before = padding, .pad_after = padding},
        .choose = choose};
    const TensorSpec image = channels_last(channels, size);
    const bool winograd =
        ops::prefers_winograd(target, image, {f32, {filters, channels, window, window}}, options);
    const int taps = winograd ? ops::winograd_size(image) : window;
    KernelWriter w("convolution", target);
    const Tensor x = w.input("x", image);
    const Tensor weights = w.input("weights", packed(target, {filters, channels, taps, taps}, 0));
    const Tensor y = w.output("y", channels_last(filters, ((size - 1) / stride) + 1));
    (winograd ? ops::winograd_convolution : ops::convolution)(w, x, weights, y, options);
    return w.finish();
  });
}

Tunable random_attention(const Target& target, std::mt19937& random) {
  const int heads = size_between(random, 2, 16);
  const int length = size_between(random, 64, 1024);
  const int size = size_between(random, 32, 128, 16);
  const bool causal = random() % 2 == 0;
  const std::string name = fmt::format("attention {}x{}x{}{}", heads, length, size, causal ? " causal" : "");
  return make_tunable(name, [=](const Chooser& choose) {
    KernelWriter w("attention", target);
    const TensorSpec spec{f32, {1, heads, length, size}};
    const Tensor q = w.input("q", spec), k = w.input("k", spec), v = w.input("v", spec);
    ops::attention(w, q, k, v, ops::into(w, w.output("y", spec)),
                   {.causal = causal ? ops::Causal::from_first : ops::Causal::no, .choose = choose});
    return w.finish();
  });
}

}  // namespace ckw::bench
