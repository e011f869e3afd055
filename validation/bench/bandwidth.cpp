// Memory-bound kernels, on inputs too large for the caches. Bytes read and bytes written both count.
#include <fmt/core.h>

#include <algorithm>
#include <barrier>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "bench/common.h"
#include "bench/groups.h"
#include "bench/kernels.h"
#include "ckw/ckw.h"

namespace ckw::bench {
namespace {

using Floats = std::shared_ptr<const std::vector<float>>;

Floats shared_floats(std::int64_t count, unsigned seed) {
  return std::make_shared<const std::vector<float>>(random_floats(count, seed));
}

Contender opencl_copy(const Device& device, const Floats& values) {
  const TensorView from = device.tensor(f32, {std::ssize(*values)}, *values);
  const TensorView to = blank(device, {std::ssize(*values)});
  const auto run = [=] {
    check_status(
        clEnqueueCopyBuffer(opencl::queue_of(device), opencl::memory_of(from.buffer),
                            opencl::memory_of(to.buffer), 0, 0, from.buffer.size(), 0, nullptr, nullptr),
        "clEnqueueCopyBuffer");
    device.finish();
  };
  return {"copy", run,
          [=] { check_close(to.download<float>(), [&](std::int64_t i) { return (*values)[i]; }, 0); }};
}

/// A pinned thread on each core, which copies its share whenever `run` is called.
class CopyTeam {
 public:
  CopyTeam(Floats from, int cores)
      : from_(std::move(from)), to_(from_->size(), NAN), meeting_(cores + 1), threads_(cores) {
    for (int core = 0; core < cores; ++core)
      threads_[core] = std::jthread(&CopyTeam::work, this, core, cores);
  }
  ~CopyTeam() {
    finished_ = true;
    meeting_.arrive_and_wait();
  }
  CopyTeam(const CopyTeam&) = delete;
  CopyTeam& operator=(const CopyTeam&) = delete;

  void run() {
    meeting_.arrive_and_wait();
    meeting_.arrive_and_wait();
  }

  void check() const {
    if (to_ != *from_) throw std::runtime_error("the copy differs");
  }

 private:
  void work(std::size_t core, std::size_t cores) {
    const cpu_set_t own = only_core(core);
    sched_setaffinity(0, sizeof(own), &own);
    const std::size_t begin = to_.size() * core / cores;
    const std::size_t end = to_.size() * (core + 1) / cores;
    for (meeting_.arrive_and_wait(); !finished_; meeting_.arrive_and_wait()) {
      std::memcpy(&to_[begin], &(*from_)[begin], (end - begin) * sizeof(float));
      meeting_.arrive_and_wait();
    }
  }

  Floats from_;
  std::vector<float> to_;
  bool finished_ = false;
  std::barrier<> meeting_;
  std::vector<std::jthread> threads_;
};

Contender threaded_copy(const Floats& values, int cores) {
  const auto team = std::make_shared<CopyTeam>(values, cores);
  return {"copy", [=] { team->run(); }, [=] { team->check(); }};
}

Contest against_copy(const Device& device, Kernel kernel, const std::vector<TensorView>& tensors,
                     Reference expected, double tolerance) {
  std::int64_t elements = 0;
  for (const TensorView& tensor : tensors) elements += tensor.desc.elements();
  const std::int64_t bytes = elements * size_of(f32);
  Contest contest{
      {kernel_contender("ckw", device, std::move(kernel), tensors, std::move(expected), tolerance)},
      static_cast<double>(bytes)};
  std::ranges::move(copy_contenders(device, bytes), std::back_inserter(contest.contenders));
  return contest;
}

Contest add_exp_contest(const Device& device, std::int64_t rows, std::int64_t columns) {
  const std::int64_t n = rows * columns;
  const Floats a = shared_floats(n, 1);
  const Floats b = shared_floats(n, 2);
  const auto expected = [=](std::int64_t i) { return std::exp(static_cast<double>((*a)[i]) + (*b)[i]); };
  return against_copy(device, add_exp(device.target()),
                      {device.tensor(f32, {n}, *a), device.tensor(f32, {n}, *b), blank(device, {n})},
                      expected, 4e-6);
}

Contest softmax_contest(const Device& device, std::int64_t rows, std::int64_t columns) {
  const Floats x = shared_floats(rows * columns, 1);
  std::vector<double> totals(rows);
  for (std::int64_t i = 0; i < rows * columns; ++i) totals[i / columns] += std::exp((*x)[i]);
  const auto expected = [=](std::int64_t i) { return std::exp((*x)[i]) / totals[i / columns]; };
  return against_copy(device, softmax(device.target(), rows, columns),
                      {device.tensor(f32, {rows, columns}, *x), blank(device, {rows, columns})}, expected,
                      3e-5 / static_cast<double>(columns));
}

Contest row_sum_contest(const Device& device, std::int64_t rows, std::int64_t columns) {
  const Floats x = shared_floats(rows * columns, 1);
  const auto expected = [=](std::int64_t row) {
    return std::accumulate(x->begin() + (row * columns), x->begin() + ((row + 1) * columns), 0.0);
  };
  return against_copy(device, row_sum(device.target(), rows, columns),
                      {device.tensor(f32, {rows, columns}, *x), blank(device, {rows, 1})}, expected,
                      2e-7 * static_cast<double>(columns));
}

/// oneDNN's result is the reference.
Contest row_contest(const Device& device, peers::RowLayer kind, std::int64_t rows, std::int64_t columns) {
  const Floats x = shared_floats(rows * columns, 1);
  const peers::OneDnnJob peer = peers::onednn_rows(kind, rows, columns, *x);
  peer.run();
  const Reference expected = [values = std::make_shared<std::vector<float>>(peer.result())](std::int64_t i) {
    return (*values)[i];
  };

  KernelWriter w("rows", device.target());
  const Tensor input = w.input("x", {f32, {rows, columns}});
  const ops::Source source = ops::from(w, input);
  const ops::Sink sink = ops::into(w, w.output("y", input.spec()));
  const auto row = [&](int number) {
    return [&, number](const Position& at) { return w.load(input, {number, at[1]}); };
  };
  if (kind == peers::RowLayer::softmax) ops::softmax(w, input, source, sink);
  if (kind == peers::RowLayer::log_softmax) ops::log_softmax(w, input, source, sink);
  if (kind == peers::RowLayer::layer_norm)
    ops::layer_norm(w, input, {1}, source, sink, {.scale = row(0), .bias = row(1)});
  const double tolerance = kind == peers::RowLayer::softmax ? 3e-5 / static_cast<double>(columns) : 3e-5;
  Contest contest = against_copy(device, w.finish(),
                                 {device.tensor(f32, {rows, columns}, *x), blank(device, {rows, columns})},
                                 expected, tolerance);
  contest.contenders.push_back(onednn_contender(peer, expected, 0));
  return contest;
}

}  // namespace

std::vector<Contender> copy_contenders(const Device& device, std::int64_t bytes) {
  const Floats half = shared_floats(bytes / 2 / size_of(f32), 9);
  return {opencl_copy(device, half), threaded_copy(half, device.target().compute_units)};
}

Group rows_group() {
  Group group{"rows", Unit::gigabytes, {}};
  using peers::RowLayer;
  for (const auto& [name, kind] :
       {std::pair("softmax", RowLayer::softmax), std::pair("log_softmax", RowLayer::log_softmax),
        std::pair("layer_norm", RowLayer::layer_norm)}) {
    for (const auto& [rows, columns] :
         {std::pair(21845, 768), std::pair(4096, 4096), std::pair(16759, 1001)}) {
      group.cases.push_back({fmt::format("{} {}x{}", name, rows, columns),
                             [kind = kind, rows = rows, columns = columns](const Device& device) {
                               return row_contest(device, kind, rows, columns);
                             }});
    }
  }
  return group;
}

Group bandwidth_group() {
  Group group{"bandwidth", Unit::gigabytes, {}};
  const auto add = [&](const char* name, auto contest, std::int64_t rows, std::int64_t columns) {
    group.cases.push_back({fmt::format("{} {}x{}", name, rows, columns),
                           [=](const Device& device) { return contest(device, rows, columns); }});
  };
  add("add_exp", add_exp_contest, 8192, 2048);
  add("add_exp", add_exp_contest, 5001, 4001);
  add("softmax", softmax_contest, 8192, 2048);
  add("softmax", softmax_contest, 131072, 128);
  add("softmax", softmax_contest, 334, 50257);
  add("row_sum", row_sum_contest, 16384, 2048);
  add("row_sum", row_sum_contest, 262144, 128);
  add("row_sum", row_sum_contest, 668, 50257);
  return group;
}

}  // namespace ckw::bench
