#include "bench/gpu/cases.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ckw/ckw.h"
#include "ckw/ops.h"

namespace ckw::bench {
namespace {

using graph::Values;
using Tensors = std::vector<Tensor>;

constexpr double epsilon = 1e-5;

double gelu(double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }
double silu(double x) { return x / (1 + std::exp(-x)); }

CaseTensor rows_of(std::int64_t rows, std::int64_t columns, DType dtype = bf16) {
  return {.dims = {rows, columns}, .dtype = dtype, .open_axis = 0};
}

/// The weights are scaled so that a sum has a standard deviation of 1/3.
struct Product {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;

  [[nodiscard]] GpuCase start(const char* operation, int weights) const {
    GpuCase item{.operation = operation,
                 .dims = {m, n, k},
                 .flops = 2 * m * n * k * weights,
                 .inputs = {rows_of(m, k)},
                 .output = rows_of(m, n),
                 .tolerance = 0.02};
    item.inputs.insert(item.inputs.end(), weights,
                       {.dims = {k, n}, .scale = 1 / std::sqrt(static_cast<float>(k))});
    return item;
  }

  [[nodiscard]] double sum(const HostInputs& in, int weights, std::int64_t flat) const {
    double total = 0;
    for (std::int64_t i = 0; i < k; ++i)
      total += in[0][(flat / n * k) + i] * in[weights][(i * n) + (flat % n)];
    return total;
  }
};

GpuCase matmul_case(Product shape) {
  GpuCase item = shape.start("matmul", 1);
  item.write = [](KernelWriter& w, const Tensors& t) { ops::matmul(w, t[0], t[1], ops::into(w, t[2])); };
  item.build = [](const Values& in) { return graph::matmul(in[0], in[1]); };
  item.reference = [=](const HostInputs& in) {
    return [&in, shape](std::int64_t flat) { return shape.sum(in, 1, flat); };
  };
  return item;
}

GpuCase swiglu_case(Product shape) {
  GpuCase item = shape.start("swiglu", 2);
  item.write = [](KernelWriter& w, const Tensors& t) {
    ops::gated_matmul(w, t[0], t[1], t[2], ops::into(w, t[3]));
  };
  item.build = [](const Values& in) {
    const graph::Value gate = graph::silu(graph::matmul(in[0], in[1]));
    return gate * graph::matmul(in[0], in[2]);
  };
  item.reference = [=](const HostInputs& in) {
    return [&in, shape](std::int64_t flat) { return silu(shape.sum(in, 1, flat)) * shape.sum(in, 2, flat); };
  };
  return item;
}

GpuCase linear_case(Product shape) {
  GpuCase item = shape.start("linear_gelu_add", 1);
  item.inputs.insert(item.inputs.end(), {{.dims = {shape.n}}, item.output});
  item.write = [](KernelWriter& w, const Tensors& t) {
    ops::matmul(w, t[0], t[1], [&](const Position& at, const Tile& sums) {
      const Tile active = ops::gelu(sums + w.load(t[2], {at[1]}));
      w.store(t[4], at, active + w.load(t[3], at));
    });
  };
  item.build = [](const Values& in) { return graph::gelu(graph::matmul(in[0], in[1]) + in[2]) + in[3]; };
  item.reference = [=](const HostInputs& in) {
    return [&in, shape](std::int64_t flat) {
      return gelu(shape.sum(in, 1, flat) + in[2][flat % shape.n]) + in[3][flat];
    };
  };
  return item;
}

GpuCase attention_case(const Attention& shape) {
  const CaseTensor tensor{.dims = {1, shape.heads, shape.length, shape.size}, .open_axis = 2};
  GpuCase item{.operation = shape.causal ? "causal_attention" : "attention",
               .dims = tensor.dims,
               .flops = shape.heads * shape.length * shape.length * shape.size * (shape.causal ? 2 : 4),
               .inputs = {tensor, tensor, tensor},
               .output = tensor,
               .tolerance = 0.02};
  // Large queries make a few keys stand out. With even weights, every result would be within the tolerance
  // of 0.
  item.inputs[0].scale = 8;
  item.write = [=](KernelWriter& w, const Tensors& t) {
    ops::attention(w, t[0], t[1], t[2], ops::into(w, t[3]),
                   {.causal = shape.causal ? ops::Causal::from_first : ops::Causal::no});
  };
  item.build = [=](const Values& in) {
    return graph::call("attention", {in[0], in[1], in[2]}, {{"causal", shape.causal ? "from_first" : "no"}});
  };
  item.reference = [=](const HostInputs& in) {
    return attention_reference(shape,
                               std::make_shared<const AttentionInputs>(AttentionInputs{in[0], in[1], in[2]}));
  };
  return item;
}

struct Rows {
  std::int64_t count;
  std::int64_t length;
  DType dtype = bf16;

  [[nodiscard]] GpuCase start(const char* operation, double tolerance) const {
    const CaseTensor x = rows_of(count, length, dtype);
    return {.operation = operation, .dims = x.dims, .inputs = {x}, .output = x, .tolerance = tolerance};
  }

  /// For each row, the mean of `term` over its flat indices.
  [[nodiscard]] std::vector<double> means(const Reference& term) const {
    std::vector<double> result(count);
    for (std::int64_t i = 0; i < count * length; ++i)
      result[i / length] += term(i) / static_cast<double>(length);
    return result;
  }

  [[nodiscard]] std::vector<double> mean_powers(const std::vector<float>& x) const {
    return means([&](std::int64_t i) { return std::exp(x[i]); });
  }
};

GpuCase softmax_case(Rows rows) {
  const auto length = static_cast<double>(rows.length);
  GpuCase item = rows.start("softmax", (rows.dtype == f32 ? 1e-4 : 0.02) / length);
  item.write = [](KernelWriter& w, const Tensors& t) {
    ops::softmax(w, t[0], ops::from(w, t[0]), ops::into(w, t[1]));
  };
  item.build = [](const Values& in) { return graph::softmax(in[0]); };
  item.reference = [=](const HostInputs& in) {
    return [&in, rows, length, powers = rows.mean_powers(in[0])](std::int64_t flat) {
      return std::exp(in[0][flat]) / powers[flat / rows.length] / length;
    };
  };
  return item;
}

GpuCase cross_entropy_case(Rows rows) {
  GpuCase item = rows.start("cross_entropy", 1e-3);
  item.inputs.push_back(
      {.dims = {rows.count}, .dtype = i32, .open_axis = 0, .scale = static_cast<float>(rows.length)});
  item.output = {.dims = {rows.count}, .dtype = f32};
  item.write = [](KernelWriter& w, const Tensors& t) {
    ops::cross_entropy(w, t[0], ops::from(w, t[0]), ops::from(w, t[1]), ops::into(w, t[2]));
  };
  item.build = [](const Values& in) {
    const graph::Value labels = graph::reshape(in[1], {in[1].dim(0), 1});
    const graph::Value picked = graph::call("gather_elements", {in[0], labels}, {{"axis", 1}});
    const graph::Value total =
        graph::call("reduce_log_sum_exp", {graph::cast(in[0], f32)}, {{"axes", std::vector{1}}});
    return graph::reshape(total - graph::cast(picked, f32), {in[1].dim(0)});
  };
  item.reference = [=](const HostInputs& in) {
    return [&in, rows, powers = rows.mean_powers(in[0])](std::int64_t row) {
      return std::log(powers[row] * static_cast<double>(rows.length)) -
             in[0][(row * rows.length) + static_cast<std::int64_t>(in[1][row])];
    };
  };
  return item;
}

GpuCase layer_norm_case(Rows rows) {
  GpuCase item = rows.start("layer_norm", 0.02);
  item.inputs.insert(item.inputs.end(), 2, {.dims = {rows.length}});
  item.write = [](KernelWriter& w, const Tensors& t) {
    ops::layer_norm(w, t[0], {1}, ops::from(w, t[0]), ops::into(w, t[3]),
                    {.scale = ops::broadcast_from(w, t[1]), .bias = ops::broadcast_from(w, t[2])});
  };
  item.build = [](const Values& in) { return graph::layer_norm(in[0], in[1], in[2]); };
  item.reference = [=](const HostInputs& in) {
    return [&in, rows, mean = rows.means([&](std::int64_t i) { return in[0][i]; }),
            square = rows.means([&](std::int64_t i) { return in[0][i] * in[0][i]; })](std::int64_t flat) {
      const auto [row, column] = std::div(flat, rows.length);
      const double deviation = std::sqrt(square[row] - (mean[row] * mean[row]) + epsilon);
      return ((in[0][flat] - mean[row]) / deviation * in[1][column]) + in[2][column];
    };
  };
  return item;
}

GpuCase add_rms_norm_case(Rows rows) {
  GpuCase item = rows.start("add_rms_norm", 0.03);
  item.inputs.insert(item.inputs.end(), {item.output, {.dims = {rows.length}}});
  item.write = [](KernelWriter& w, const Tensors& t) {
    ops::rms_norm(w, t[0], {1}, ops::from(w, t[0]), ops::into(w, t[3]),
                  {.scale = ops::broadcast_from(w, t[2]), .residual = ops::from(w, t[1])});
  };
  item.build = [](const Values& in) { return graph::call("rms_norm", {in[0] + in[1], in[2]}); };
  item.reference = [=](const HostInputs& in) {
    const auto sum = [&in](std::int64_t i) { return in[0][i] + in[1][i]; };
    return [&in, rows, sum,
            square = rows.means([&](std::int64_t i) { return sum(i) * sum(i); })](std::int64_t flat) {
      return sum(flat) / std::sqrt(square[flat / rows.length] + epsilon) * in[2][flat % rows.length];
    };
  };
  return item;
}

GpuCase bias_gelu_add_case(Rows rows) {
  GpuCase item = rows.start("bias_gelu_add", 0.02);
  item.inputs.insert(item.inputs.end(), {{.dims = {rows.length}}, item.output});
  item.write = [](KernelWriter& w, const Tensors& t) {
    ops::for_each_block(w, t[0], [&](const Position& at) {
      const Tile x = w.load(t[0], at);
      const Tile active = ops::gelu(x + w.load(t[1], {at[1]}));
      w.store(t[3], at, active + w.load(t[2], at));
    });
  };
  item.build = [](const Values& in) { return graph::gelu(in[0] + in[1]) + in[2]; };
  item.reference = [=](const HostInputs& in) {
    return [&in, rows](std::int64_t i) { return gelu(in[0][i] + in[1][i % rows.length]) + in[2][i]; };
  };
  return item;
}

GpuCase silu_mul_case(Rows rows) {
  GpuCase item = rows.start("silu_mul", 0.01);
  item.inputs.push_back(item.output);
  item.write = [](KernelWriter& w, const Tensors& t) {
    ops::for_each_block(w, t[0], [&](const Position& at) {
      const Tile gate = ops::silu(w.load(t[0], at));
      w.store(t[2], at, gate * w.load(t[1], at));
    });
  };
  item.build = [](const Values& in) { return graph::silu(in[0]) * in[1]; };
  item.reference = [](const HostInputs& in) {
    return [&in](std::int64_t i) { return silu(in[0][i]) * in[1][i]; };
  };
  return item;
}

void add_products(std::vector<GpuCase>& cases, bool tiny) {
  const auto shape = [&](Product real) { return tiny ? Product{.m = 128, .n = 256, .k = 128} : real; };
  for (const std::int64_t n : {2048, 4096, 8192}) cases.push_back(matmul_case(shape({n, n, n})));
  cases.push_back(swiglu_case(shape({4096, 11008, 4096})));
  cases.push_back(linear_case(shape({4096, 4096, 4096})));
  for (const bool causal : {false, true}) {
    for (const std::int64_t length : {2048, 4096, 8192}) {
      cases.push_back(attention_case({.heads = tiny ? 1 : (1 << 18) / length,
                                      .length = tiny ? 128 : length,
                                      .size = 128,
                                      .causal = causal}));
    }
  }
}

void add_streams(std::vector<GpuCase>& cases, bool tiny) {
  // Each tensor is several times the size of any L2 cache.
  const std::int64_t elements = tiny ? 1 << 12 : 1 << 26;
  const auto rows = [&](std::int64_t length, DType dtype = bf16) {
    return Rows{.count = std::max<std::int64_t>(elements / length, 2), .length = length, .dtype = dtype};
  };
  for (const auto make : {softmax_case, layer_norm_case, cross_entropy_case}) {
    for (const std::int64_t length : {128, 4096, 32000, 131072}) cases.push_back(make(rows(length)));
  }
  cases.push_back(softmax_case(rows(4096, f32)));
  cases.push_back(softmax_case(rows(tiny ? 131072 : 1 << 23)));
  cases.push_back(cross_entropy_case(rows(50257)));
  for (const auto make : {add_rms_norm_case, bias_gelu_add_case, silu_mul_case})
    cases.push_back(make(rows(4096)));
  cases.push_back(add_exp_case(elements));
}

}  // namespace

GpuCase add_exp_case(std::int64_t n) {
  const CaseTensor vector{.dims = {n}, .dtype = f32, .open_axis = 0};
  GpuCase item{
      .operation = "add_exp", .dims = {n}, .inputs = {vector, vector}, .output = vector, .tolerance = 1e-5};
  item.write = [](KernelWriter& w, const Tensors& t) {
    const Span i = w.grid(t[2].dim(0));
    w.store(t[2], {i}, exp(w.load(t[0], {i}) + w.load(t[1], {i})));
  };
  item.build = [](const Values& in) { return graph::exp(in[0] + in[1]); };
  item.reference = [](const HostInputs& in) {
    return [&in](std::int64_t i) { return std::exp(in[0][i] + in[1][i]); };
  };
  return item;
}

std::vector<GpuCase> gpu_cases(bool tiny) {
  std::vector<GpuCase> cases;
  add_products(cases, tiny);
  add_streams(cases, tiny);
  return cases;
}

}  // namespace ckw::bench
