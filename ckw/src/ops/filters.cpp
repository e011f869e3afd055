#include "ops/filters.h"

namespace ckw::ops {
namespace {

/// Leaves room to step on, whatever a coordinate holds. NaN gives the lower end.
Tile whole_position(const Tile& x) {
  constexpr double reach = 0x1p30;
  return cast(fmin(fmax(x, -reach), reach), i32);
}

std::vector<Tile> cubic_weights(const Tile& t, double slope) {
  const auto near = [&](const Tile& d) { return (((slope + 2) * d - (slope + 3)) * d * d) + 1; };
  const Tile rest = 1 - t;
  return {slope * t * rest * rest, near(t), near(rest), slope * rest * t * t};
}

Tile position(const Filter& filter, const Operand& k) {
  const Tile at = k.literal && k.literal->integer() == 0 ? filter.first : filter.first + k;
  return filter.clamp_to ? max(min(cast(at, idx), *filter.clamp_to - 1), 0).named("tap") : at;
}

class Blender {
 public:
  Blender(KernelWriter& w, std::span<const Filter> filters, const Source& read)
      : w_(w), filters_(filters), read_(read) {
    for (const Filter& filter : filters) {
      Tiles& positions = positions_.emplace_back(Tiles{position(filter, 0)});
      for (int k = 1; k < std::ssize(filter.weights); ++k) positions.push_back(position(filter, k));
    }
  }

  /// Blends along the axes that `at` does not fix yet.
  [[nodiscard]] Tile blend(const Position& at) const {
    if (at.size() == filters_.size()) return read_(at);
    const Filter& filter = filters_[at.size()];
    if (filter.box) return mean(at, filter, *filter.box);
    const Tiles& positions = positions_[at.size()];
    Tile sum = tap(at, positions[0]);
    if (!filter.weights.empty()) sum = sum * filter.weights[0];
    for (int k = 1; k < std::ssize(filter.weights); ++k)
      sum = fma(tap(at, positions[k]), filter.weights[k], sum);
    return sum;
  }

 private:
  [[nodiscard]] Tile tap(Position at, const Tile& next) const {
    at.emplace_back(next);
    return blend(at);
  }

  [[nodiscard]] Tile mean(const Position& at, const Filter& filter, const Filter::Box& box) const {
    const auto share = [&](const Operand& k) {
      const Tile edge = floor(box.begin) + k;
      const Tile covered = fmin(edge + 1, box.end) - fmax(edge, box.begin);
      return select(covered > 0, tap(at, position(filter, k)) * covered, 0);
    };
    // This first share only gives the zeros their type and shape. It is never computed.
    const Var sum = w_.var("sum", select(w_.constant(boolean, false), share(0), 0));
    w_.for_(0, box.taps, [&](const Tile& k) { sum += share(k); });
    return sum / (box.end - box.begin);
  }

  KernelWriter& w_;
  std::span<const Filter> filters_;
  const Source& read_;
  /// Those of each filter's weights, which all the elements of the axes before it share.
  std::vector<Tiles> positions_;
};

}  // namespace

Filter point_filter(const Tile& x, Interpolation interpolation, double cubic_slope) {
  const Tile below = floor(x);
  const Tile t = (x - below).named("fraction");
  const Tile first = whole_position(below);
  if (interpolation == Interpolation::nearest) return {.first = first + (t >= 0.5)};
  if (interpolation == Interpolation::linear) return {.first = first, .weights = {1 - t, t}};
  return {.first = first - 1, .weights = cubic_weights(t, cubic_slope)};
}

Filter box_filter(const Tile& x, const Tile& scale, const Tile& size) {
  const Tile begin = x * scale;
  const Tile end = (x + 1) * scale;
  const Tile limit = cast(size, begin.dtype());
  return {.first = whole_position(floor(begin)),
          .box = Filter::Box{.begin = begin,
                             .end = select(begin < limit, fmin(end, limit), end),
                             .taps = whole_position(ceil(scale)) + 1}};
}

Tile blend(KernelWriter& w, std::span<const Filter> filters, const Source& read) {
  return Blender(w, filters, read).blend({});
}

}  // namespace ckw::ops
