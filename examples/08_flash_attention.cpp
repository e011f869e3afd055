// Causal attention twice: by hand with the writer, and as a graph that ckw fuses into one kernel.
// docs/tutorial.md walks through it. ops::attention does the same with masks, shared heads and decoding.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "ckw/ckw.h"
#include "ckw/runtime/executable.h"

using namespace ckw;

namespace {

constexpr int head_size = 64;
constexpr double scale = 0.125;  // 1 / sqrt(head_size)

Kernel flash_attention(const Target& target) {
  KernelWriter w("flash_attention", target);
  const TensorSpec spec{f16, {"heads", "length", head_size}};
  const Tensor q = w.input("q", spec), k = w.input("k", spec), v = w.input("v", spec);
  const Tensor y = w.output("y", spec);

  const Tile head = w.grid_index(y.dim(0));
  const Span rows = w.grid(y.dim(1), target.cpu ? 96 : 32);
  const Span features = w.span(0, head_size);
  const Tile queries = w.load(q, {head, rows, features});

  const Var peak = w.var("peak", f32, {rows, 1}, lowest(f32));
  const Var total = w.var("total", f32, {rows, 1}, 0);
  const Var acc = w.var("acc", f32, {rows, features}, 0);
  w.loop(k.dim(1), target.cpu ? 128 : 16, {.stop = rows.origin() + rows.size()}, [&](const Span& keys) {
    const Tile products = dot(queries, transpose(w.load(k, {head, keys, features})));
    const Tile scores = select(keys <= column(rows), products * scale, -INFINITY);
    const Tile next = max(peak, reduce_max(scores, 1));
    const Tile weights = exp(scores - next);
    const Tile decay = exp(peak - next);
    total.set(total * decay + reduce_sum(weights, 1));
    acc.set(dot(cast(weights, f16), w.load(v, {head, keys, features}), acc * decay));
    peak.set(next);
  });
  w.store(y, {head, rows, features}, acc / total);
  return w.finish();
}

graph::Graph attention_graph() {
  using namespace ckw::graph;
  const Graph g;
  const Dims shape{"heads", "length", head_size};
  const Value q = g.input("q", f16, shape), k = g.input("k", f16, shape), v = g.input("v", f16, shape);
  const Value mask = g.input("mask", f16, {"length", "length"});

  const Value scores = matmul(q, transpose(k, {0, 2, 1})) * scale + mask;
  g.output("y", matmul(softmax(scores), v));
  return g;
}

TensorView random_tensor(const Device& device, int heads, int length, std::mt19937& random) {
  std::normal_distribution<float> normal;
  std::vector<float> values(static_cast<std::size_t>(heads) * length * head_size);
  std::ranges::generate(values, [&] { return normal(random); });
  return device.tensor(f16, {heads, length, head_size}, values);
}

TensorView causal_mask(const Device& device, int length) {
  std::vector<float> values;
  for (int query = 0; query < length; ++query) {
    for (int key = 0; key < length; ++key) values.push_back(key <= query ? 0 : -INFINITY);
  }
  return device.tensor(f16, {length, length}, values);
}

/// By the definition, in double precision. The rows of all heads are counted through.
std::vector<double> reference(const std::vector<double>& q, const std::vector<double>& k,
                              const std::vector<double>& v, std::size_t length) {
  std::vector<double> y(q.size());
  for (std::size_t query = 0; query * head_size < q.size(); ++query) {
    double total = 0;
    for (std::size_t key = query - (query % length); key <= query; ++key) {
      double product = 0;
      for (int i = 0; i < head_size; ++i) product += q[(query * head_size) + i] * k[(key * head_size) + i];
      const double weight = std::exp(product * scale);
      total += weight;
      for (int i = 0; i < head_size; ++i) y[(query * head_size) + i] += weight * v[(key * head_size) + i];
    }
    for (int i = 0; i < head_size; ++i) y[(query * head_size) + i] /= total;
  }
  return y;
}

bool agrees(const char* name, const TensorView& y, const std::vector<double>& expected) {
  const auto close = [](double a, double b) { return std::abs(a - b) < 4e-3; };  // f16 has 11 bits.
  const bool same = std::ranges::equal(y.download<double>(), expected, close);
  fmt::print("{} {} the reference\n", name, same ? "agrees with" : "differs from");
  return same;
}

}  // namespace

int main() try {
  constexpr int heads = 2, length = 150;
  const Device device = Device::open();
  std::mt19937 random(1);
  const TensorView q = random_tensor(device, heads, length, random);
  const TensorView k = random_tensor(device, heads, length, random);
  const TensorView v = random_tensor(device, heads, length, random);
  const TensorView mask = causal_mask(device, length);
  const std::vector<double> expected =
      reference(q.download<double>(), k.download<double>(), v.download<double>(), length);

  const TensorView y = device.tensor(f16, {heads, length, head_size});
  device.build(flash_attention(device.target())).launch({q, k, v, y});

  const Report report = flash_attention(Target::named("cuda-sm80")).report;
  fmt::print("{}\n", to_string(report));

  const graph::Executable model = graph::compile(attention_graph(), device);
  fmt::print("{}\n", explain(model.plan()));
  const std::vector<TensorView> outputs = model({q, k, v, mask});

  const bool kernel_agrees = agrees("The kernel", y, expected);
  const bool graph_agrees = agrees("The graph", outputs[0], expected);
  const bool on_tensor_cores =
      std::ranges::count(report.dots, "mma") == 2 && report.conversions_in_loops == 0;
  return kernel_agrees && graph_agrees && on_tensor_cores && model.plan().steps.size() == 1 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
