// ckw_accuracy [STEP [DEVICE [FUNCTION...]]]: the worst error of each f32 maths function, over every STEP-th
// float. The reference is the driver's f64 function, run in the same kernel.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>

#include "ckw/ckw.h"
#include "ckw/runtime.h"
#include "support/maths_functions.h"

namespace {

using namespace ckw;

constexpr int block = 1024;
constexpr int groups = 256;

/// Scattered over the exponents that keep `pow` between underflow and overflow.
Tile second_argument(const Tile& bits, const Tile& x) {
  const Tile scattered = cast(bit_cast(bits * 0x9E3779B1U, i32), f32) * 0x1p-31;
  return 150 * scattered / log2(abs(x));
}

/// NaN if only one of the two is.
Tile error_in_ulps(const Tile& result, const Tile& exact) {
  const Tile power_of_two = bit_cast(bit_cast(exact, u64) & 0x7FF0000000000000, f64);
  const Tile error = abs(result - exact) / clamp(power_of_two * 0x1p-23, 0x1p-149, 0x1p104);
  const Tile rounded = cast(exact, f32);
  return select((isinf(rounded) && rounded == result) || (isnan(exact) && isnan(result)), 0, error);
}

Kernel sweep(const Target& target, const test::MathsFunction& function, std::uint32_t step) {
  KernelWriter w("sweep", target);
  const Tensor worst = w.output("worst", {f64, {groups, block}});
  const Tile group = w.grid_index(groups);
  const Span lanes = w.span(0, block);
  const Var peak = w.var("peak", f64, {block}, 0);
  const std::int64_t rounds = (std::int64_t{UINT32_MAX} / step / (groups * block)) + 1;
  w.for_(0, rounds, [&](const Tile& round) {
    const Tile bits = ((cast((round * groups) + group, u32) * block) + cast(lanes, u32)) * step;
    const Tile x = bit_cast(bits, f32);
    const Tile y = second_argument(bits, x);
    peak.set(max(peak, error_in_ulps(function.write(x, y), function.write(cast(x, f64), cast(y, f64)))));
  });
  w.store(worst, {group, lanes}, peak);
  return w.finish();
}

}  // namespace

int main(int argc, char** argv) try {
  const int step = argc > 1 ? std::stoi(argv[1]) : 101;
  if (step < 1) throw std::invalid_argument("the step must be at least 1");
  const Device device = Device::open(argc > 2 ? argv[2] : "");
  const TensorView worst = device.tensor(f64, {groups, block});
  fmt::print("{}, {}: worst error in ULP, at a step of {}\n", device.info().name, device.target().name, step);
  for (const test::MathsFunction& function : test::maths_functions()) {
    if (argc > 3 && std::find(argv + 3, argv + argc, std::string_view(function.name)) == argv + argc)
      continue;
    device.build(sweep(device.target(), function, step)).launch({worst});
    double peak = 0;
    for (const double error : worst.download<double>())
      peak = std::isnan(error) || error > peak ? error : peak;
    fmt::print("{:8}{:.2f}\n", function.name, peak);
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "ckw_accuracy [STEP [DEVICE [FUNCTION...]]]: {}\n", error.what());
  return 1;
}
