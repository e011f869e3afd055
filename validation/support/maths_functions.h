// The maths functions, each with the host's version and the error that ckw allows it.
#pragma once

#include <string_view>
#include <vector>

#include "ckw/ckw.h"

namespace ckw::test {

struct MathsFunction {
  std::string_view name;
  /// A function of one argument ignores the second.
  Tile (*write)(const Operand&, const Operand&);
  long double (*exact)(long double, long double);
  /// What the tests allow the driver's version. It is OpenCL's bound, where that has one.
  double vendor_ulps;
  /// The bound of ckw's own f32 version for CPUs; 0 if it has none.
  double own_ulps = 0;
};

[[nodiscard]] const std::vector<MathsFunction>& maths_functions();

}  // namespace ckw::test
