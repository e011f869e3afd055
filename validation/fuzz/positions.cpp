// Random sizes, spans, and the small integer expressions on which the generator's facts and folds work.
#include <algorithm>
#include <string>

#include "fuzz/generator.h"

namespace ckw::fuzz {

Generator::Length Generator::new_length(int typical, int multiple) {
  if (multiple == 1 && random_.one_in(3)) multiple = random_.pick({2, 4, 8, random_.divisor(typical)});
  Sizes sizes{};
  for (std::int64_t& size : sizes) {
    const int near = std::max(typical + random_.pick({0, 0, -1, -1, -2, 1, 3}), 1);
    size = random_.one_in(30) ? 0 : random_.one_in(3) ? random_.between(1, typical) : near;
    size = (size + multiple - 1) / multiple * multiple;
  }
  if (random_.one_in(3) || budget_ <= 0) {
    const auto size = static_cast<int>(sizes[0]);
    return {.dim = size, .tile = w_.index(size)};
  }
  const Dim dim({"n" + std::to_string(arguments_.size()), multiple}, sizes);
  return {.dim = dim, .tile = steering_input(u8, dim).dim(0)};
}

Generator::Axis Generator::new_axis(int size) {
  const int origin = random_.pick({0, 0, 0, 0, 1, 4});
  if (random_.one_in(3)) return {.span = w_.span(scoped(w_.index(origin)), size), .dim = origin + size};
  const Length length = new_length(origin + size);
  const Tile start = random_.one_in(4) ? floor_mod(position(), 3) * random_.pick({1, 4}) : w_.index(origin);
  return {.span = w_.span(scoped(start), size, length.tile), .dim = length.dim};
}

Generator::Axis Generator::axis_of(int size) {
  std::vector<Axis> suitable;
  for (const Axis& axis : here().axes) {
    if (axis.span.size() == size) suitable.push_back(axis);
  }
  if (suitable.empty() || random_.one_in(10)) {
    if (size > 1 && random_.one_in(2)) return new_axis(size);
    return {.span = w_.span(scoped(w_.index(0)), size), .dim = size};
  }
  return random_.one_in(3) ? random_.pick(suitable) : suitable.back();
}

Operands Generator::spans_of(const Shape& shape) {
  Operands spans;
  for (const int size : shape) spans.emplace_back(axis_of(size).span);
  return spans;
}

int Generator::most_elements() const { return frames_.back().per_thread ? 16 : fixed_threads_ ? 256 : 640; }

int Generator::any_size(int most) {
  Shape sizes;
  for (const Axis& axis : here().axes) {
    if (axis.span.size() <= most) sizes.push_back(axis.span.size());
  }
  return sizes.empty() ? 1 : random_.pick(sizes);
}

Shape Generator::any_shape() {
  Shape shape;
  const std::size_t rank = random_.pick({0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 4});
  while (shape.size() < rank) shape.push_back(any_size(most_elements() / elements_in(shape)));
  return shape;
}

Tile Generator::counter() {
  const int choice = random_.below(8);
  if (choice < 4 && !here().counters.empty())
    return choice < 2 ? here().counters.back() : random_.pick(here().counters);
  if (choice == 4 && !here().axes.empty()) return random_.pick(here().axes).span.count();
  if (choice == 5 && !here().axes.empty()) return random_.pick(here().axes).span.limit();
  if (budget_ <= 0) return w_.index(random_.below(4));
  if (choice == 6) return w_.index(scalar(random_.pick({i32, i64, i8}), {random_.between(-3, 6), 2}));
  const Axis axis = axis_of(any_size(40));
  const Tile data = w_.load(steering_input(i8, axis.dim), {axis.span});
  return w_.index(squeeze(random_.one_in(2) ? reduce_sum(data, 0) % 5 : argmax(data, 0), 0));
}

/// It broadcasts to `shape`.
Tile Generator::position(const Shape& shape, int depth) {
  if (depth == 0 || random_.one_in(5)) {
    if (shape.empty() || random_.one_in(4)) return counter();
    const int axis = random_.below(shape.size());
    Tile line = index(axis_of(shape[axis]).span);
    while (line.rank() < std::ssize(shape) - axis) line = expand(line, -1);
    return line;
  }
  const Tile a = position(shape, depth - 1);
  const Tile b = random_.one_in(2) ? position(shape, 0) : w_.index(random_.pick({-3, -1, 0, 1, 2, 3, 4, 8}));
  switch (random_.below(18)) {
    case 0: return a - b;
    case 1: return b - a;
    case 2:
    case 3: return a * random_.pick({-1, 2, 2, 3, 4});
    case 4: return a / b;
    case 5: return a % b;
    case 6: return floor_div(a, b);
    case 7: return floor_mod(a, b);
    case 8: return ceil_div(a, b);
    case 9: return min(a, b);
    case 10: return max(a, b);
    case 11: return random_.one_in(2) ? a >> random_.below(3) : a << random_.below(3);
    case 12: return random_.one_in(2) ? a & b : random_.one_in(2) ? a ^ b : a | b;
    case 13: return random_.one_in(2) ? select(a < b, b - a, a) : abs(a - b);
    default: return a + b;
  }
}

Tile Generator::condition(const Shape& shape) {
  const Tile a = position(shape, 1);
  const Tile b = random_.one_in(2) ? position(shape, 1) : w_.index(random_.between(0, 4));
  switch (random_.below(7)) {
    case 0: return a < b;
    case 1: return a <= b;
    case 2: return a > b;
    case 3: return a >= b;
    case 4: return a != b;
    case 5: return a % 2 == b % 2;
    default: return !(a == b) && a > 0;
  }
}

}  // namespace ckw::fuzz
