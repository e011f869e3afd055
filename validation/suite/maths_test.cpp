// The maths functions over their whole range, against the host's long double versions.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <numbers>

#include "support/bundle.h"
#include "support/maths_functions.h"

namespace ckw::test {
namespace {

using Maths = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Maths, every_device(), device_name);

/// Where an f32 function overflows, underflows, saturates or changes its method, and the floats nearest to
/// multiples of pi / 2.
constexpr std::array hard_arguments{0x1p-126,
                                    0x1p-25,
                                    0.34657359,
                                    0.70710678,
                                    1.0,
                                    1.41421356,
                                    3.9192059,
                                    9.0109133,
                                    10.054195,
                                    17.32868,
                                    87.336544,
                                    88.722839,
                                    103.97208,
                                    126.0,
                                    128.0,
                                    150.0,
                                    176.0,
                                    254.0,
                                    std::numbers::pi / 2,
                                    std::numbers::pi,
                                    252.898209,
                                    0x1.47d0fep34,
                                    0x1.f37c8ap95,
                                    0x1p50,
                                    0x1p77,
                                    0x1p104};

/// Awkward pairs, then turning points, then by turns any value at all and values of everyday size.
std::array<Array, 2> arguments(OnDevice& fixture, DType type, std::int64_t count) {
  std::array<Array, 2> result{fixture.any_values(type, {count}), fixture.any_values(type, {count})};
  const auto pairs = awkward_pairs(type);
  for (const int side : {0, 1}) {
    const Array everyday = fixture.uniform(type, {count}, -10, 10);
    for (std::int64_t i = 0; i < count; i += 2) result.at(side).set(i, everyday[i] / (i % 4 == 0 ? 1 : 8));
    for (std::int64_t i = 0; i < awkward_pair_count; ++i) result.at(side).set(i, pairs.at(side)[i]);
  }
  std::int64_t next = awkward_pair_count;
  for (const double point : hard_arguments) {
    for (const double sign : {1, -1}) {
      for (const int step : {-1, 0, 1}) result[0].set_bits(next++, Number(sign * point).to_bits(type) + step);
    }
  }
  return result;
}

void check_functions(OnDevice& fixture, DType type, Bundle::Form form, bool only_own) {
  const std::int64_t count = OnDevice::simulated() ? 512 : 8192;
  const auto values = arguments(fixture, type, count);
  Bundle bundle(fixture, count, form);
  const Tile x = bundle.load(values[0]);
  const Tile y = bundle.load(values[1]);
  for (const MathsFunction& function : maths_functions()) {
    const bool own = fixture.target().cpu && type == f32 && function.own_ulps > 0;
    if (only_own && function.own_ulps == 0) continue;
    Tolerance tolerance{.ulps = own ? function.own_ulps : function.vendor_ulps, .signed_zeros = true};
    // No vendor bounds the relative error of lgamma near its zeros. PoCL's tgamma underflows early.
    if (function.name == "lgamma" || function.name == "tgamma") {
      tolerance = {.absolute = type == f32 ? 1e-5 : 1e-13, .ulps = tolerance.ulps};
    }
    bundle.expect(
        std::string(function.name), function.write(x, y),
        [&](std::int64_t i) { return function.exact(values[0][i], values[1][i]); }, tolerance);
  }
  bundle.check();
}

TEST_P(Maths, F32Vectors) { check_functions(*this, f32, Bundle::Form::vectors, false); }

TEST_P(Maths, F32Scalars) { check_functions(*this, f32, Bundle::Form::scalars, true); }

TEST_P(Maths, F64Vectors) { check_functions(*this, f64, Bundle::Form::vectors, false); }

// An activation such as x * (1 + erf(x)) turns the least excess or shortfall into a large error.
TEST_P(Maths, LimitsAreReachedExactly) {
  Bundle bundle(*this, Bundle::block);
  const Tile far = bundle.cycle(f32, {-1e30, -20, 20, 1e30});
  bundle.expect("erf", erf(far), repeating({-1, -1, 1, 1}));
  if (target().cpu) bundle.expect("tanh", tanh(far), repeating({-1, -1, 1, 1}));
  bundle.expect("exp", exp(bundle.cycle(f32, {0, -105, -1e30, -INFINITY})), repeating({1, 0, 0, 0}));
  bundle.expect("log", log(bundle.cycle(f32, {1})), repeating({0}));
  bundle.check();
}

}  // namespace
}  // namespace ckw::test
