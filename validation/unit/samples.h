// Typical kernels, for the tests that look at what is generated.
#pragma once

#include "ckw/ops.h"

namespace ckw::test {

inline Kernel add_exp(const Target& target, const TensorSpec& spec) {
  KernelWriter w("add_exp", target);
  const Tensor a = w.input("a", spec);
  const Tensor b = w.input("b", spec);
  const Tensor y = w.output("y", spec);
  const Span i = w.grid(y.dim(0));
  const Tile left = w.load(a, {i});
  w.store(y, {i}, exp((left + w.load(b, {i})).named("sum")));
  return w.finish();
}

inline Kernel softmax(const Target& target, const Extent& columns) {
  KernelWriter w("softmax", target);
  const Tensor x = w.input("x", {f32, {"m", columns}});
  const Tensor y = w.output("y", x.spec());
  ops::softmax(w, {x.dim(0), x.dim(1)}, ops::from(w, x), ops::into(w, y));
  return w.finish();
}

inline Kernel matmul(const Target& target, const Extent& size) {
  KernelWriter w("matmul", target);
  const TensorSpec spec{f32, {size, size}};
  const Tensor a = w.input("a", spec);
  const Tensor b = w.input("b", spec);
  const Tensor c = w.output("c", spec);
  ops::matmul(w, a, b, ops::into(w, c), {.tiling = {{.m = 64, .n = 64, .k = 16}}});
  return w.finish();
}

inline Kernel transposition(const Target& target, const Extent& size) {
  KernelWriter w("transposition", target);
  const Tensor x = w.input("x", {f32, {size, size}});
  const Tensor y = w.output("y", x.spec());
  const auto [rows, columns] = w.grid({x.dim(0), 32}, {x.dim(1), 32});
  w.store(y, {columns, rows}, transpose(w.load(x, {rows, columns})));
  return w.finish();
}

}  // namespace ckw::test
