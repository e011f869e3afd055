// Valid inputs, made by ckw's own writers.
#include <array>
#include <set>

#include "ckw/graph.h"
#include "ckw/offline.h"
#include "ckw/onnx/model.h"
#include "core/fail.h"
#include "offline/contents.h"
#include "offline/files.h"
#include "parsers/parsers.h"
#include "runtime/cache/tuning_record.h"

namespace ckw::parsers {
namespace {

using namespace graph;

/// With a named dim, a packed constant and scratch.
Graph dense_layer() {
  const Graph graph;
  const Value x = graph.input("x", f16, {"n", 8});
  const Value weights = graph.constant(f16, {8, 8}, std::vector<float>(64, 0.5F));
  graph.output("y", softmax(matmul(x, weights)));
  return graph;
}

/// With what no ONNX operator becomes.
Graph attention_layer() {
  const Graph graph;
  const Value x = graph.input("x", f32, {1, 2, "n", 16}, "aBcd2b");
  graph.require({.left = "n", .kind = Requirement::Kind::at_most, .right = 64, .claim = "it is short"});
  const Value y = graph.node("attention", {x, x, x}, {{"causal", "to_last"}});
  graph.output("y", graph.node("reorder", {y}, {{"layout", "acdb"}}));
  return graph;
}

Graph padded_rows() {
  const Graph graph;
  const Value x = graph.input("x", i32, {"n", 3}, "Ab4a");
  graph.output("y", graph.node("pad", {x}, {{"before", Dims{1, 0}}, {"after", Dims{"n", 2}}}));
  return graph;
}

/// Each source has the name of its entry point, as in OpenCL, so any text can stand in for it.
std::string manifest_of(const Graph& graph, std::string_view target) {
  const Plan made = plan(graph, Target::named(target));
  offline::Contents contents{.name = "model", .target = made.target, .kernels = made.kernels, .plan = &made};
  std::vector<offline::OutputFile> files{contents.constants};
  for (const Kernel& kernel : made.kernels) {
    files.push_back({.name = kernel.entry + ".cl"});
    contents.forms.push_back({{.file = files.back(), .symbol = kernel.entry}});
  }
  return offline::manifest_file(contents, files).text;
}

}  // namespace

Inputs layout_seeds() {
  return {"NHWC", "nChw16c", "aBx16b", "OIhw8i16o2i", "gOIx4i4o", "ldigo", "ba", "ABcdefg2a3b2a"};
}

Inputs npy_seeds() {
  Inputs seeds;
  for (const TensorDesc& desc : {TensorDesc(boolean, {5}), TensorDesc(f16, {2, 3}), TensorDesc(i64, {}),
                                 TensorDesc(f32, {2, 0, 3}), TensorDesc(u16, {1, 2, 1, 2})}) {
    const MemoryFile file;
    write_npy(file.path(), desc, std::vector(desc.end_byte(), std::byte{1}));
    std::string bytes = seeds.emplace_back(offline::read_file(file.path(), Where::current()));
    // ckw writes neither column-major nor big-endian files.
    bytes.replace(bytes.find("False"), 5, "True ");
    bytes[bytes.find_first_of("<|")] = '>';
    seeds.push_back(bytes);
  }
  return seeds;
}

Inputs tuning_seeds() {
  const backend::TuningRecord record{.key = {"matmul", "device", "driver", "opencl-cpu"},
                                     .config = {{"rows", 32}, {"columns", 64}},
                                     .seconds = 0.25,
                                     .initial_seconds = 0.5,
                                     .tried = {{64, 32}, {32, 32}}};
  return {backend::to_document({}), backend::to_document({record, {.key = {"conv"}}})};
}

Inputs graph_seeds() {
  Inputs seeds{offline::print_graph(dense_layer()), offline::print_graph(attention_layer()),
               offline::print_graph(padded_rows())};
  std::set<std::string> seen;
  for (const std::string& model : onnx_seeds()) {
    const MemoryFile file(model);
    const Graph graph = onnx::Model::load(file.path()).to_graph();
    const std::size_t before = seen.size();
    for (const Node& node : graph.nodes()) seen.insert(fmt::format("{} {}", node.op, node.inputs.size()));
    if (seen.size() > before) seeds.push_back(offline::print_graph(graph));
  }
  return seeds;
}

Inputs manifest_seeds() {
  return {manifest_of(padded_rows(), "opencl-cpu"), manifest_of(dense_layer(), "cuda-sm90a")};
}

}  // namespace ckw::parsers
