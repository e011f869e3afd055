// Row-major positions, for references that are written element by element.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

#include "support/array.h"

namespace ckw::test {

inline Dims position_of(std::int64_t flat, const Dims& dims) {
  Dims position(dims.size());
  for (std::size_t axis = dims.size(); axis-- > 0; flat /= dims[axis]) position[axis] = flat % dims[axis];
  return position;
}

/// The expected elements of `result`, from a function of the position.
inline Expected by_position(const Array& result, std::function<double(Dims)> value) {
  return [dims = result.dims(), value = std::move(value)](std::int64_t flat) {
    return value(position_of(flat, dims));
  };
}

/// The elements of `x` that differ from `position` only along `axes`, in row-major order.
inline std::vector<double> line_through(const Array& x, Dims position, const std::vector<int>& axes) {
  Dims dims;
  std::int64_t count = 1;
  for (const int axis : axes) count *= dims.emplace_back(x.dims()[axis]);
  std::vector<double> line;
  for (std::int64_t flat = 0; flat < count; ++flat) {
    const Dims along = position_of(flat, dims);
    for (std::size_t i = 0; i < axes.size(); ++i) position[axes[i]] = along[i];
    line.push_back(x.at(position));
  }
  return line;
}

/// For each element of `result`, `finish` of the position and of what `summarise` makes of its line in `x`.
template <typename Summarise, typename Finish>
std::vector<double> along_lines(const Array& x, const std::vector<int>& axes, const Array& result,
                                const Summarise& summarise, const Finish& finish) {
  std::map<Dims, decltype(summarise(std::vector<double>()))> summaries;
  std::vector<double> values;
  for (std::int64_t flat = 0; flat < result.size(); ++flat) {
    const Dims position = position_of(flat, result.dims());
    Dims start = position;
    for (const int axis : axes) start[axis] = 0;
    if (!summaries.contains(start)) summaries.emplace(start, summarise(line_through(x, start, axes)));
    values.push_back(finish(position, summaries.at(start)));
  }
  return values;
}

}  // namespace ckw::test
