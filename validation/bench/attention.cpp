// fp32 attention. peers/torch_attention.py times the same cases in PyTorch.
#include <fmt/core.h>

#include <cmath>

#include "bench/blas.h"
#include "bench/groups.h"

namespace ckw::bench {
namespace {

/// One head at a time, so that its scores stay in the cache. CLBlast has no softmax, so it gets ckw's.
Contender unfused(const Device& device, const Attention& shape, std::vector<TensorView> tensors,
                  const Reference& expected, bool tuned) {
  const std::int64_t length = shape.length;
  tensors.back() = blank(device, {shape.heads, length, shape.size});
  std::vector<std::vector<Buffer>> heads(shape.heads);
  const std::int64_t bytes = length * shape.size * 4;
  for (std::int64_t head = 0; head < shape.heads; ++head) {
    for (const TensorView& tensor : tensors) heads[head].push_back(tensor.buffer.slice(head * bytes, bytes));
  }
  Contender contender = clblast_contender(device, tuned);
  const Product score =
      clblast_product(device, contender, {.m = length, .n = length, .k = shape.size, .transpose_b = true},
                      static_cast<float>(1 / std::sqrt(shape.size)));
  const Product mix = clblast_product(device, contender, {.m = length, .n = shape.size, .k = length});
  const Program normalise = device.build(softmax(device.target(), length, length));
  const TensorView scores = blank(device, {length, length});
  const TensorView weights = blank(device, {length, length});
  contender.run = [=] {
    for (const std::vector<Buffer>& head : heads) {
      score(head[0], head[1], scores.buffer);
      normalise.launch({scores, weights});
      mix(weights.buffer, head[2], head[3]);
    }
    device.finish();
  };
  contender.check = [=] { check_close(tensors.back().download<float>(), expected, 1e-5); };
  return contender;
}

Contest attention_contest(const Device& device, const Attention& shape, bool with_clblast) {
  const std::vector<std::int64_t> dims{1, shape.heads, shape.length, shape.size};
  const std::int64_t count = shape.heads * shape.length * shape.size;
  const auto inputs = std::make_shared<const AttentionInputs>(
      AttentionInputs{random_floats(count, 1), random_floats(count, 2), random_floats(count, 3)});
  std::vector<TensorView> tensors;
  for (const std::vector<float>& values : *inputs) tensors.push_back(device.tensor(f32, dims, values));
  tensors.push_back(blank(device, dims));
  const Reference expected = attention_reference(shape, inputs);
  Contest contest{
      {kernel_contender("ckw", device, attention(device.target(), shape), tensors, expected, 1e-5)},
      static_cast<double>(count * shape.length * (shape.causal ? 2 : 4))};
  if (with_clblast) {
    for (const bool tuned : {true, false})
      contest.contenders.push_back(unfused(device, shape, tensors, expected, tuned));
  }
  return contest;
}

}  // namespace

Contest attention_alone(const Device& device, const Attention& shape) {
  return attention_contest(device, shape, false);
}

std::string name_of(const Attention& shape) {
  return fmt::format("{}x{}x{}{}", shape.heads, shape.length, shape.size, shape.causal ? " causal" : "");
}

Group attention_group() {
  Group group{"attention", Unit::gflops, {}};
  for (const Attention shape : {Attention{12, 1024, 64}, Attention{8, 1024, 128}, Attention{8, 1024, 80},
                                Attention{12, 1024, 64, true}}) {
    group.cases.push_back({name_of(shape), [=](const Device& device) {
                             return attention_contest(device, shape, !shape.causal);
                           }});
  }
  return group;
}

}  // namespace ckw::bench
