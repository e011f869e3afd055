// The machine's peak arithmetic and copy bandwidth.
#include "bench/common.h"
#include "bench/groups.h"
#include "bench/sweep/sweep.h"
#include "ckw/writer.h"

namespace ckw::bench {
namespace {

/// Each core runs enough independent chains of multiply-adds to fill its pipelines.
Contest peak_contest(const Device& device) {
  constexpr int chains = 12;
  constexpr int steps = 1 << 19;
  const int lanes = device.target().vector_bytes / 4;
  const std::int64_t count = std::int64_t{lanes} * device.target().compute_units;
  KernelWriter w("peak", device.target());
  const Tensor ones = w.input("ones", {f32, {count}});
  const Tensor y = w.output("y", {f32, {count}});
  const Span i = w.grid(count, lanes);
  const Tile one = w.load(ones, {i});
  std::vector<Var> sums;
  sums.reserve(chains);
  for (int chain = 0; chain < chains; ++chain) sums.push_back(w.var("sum", one * chain));
  w.for_(0, steps, [&](const Tile&) {
    for (const Var& sum : sums) sum.set(fma(sum, one, one));
  });
  Tile total = one * 0;
  for (const Var& sum : sums) total = total + sum;
  w.store(y, {i}, total);
  const auto expected = [](std::int64_t) { return (chains * steps) + (chains * (chains - 1) / 2); };
  return {
      {kernel_contender("ckw", device, w.finish(),
                        {device.tensor(f32, {count}, std::vector<float>(count, 1)), blank(device, {count})},
                        expected, 0)},
      2.0 * chains * steps * static_cast<double>(count)};
}

double rate(const Contest& contest) { return contest.work / measure(contest)[0].seconds; }

}  // namespace

Roofline measure_roofline(const Device& device) {
  constexpr std::int64_t bytes = std::int64_t{128} << 20;
  return {.operations = rate(peak_contest(device)), .bytes = rate({copy_contenders(device, bytes), bytes})};
}

}  // namespace ckw::bench
