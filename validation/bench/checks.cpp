#include "bench/checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>

namespace ckw::bench {

std::vector<float> random_floats(std::int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> distribution(-1, 1);
  std::vector<float> values(count);
  for (float& value : values) value = distribution(random);
  return values;
}

TensorView blank(const Device& device, const std::vector<std::int64_t>& dims, DType dtype) {
  return device.tensor(dtype, dims, std::vector<float>(TensorDesc(f32, dims).elements(), NAN));
}

void check_close(std::span<const float> actual, const Reference& expected, double tolerance) {
  const auto check = [&](std::int64_t flat) {
    const double wanted = expected(flat);
    if (std::abs(actual[flat] - wanted) <= tolerance) return;
    throw std::runtime_error(fmt::format("element {} is {}, expected {}", flat, actual[flat], wanted));
  };
  const auto nan = std::ranges::find_if(actual, [](float value) { return std::isnan(value); });
  if (nan != actual.end()) check(nan - actual.begin());

  check(0);
  check(std::ssize(actual) - 1);
  std::minstd_rand random(static_cast<unsigned>(actual.size()));
  for (int sample = 0; sample < 2000; ++sample) check(static_cast<std::int64_t>(random() % actual.size()));
}

Reference attention_reference(const Attention& shape, const std::shared_ptr<const AttentionInputs>& inputs) {
  return [=](std::int64_t flat) {
    const auto& [q, k, v] = *inputs;
    const std::int64_t row = flat / shape.size;
    const std::int64_t first = row / shape.length * shape.length;
    double total = 0;
    double sum = 0;
    for (std::int64_t key = first; key < (shape.causal ? row + 1 : first + shape.length); ++key) {
      double score = 0;
      for (std::int64_t i = 0; i < shape.size; ++i)
        score += q[(row * shape.size) + i] * k[(key * shape.size) + i];
      const double weight = std::exp(score / std::sqrt(shape.size));
      total += weight;
      sum += weight * v[(key * shape.size) + (flat % shape.size)];
    }
    return sum / total;
  };
}

}  // namespace ckw::bench
