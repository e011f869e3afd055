// All the benchmarks.
#pragma once

#include "bench/contest.h"
#include "bench/kernels.h"
#include "peers/onednn_layers.h"

namespace ckw::bench {

/// fp32 products beside CLBlast and OpenBLAS.
[[nodiscard]] Group matmul_group();
/// matmul + bias + GELU beside the bare matmul.
[[nodiscard]] Group epilogue_group();
/// Matrix-vector products with narrow weights that exceed the cache, beside fp32.
[[nodiscard]] Group matrix_vector_group();
/// Packed, quantised, gated and batched products beside the plain fp32 one.
[[nodiscard]] Group linear_group();
/// Flash attention beside CLBlast's two products with a softmax between them.
[[nodiscard]] Group attention_group();
/// Memory-bound kernels beside a copy that moves as many bytes.
[[nodiscard]] Group bandwidth_group();
/// Softmax and norms beside that copy and beside oneDNN.
[[nodiscard]] Group rows_group();
/// Each of the three passes beside oneDNN, and the forward one beside CLBlast too.
[[nodiscard]] std::vector<Group> convolution_groups();
/// Reorders between layouts beside oneDNN's.
[[nodiscard]] Group reorder_group();
/// One launch over a ragged batch beside a launch for each tensor.
[[nodiscard]] Group ragged_group();
/// The fused image kernel beside OpenCV.
[[nodiscard]] Group images_group();
/// Graphs beside their unfused runs and the operators alone, and the time to plan them.
[[nodiscard]] std::vector<Group> graph_groups();
/// From the writer's calls to source text.
[[nodiscard]] Group generation_group();
/// A launch beside the raw OpenCL calls.
[[nodiscard]] Group launch_group();

// What the sweep takes from these groups.

/// OpenCL's copy and a `memcpy` on each core, which read and write this many bytes in all.
[[nodiscard]] std::vector<Contender> copy_contenders(const Device& device, std::int64_t bytes);
/// Beside oneDNN.
[[nodiscard]] Contest forward_contest(const Device& device, const peers::ConvLayer& layer);
[[nodiscard]] std::string name_of(const peers::ConvLayer& layer);
[[nodiscard]] Contest attention_alone(const Device& device, const Attention& shape);
[[nodiscard]] std::string name_of(const Attention& shape);

}  // namespace ckw::bench
