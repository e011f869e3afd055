// The products of an inference engine, each beside the plain fp32 product of the same shape.
#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "bench/common.h"
#include "bench/groups.h"
#include "ckw/ckw.h"

namespace ckw::bench {
namespace {

/// x [m, k] times weights [n, k].
struct Layer {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;

  [[nodiscard]] double operations() const { return 2 * static_cast<double>(m * n * k); }
  [[nodiscard]] std::string name(std::string_view what) const {
    return fmt::format("{}x{}x{} {}", m, n, k, what);
  }
};

const ops::MatmulOptions transposed{.transpose_b = true};
constexpr double tolerance = 1e-2;

/// A dense matrix whose elements repeat after a prime count, so that a large one is quick to make.
class Matrix {
 public:
  Matrix(const Device& device, DType dtype, std::int64_t rows, std::int64_t columns, unsigned seed)
      : view(device.tensor(dtype, {rows, columns})), columns_(columns) {
    const double low = is_float(dtype) ? -1 : lowest(dtype).real();
    const double high = is_float(dtype) ? 1 : highest(dtype).real();
    const int bits = bit_size(dtype);
    const std::vector<float> random = random_floats(period, seed);
    // Twice over, to end at a whole byte.
    std::vector<std::uint8_t> pattern(period * bits / 4);
    for (std::int64_t i = 0; i < 2 * period; ++i) {
      const double value = low + (high - low) * (random[i % period] + 1) / 2;
      const std::uint64_t code =
          (is_float(dtype) ? Number(value) : Number(std::lround(value))).to_bits(dtype);
      if (i < period) values_.push_back(Number::from_bits(dtype, code).real());
      for (int bit = 0; bit < bits; bit += 4)
        pattern[(i * bits + bit) / 8] |= (code >> bit & 15) << (i * bits + bit) % 8;
    }
    std::vector<std::uint8_t> bytes;
    while (std::ssize(bytes) < view.desc.end_byte())
      bytes.insert(bytes.end(), pattern.begin(), pattern.end());
    view.buffer.write(std::as_bytes(std::span(bytes)).first(view.desc.end_byte()));
  }

  [[nodiscard]] double at(std::int64_t row, std::int64_t column) const {
    return values_[(row * columns_ + column) % period];
  }
  [[nodiscard]] Tensor declare(KernelWriter& w, std::string_view name) const {
    return w.input(name, TensorSpec::exactly(view.desc));
  }

  TensorView view;

 private:
  static constexpr std::int64_t period = 10007;

  std::int64_t columns_;
  std::vector<double> values_;
};

template <typename Weight>
Reference product_of(const Layer& layer, const Matrix& x, const Weight& weight) {
  return [=](std::int64_t flat) {
    double sum = 0;
    for (std::int64_t k = 0; k < layer.k; ++k) sum += x.at(flat / layer.n, k) * weight(flat % layer.n, k);
    return sum;
  };
}

Reference product_of(const Layer& layer, const Matrix& x, const Matrix& weights) {
  return product_of(layer, x, [=](std::int64_t n, std::int64_t k) { return weights.at(n, k); });
}

ops::Sink result_of(KernelWriter& w, const Layer& layer) {
  return ops::into(w, w.output("y", {f32, {layer.m, layer.n}}));
}

Contender plain(const Device& device, const Layer& layer, DType dtype = f32, bool packed = false) {
  const Matrix x(device, f32, layer.m, layer.k, 1);
  const Matrix weights(device, dtype, layer.n, layer.k, 2);
  TensorView stored = weights.view;
  if (packed) {
    stored = device.tensor(ops::packed_weights(device.target(), weights.view.desc, 0));
    const Kernel pack = ops::reorder(device.target(), TensorSpec::exactly(weights.view.desc),
                                     TensorSpec::exactly(stored.desc));
    device.build(pack).launch({weights.view, stored});
    device.finish();
  }
  KernelWriter w("linear", device.target());
  const Tensor a = x.declare(w, "x");
  const Tensor b = w.input("weights", TensorSpec::exactly(stored.desc));
  ops::batched_matmul(w, a, b, result_of(w, layer), transposed);
  return kernel_contender(packed || dtype != f32 ? "ckw" : "fp32", device, w.finish(),
                          {x.view, stored, blank(device, {layer.m, layer.n})}, product_of(layer, x, weights),
                          tolerance);
}

/// Scales are f16, and zero points have the weights' type.
struct Scheme {
  DType dtype;
  /// 0 for one scale a channel.
  int group_size = 0;
  bool zero_points = false;

  [[nodiscard]] std::string name() const {
    return fmt::format("{}{}{}", to_string(dtype), group_size > 0 ? fmt::format(" g{}", group_size) : "",
                       zero_points ? " zeros" : "");
  }
};

Contender weight_only(const Device& device, const Layer& layer, const Scheme& scheme) {
  const std::int64_t group = scheme.group_size > 0 ? scheme.group_size : layer.k;
  const Matrix x(device, f32, layer.m, layer.k, 1);
  const Matrix q(device, scheme.dtype, layer.n, layer.k, 2);
  const Matrix scales(device, f16, layer.n, layer.k / group, 3);
  const Matrix zeros(device, scheme.zero_points ? scheme.dtype : u8, layer.n, layer.k / group, 4);
  const TensorView scale_view = scheme.group_size > 0 ? scales.view : scales.view.reshape({layer.n});

  KernelWriter w("weight_only", device.target());
  const Tensor a = x.declare(w, "x");
  ops::QuantizedWeights weights{.values = q.declare(w, "q"),
                                .scales = w.input("scales", TensorSpec::exactly(scale_view.desc)),
                                .zero_points = zeros.declare(w, "zeros"),
                                .group_size = scheme.group_size};
  if (!scheme.zero_points) weights.zero_points.reset();
  ops::weight_only_matmul(w, a, weights, result_of(w, layer), transposed);
  const auto weight = [=](std::int64_t n, std::int64_t k) {
    return (q.at(n, k) - (scheme.zero_points ? zeros.at(n, k / group) : 0)) * scales.at(n, k / group);
  };
  return kernel_contender("ckw", device, w.finish(),
                          {x.view, q.view, scale_view, zeros.view, blank(device, {layer.m, layer.n})},
                          product_of(layer, x, weight), 10 * tolerance);
}

Contender integer(const Device& device, const Layer& layer) {
  constexpr int zero_point = 128;
  const Matrix x(device, u8, layer.m, layer.k, 1);
  const Matrix weights(device, i8, layer.n, layer.k, 2);
  KernelWriter w("integer", device.target());
  const Tensor a = x.declare(w, "x");
  const Tensor b = weights.declare(w, "weights");
  const ops::Sink y = result_of(w, layer);
  ops::integer_matmul(w, a, b, [&](const ops::Position& at, const Tile& sums) { y(at, cast(sums, f32)); },
                      {.a_zero_point = zero_point, .matmul = transposed});
  const auto expected = [=](std::int64_t flat) {
    double sum = 0;
    for (std::int64_t k = 0; k < layer.k; ++k)
      sum += (x.at(flat / layer.n, k) - zero_point) * weights.at(flat % layer.n, k);
    return sum;
  };
  return kernel_contender("ckw", device, w.finish(),
                          {x.view, weights.view, blank(device, {layer.m, layer.n})}, expected, 0);
}

/// Gate and up each have half of the layer's columns.
Contender swiglu(const Device& device, Layer layer) {
  layer.n /= 2;
  const Matrix x(device, f32, layer.m, layer.k, 1);
  const Matrix gate(device, f32, layer.n, layer.k, 2);
  const Matrix up(device, f32, layer.n, layer.k, 3);
  KernelWriter w("swiglu", device.target());
  const std::array inputs{x.declare(w, "x"), gate.declare(w, "gate"), up.declare(w, "up")};
  ops::gated_matmul(w, inputs[0], inputs[1], inputs[2], result_of(w, layer), {.matmul = transposed});
  const auto expected = [gates = product_of(layer, x, gate),
                         ups = product_of(layer, x, up)](std::int64_t flat) {
    return gates(flat) / (1 + std::exp(-gates(flat))) * ups(flat);
  };
  return kernel_contender("ckw", device, w.finish(),
                          {x.view, gate.view, up.view, blank(device, {layer.m, layer.n})}, expected,
                          10 * tolerance);
}

/// The layer's rows as a batch of matrices with `rows` each.
Contender batched(const Device& device, const Layer& layer, std::int64_t rows) {
  const Matrix x(device, f32, layer.m, layer.k, 1);
  const Matrix weights(device, f32, layer.n, layer.k, 2);
  const std::int64_t batch = layer.m / rows;
  KernelWriter w("batched", device.target());
  const Tensor a = w.input("x", {f32, {batch, rows, layer.k}});
  const Tensor b = weights.declare(w, "weights");
  ops::batched_matmul(w, a, b, ops::into(w, w.output("y", {f32, {batch, rows, layer.n}})), transposed);
  return kernel_contender(
      "ckw", device, w.finish(),
      {x.view.reshape({batch, rows, layer.k}), weights.view, blank(device, {batch, rows, layer.n})},
      product_of(layer, x, weights), tolerance);
}

Case against_fp32(const Layer& layer, std::string_view what,
                  const std::function<Contender(const Device&, const Layer&)>& subject) {
  return {layer.name(what), [=](const Device& device) {
            return Contest{{subject(device, layer), plain(device, layer)}, layer.operations()};
          }};
}

Case quantized_case(const Layer& layer, const Scheme& scheme) {
  return against_fp32(layer, scheme.name(),
                      [=](const Device& device, const Layer&) { return weight_only(device, layer, scheme); });
}

Case plain_case(const Layer& layer, DType dtype, bool packed) {
  return against_fp32(layer, packed ? "packed" : to_string(dtype), [=](const Device& device, const Layer&) {
    return plain(device, layer, dtype, packed);
  });
}

}  // namespace

Group matrix_vector_group() {
  // Even at 4 bits, these weights take 43 MiB.
  constexpr Layer layer{1, 22016, 4096};
  Group group{"matvec", Unit::gflops, {}};
  for (const Scheme& scheme : std::vector<Scheme>{
           {i4}, {i4, 128}, {i4, 32}, {u4, 128, true}, {u4, 32, true}, {i8}, {i8, 32}, {u8, 128, true}})
    group.cases.push_back(quantized_case(layer, scheme));
  for (const DType dtype : {f16, bf16}) group.cases.push_back(plain_case(layer, dtype, false));
  return group;
}

Group linear_group() {
  constexpr Layer layer{128, 3072, 768};
  return {
      "linear",
      Unit::gflops,
      {plain_case({16, 3072, 768}, f32, true), plain_case(layer, f32, true), quantized_case(layer, {i8, 32}),
       quantized_case(layer, {i4, 32}), quantized_case({4, 22016, 4096}, {i4, 32}),
       against_fp32(layer, "u8 by i8", integer), against_fp32(layer, "SwiGLU", swiglu),
       against_fp32(layer, "as 32 matrices",
                    [](const Device& device, const Layer& whole) { return batched(device, whole, 4); })}};
}

}  // namespace ckw::bench
