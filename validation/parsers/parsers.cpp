#include "parsers/parsers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "ckw/graph.h"
#include "ckw/layout.h"
#include "ckw/offline.h"
#include "ckw/onnx/model.h"
#include "ckw/runtime/cache.h"
#include "core/files.h"
#include "offline/contents.h"
#include "offline/json.h"
#include "offline/manifest.h"

namespace ckw::parsers {
namespace {

void use_plan(const graph::Plan& plan) {
  (void)graph::explain(plan, true);
  (void)graph::to_graphviz(plan);
  graph::DimValues dims;
  for (const std::string& name : plan.dims) dims[name] = 6;
  const graph::Sizes sizes(plan, dims);
  for (const auto* ports : {&plan.inputs, &plan.outputs}) {
    for (const graph::PlanPort& port : *ports) sizes.check(port, sizes.desc(port.tensor));
  }
  for (const graph::Step& step : plan.steps) {
    for (const graph::Step::Argument& argument : step.arguments) {
      if (argument.tensor) (void)sizes.desc(*argument.tensor);
    }
  }
}

/// The input's length picks the target.
void plan_and_use(const graph::Graph& graph, std::string_view bytes) {
  const std::vector<std::string> targets = Target::names();
  use_plan(graph::plan(graph, Target::named(targets[bytes.size() % targets.size()])));
}

void use_layout(std::string_view tag) {
  const Layout layout(tag);
  ensure(Layout(layout.tag()) == layout, "a layout's tag gives another layout");
  const DType dtype = tag.size() % 3 == 0 ? u4 : f32;
  const std::vector<std::int64_t> dims(layout.letters().size(), 3);
  ensure(layout.matches(layout.desc(dtype, dims)) || dtype == u4, "a layout does not match its own tensor");

  const graph::Graph graph;
  const graph::Value x = graph.input("x", dtype, {dims.begin(), dims.end()}, tag);
  graph.output("y", graph.node("reorder", {graph::abs(x)}, {{"layout", std::string(tag)}}));
  plan_and_use(graph, tag);
  (void)layout.grouped().desc(dtype, std::vector<std::int64_t>(dims.size() + 1, 3));
}

void use_npy(std::string_view bytes) {
  const NpyArray array = read_npy(MemoryFile(bytes).path());
  const MemoryFile copy;
  write_npy(copy.path(), array.desc, array.bytes);
  const NpyArray again = read_npy(copy.path());
  ensure(again.desc == array.desc && again.bytes == array.bytes, "an array changes when it is saved");
}

void use_tuning(std::string_view text) {
  const Cache cache = Cache::none();
  cache.merge_tuning(text);
  const std::string exported = cache.export_tuning();
  ensure(cache.merge_tuning(exported) == 0, "exported results differ from the stored ones");
}

void use_graph(std::string_view text) {
  const graph::Graph graph = offline::parse_graph(text);
  (void)offline::print_graph(graph);
  plan_and_use(graph, text);
}

void use_onnx(std::string_view bytes) {
  const MemoryFile file(bytes);
  const onnx::Model model = onnx::Model::load(file.path());
  (void)model.inputs();
  plan_and_use(model.to_graph(), bytes);
}

/// Checksums would refuse every changed manifest, so they are made right, for files that stand in for the
/// real ones.
void use_manifest(std::string_view text) {
  using offline::Json;
  const auto stand_in = [](const std::string&) { return std::string(1024, 'k'); };
  Json root = offline::parse_json(text, "manifest", Where::current()).root;
  const auto each_member = [](Json& json, const auto& change) {
    if (auto* members = std::get_if<Json::Object>(&json.value)) {
      for (auto& [key, value] : *members) change(key, value);
    }
  };
  each_member(root, [&](const std::string& key, Json& files) {
    if (key != "files") return;
    each_member(files, [&](const std::string& name, Json& checksum) {
      checksum = offline::checksum_of({.name = name, .text = stand_in(name)});
    });
  });
  each_member(root, [&](const std::string& key, Json& checksum) {
    if (key == "checksum") checksum = offline::content_checksum(root);
  });
  use_plan(offline::parse_manifest(offline::print_json(root), {.load = stand_in}).plan);
}

}  // namespace

bool Parser::accepts(std::string_view bytes) const {
  try {
    use(bytes);
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
    return false;
  }
}

std::span<const Parser> all_parsers() {
  static constexpr auto parsers =
      std::to_array<Parser>({{"layout", use_layout, layout_seeds, mutate_text},
                             {"npy", use_npy, npy_seeds, mutate_text},
                             {"tuning", use_tuning, tuning_seeds, mutate_text},
                             {"manifest", use_manifest, manifest_seeds, mutate_text},
                             {"graph", use_graph, graph_seeds, mutate_text},
                             {"onnx", use_onnx, onnx_seeds, mutate_onnx}});
  return parsers;
}

const Parser& parser_named(std::string_view name) {
  const auto found = std::ranges::find(all_parsers(), name, &Parser::name);
  if (found == all_parsers().end()) throw std::invalid_argument(fmt::format("there is no parser '{}'", name));
  return *found;
}

MemoryFile::MemoryFile(std::string_view bytes) : descriptor_(memfd_create("input", MFD_CLOEXEC)) {
  ensure(descriptor_ >= 0, "there is no file in memory");
  write_file(path(), path(), std::array{bytes}, Where::current());
}

MemoryFile::~MemoryFile() { close(descriptor_); }

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

}  // namespace ckw::parsers
