#include "ops/settings.h"

#include <algorithm>

#include "core/rounding.h"
#include "ops/thin.h"

namespace ckw::ops {
namespace {

using Size = std::optional<std::int64_t>;

/// The rows of a CPU's micro-kernel.
constexpr int cpu_rows = 6;

/// Multiples of `unit` from an eighth to eight times `initial`, that cut a known extent into even blocks.
std::vector<int> cpu_sizes(int initial, Size extent, int unit) {
  std::vector<int> sizes;
  for (const int twenty_fourths : {3, 6, 8, 12, 16, 36, 48, 72, 96, 192}) {
    std::int64_t size = divide_up(std::int64_t{initial} * twenty_fourths, 24);
    if (extent > 0) size = even_block(*extent, size);
    if (extent && *extent <= std::min<std::int64_t>(size, initial)) continue;
    sizes.push_back(static_cast<int>(round_up(size, unit)));
  }
  return sizes;
}

/// From a quarter to four times `initial`, in powers of two, as long as half a block is inside the extent.
std::vector<int> gpu_sizes(int initial, Size extent, int least) {
  std::vector<int> sizes;
  for (const int size : {initial / 4, initial / 2, initial * 2, initial * 4}) {
    if (size >= least && size <= std::max(initial, 256) && size / 2 < extent.value_or(size))
      sizes.push_back(size);
  }
  return sizes;
}

struct Axis {
  const char* name;
  int initial;
  Size extent;
  int cpu_unit;
  int gpu_least;
};

int choose_size(const Chooser& choose, const Target& target, const Axis& axis) {
  if (!choose || axis.initial <= thin_side) return axis.initial;
  return choose({.name = axis.name,
                 .initial = axis.initial,
                 .values = target.cpu ? cpu_sizes(axis.initial, axis.extent, axis.cpu_unit)
                                      : gpu_sizes(axis.initial, axis.extent, axis.gpu_least)});
}

int cpu_panel(const Target& target, DType dtype) {
  return 2 * target.vector_bytes / std::max(size_of(dtype), 4);
}

}  // namespace

MatmulTiling chosen_tiling(const Chooser& choose, const Target& target, const MatmulProblem& problem,
                           const MatmulTiling& initial) {
  return {.m = choose_size(choose, target,
                           {"m", initial.m, problem.m, initial.n <= thin_side ? 8 : cpu_rows, 16}),
          .n = choose_size(choose, target, {"n", initial.n, problem.n, cpu_panel(target, problem.dtype), 16}),
          .k = choose_size(choose, target, {"k", initial.k, problem.k, 8, 8})};
}

AttentionTiling chosen_tiling(const Chooser& choose, KernelWriter& w, const AttentionDims& dims,
                              const AttentionTiling& initial) {
  const Target& target = w.target();
  const Size queries = w.index(dims.queries).as_constant();
  const Size keys = w.index(dims.keys).as_constant();
  return {.queries = choose_size(choose, target, {"queries", initial.queries, queries, cpu_rows, 16}),
          .keys = choose_size(choose, target, {"keys", initial.keys, keys, cpu_panel(target, f32), 16})};
}

}  // namespace ckw::ops
