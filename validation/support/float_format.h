// The float types' precision and range, for references that round by themselves.
#pragma once

#include <limits>

#include "ckw/dtype.h"

namespace ckw::test {

struct FloatFormat {
  /// Of the significand, with the leading bit.
  int bits;
  /// Of the least normal value.
  int least_exponent;
  double greatest;
};

[[nodiscard]] inline FloatFormat float_format(DType type) {
  switch (type) {
    case f8e4m3: return {4, -6, 448};
    case f8e5m2: return {3, -14, 57344};
    case f16: return {11, -14, 65504};
    case bf16: return {8, -126, 0x1.FEp127};
    case f32: return {24, -126, std::numeric_limits<float>::max()};
    default: return {53, -1022, std::numeric_limits<double>::max()};
  }
}

}  // namespace ckw::test
