// One launch over a ragged batch beside a launch for each of its tensors.
#include <random>

#include "bench/common.h"
#include "bench/groups.h"
#include "ckw/writer.h"

namespace ckw::bench {
namespace {

constexpr int tensors = 256;

void scale(KernelWriter& w, const Tensor& x, const Tensor& y) {
  const Span i = w.grid(y.dim(0));
  w.store(y, {i}, 2 * w.load(x, {i}) + 1);
}

Kernel plain_kernel(const Target& target) {
  KernelWriter w("scale", target);
  const TensorSpec spec{.dtype = f32, .dims = {"n"}, .offset = dynamic(16)};
  const Tensor x = w.input("x", spec);
  scale(w, x, w.output("y", spec));
  return w.finish();
}

Kernel batch_kernel(const Target& target) {
  KernelWriter w("scale_batch", target);
  const Batch xs = w.input_batch("xs", {f32, {"n"}});
  const Batch ys = w.output_batch("ys", {f32, {"n"}});
  const Tile t = w.grid_samples(ys);
  const Tensor x = xs[t];
  scale(w, x, ys[t]);
  return w.finish();
}

std::vector<TensorView> views_of(const TensorBatch& batch) {
  std::vector<TensorView> views;
  views.reserve(batch.size());
  for (int t = 0; t < batch.size(); ++t) views.push_back(batch.at(t));
  return views;
}

/// With `refill`, the batches get their samples anew, in another order, before each launch.
Contest ragged_contest(const Device& device, int longest, bool refill) {
  std::mt19937 random(longest);
  std::vector<TensorDesc> samples;
  samples.reserve(tensors);
  for (int t = 0; t < tensors; ++t)
    samples.emplace_back(f32, std::vector{static_cast<std::int64_t>(1 + (random() % longest))});
  const TensorBatch xs = TensorBatch::allocate(device, samples);
  const TensorBatch ys = TensorBatch::allocate(device, samples);
  const std::vector<TensorView> inputs = views_of(xs);
  const std::vector<TensorView> outputs = views_of(ys);
  for (int t = 0; t < tensors; ++t) inputs[t].upload(random_floats(samples[t].elements(), t));

  const auto check = [=] {
    for (int t = 0; t < tensors; ++t) {
      const std::vector<float> x = inputs[t].download<float>();
      check_close(outputs[t].download<float>(), [&](std::int64_t i) { return (2.0 * x[i]) + 1; }, 1e-6);
      outputs[t].upload(x);
    }
  };
  const auto together = [=, program = device.build(batch_kernel(device.target())), turn = 0]() mutable {
    ++turn;
    for (int t = 0; refill && t < tensors; ++t) {
      xs.set(t, inputs[(t + turn) % tensors]);
      ys.set(t, outputs[(t + turn) % tensors]);
    }
    program.launch({xs, ys});
    device.finish();
  };
  const auto one_by_one = [=, program = device.build(plain_kernel(device.target()))] {
    for (int t = 0; t < tensors; ++t) program.launch({inputs[t], outputs[t]});
    device.finish();
  };
  return {{{"one launch", together, check}, {"a launch each", one_by_one, check}}};
}

}  // namespace

Group ragged_group() {
  Group group{"ragged", Unit::microseconds, {}};
  for (const int longest : {1024, 8192}) {
    for (const bool refill : {false, true}) {
      group.cases.push_back({"256 of 1.." + std::to_string(longest) + (refill ? ", new samples" : ""),
                             [=](const Device& device) { return ragged_contest(device, longest, refill); }});
    }
  }
  return group;
}

}  // namespace ckw::bench
