#include "ckw/ops/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/fail.h"
#include "core/tensor_cores.h"
#include "ops/covering.h"
#include "ops/gpu_tiling.h"
#include "ops/settings.h"

namespace ckw::ops {
namespace {

constexpr int largest_head = 1024;

AttentionTiling default_tiling(const Target& target, int head_size, DType dtype, DotOptions dot) {
  if (target.cpu) return {.queries = 96, .keys = head_size <= 128 ? 256 : 128};
  return gpu_attention_tiling(target, head_size, dtype, dot);
}

/// The rows of the scores that one group computes.
struct Rows {
  Tile batch;
  Tile kv_head;
  Span span;
  Operand head;
  Operand query;

  [[nodiscard]] Position at(const Operand& column) const { return {batch, head, query, column}; }
};

Rows declare_grid(KernelWriter& w, const AttentionDims& dims, int queries, bool longest_first) {
  // Few rows get a smaller block, but none too small for tensor cores.
  const auto block_of = [&](std::int64_t rows) {
    const int unit = w.target().sm > 0 ? warp_rows : 1;
    return static_cast<int>(
        std::min<std::int64_t>((std::max<std::int64_t>(rows, 1) + unit - 1) / unit * unit, queries));
  };
  const Tile batch = w.grid_index(dims.batch).named("batch");
  const Tile sharing = w.index(dims.heads) / dims.kv_heads;
  if (const std::optional<std::int64_t> count = sharing.as_constant();
      count && w.index(dims.queries).as_constant() == 1) {
    const Tile kv_head = w.grid_index(dims.kv_heads).named("kv_head");
    const Span within = w.grid(sharing, block_of(*count));
    const Span heads = w.span(kv_head * sharing + within.origin(), within.size(), (kv_head + 1) * sharing);
    return {.batch = batch, .kv_head = kv_head, .span = heads, .head = heads, .query = 0};
  }
  const Tile head = w.grid_index(dims.heads).named("head");
  const std::int64_t known = w.index(dims.queries).as_constant().value_or(queries);
  if (known < queries)
    queries = block_of(std::bit_ceil(static_cast<unsigned>(std::max<std::int64_t>(known, 1))));
  const Span rows =
      w.grid({.extent = dims.queries, .size = queries, .backwards = longest_first}).named("query");
  return {.batch = batch,
          .kv_head = (head / sharing).named("kv_head"),
          .span = rows,
          .head = head,
          .query = rows};
}

void check_heads(KernelWriter& w, const AttentionDims& dims, Where where) {
  if (std::min(dims.head_size, dims.value_size) < 1 ||
      std::max(dims.head_size, dims.value_size) > largest_head) {
    fail(where, "attention: head sizes must be from 1 to {}, not {} and {}.", largest_head, dims.head_size,
         dims.value_size);
  }
  w.require({w.index(dims.heads) / dims.kv_heads * dims.kv_heads == dims.heads, where},
            "attention's query heads are a multiple of its key heads");
}

/// Beside tensor cores, the tests for a short last block would double the loop, so it gets one of its own.
bool peels_last_block(KernelWriter& w, const Operand& keys, int block, DType stored) {
  const std::optional<std::int64_t> known = w.index(keys).as_constant();
  return w.target().sm >= 80 && size_of(stored) == 2 && (!known || (*known > block && *known % block != 0));
}

}  // namespace

void attention(KernelWriter& w, const AttentionDims& dims, const Source& q, const Source& k, const Source& v,
               const Sink& out, const AttentionOptions& options, Where where) {
  check_heads(w, dims, where);
  const Span features = w.span(0, dims.head_size);
  const Span outputs = w.span(0, dims.value_size);
  const DType stored = v({0, 0, w.span(0, 1), outputs}).dtype();
  if (!is_float(stored)) fail(where, "attention: it takes floats, not {}.", to_string(stored));
  const DType type = compute_type(stored);
  const AttentionTiling initial =
      default_tiling(w.target(), std::max(dims.head_size, dims.value_size), stored, options.dot);
  const AttentionTiling tiling =
      options.tiling ? *options.tiling : chosen_tiling(options.choose, w, dims, initial);
  const Rows rows = declare_grid(w, dims, tiling.queries, options.causal != Causal::no);
  const bool decoding = rows.query.literal.has_value();

  // A positive scale commutes with the maximum, so it can wait for the exponent.
  const double scale = options.scale.value_or(1 / std::sqrt(dims.head_size));
  const bool scale_late = !options.mask && !options.adjust && scale > 0;
  const double to_base_2 = std::numbers::log2e * (scale_late ? scale : 1);
  const Tile lead = options.causal == Causal::to_last ? w.index(dims.keys) - dims.queries : w.index(0);

  const Operands heads{0, dims.heads, 0, 0};
  const Source key_block = covering(w, k, {0, dims.kv_heads, 0, 0});
  const Source value_block = covering(w, v, {0, dims.kv_heads, 0, 0});
  const Tile queries = covering(w, q, heads)(rows.at(features)).named("q_tile");
  // A finite start keeps a block of -inf from computing -inf - -inf.
  const Var peak = w.var("peak", type, {rows.span, 1}, lowest(type));
  const Var total = w.var("total", type, {rows.span, 1}, 0);
  const Var acc = w.var("acc", type, {rows.span, outputs}, 0);
  const auto attend = [&](const Span& keys, bool on_diagonal) {
    Tile scores = dot(queries, transpose(key_block({rows.batch, rows.kv_head, keys.named("key"), features})),
                      options.dot)
                      .named("scores");
    if (!scale_late && scale != 1) scores = scores * scale;
    if (options.adjust) scores = options.adjust(rows.at(keys), scores);
    if (options.mask) scores = scores + options.mask(rows.at(keys));
    if (on_diagonal)
      scores = select(keys <= column(rows.query) + lead, scores, -std::numeric_limits<double>::infinity());
    const Tile next = max(peak, reduce_max(scores, 1)).named("next_peak");
    const Tile weights = exp2_flushed((scores - next) * to_base_2).named("weights");
    const Tile decay = exp2_flushed((peak - next) * to_base_2).named("decay");
    total.set(fma(total, decay, reduce_sum(weights, 1)));
    peak.set(next);
    const Tile values = value_block({rows.batch, rows.kv_head, keys, outputs});
    acc.set(dot(w.target().cpu ? weights : cast(weights, stored), values, acc * decay, options.dot));
  };

  const auto attend_all = [&](const Span& block) { attend(block, false); };
  const bool peels = !decoding && peels_last_block(w, dims.keys, tiling.keys, stored);
  const Tile whole =
      peels ? (w.index(dims.keys) / tiling.keys * tiling.keys).named("whole") : w.index(dims.keys);
  if (options.causal == Causal::no || decoding) {
    w.loop(options.causal == Causal::from_first ? min(whole, 1) : whole, tiling.keys, attend_all);
    if (peels) w.loop(dims.keys, tiling.keys, {.begin = whole, .stages = 1}, attend_all);
  } else {
    // Only the blocks that the diagonal crosses pay for the comparison.
    const Tile crossing = max(rows.span.origin() + lead + 1, 0) / tiling.keys * tiling.keys;
    const Tile diagonal = (peels ? min(crossing, whole) : crossing).named("diagonal");
    w.loop(whole, tiling.keys, {.stop = diagonal}, attend_all);
    const Tile end = rows.span.origin() + lead + rows.span.size();
    // A CPU's loops run to a span's limit, so a nearer one saves work. A GPU's copies prefer the tensor's
    // own.
    w.loop(w.target().cpu ? min(end, dims.keys) : w.index(dims.keys), tiling.keys,
           {.begin = diagonal, .stop = end}, [&](const Span& block) { attend(block, true); });
  }
  Tile last_scale = select(total == 0, options.without_keys, 1 / total);
  // Where there are no keys to hide, the result is an empty sum.
  if (options.without_keys != 0) last_scale = select(w.index(dims.keys) == 0, 0, last_scale);
  covering(w, out, heads)(rows.at(outputs), acc * last_scale.named("scale"));
}

void attention(KernelWriter& w, const Tensor& q, const Tensor& k, const Tensor& v, const Sink& out,
               const AttentionOptions& options, Where where) {
  const auto head_size = [&](const Tensor& tensor) {
    const std::optional<std::int64_t> size = tensor.rank() == 4 ? tensor.dim(3).as_constant() : std::nullopt;
    if (!size)
      fail(where, "attention: {} is not [batch, heads, length, head size] with a constant head size.",
           to_string(tensor.spec()));
    return static_cast<int>(std::min<std::int64_t>(*size, std::numeric_limits<int>::max()));
  };
  const std::array sizes{head_size(q), head_size(k), head_size(v)};
  w.require({q.dim(3) == k.dim(3), where}, "attention's q and k have one head size");
  w.require({q.dim(0) == k.dim(0) && k.dim(0) == v.dim(0), where},
            "attention's q, k and v have one batch size");
  w.require({k.dim(1) == v.dim(1) && k.dim(2) == v.dim(2), where},
            "attention's k and v have the same heads and length");
  attention(w,
            {.batch = q.dim(0),
             .heads = q.dim(1),
             .kv_heads = k.dim(1),
             .queries = q.dim(2),
             .keys = k.dim(2),
             .head_size = sizes[0],
             .value_size = sizes[2]},
            from(w, q, where), from(w, k, where), from(w, v, where), out, options, where);
}

}  // namespace ckw::ops
