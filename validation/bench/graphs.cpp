// What graphs gain by fusion, what they lose to the operators that they are made of, and how planning scales.
// peers/torch_chains.py times the chains in PyTorch.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "bench/common.h"
#include "bench/groups.h"
#include "ckw/ckw.h"
#include "ckw/ops.h"
#include "ckw/runtime/executable.h"

namespace ckw::bench {
namespace {

using graph::Graph;
using graph::Value;
using HostFloats = std::vector<float>;

/// A graph with one output, and random values for its inputs.
class GraphJob {
 public:
  explicit GraphJob(Device device) : device_(std::move(device)) {}

  Value input(const std::vector<std::int64_t>& dims) {
    const auto number = static_cast<unsigned>(inputs_.size());
    inputs_.push_back(device_.tensor(f32, dims, random_floats(TensorDesc(f32, dims).elements(), number + 1)));
    return graph_.input(fmt::format("x{}", number), f32, {dims.begin(), dims.end()});
  }
  [[nodiscard]] HostFloats values(int input) const { return inputs_[input].download<float>(); }
  void output(const Value& y) const { graph_.output("y", y); }

  [[nodiscard]] Contender compiled(std::string name, bool fuse, const Reference& expected,
                                   double tolerance) const {
    const graph::Executable executable = graph::compile(graph_, device_, {.plan = {.fuse = fuse}});
    const std::vector<TensorView> outputs{blank_output()};
    return {std::move(name),
            [executable, inputs = inputs_, outputs] {
              executable.run(inputs, outputs);
              executable.device().finish();
            },
            [=] { check_close(outputs[0].download<float>(), expected, tolerance); }};
  }

  /// The kernel takes the inputs and the output. Other groups check such kernels, so it is the reference
  /// here.
  [[nodiscard]] Contest beside(Kernel kernel, double tolerance) const {
    std::vector<TensorView> tensors = inputs_;
    tensors.push_back(blank_output());
    device_.build(kernel).launch(std::vector<LaunchArgument>(tensors.begin(), tensors.end()));
    const Reference expected = [y = std::make_shared<HostFloats>(tensors.back().download<float>())](
                                   std::int64_t i) { return (*y)[i]; };
    return {{compiled("ckw", true, expected, tolerance),
             kernel_contender("operator", device_, std::move(kernel), tensors, expected, 0),
             compiled("unfused", false, expected, tolerance)}};
  }

 private:
  [[nodiscard]] TensorView blank_output() const {
    std::vector<std::int64_t> dims;
    for (const graph::Dim& dim : graph_.outputs()[0].value.shape()) dims.push_back(*dim.as_constant());
    return blank(device_, dims);
  }

  Device device_;
  Graph graph_;
  std::vector<TensorView> inputs_;
};

Contest fused_and_unfused(const GraphJob& job, const Reference& expected) {
  return {{job.compiled("ckw", true, expected, 1e-6), job.compiled("unfused", false, expected, 1e-6)}};
}

Contest unary_chain(const Device& device, std::int64_t rows, std::int64_t columns) {
  GraphJob job(device);
  job.output(abs(relu((job.input({rows, columns}) * 1.5) + 0.25) - 0.5));
  return fused_and_unfused(job, [x = std::make_shared<HostFloats>(job.values(0))](std::int64_t i) {
    return std::abs(std::max(((*x)[i] * 1.5) + 0.25, 0.0) - 0.5);
  });
}

Contest residual_chain(const Device& device, std::int64_t rows, std::int64_t columns) {
  GraphJob job(device);
  const graph::Values in{job.input({rows, columns}), job.input({columns}), job.input({columns}),
                         job.input({rows, columns})};
  job.output(relu((in[0] * in[1]) + in[2] + in[3]) * 0.5);
  const auto x = std::make_shared<std::vector<HostFloats>>(
      std::vector{job.values(0), job.values(1), job.values(2), job.values(3)});
  return fused_and_unfused(job, [=](std::int64_t i) {
    const auto at = [&](int input) -> double { return (*x)[input][i % std::ssize((*x)[input])]; };
    return std::max((at(0) * at(1)) + at(2) + at(3), 0.0) * 0.5;
  });
}

Contest spelled_softmax(const Device& device, std::int64_t rows, std::int64_t columns) {
  GraphJob job(device);
  const Value x = job.input({rows, columns});
  const Value powers = exp(x - reduce_max(x, {1}));
  job.output(powers / reduce_sum(powers, {1}));
  return job.beside(softmax(device.target(), rows, columns), 3e-5 / static_cast<double>(columns));
}

Contest spelled_layer_norm(const Device& device, std::int64_t rows, std::int64_t columns) {
  GraphJob job(device);
  const graph::Values in{job.input({rows, columns}), job.input({columns}), job.input({columns})};
  const Value centred = in[0] - reduce_mean(in[0], {1});
  job.output((centred / sqrt(reduce_mean(centred * centred, {1}) + 1e-5) * in[1]) + in[2]);

  KernelWriter w("layer_norm", device.target());
  const Tensor x = w.input("x", {f32, {rows, columns}});
  const Tensor scale = w.input("scale", {f32, {columns}});
  const Tensor bias = w.input("bias", {f32, {columns}});
  const Tensor y = w.output("y", x.spec());
  ops::layer_norm(w, x, {1}, ops::from(w, x), ops::into(w, y),
                  {.scale = ops::broadcast_from(w, scale), .bias = ops::broadcast_from(w, bias)});
  return job.beside(w.finish(), 3e-5);
}

Contest linear_gelu(const Device& device, std::int64_t rows, std::int64_t columns) {
  const std::int64_t depth = columns / 4;
  GraphJob job(device);
  const graph::Values in{job.input({rows, depth}), job.input({depth, columns}), job.input({columns})};
  job.output(gelu(graph::matmul(in[0], in[1]) + in[2]));
  return job.beside(matmul(device.target(), {rows, columns, depth}, true), 1e-4);
}

/// Blocks of ten nodes. With `varied`, each has a width of its own, so no kernel is written twice.
Contender planning(std::string name, const Target& target, int nodes, bool varied) {
  const Graph graph;
  Value x = graph.input("x", f32, {"n", 64});
  for (int block = 0; block < nodes / 10; ++block) {
    const int width = 16 + (varied ? block : 0);
    const Value up = graph.input(fmt::format("up{}", block), f32, {64, width});
    const Value down = graph.input(fmt::format("down{}", block), f32, {width, 64});
    const Value sum = graph::matmul(gelu(graph::matmul(x, up)), down) + x;
    const Value centred = sum - reduce_mean(sum, {1});
    x = centred * rsqrt(reduce_mean(centred * centred, {1}));
  }
  graph.output("y", x);
  const auto steps = std::make_shared<std::size_t>();
  return {std::move(name), [=] { *steps = graph::plan(graph, target).steps.size(); },
          [=] {
            if (std::ssize(graph.nodes()) != nodes || std::cmp_not_equal(*steps, nodes / 10 * 3))
              throw std::runtime_error("a block should be ten nodes and three steps");
          }};
}

using Maker = Contest (*)(const Device&, std::int64_t, std::int64_t);

Case sized(const char* name, Maker make, std::int64_t rows, std::int64_t columns) {
  return {fmt::format("{} {}x{}", name, rows, columns),
          [=](const Device& device) { return make(device, rows, columns); }};
}

Case planning_case(const char* name, bool varied) {
  return {name, [=](const Device& device) {
            return Contest{{planning("1000", device.target(), 1000, varied),
                            planning("10000", device.target(), 10'000, varied)}};
          }};
}

}  // namespace

std::vector<Group> graph_groups() {
  return {
      {"graph_chain",
       Unit::microseconds,
       {sized("unary", unary_chain, 8192, 2048), sized("residual", residual_chain, 8192, 2048)}},
      {"graph_spelled",
       Unit::microseconds,
       {sized("softmax", spelled_softmax, 4096, 4096), sized("softmax", spelled_softmax, 334, 50257),
        sized("layer_norm", spelled_layer_norm, 21845, 768), sized("linear_gelu", linear_gelu, 512, 1536)}},
      {"graph_planning",
       Unit::microseconds,
       {planning_case("equal blocks", false), planning_case("varied blocks", true)}}};
}

}  // namespace ckw::bench
