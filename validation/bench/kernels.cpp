#include "bench/kernels.h"

#include <optional>

#include "ckw/ckw.h"
#include "ckw/ops.h"

namespace ckw::bench {
namespace {

TensorSpec matrix(const Extent& rows, const Extent& columns, bool transposed = false, DType dtype = f32) {
  return transposed ? TensorSpec{dtype, {columns, rows}} : TensorSpec{dtype, {rows, columns}};
}

}  // namespace

Kernel matmul(const Target& target, const Gemm& gemm, bool bias_gelu) {
  const auto size = [&](const char* name, std::int64_t value) {
    return gemm.run_time_sizes ? Extent(name) : Extent(value);
  };
  const Extent m = size("m", gemm.m);
  const Extent n = size("n", gemm.n);
  const Extent k = size("k", gemm.k);
  KernelWriter w(bias_gelu ? "linear_gelu" : "matmul", target);
  const Tensor a = w.input("a", matrix(m, k, gemm.transpose_a, gemm.dtype));
  const Tensor b = w.input("b", matrix(k, n, gemm.transpose_b, gemm.dtype));
  const std::optional<Tensor> bias = bias_gelu ? std::optional(w.input("bias", {f32, {n}})) : std::nullopt;
  const Tensor y = w.output("y", matrix(m, n, false, gemm.dtype));

  const auto store = [&](const ops::Position& at, const Tile& product) {
    w.store(y, at, bias ? ops::gelu(product + w.load(*bias, {at[1]})) : product);
  };
  ops::matmul(w, a, b, store, {.transpose_a = gemm.transpose_a, .transpose_b = gemm.transpose_b});
  return w.finish();
}

Kernel attention(const Target& target, const Attention& shape) {
  const TensorSpec spec{shape.dtype, {1, shape.heads, shape.length, shape.size}};
  KernelWriter w("attention", target);
  const Tensor q = w.input("q", spec), k = w.input("k", spec), v = w.input("v", spec),
               y = w.output("y", spec);
  ops::attention(w, q, k, v, ops::into(w, y),
                 {.causal = shape.causal ? ops::Causal::from_first : ops::Causal::no});
  return w.finish();
}

Kernel add_exp(const Target& target) {
  const TensorSpec vector{f32, {"n"}};
  KernelWriter w("add_exp", target);
  const Tensor a = w.input("a", vector);
  const Tensor b = w.input("b", vector);
  const Tensor y = w.output("y", vector);
  const Span i = w.grid(y.dim(0));
  w.store(y, {i}, exp(w.load(a, {i}) + w.load(b, {i})));
  return w.finish();
}

Kernel softmax(const Target& target, std::int64_t rows, std::int64_t columns) {
  KernelWriter w("softmax", target);
  const Tensor x = w.input("x", matrix(rows, columns));
  const Tensor y = w.output("y", matrix(rows, columns));
  ops::softmax(w, x, ops::from(w, x), ops::into(w, y));
  return w.finish();
}

Kernel row_sum(const Target& target, std::int64_t rows, std::int64_t columns) {
  KernelWriter w("row_sum", target);
  const Tensor x = w.input("x", matrix(rows, columns));
  const Tensor y = w.output("y", matrix(rows, 1));
  ops::reduce(w, ops::Reduction::sum, x, {1}, ops::from(w, x), ops::into(w, y));
  return w.finish();
}

}  // namespace ckw::bench
