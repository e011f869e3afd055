#include "ckw/ops/rows.h"

#include <algorithm>
#include <bit>

namespace ckw::ops {
namespace {

struct RowTiling {
  int rows = 1;
  int columns = 1;
  /// How many such tiles one group works through, one below the other.
  int repeats = 1;
};

/// Whole rows if they fit a CPU's cache or a GPU's registers, and enough of them to be worth a group.
RowTiling row_tiling(KernelWriter& w, const RowDims& dims) {
  const Target& target = w.target();
  const std::optional<std::int64_t> known = w.index(dims.columns).as_constant();
  const int longest = target.cpu ? 65536 : 16 * target.max_threads;
  const int usual = target.cpu ? longest : 2048;
  const int columns = known && *known <= longest ? std::max(static_cast<int>(*known), 1) : usual;
  const auto rows = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(2048 / columns, 1))));
  const int repeats = known ? std::max(16384 / (rows * columns), 1) : 8;
  return {.rows = rows, .columns = columns, .repeats = target.cpu ? repeats : 1};
}

void for_each_block(KernelWriter& w, const RowDims& dims, const RowTiling& tiling,
                    const std::function<void(Span)>& body) {
  const Span block = w.grid(dims.rows, tiling.rows * tiling.repeats);
  if (tiling.repeats == 1) {
    body(block);
    return;
  }
  w.loop(dims.rows, tiling.rows, {.begin = block.origin(), .stop = block.origin() + block.size()},
         [&](const Span& rows) { body(rows.named("row")); });
}

}  // namespace

void softmax(KernelWriter& w, const RowDims& dims, const Source& x, const Sink& out) {
  const RowTiling tiling = row_tiling(w, dims);
  for_each_block(w, dims, tiling, [&](const Span& rows) {
    const auto in_one_tile = [&] {
      const Span columns = w.span(0, tiling.columns, dims.columns);
      const Tile values = x({rows, columns});
      const Tile powers = exp(values - reduce_max(values, 1)).named("powers");
      out({rows, columns}, powers * (1 / reduce_sum(powers, 1)).named("scale"));
    };
    const auto in_two_passes = [&] {
      // A finite start keeps a block of -inf from computing -inf - -inf.
      const DType type = exp(x({rows, w.span(0, 1)})).dtype();
      const Var peak = w.var("peak", type, {rows, 1}, lowest(type));
      const Var total = w.var("total", type, {rows, 1}, 0);
      w.loop(dims.columns, tiling.columns, [&](const Span& columns) {
        const Tile values = x({rows, columns});
        const Tile next = max(peak, reduce_max(values, 1)).named("next_peak");
        total.set(total * exp(peak - next) + reduce_sum(exp(values - next), 1));
        peak.set(next);
      });
      const Tile scale = (1 / total).named("scale");
      w.loop(dims.columns, tiling.columns,
             [&](const Span& columns) { out({rows, columns}, exp(x({rows, columns}) - peak) * scale); });
    };
    w.if_(w.index(dims.columns) <= tiling.columns, in_one_tile).else_(in_two_passes);
  });
}

void row_sum(KernelWriter& w, const RowDims& dims, const Source& x, const Sink& out) {
  const RowTiling tiling = row_tiling(w, dims);
  for_each_block(w, dims, tiling, [&](const Span& rows) {
    const Span first = w.span(0, 1);
    const Var total = w.var("total", reduce_sum(x({rows, first}), 1).dtype(), {rows, 1}, 0);
    w.loop(dims.columns, tiling.columns,
           [&](const Span& columns) { total += reduce_sum(x({rows, columns}), 1); });
    out({rows, first}, total);
  });
}

}  // namespace ckw::ops
