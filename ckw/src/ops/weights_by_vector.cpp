#include "ops/weights_by_vector.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ckw::ops {
namespace {

/// The part of x that is prepared at once. It stays in the first-level cache.
constexpr int most_depth = 4096;
/// Enough to hide the cost of preparing x.
constexpr int most_columns = 1024;
/// Longer chunks would only make the code longer.
constexpr int most_chunk = 128;
/// A processor cannot look far enough ahead to hide a longer chain of multiply-adds.
constexpr int chain_length = 4;
constexpr int nibbles_in_word = 8;

/// The depth is cut into chunks. Within one, each lane takes `run` neighbouring weights in turn.
struct Chunk {
  int lanes;
  int run;
  int size;

  [[nodiscard]] int steps() const { return size / lanes; }
  /// Of the weight that lane 0 takes at a step.
  [[nodiscard]] int offset(int step) const { return (step / run * run * lanes) + (step % run); }
  /// How far up the weight is left. The top of a word would reach the sign, so it is brought down.
  [[nodiscard]] int shift(int step) const { return step % run == run - 1 ? 0 : 4 * (step % run); }
};

/// All of a lane's weights in a chunk are in one group.
Chunk chunk_of(const Target& target, const QuantizedWeights& weights) {
  const int lanes = std::clamp(target.vector_bytes / 4, 1, 16);
  const int run = bit_size(weights.values.dtype()) == 4 ? nibbles_in_word : 1;
  return {
      .lanes = lanes, .run = run, .size = std::max(std::gcd(weights.group_size, most_chunk), lanes * run)};
}

class VectorProduct {
 public:
  VectorProduct(KernelWriter& w, const Product& product, const Weights& weights)
      : w_(w),
        weights_(weights),
        tensors_(weights.tensors()),
        chunk_(chunk_of(w.target(), tensors_)),
        bias_(chunk_.run > 1 && is_signed(tensors_.values.dtype()) ? 8 : 0),
        x_(product.left()),
        rest_(product.right(weights.factor(weights.scaled_by_group(), f32))),
        depth_(w.index(product.dims().k)),
        row_(w.span(0, 1)),
        columns_(declare_columns(w, product.dims().n)) {}

  void run(const Sink& out) const {
    const Tile chunks = depth_ / chunk_.size;
    const int count = chunks_at_once(chunks);
    const Tensor block = w_.shared("x_block", f32, {count * chunk_.size});
    const Var partial = w_.var("partial", f32, {columns_, 1, chunk_.lanes}, 0);
    w_.loop(chunks, count, [&](const Span& some) {
      const Span k = w_.span(some.origin() * chunk_.size, count * chunk_.size, chunks * chunk_.size);
      w_.store(block, {w_.span(0, k.size())}, squeeze(x_({row_, k}), 0));
      partial += reduce_sum(lane_sums(block, some), 1);
    });
    const Tile sums = transpose(squeeze(reduce_sum(partial, 2), 2));
    if ((depth_ % chunk_.size).as_constant() == 0) {
      out({row_, columns_}, sums);
      return;
    }
    const Span k = w_.span(chunks * chunk_.size, chunk_.size, depth_);
    out({row_, columns_}, dot(x_({row_, k}), rest_({k, columns_}), sums));
  }

 private:
  static Span declare_columns(KernelWriter& w, const Operand& columns) {
    const std::optional<std::int64_t> known = w.index(columns).as_constant();
    if (!known) return w.grid(columns, most_columns / 4);
    // Each core gets the same share, in at least two groups.
    const std::int64_t unit = std::int64_t{2} * w.target().compute_units;
    const std::int64_t groups = ((*known / most_columns / unit) + 1) * unit;
    return w.grid(columns, static_cast<int>(std::max<std::int64_t>((*known + groups - 1) / groups, 1)));
  }

  [[nodiscard]] int chunks_at_once(const Tile& chunks) const {
    const int most = std::min(most_depth / chunk_.size, max_tile_elements / columns_.size() / chunk_.lanes);
    return static_cast<int>(std::clamp<std::int64_t>(chunks.as_constant().value_or(most), 1, most));
  }

  /// As [columns, chunks, lanes]. `block` holds x for these chunks.
  [[nodiscard]] Tile lane_sums(const Tensor& block, const Span& chunks) const {
    const Tile starts = column(chunks * chunk_.size) + w_.span(0, chunk_.lanes) * chunk_.run;
    const Tile in_block = starts - chunks.origin() * chunk_.size;
    // Whole chunks lie inside both tensors.
    const AccessOptions inside{.border = Border::unchecked};
    const Operands shape{chunks, chunk_.lanes};

    Tiles xs;
    Tile total;
    for (int step = 0; step < chunk_.steps(); ++step) {
      const Tile x = w_.load(block, {in_block + chunk_.offset(step)}, inside);
      total = step == 0 ? x : total + x;
      xs.push_back(w_.var("x", f32, shape, x * std::ldexp(1, -chunk_.shift(step))));
    }
    const Tile groups = starts / std::max(tensors_.group_size, 1);

    std::vector<std::optional<Tile>> chains(std::max(chunk_.steps() / chain_length, 1));
    chains[0] = zero_point_term(groups, shape, total);
    for (int step = 0; step < chunk_.steps(); ++step) {
      const Tile stored = w_.load(tensors_.values, {columns_, starts + chunk_.offset(step)}, inside);
      const Tile weight = cast((cast(stored, i32) + bias_) << chunk_.shift(step), f32);
      std::optional<Tile>& chain = chains[step % chains.size()];
      chain = chain ? fma(weight, xs[step], *chain) : weight * xs[step];
    }
    Tile sum = *chains.back();
    for (std::size_t i = 0; i + 1 < chains.size(); ++i) sum = sum + *chains[i];
    return weights_.scaled_by_group() ? sum * weights_.parameter(tensors_.scales, groups, columns_) : sum;
  }

  /// What the zero points and the bias add to each lane's sum, given the total of its x.
  [[nodiscard]] std::optional<Tile> zero_point_term(const Tile& groups, const Operands& shape,
                                                    const Tile& total) const {
    if (!tensors_.zero_points) {
      return bias_ == 0 ? std::nullopt : std::optional<Tile>(w_.var("x_total", f32, shape, total * -bias_));
    }
    const Tile zero = weights_.parameter(*tensors_.zero_points, groups, columns_);
    return (bias_ == 0 ? zero : zero + bias_) * w_.var("x_total", f32, shape, -total);
  }

  KernelWriter& w_;
  const Weights& weights_;
  const QuantizedWeights& tensors_;
  Chunk chunk_;
  /// Makes signed nibbles unsigned, since a mask cannot extend a sign.
  int bias_;
  Source x_;
  /// For the depth behind the last whole chunk.
  Source rest_;
  Tile depth_;
  Span row_;
  Span columns_;
};

}  // namespace

bool suits_vector(const Target& target, const Weights& weights) {
  const TensorSpec spec = weights.tensors().values.spec();
  if (!target.cpu || !weights.transposed() || spec.contiguous_axis() != 1) return false;
  const Chunk chunk = chunk_of(target, weights.tensors());
  const int group_size = weights.tensors().group_size;
  // With nothing to apply but a channel's scale, bytes take three instructions in a plain dot too.
  if (chunk.run == 1)
    return group_size % chunk.size == 0 && (group_size > 0 || weights.tensors().zero_points);
  return group_size % chunk.run == 0 &&
         spec.dims[1].value.value_or(spec.dims[1].multiple_of) % chunk.run == 0;
}

void multiply_vector(KernelWriter& w, const Product& product, const Weights& weights, const Sink& out) {
  VectorProduct(w, product, weights).run(out);
}

}  // namespace ckw::ops
