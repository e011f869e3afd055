// Operators along one or more axes: softmax, norms, reductions, scans and searches. Each declares the grid.
// One that needs several passes reads its input again if the axes do not fit in one block.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ckw/ops/domain.h"

namespace ckw::ops {

/// A row of only -inf gives NaN.
void softmax(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out, int axis = -1);
void log_softmax(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out, int axis = -1);

struct CrossEntropyOptions {
  /// The axis of the classes.
  int axis = -1;
  /// A label that gives a loss of 0. Any other that is no class gives NaN.
  std::optional<std::int64_t> ignore{};
};

/// -log_softmax(logits)[label]. The positions of `labels` and `out` lack the axis of the classes.
void cross_entropy(KernelWriter& w, const Domain& domain, const Source& logits, const Source& labels,
                   const Sink& out, const CrossEntropyOptions& options = {});

struct NormOptions {
  double epsilon = 1e-5;
  /// The result is multiplied by `scale` and then `bias` is added, as from `along` or `broadcast_from`.
  Source scale{};
  Source bias{};
  /// Is added to the input first. `sum` takes that sum.
  Source residual{};
  Sink sum{};
};

/// (x - mean) / sqrt(variance + epsilon) over `axes`. Of [n, c, h, w], {2, 3} is an instance norm, and
/// {0, 2, 3} a batch norm by the batch's own statistics.
void layer_norm(KernelWriter& w, const Domain& domain, const std::vector<int>& axes, const Source& x,
                const Sink& out, const NormOptions& options = {});
/// x / sqrt(mean(x^2) + epsilon).
void rms_norm(KernelWriter& w, const Domain& domain, const std::vector<int>& axes, const Source& x,
              const Sink& out, const NormOptions& options = {});
/// For [batch, channels, ...]: over each of `groups` runs of channels, or each channel, and all later axes.
void group_norm(KernelWriter& w, const Domain& domain, int groups, const Source& x, const Sink& out,
                const NormOptions& options = {});
void instance_norm(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out,
                   const NormOptions& options = {});
/// `x` normalised by stored statistics. It is elementwise, so it is a source for `map` or another operator.
[[nodiscard]] Source batch_norm(const Source& x, Source mean, Source variance,
                                const NormOptions& options = {});

enum class Reduction : std::uint8_t { sum, mean, product, min, max, l1, l2, sum_of_squares, log_sum_exp };

enum class ReducedAxes : std::uint8_t {
  kept,     ///< They stay in the result, with size 1.
  dropped,  ///< The result's positions lack them.
};

/// Over no element, a mean is NaN and any other reduction gives its identity.
void reduce(KernelWriter& w, Reduction kind, const Domain& domain, const std::vector<int>& axes,
            const Source& x, const Sink& out, ReducedAxes reduced = ReducedAxes::kept);

struct TopKOptions {
  int axis = -1;
  bool largest = true;
};

/// The first k in order, with ties by position. NaN comes first. The axis has size k in the results, and
/// either sink may be empty. It takes two passes for each of the k.
void top_k(KernelWriter& w, const Domain& domain, const Operand& k, const Source& x, const Sink& values,
           const Sink& indices, const TopKOptions& options = {});
/// The axis stays, with size 1.
void argmax(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out, int axis = -1);
void argmin(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out, int axis = -1);

struct CumsumOptions {
  int axis = -1;
  /// Leaves each element out of its own sum.
  bool exclusive = false;
  bool reverse = false;
};

void cumsum(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out,
            const CumsumOptions& options = {});

enum class RotaryPairs : std::uint8_t {
  halves,      ///< Feature i turns with feature i + size / 2.
  neighbours,  ///< Feature 2i turns with feature 2i + 1.
};

/// Rotates pairs along the last axis. `cos` and `sin` get the position with the pair's number there.
void rotary(KernelWriter& w, const Domain& domain, const Source& x, const Source& cos, const Source& sin,
            const Sink& out, RotaryPairs pairs = RotaryPairs::halves);

}  // namespace ckw::ops
