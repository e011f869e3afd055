// Default tile sizes for matrix products, from a model of each kind of target.
#include <algorithm>
#include <bit>
#include <limits>

#include "core/rounding.h"
#include "ops/gpu_tiling.h"

namespace ckw::ops {
namespace {

/// What stands in for a size that is not known.
constexpr std::int64_t unknown_size = 1536;
constexpr std::int64_t few_rows = 24;

struct Sizes {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

MatmulTiling cpu_tiling(const Target& target, const MatmulProblem& problem, const Sizes& size) {
  const int bytes = std::max(size_of(problem.dtype), 4);
  const int panel = 2 * target.vector_bytes / bytes;
  const std::int64_t cores = target.compute_units;
  constexpr int micro_rows = 6;

  // With few rows or columns, the large factor is streamed once, in long contiguous runs.
  if (size.n <= 4)
    return {.m = even_block(size.m, std::min<std::int64_t>(96, divide_up(size.m, cores)), 8),
            .n = static_cast<int>(size.n),
            .k = even_block(size.k, 4096, 8)};
  if (size.m <= 4 && problem.b_along_k)
    return {.m = static_cast<int>(size.m),
            .n = even_block(size.n, std::min<std::int64_t>(96, divide_up(size.n, cores)), 8),
            .k = even_block(size.k, 4096, 8)};
  const bool streams_rows_of_b = !problem.b_along_k && !problem.b_packed;
  if (size.m <= micro_rows && streams_rows_of_b)
    return {.m = static_cast<int>(size.m),
            .n = even_block(size.n, std::min<std::int64_t>(4096, divide_up(size.n, cores)), 4 * panel),
            .k = 8};

  if (size.m <= 4 * micro_rows && streams_rows_of_b) {
    return {.m = static_cast<int>(size.m),
            .n = even_block(size.n, std::min<std::int64_t>(1024, divide_up(size.n, cores)), panel),
            .k = even_block(size.k, 64, 8)};
  }

  const int k = even_block(size.k, problem.b_packed ? 1024 : 384, 8);
  // Cycles for each element of depth: multiply-adds at full rate, packing b, and fetching a.
  const std::int64_t budget =
      std::clamp<std::int64_t>(target.max_shared_bytes, 256 << 10, 1 << 20) * 7 / 8 / bytes;
  // With little depth, a's rows are few bytes, and it pays more to keep the packed b in the first-level
  // cache.
  const int most_panels = k <= 96 && !problem.a_computed && !problem.b_packed ? 4 : 16;
  const double b_cycles = problem.b_packed ? 0.2 : 0.5;
  const bool a_copied = problem.a_computed || !problem.a_along_k || size_of(problem.dtype) < bytes;
  const double a_cycles = a_copied ? 0.6 : 0.25;
  MatmulTiling best;
  double least = std::numeric_limits<double>::max();
  for (int widest = 4 * panel; widest <= most_panels * panel; widest += panel) {
    const int n = even_block(size.n, widest, size.n <= widest ? panel / 2 : panel);
    // The results stay in the cache, with the factors that are read more than once.
    const std::int64_t room = budget - (problem.b_packed ? 0 : k * n);
    const std::int64_t row = (std::int64_t{n} * problem.results) + (a_copied || problem.b_packed ? k : 0);
    const std::int64_t tallest = std::max<std::int64_t>(room / row / micro_rows, 1) * micro_rows;
    for (std::int64_t down = divide_up(size.m, tallest), tries = 0;
         tries < std::min<std::int64_t>(2 * cores, 32); ++down, ++tries) {
      const int m = static_cast<int>(round_up(divide_up(size.m, down), micro_rows));
      const auto cycles_for = [&](std::int64_t rows) {
        const auto rounds = static_cast<double>(divide_up(divide_up(rows, m) * divide_up(size.n, n), cores));
        const auto height = static_cast<double>(std::min<std::int64_t>(rows, m));
        return rounds * ((height * n / panel) + (n * b_cycles) + (height * a_cycles));
      };
      double cycles = cycles_for(size.m);
      // A run-time count of rows may well be small, and then only the columns can be shared out.
      if (!problem.m) cycles += cycles_for(few_rows) * unknown_size / few_rows / 4;
      if (cycles < least) {
        least = cycles;
        best = {.m = m, .n = n, .k = k};
      }
    }
  }
  return best;
}

}  // namespace

MatmulTiling matmul_tiling(const Target& target, const MatmulProblem& problem) {
  const auto known = [](std::optional<std::int64_t> size) {
    return std::max<std::int64_t>(size.value_or(unknown_size), 1);
  };
  const Sizes size{.m = known(problem.m), .n = known(problem.n), .k = known(problem.k)};
  return target.cpu ? cpu_tiling(target, problem, size)
                    : gpu_matmul_tiling(target, problem, size.m, size.n, size.k);
}

}  // namespace ckw::ops
