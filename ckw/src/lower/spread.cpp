#include "lower/spread.h"

#include <algorithm>
#include <numeric>

namespace ckw::lower {
namespace {

/// A warp along a row coalesces fully and reduces without shared memory; more threads there gain nothing.
constexpr int enough_along_a_row = 32;
/// Fewer neighbouring elements than this waste memory transactions.
constexpr int coalesced_run = 8;
constexpr int dot_run = 4;

int smallest_divisor_from(int n, int least) {
  int divisor = std::min(least, n);
  while (n % divisor != 0) ++divisor;
  return divisor;
}

int count(const std::vector<Digit>& digits) {
  int threads = 1;
  for (const Digit digit : digits) threads *= digit.size;
  return threads;
}

/// How many of `available` threads to put along `steps` runs, when other axes could occupy `elsewhere`
/// threads.
int threads_along(int steps, int run, int available, std::int64_t elsewhere) {
  const int exact = std::gcd(steps, available);
  if (elsewhere * exact < available || (exact < steps && exact * run < coalesced_run)) {
    return smallest_divisor_from(available, steps);
  }
  const auto needed = static_cast<int>((available + elsewhere - 1) / elsewhere);
  return smallest_divisor_from(exact, std::max(enough_along_a_row, needed));
}

/// Takes up to `most` threads from `unused` for an axis of `size` elements.
AxisLayout take_threads(std::vector<Digit>& unused, int size, int run, int most, std::int64_t elsewhere) {
  AxisLayout layout{{.size = run}};
  int steps = size / run;
  for (Digit& range : unused) {
    const int available = std::gcd(range.size, most);
    const int taken = threads_along(steps, run, available, elsewhere);
    layout.append({.size = taken, .stride = range.stride});
    range = {.size = range.size / taken, .stride = range.stride * taken};
    steps = divide_up(steps, taken);
    most /= taken;
  }
  layout.append({.size = steps});
  return layout;
}

/// The threads along the columns that leave each thread the fewest rows and columns together.
int square_columns(const tir::Type& type, int threads) {
  const auto cost = [&](int columns) {
    const int down = divide_up(type.shape[0], threads / columns);
    const int across = divide_up(type.shape[1], columns);
    return std::pair(down * across, down + across);
  };
  int best = threads;
  for (int columns = threads - 1; columns > 0; --columns) {
    if (threads % columns == 0 && cost(columns) < cost(best)) best = columns;
  }
  return best;
}

}  // namespace

std::optional<TileLayout> spread(const SpreadRequest& request) {
  const tir::Type& type = request.type;
  TileLayout layout;
  std::vector<int> free_axes;
  std::int64_t elements = 1;
  for (int axis = type.rank - 1; axis >= 0; --axis) {
    layout[axis] = request.fixed[axis].value_or(AxisLayout());
    if (request.fixed[axis] || type.shape[axis] == 1) continue;
    const bool first = axis == request.first_axis && !request.square;
    free_axes.insert(first ? free_axes.begin() : free_axes.end(), axis);
    elements *= type.shape[axis];
  }
  std::optional<std::vector<Digit>> unused = unused_threads(layout, request.threads);
  if (!unused) return std::nullopt;

  for (const int axis : free_axes) {
    const int size = type.shape[axis];
    const bool halves = request.square && axis != free_axes.back();
    const int threads = halves ? square_columns(type, count(*unused)) : count(*unused);
    const int wanted = request.square ? dot_run : std::max(axis == free_axes[0] ? request.lanes[axis] : 1, 1);
    int run = std::gcd(size, wanted);
    // Wide runs must not leave threads idle.
    while (run > 1 && (halves ? size : elements) / run * 2 <= threads) run /= 2;
    run = std::max(run, std::gcd(size, std::max(request.least_run[axis], 1)));
    elements /= size;
    layout[axis] = take_threads(*unused, size, run, threads, halves ? 1 : elements);
  }
  return layout;
}

}  // namespace ckw::lower
