// One layer, relu(x w + b) with a run-time count of rows, through each way of using a graph. The peer is the
// same layer written with the operators, so a ratio shows what an interface costs.
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "bench/blas.h"
#include "bench/sweep/sweep.h"
#include "ckw/ckw.h"
#include "ckw/offline.h"
#include "ckw/runtime/executable.h"

namespace ckw::bench {
namespace {

constexpr std::string_view onnx_text = R"(ir_version: 8 opset_import {{ version: 17 }} graph {{
  node {{ op_type: "MatMul" input: ["x", "w"] output: "h" }}
  node {{ op_type: "Add" input: ["h", "b"] output: "z" }}
  node {{ op_type: "Relu" input: "z" output: "y" }}
  initializer {{ name: "w" data_type: 1 dims: [{0}, {1}] data_location: EXTERNAL external_data {{ key: "location" value: "w.bin" }} }}
  initializer {{ name: "b" data_type: 1 dims: {1} data_location: EXTERNAL external_data {{ key: "location" value: "b.bin" }} }}
  input {{ name: "x" type {{ tensor_type {{ elem_type: 1 shape {{ dim {{ dim_param: "m" }} dim {{ dim_value: {0} }} }} }} }} }}
  output {{ name: "y" type {{ tensor_type {{ elem_type: 1 }} }} }}
}})";

/// Gives the generated launcher a signature that does not depend on its header.
constexpr std::string_view launcher_entry = R"(#include "model.c"
int run_layer(model_context* context, int64_t m, cl_mem x, cl_mem y) {
  const model_dims dims = {.m = m};
  const model_buffers buffers = {.x = x, .y = y};
  return model_run(context, &dims, &buffers);
}
)";

/// A layer's values, and a folder for its files.
class Layer {
 public:
  Layer(const Device& device, const Gemm& gemm, std::filesystem::path folder)
      : factors(std::make_shared<const Factors>(device, gemm)),
        bias(random_floats(gemm.n, 3)),
        folder_(std::move(folder)) {
    std::filesystem::create_directories(folder_);
  }

  [[nodiscard]] std::string path(std::string_view name) const { return folder_ / name; }

  void save(std::string_view name, const std::vector<float>& values) const {
    offline::save_text(path(name),
                       {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
  }

  /// Runs a program to its end, with `input` as its standard input and `output` as its standard output.
  void execute(std::vector<std::string> command, const std::string& input = "/dev/null",
               std::string_view output = "output") const {
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, input.c_str(), O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, path(output).c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0644);
    pid_t child = 0;
    int status = posix_spawnp(&child, arguments[0], &files, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&files);
    if (status == 0) waitpid(child, &status, 0);
    check_status(status, arguments[0]);
  }

  [[nodiscard]] graph::Graph as_graph() const {
    const Gemm& gemm = factors->gemm;
    const graph::Graph g;
    const graph::Value x = g.input("x", f32, {"m", gemm.k});
    const graph::Value product = matmul(x, g.constant(f32, gemm.b_dims(), factors->host_b));
    g.output("y", relu(product + g.constant(f32, {gemm.n}, bias)));
    return g;
  }

  [[nodiscard]] Reference expected() const {
    return [all = factors, shift = bias](std::int64_t flat) {
      return std::max(all->product(flat) + shift[flat % all->gemm.n], 0.0);
    };
  }
  void check(const std::vector<float>& y) const { check_close(y, expected(), factors->tolerance()); }
  [[nodiscard]] TensorView new_result(const Device& device) const {
    return blank(device, {factors->gemm.m, factors->gemm.n});
  }

  SharedFactors factors;
  std::vector<float> bias;

 private:
  std::filesystem::path folder_;
};

Contender by_operators(const Device& device, const Layer& layer) {
  const Gemm& gemm = layer.factors->gemm;
  const TensorView packed = device.tensor(ops::packed_weights(device.target(), layer.factors->b.desc, 1));
  packed.upload(layer.factors->host_b);
  KernelWriter w("layer", device.target());
  const Tensor x = w.input("x", {f32, {"m", gemm.k}});
  const Tensor weights = w.input("w", TensorSpec::exactly(packed.desc));
  const Tensor bias = w.input("b", {f32, {gemm.n}});
  const Tensor y = w.output("y", {f32, {"m", gemm.n}});
  ops::matmul(w, x, weights, [&](const Position& at, const Tile& sums) {
    w.store(y, at, ops::relu(sums + w.load(bias, {at[1]})));
  });
  return kernel_contender(
      "operators", device, w.finish(),
      {layer.factors->a, packed, device.tensor(f32, {gemm.n}, layer.bias), layer.new_result(device)},
      layer.expected(), layer.factors->tolerance());
}

Contender by_executable(const Device& device, const Layer& layer) {
  const TensorView y = layer.new_result(device);
  const auto run = [=, executable = graph::compile(layer.as_graph(), device)] {
    executable.run({layer.factors->a}, {y});
    device.finish();
  };
  return {"ckw", run, [=] { layer.check(y.download<float>()); }};
}

/// The time is the one that `ckw bench` reports.
Contender by_command(const Device& device, const Layer& layer, const std::string& file) {
  write_npy(layer.path("x.npy"), layer.factors->a.desc, std::as_bytes(std::span(layer.factors->host_a)));
  const auto command = [=](std::vector<std::string> words) {
    words.insert(words.begin(), CKW_COMMAND);
    words.insert(words.end(), {file, "--device", device.info().id, "--input", "x=" + layer.path("x.npy")});
    layer.execute(std::move(words));
  };
  const auto check = [=] {
    command({"run", "-o", layer.path("")});
    const NpyArray y = read_npy(layer.path("y.npy"));
    const TensorView result = layer.new_result(device);
    result.upload_bytes(y.desc.dtype(), y.bytes);
    layer.check(result.download<float>());
  };
  const auto timed = [=] {
    command({"bench", "--json", "--seconds", "0.03"});
    return nlohmann::json::parse(std::ifstream(layer.path("output"))).at("median_ms").get<double>() * 1e-3;
  };
  return {.name = "ckw", .check = check, .timed = timed};
}

Contender by_graph_file(const Device& device, const Layer& layer) {
  offline::write_graph(layer.path("layer.json"), layer.as_graph());
  return by_command(device, layer, layer.path("layer.json"));
}

Contender by_onnx_file(const Device& device, const Layer& layer) {
  layer.save("w.bin", layer.factors->host_b);
  layer.save("b.bin", layer.bias);
  offline::save_text(layer.path("layer.txt"),
                     fmt::format(onnx_text, layer.factors->gemm.k, layer.factors->gemm.n));
  layer.execute({"protoc", "--encode=onnx.ModelProto", "onnx/onnx.proto"}, layer.path("layer.txt"),
                "layer.onnx");
  return by_command(device, layer, layer.path("layer.onnx"));
}

Contender by_launcher(const Device& device, const Layer& layer) {
  offline::generate(layer.path("generated"), graph::plan(layer.as_graph(), device.target()));
  offline::save_text(layer.path("entry.c"), launcher_entry);
  layer.execute({"cc", "-O2", "-shared", "-fPIC", "-I", layer.path("generated"), layer.path("entry.c"),
                 "-lOpenCL", "-o", layer.path("layer.so")});
  void* library = dlopen(layer.path("layer.so").c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto create =
      reinterpret_cast<int (*)(void**, cl_command_queue, const char*)>(dlsym(library, "model_create"));
  const auto launch =
      reinterpret_cast<int (*)(void*, std::int64_t, cl_mem, cl_mem)>(dlsym(library, "run_layer"));
  void* created = nullptr;
  const int status =
      create(&created, opencl::queue_of(device), layer.path("generated/constants.bin").c_str());
  const std::shared_ptr<void> context(created,
                                      reinterpret_cast<void (*)(void*)>(dlsym(library, "model_destroy")));
  check_status(status, "model_create");
  const TensorView y = layer.new_result(device);
  const auto run = [=] {
    check_status(launch(context.get(), layer.factors->gemm.m, opencl::memory_of(layer.factors->a.buffer),
                        opencl::memory_of(y.buffer)),
                 "model_run");
    device.finish();
  };
  return {"ckw", run, [=] { layer.check(y.download<float>()); }};
}

}  // namespace

Group draw_interfaces(Draw& draw, const std::filesystem::path& folder) {
  Group group{"interfaces", Unit::gflops, {}};
  for (const auto& [name, contender] :
       {std::pair("Executable", &by_executable), std::pair("graph file", &by_graph_file),
        std::pair("ONNX file", &by_onnx_file), std::pair("C launcher", &by_launcher)}) {
    for (const std::int64_t rows : {draw.size(4, 32), draw.size(128, 1024)}) {
      const Gemm gemm{rows, draw.multiple(8, 256, 1536), draw.multiple(8, 256, 1536)};
      const auto set_up = [gemm, subject = contender,
                           own = folder / std::to_string(group.cases.size())](const Device& device) {
        const Layer layer(device, gemm, own);
        return Contest{{subject(device, layer), by_operators(device, layer)},
                       static_cast<double>(2 * gemm.m * gemm.n * gemm.k)};
      };
      group.cases.push_back({fmt::format("{} {}x{}x{}", name, gemm.m, gemm.n, gemm.k), set_up});
    }
  }
  return group;
}

}  // namespace ckw::bench
