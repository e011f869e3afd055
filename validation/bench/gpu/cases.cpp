#include "bench/gpu/cases.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ckw::bench {
namespace {

using Sizes = std::vector<std::int64_t>;

/// From -scale to scale, and exact in bf16, so that the reference sees what the device does.
std::vector<float> random_brain_floats(std::int64_t count, unsigned seed, float scale = 1) {
  std::vector<float> values = random_floats(count, seed);
  for (float& value : values)
    value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value * scale) & 0xffff0000U);
  return values;
}

GpuCase matmul_case(std::int64_t n) {
  const Sizes dims{n, n};
  const auto prepare = [=](const Device& device, const Target& target) {
    const std::vector<float> a = random_brain_floats(n * n, 1);
    const std::vector<float> b = random_brain_floats(n * n, 2);
    const auto expected = [=](std::int64_t flat) {
      double sum = 0;
      for (std::int64_t i = 0; i < n; ++i) sum += a[(flat / n * n) + i] * b[(i * n) + (flat % n)];
      return sum;
    };
    // The tolerance is bf16's rounding of a result six standard deviations from zero.
    return Job{matmul(target, {.m = n, .n = n, .k = n, .dtype = bf16}),
               {device.tensor(bf16, dims, a), device.tensor(bf16, dims, b), blank(device, dims, bf16)},
               expected,
               std::sqrt(n) / 128};
  };
  return {.operation = "matmul", .dims = dims, .flops = 2 * n * n * n, .prepare = prepare};
}

GpuCase attention_case(const Attention& shape) {
  const Sizes dims{1, shape.heads, shape.length, shape.size};
  const std::int64_t count = shape.heads * shape.length * shape.size;
  const auto prepare = [=](const Device& device, const Target& target) {
    // Large queries make a few keys stand out. With even weights, every result would be within the tolerance
    // of 0.
    const auto inputs = std::make_shared<const AttentionInputs>(AttentionInputs{
        random_brain_floats(count, 1, 8), random_brain_floats(count, 2), random_brain_floats(count, 3)});
    Job job{attention(target, shape), {}, attention_reference(shape, inputs), 0.02};
    for (const std::vector<float>& values : *inputs) job.tensors.push_back(device.tensor(bf16, dims, values));
    job.tensors.push_back(blank(device, dims, bf16));
    return job;
  };
  return {.operation = shape.causal ? "causal_attention" : "attention",
          .dims = dims,
          .flops = count * shape.length * (shape.causal ? 2 : 4),
          .prepare = prepare};
}

GpuCase softmax_case(std::int64_t rows, std::int64_t columns) {
  const Sizes dims{rows, columns};
  const auto prepare = [=](const Device& device, const Target& target) {
    const std::vector<float> x = random_floats(rows * columns, 1);
    const auto expected = [=](std::int64_t flat) {
      double total = 0;
      for (const double value : std::span(x).subspan(flat / columns * columns, columns))
        total += std::exp(value);
      return std::exp(x[flat]) / total;
    };
    return Job{softmax(target, rows, columns),
               {device.tensor(f32, dims, x), blank(device, dims)},
               expected,
               1e-4 / static_cast<double>(columns)};
  };
  return {.operation = "softmax", .dims = dims, .bytes = 8 * rows * columns, .prepare = prepare};
}

GpuCase add_exp_case(std::int64_t n) {
  const Sizes dims{n};
  const auto prepare = [=](const Device& device, const Target& target) {
    const std::vector<float> a = random_floats(n, 1);
    const std::vector<float> b = random_floats(n, 2);
    return Job{add_exp(target),
               {device.tensor(f32, dims, a), device.tensor(f32, dims, b), blank(device, dims)},
               [=](std::int64_t flat) { return std::exp(a[flat] + b[flat]); },
               1e-5};
  };
  return {.operation = "add_exp", .dims = dims, .bytes = 12 * n, .prepare = prepare};
}

}  // namespace

std::vector<GpuCase> gpu_cases(bool tiny) {
  const Sizes sizes = tiny ? Sizes{64} : Sizes{2048, 4096, 8192};
  std::vector<GpuCase> cases;
  // Each tensor is several times the size of any L2 cache.
  const std::int64_t elements = tiny ? 1 << 13 : 1 << 26;
  cases.push_back(add_exp_case(elements));
  for (const std::int64_t columns : sizes) cases.push_back(softmax_case(elements / columns, columns));
  for (const std::int64_t n : sizes) cases.push_back(matmul_case(n));
  for (const bool causal : {false, true}) {
    for (const std::int64_t length : sizes) {
      const std::int64_t heads = tiny ? 1 : (1 << 18) / length;
      cases.push_back(
          attention_case({.heads = heads, .length = length, .size = 128, .causal = causal, .dtype = bf16}));
    }
  }
  return cases;
}

double check_and_time(const Device& device, const Job& job, bool tiny) {
  const Program program = device.build(job.kernel);
  const std::vector<LaunchArgument> arguments(job.tensors.begin(), job.tensors.end());
  program.launch(arguments);
  check_close(job.tensors.back().download<float>(), job.expected, job.tolerance);

  const int launches = tiny ? 1 : 20;
  const auto batch = [&] {
    for (int i = 0; i < launches; ++i) program.launch(arguments);
  };
  std::vector<double> seconds(tiny ? 1 : 15);
  for (double& sample : seconds) sample = device.time(batch) / launches;
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

}  // namespace ckw::bench
