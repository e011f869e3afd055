// oneDNN's fp32 layers on the CPU, each in the layouts that it prefers.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

namespace ckw::peers {

struct OneDnnJob {
  /// It waits.
  std::function<void()> run;
  /// Of the last run, dense and row-major.
  std::function<std::vector<float>()> result;
};

/// A square convolution of one image, padded by half its window.
struct ConvLayer {
  int groups;
  std::int64_t channels;
  std::int64_t filters;
  std::int64_t size;
  int window;
  int stride;

  /// Of x, the weights and y.
  [[nodiscard]] std::array<std::vector<std::int64_t>, 3> dims() const {
    const std::int64_t out = ((size - 1) / stride) + 1;
    return {
        {{1, channels, size, size}, {filters, channels / groups, window, window}, {1, filters, out, out}}};
  }
};

/// Computes operand `result` (0 for x, 1 for the weights, 2 for y) from the other two, which are row-major.
[[nodiscard]] OneDnnJob onednn_convolution(const ConvLayer& layer, int result,
                                           const std::array<std::vector<float>, 3>& operands);

enum class RowLayer : std::uint8_t { softmax, log_softmax, layer_norm };

/// A layer norm takes its scale and its bias from the first two rows of `x`.
[[nodiscard]] OneDnnJob onednn_rows(RowLayer kind, std::int64_t rows, std::int64_t columns,
                                    const std::vector<float>& x);

}  // namespace ckw::peers
