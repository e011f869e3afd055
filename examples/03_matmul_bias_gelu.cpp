// y = gelu(x w + bias) as one kernel. Saves its OpenCL C and CUDA, runs it, and prints its error and speed.
#include <fmt/core.h>
#include <fmt/os.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numbers>
#include <random>
#include <vector>

#include "ckw/ckw.h"
#include "ckw/npy.h"
#include "ckw/runtime.h"

using namespace ckw;

namespace {

Kernel linear_gelu(const Target& target, std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  KernelWriter w("linear_gelu", target);
  const Tensor x = w.input("x", {f32, {rows, depth}});
  const Tensor weight = w.input("weight", {f32, {depth, columns}});
  const Tensor bias = w.input("bias", {f32, {columns}});
  const Tensor y = w.output("y", {f32, {rows, columns}});

  const ops::MatmulTiling tile =
      ops::matmul_tiling(target, {.m = rows, .n = columns, .k = depth, .for_dot = true});
  const Span m = w.grid(rows, tile.m), n = w.grid(columns, tile.n);
  const Var acc = w.var("acc", f32, {m, n}, 0);
  w.loop(depth, tile.k, [&](const Span& k) { acc.set(dot(w.load(x, {m, k}), w.load(weight, {k, n}), acc)); });
  w.store(y, {m, n}, ops::gelu(acc + w.load(bias, {n})));
  return w.finish();
}

/// From a .npy file of any numeric type, or random if there is no path.
TensorView input(const Device& device, const std::string& path, const std::vector<std::int64_t>& dims) {
  if (!path.empty()) {
    const NpyArray file = read_npy(path);
    if (file.desc.rank() != std::ssize(dims)) {
      throw std::runtime_error(
          fmt::format("{} holds {}, but must have rank {}", path, to_string(file.desc), dims.size()));
    }
    TensorView view = device.tensor(f32, {file.desc.dims().begin(), file.desc.dims().end()});
    view.upload_bytes(file.desc.dtype(), file.bytes);
    return view;
  }
  std::mt19937 random(dims.back());
  std::normal_distribution<float> normal(0, 0.25);
  std::vector<float> values(TensorDesc(f32, dims).elements());
  std::ranges::generate(values, [&] { return normal(random); });
  return device.tensor(f32, dims, values);
}

/// The largest error against double precision, relative to the largest result.
double relative_error(const TensorView& x, const TensorView& weight, const TensorView& bias,
                      const TensorView& y) {
  const std::vector<double> left = x.download<double>(), right = weight.download<double>(),
                            result = y.download<double>();
  const std::vector<double> start = bias.download<double>();
  const std::size_t depth = x.desc.dims()[1], columns = start.size();
  double error = 0, largest = std::numeric_limits<double>::min();
  for (std::size_t row = 0; row * columns < result.size(); ++row) {
    std::vector<double> sums = start;
    for (std::size_t k = 0; k < depth; ++k) {
      for (std::size_t n = 0; n < columns; ++n) sums[n] += left[(row * depth) + k] * right[(k * columns) + n];
    }
    for (std::size_t n = 0; n < columns; ++n) {
      const double expected = sums[n] / 2 * std::erfc(-sums[n] / std::numbers::sqrt2);
      const double difference = std::abs(result[(row * columns) + n] - expected);
      error = std::isnan(difference) ? HUGE_VAL : std::max(error, difference);
      largest = std::max(largest, std::abs(expected));
    }
  }
  return error / largest;
}

double median_seconds(const Device& device, const std::function<void()>& work) {
  std::vector<double> times(31);
  std::ranges::generate(times, [&] { return device.time(work); });
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) try {
  std::array<std::string, 3> files;
  std::string device_name;
  std::filesystem::path folder = "linear_gelu";
  CLI::App app("Runs y = gelu(x w + bias), on random data or on three .npy files.");
  CLI::Option* bias_file = app.add_option("--bias", files[2], "[n]");
  CLI::Option* weight_file = app.add_option("--weight", files[1], "[k, n]")->needs(bias_file);
  bias_file->needs(app.add_option("--x", files[0], "[m, k]")->needs(weight_file));
  app.add_option("--device", device_name, "Such as opencl:0 or cuda");
  app.add_option("-o,--output", folder, "The folder for the sources and y.npy")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  const Device device = Device::open(device_name);
  const TensorView x = input(device, files[0], {512, 384});
  const TensorView weight = input(device, files[1], {384, 1536});
  const TensorView bias = input(device, files[2], {1536});
  const std::int64_t m = x.desc.dims()[0], k = x.desc.dims()[1], n = weight.desc.dims()[1];
  const TensorView y = device.tensor(f32, {m, n});
  const Program program = device.build(linear_gelu(device.target(), m, k, n));
  const double seconds = median_seconds(device, [&] { program.launch({x, weight, bias, y}); });
  const double error = relative_error(x, weight, bias, y);

  const bool on_cuda = device.target().language == Language::cuda;
  std::filesystem::create_directories(folder);
  for (const auto& [name, target] :
       {std::pair("linear_gelu.cl", on_cuda ? Target::named("opencl-gpu") : device.target()),
        std::pair("linear_gelu.cu", on_cuda ? device.target() : Target::named("cuda-sm80"))}) {
    fmt::output_file((folder / name).string()).print("{}", linear_gelu(target, m, k, n).source);
  }
  write_npy(folder / "y.npy", y.desc, std::as_bytes(std::span<const float>(y.download<float>())));

  fmt::print("gelu([{}, {}] x [{}, {}] + bias) on {}\n", m, k, k, n, device.info().name);
  fmt::print("  relative error {:.1e}\n  {:.3f} ms, {:.1f} GFLOP/s\n", error, seconds * 1e3,
             2e-9 * static_cast<double>(m * n * k) / seconds);
  fmt::print("  saved linear_gelu.cl, linear_gelu.cu and y.npy in {}\n", folder.string());
  return error < 1e-5 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
