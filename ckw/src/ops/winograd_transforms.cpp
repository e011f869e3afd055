#include "ops/winograd_transforms.h"

#include "ckw/elementwise.h"

namespace ckw::ops {
namespace {

constexpr double p = 0.625;
constexpr double q = 1.5;

}  // namespace

Tiles transform_input(const Tiles& d) {
  if (d.size() == 4) return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  const auto outer = [&](int first) {
    return fma(p * p * q * q, d[first], fma(-((p * p) + (q * q)), d[first + 2], d[first + 4]));
  };
  Tiles line{outer(0)};
  for (const auto& [point, other] : {std::pair(p, q), std::pair(q, p)}) {
    const Tile even = fma(-other * other, d[2], d[4]);
    const Tile odd = fma(-other * other, d[1], d[3]);
    line.push_back(fma(point, odd, even));
    line.push_back(fma(-point, odd, even));
  }
  line.push_back(outer(1));
  return line;
}

Tiles transform_output(const Tiles& m) {
  if (m.size() == 4) return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
  const Tile p_even = m[1] + m[2];
  const Tile p_odd = m[1] - m[2];
  const Tile q_even = m[3] + m[4];
  const Tile q_odd = m[3] - m[4];
  return {m[0] + p_even + q_even, fma(p, p_odd, q * q_odd), fma(p * p, p_even, q * q * q_even),
          fma(p * p * p, p_odd, fma(q * q * q, q_odd, m[5]))};
}

std::vector<Number> filter_transform(int size) {
  if (size == 4) return {1.0, 0.0, 0.0, 0.5, 0.5, 0.5, 0.5, -0.5, 0.5, 0.0, 0.0, 1.0};
  std::vector<Number> rows;
  const std::vector points{0.0, p, -p, q, -q};
  for (const double point : points) {
    double scale = 1;
    for (const double other : points) scale *= other == point ? 1 : point - other;
    rows.insert(rows.end(), {1 / scale, point / scale, point * point / scale});
  }
  rows.insert(rows.end(), {0.0, 0.0, 1.0});
  return rows;
}

}  // namespace ckw::ops
