// Flash attention: softmax(q kᵀ * scale + mask) v, with the scores never written to memory.
//
// q is [batch, heads, queries, head_size], k and v are [batch, kv_heads, keys, head_size and value_size], and
// the result is [batch, heads, queries, value_size]. Each run of heads / kv_heads query heads shares a key
// head. A query with no key to attend to gives zeros.
#pragma once

#include <cstdint>
#include <optional>

#include "ckw/chooser.h"
#include "ckw/ops/callbacks.h"

namespace ckw::ops {

enum class Causal : std::uint8_t {
  no,
  from_first,  ///< Query i sees keys 0 to i.
  to_last,     ///< The last query sees every key, as when the earlier keys come from a cache.
};

/// A group takes this many queries through the keys, so many at a time.
struct AttentionTiling {
  int queries = 1;
  int keys = 1;
};

struct AttentionOptions {
  Causal causal = Causal::no;
  /// Unset for 1 / sqrt(head_size).
  std::optional<double> scale{};
  /// Gives what is added to the scores at [batch, head, query, key]. -inf hides a key.
  Source mask{};
  DotOptions dot{};
  std::optional<AttentionTiling> tiling{};
  /// Any elementwise change to the scaled scores, before `mask` is added: a soft cap, a bias, a `select`.
  std::function<Tile(const Position& at, const Tile& scores)> adjust{};
  /// What a query with no key to attend to gives. A softmax written out gives NaN.
  double without_keys = 0;
  /// Without `tiling`, it is offered the default tile sizes and others, as "queries" and "keys".
  Chooser choose{};
};

struct AttentionDims {
  Operand batch;
  Operand heads;
  Operand kv_heads;
  Operand queries;
  Operand keys;
  int head_size = 0;
  int value_size = 0;
};

/// Declares the grid. If `queries` is the constant 1 and the head counts are constants, a block holds the
/// heads that share a key head, so that k and v are read once: positions then have a span for the head and a
/// scalar for the query, where otherwise it is the other way round.
void attention(KernelWriter& w, const AttentionDims& dims, const Source& q, const Source& k, const Source& v,
               const Sink& out, const AttentionOptions& options = {}, Where where = Where::current());
/// The same for tensors, whose last dims must be constants.
void attention(KernelWriter& w, const Tensor& q, const Tensor& k, const Tensor& v, const Sink& out,
               const AttentionOptions& options = {}, Where where = Where::current());

}  // namespace ckw::ops
