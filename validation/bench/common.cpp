#include "bench/common.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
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

TensorView blank(const Device& device, const std::vector<std::int64_t>& dims) {
  return device.tensor(f32, dims, std::vector<float>(TensorDesc(f32, dims).elements(), NAN));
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
  std::minstd_rand random;
  for (int sample = 0; sample < 2000; ++sample) check(static_cast<std::int64_t>(random() % actual.size()));
}

cpu_set_t only_core(std::size_t core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  return cores;
}

void check_status(int status, const char* call) {
  if (status != 0) throw std::runtime_error(fmt::format("{} failed with {}", call, status));
}

Contender onednn_contender(const peers::OneDnnJob& job, Reference expected, double tolerance) {
  return {"oneDNN", job.run,
          [=, expected = std::move(expected)] { check_close(job.result(), expected, tolerance); }};
}

Contender kernel_contender(std::string name, const Device& device, Kernel kernel,
                           const std::vector<TensorView>& tensors, Reference expected, double tolerance,
                           int launches) {
  const auto held = std::make_shared<const std::vector<TensorView>>(tensors);
  const std::vector<LaunchArgument> arguments(held->begin(), held->end());
  return {.name = std::move(name),
          .run =
              [device, program = device.build(std::move(kernel)), held, arguments, launches] {
                for (int i = 0; i < launches; ++i) program.launch(arguments);
                device.finish();
              },
          .check = [held, expected = std::move(expected),
                    tolerance] { check_close(held->back().download<float>(), expected, tolerance); }};
}

}  // namespace ckw::bench
