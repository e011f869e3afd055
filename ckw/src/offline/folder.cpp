// Generating a folder, and loading one.
#include "ckw/offline/folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/ascii.h"
#include "core/fail.h"
#include "offline/c_text.h"
#include "offline/contents.h"
#include "offline/files.h"
#include "offline/manifest.h"
#include "offline/names.h"

namespace ckw::offline {
namespace {

/// No header of the launcher may hide one that it includes, and its own helpers start with "ckw_".
std::string launcher_name(std::string_view text) {
  static const std::set<std::string> headers{"cuda",   "cuda_runtime_api", "features", "nvrtc",
                                             "stdarg", "stddef",           "stdint",   "stdio",
                                             "stdlib", "string",           "strings"};
  const std::string name = c_word(text, "model");
  const std::string lower = ascii::lower_case(name);
  return headers.contains(lower) || lower == "ckw" || lower.starts_with("ckw_") ? "model_" + name : name;
}

void add_forms(Contents& contents) {
  const bool cuda = contents.target.language == Language::cuda;
  // In lower case, for the file systems that ignore it. An object file is named after its source's stem.
  DistinctNames stems;
  stems.take(ascii::lower_case(contents.name));
  for (const Kernel& kernel : contents.kernels) {
    const std::string stem = stems.take(ascii::lower_case(kernel.entry));
    std::vector<KernelForm>& forms = contents.forms.emplace_back();
    for (const std::string* source : {&kernel.source, &kernel.wide_source}) {
      const bool second = !forms.empty();
      if (second && source->empty()) continue;
      const std::string symbol =
          cuda ? fmt::format("{}_kernel{}_{}", contents.name, second ? "64" : "", kernel.entry)
               : kernel.entry;
      forms.push_back(
          {.file = {.name = fmt::format("{}{}.{}", stem, second ? ".wide" : "", cuda ? "cu" : "cl"),
                    .text = renamed(*source, kernel.entry, symbol, contents.where)},
           .symbol = symbol,
           .wide = second || kernel.index_type == i64});
    }
  }
}

void check_kernels(const Contents& contents) {
  std::set<std::string_view> entries;
  for (const Kernel& kernel : contents.kernels) {
    if (!entries.insert(kernel.entry).second)
      fail(contents.where, "two kernels are named {}. Give each writer a name of its own.", kernel.entry);
    if (kernel.target.name != contents.target.name) {
      fail(contents.where, "a folder is for one target, but {} is for {}, and not {}.", kernel.entry,
           kernel.target.name, contents.target.name);
    }
    check_kernel(kernel, contents.where);
  }
}

std::vector<std::string> generate(const std::string& folder, Contents contents,
                                  const FolderOptions& options) {
  check_kernels(contents);
  add_forms(contents);
  std::vector<OutputFile> files = options.launcher ? launcher_files(contents) : std::vector<OutputFile>();
  for (std::vector<KernelForm>& forms : contents.forms) {
    for (const KernelForm& form : forms) files.push_back(form.file);
  }
  if (!contents.constants.borrowed.empty()) files.push_back(contents.constants);
  OutputFile manifest = manifest_file(contents, files);
  files.insert(files.begin(), std::move(manifest));
  commit(folder, files, contents.where);

  std::vector<std::string> names(files.size());
  std::ranges::transform(files, names.begin(), &OutputFile::name);
  return names;
}

Manifest load(const std::string& folder, Where where) {
  const std::string path = (Path(folder) / manifest_name).string();
  const auto read = [&](const std::string& name) { return read_file(Path(folder) / name, where); };
  return parse_manifest(read_file(path, where, max_json_bytes), {.name = path, .load = read}, where);
}

}  // namespace

std::string checksum_of(const OutputFile& file) {
  Checksum checksum;
  for (std::string_view piece : file.pieces()) {
    while (!piece.empty()) {
      const std::string_view run = file.name == constants_name ? piece : piece.substr(0, piece.find('\r'));
      checksum.add(run);
      piece.remove_prefix(std::min(run.size() + 1, piece.size()));
    }
  }
  return checksum.text();
}

std::string renamed(std::string source, std::string_view from, std::string_view to, Where where) {
  if (from == to) return source;
  const std::size_t at = source.rfind(fmt::format("\n{}(", from));
  if (at == std::string::npos) fail(where, "the source does not define the kernel {}.", from);
  return source.replace(at + 1, from.size(), to);
}

HostExpr slot_end(HostExpr start, const graph::PlanSlot& slot) {
  HostExpr size = HostExpr::constant(0);
  for (const HostExpr& each : slot.sizes) size = HostExpr::binary(HostExpr::Op::max, std::move(size), each);
  size = HostExpr::binary(HostExpr::Op::add, std::move(size), HostExpr::constant(graph::slot_alignment - 1));
  size = HostExpr::binary(HostExpr::Op::div, std::move(size), HostExpr::constant(graph::slot_alignment));
  size = HostExpr::binary(HostExpr::Op::mul, std::move(size), HostExpr::constant(graph::slot_alignment));
  return HostExpr::binary(HostExpr::Op::add, std::move(start), size);
}

std::vector<std::string> generate(const std::string& folder, const graph::Plan& plan,
                                  const FolderOptions& options, Where where) {
  check_plan(plan, where);
  Contents contents{.name = launcher_name(options.name),
                    .target = plan.target,
                    .kernels = plan.kernels,
                    .plan = &plan,
                    .where = where};
  for (const graph::PlanConstant& constant : plan.constants) {
    if (constant.bytes) contents.constants.borrowed.push_back(as_text(constant.bytes->data));
  }
  return generate(folder, std::move(contents), options);
}

std::vector<std::string> generate(const std::string& folder, const std::vector<Kernel>& kernels,
                                  const FolderOptions& options, Where where) {
  if (kernels.empty()) fail(where, "there are no kernels to write to {}.", folder);
  return generate(
      folder,
      {.name = launcher_name(options.name), .target = kernels[0].target, .kernels = kernels, .where = where},
      options);
}

graph::Plan load_plan(const std::string& folder, Where where) {
  Manifest manifest = load(folder, where);
  if (!manifest.has_graph)
    fail(where, "{} holds kernels alone, and no graph; load_kernels reads those.", folder);
  return std::move(manifest.plan);
}

std::vector<Kernel> load_kernels(const std::string& folder, Where where) {
  return load(folder, where).plan.kernels;
}

}  // namespace ckw::offline
