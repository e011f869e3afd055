// How long the writer takes, from its first call to the finished Kernel.
#include <memory>
#include <stdexcept>
#include <string>

#include "bench/groups.h"
#include "bench/kernels.h"
#include "ckw/writer.h"

namespace ckw::bench {
namespace {

Contest generate(const std::function<Kernel()>& write) {
  const auto kernel = std::make_shared<Kernel>();
  const auto check = [=] {
    if (kernel->source.empty() || kernel->source != write().source)
      throw std::runtime_error("the source is empty, or differs between runs");
  };
  return {{{"ckw", [=] { *kernel = write(); }, check}}};
}

/// Each round has a layout conversion, a reduction, a branch, a loop and a store.
Kernel long_kernel(const Target& target, int rounds) {
  KernelWriter w("long", target);
  const Span i = w.span(0, 8);
  const Tensor y = w.output("y", {f32, {"n", 8, 8}});
  const Tile turns = w.scalar("turns", i32);
  Tile x = w.load(w.input("x", {f32, {8, 8}}), {i, i});
  const Var sum = w.var("sum", x);
  for (int round = 0; round < rounds; ++round) {
    x = exp(transpose(x) - reduce_max(x, 1));
    w.if_(turns > round, [&] { w.for_(0, turns, [&](const Tile&) { sum += x; }); });
    w.store(y, {round, i, i}, sum);
  }
  return w.finish();
}

}  // namespace

Group generation_group() {
  Group group{"generation", Unit::microseconds, {}};
  const auto add = [&](const std::string& name, const std::function<Kernel(const Target&)>& write) {
    for (const char* target_name : {"opencl-cpu", "opencl-gpu", "cuda-sm80"}) {
      const Target target = Target::named(target_name);
      group.cases.push_back(
          {name + " " + target_name, [=](const Device&) { return generate([=] { return write(target); }); }});
    }
  };
  add("add_exp", add_exp);
  add("matmul", [](const Target& target) { return matmul(target, {1024, 1024, 1024}); });
  add("linear_gelu", [](const Target& target) { return matmul(target, {512, 1536, 384}, true); });
  add("run-time matmul",
      [](const Target& target) { return matmul(target, {.m = 0, .n = 0, .k = 0, .run_time_sizes = true}); });
  add("causal attention", [](const Target& target) { return attention(target, {12, 1024, 64, true}); });
  for (const int rounds : {200, 2000})
    add(std::to_string(rounds) + " rounds",
        [=](const Target& target) { return long_kernel(target, rounds); });
  return group;
}

}  // namespace ckw::bench
