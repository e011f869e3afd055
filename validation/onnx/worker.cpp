// ckw's side of compare.py, which describes the requests that it answers.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <optional>
#include <span>
#include <string>

#include "ckw/onnx/session.h"

namespace {

using namespace ckw;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class Worker {
 public:
  double answer(const std::string& request, const std::string& argument) {
    if (request == "fix") {
      const std::size_t equals = argument.rfind('=');
      options_.import.dims[argument.substr(0, equals)] = std::stoll(argument.substr(equals + 1));
      return 0;
    }
    if (request == "load")
      return seconds_of([&] { session_.emplace(device_, onnx::Model::load(argument), options_); });
    if (request == "read") return seconds_of([&] { read(argument); });
    if (request == "run") return seconds_of([&] { run(); });
    if (request == "write") return seconds_of([&] { write(argument); });
    if (request == "profile") return seconds_of([&] { profile(); });
    throw std::invalid_argument("there is no request '" + request + "'");
  }

 private:
  const graph::Executable& executable() const { return session_.value().executable(); }

  void read(const std::string& folder) {
    inputs_.clear();
    for (const graph::PlanPort& port : executable().plan().inputs) {
      const NpyArray array = read_npy(fmt::format("{}/input_{}.npy", folder, inputs_.size()));
      inputs_.push_back(device_.tensor(array.desc));
      inputs_.back().upload_bytes(port.tensor.dtype, array.bytes);
    }
    outputs_ = executable().new_outputs(inputs_);
  }

  void run() const {
    executable().run(inputs_, outputs_);
    device_.finish();
  }

  void write(const std::string& path) const {
    const TensorView& output = outputs_.at(0);
    std::vector<std::byte> bytes(output.desc.end_byte());
    output.buffer.read(bytes);
    write_npy(path, output.desc, bytes);
  }

  /// The least time of each step over several runs.
  void profile() const {
    const graph::Plan& plan = executable().plan();
    std::vector<double> times = executable().profile(inputs_, outputs_);
    for (int round = 0; round < 4; ++round) {
      std::ranges::transform(times, executable().profile(inputs_, outputs_), times.begin(), std::ranges::min);
    }
    std::vector<const TensorDesc*> descs;
    descs.reserve(inputs_.size());
    for (const TensorView& input : inputs_) descs.push_back(&input.desc);
    graph::Sizes sizes(plan);
    sizes.bind(descs);

    fmt::print(stderr, "{} kernels; {} setup steps\n      ms  GFLOP/s    GB/s\n", plan.kernels.size(),
               plan.setup.size());
    for (std::size_t i = 0; i < times.size(); ++i) {
      const graph::Step& step = plan.steps[i];
      const auto rate = [&](const HostExpr& count) {
        return static_cast<double>(sizes(count)) / times[i] / 1e9;
      };
      std::string tensors;
      for (const auto& argument : step.arguments) {
        if (!argument.tensor) continue;
        const TensorDesc desc = sizes.desc(*argument.tensor);
        tensors += " " + to_string(graph::Dims(desc.dims().begin(), desc.dims().end()));
      }
      fmt::print(stderr, "{:8.3f} {:8.1f} {:7.1f}  {}{}\n", times[i] * 1e3, rate(step.flops),
                 rate(step.bytes), plan.kernels[step.kernel].entry, tensors);
    }
  }

  Device device_ = Device::open();
  onnx::SessionOptions options_;
  std::optional<onnx::Session> session_;
  std::vector<TensorView> inputs_;
  std::vector<TensorView> outputs_;
};

}  // namespace

int main() try {
  Worker worker;
  std::cout << 0 << '\n';
  for (std::string line; std::getline(std::cin, line);) {
    const std::size_t space = line.find(' ');
    std::cout << worker.answer(line.substr(0, space), line.substr(space + 1)) << '\n';
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
