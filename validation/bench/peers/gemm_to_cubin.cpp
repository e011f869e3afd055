// ckw's side of compile_time.py. For each line "TARGET M N K" of its input, it writes a bf16 GEMM with that
// tile, compiles it to a cubin, and prints the seconds that each step took and the dot's method.
#include <fmt/core.h>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <string>

#include "ckw/ops/matmul.h"
#include "ckw/runtime/cubin.h"

namespace {

ckw::Kernel gemm(const ckw::Target& target, const ckw::ops::MatmulTiling& tiling) {
  const ckw::Extent m("m", 16);
  const ckw::Extent n("n", 16);
  const ckw::Extent k("k", 16);
  ckw::KernelWriter w("gemm", target);
  const ckw::Tensor a = w.input("a", {ckw::bf16, {m, k}});
  const ckw::Tensor b = w.input("b", {ckw::bf16, {k, n}});
  const ckw::Tensor c = w.output("c", {ckw::bf16, {m, n}});
  ckw::ops::matmul(w, a, b, ckw::ops::into(w, c), {.tiling = tiling});
  return w.finish();
}

}  // namespace

int main() {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  std::string target;
  ckw::ops::MatmulTiling tiling;
  while (std::cin >> target >> tiling.m >> tiling.n >> tiling.k) {
    const Clock::time_point start = Clock::now();
    const ckw::Kernel kernel = gemm(ckw::Target::named(target), tiling);
    const Clock::time_point written = Clock::now();
    const ckw::Cubin cubin = ckw::compile_cubin(kernel);
    const Seconds compiling = Clock::now() - written;
    fmt::print("{} {} {}\n", Seconds(written - start).count(), compiling.count(), kernel.report.dots.at(0));
    std::fflush(stdout);
  }
}
