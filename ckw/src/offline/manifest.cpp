// Writing and reading manifest.json. An edit could make a kernel reach outside its buffers, which no check of
// the structure would show, so the manifest and each file that is loaded must also match a checksum.
#include "offline/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <set>

#include "ckw/offline/folder.h"
#include "offline/contents.h"
#include "offline/expression_text.h"
#include "offline/files.h"
#include "offline/json.h"
#include "offline/manifest_fields.h"

namespace ckw::offline {
namespace {

constexpr std::string_view format_name = "ckw manifest";
constexpr std::string_view checksum_key = "checksum";

template <typename T>
concept Enum = std::is_enum_v<T>;

/// Adds the members of one object. Null values and empty lists are left out.
class Writer {
 public:
  explicit Writer(std::int64_t& stored_bytes) : stored_bytes_(stored_bytes) {}

  Writer& operator()(std::string_view key, const auto& member) {
    Json value = json(member);
    const auto* list = std::get_if<Json::List>(&value.value);
    if (list != nullptr ? !list->empty() : value.value.index() != 0)
      object.emplace_back(key, std::move(value));
    return *this;
  }

  void stored(std::string_view key, const std::optional<graph::Bytes>& bytes, std::int64_t size) {
    if (bytes) (*this)(key, std::exchange(stored_bytes_, stored_bytes_ + size));
  }

  template <typename T>
  Json json(const T& value) const {
    if constexpr (std::convertible_to<T, Json>) {
      return value;
    } else if constexpr (Enum<T>) {
      return names_of(value).at(static_cast<std::size_t>(value));
    } else {
      Writer inner(stored_bytes_);
      fields(inner, value);
      return std::move(inner.object);
    }
  }

  template <typename T>
  Json json(const std::optional<T>& value) const {
    return value ? json(*value) : Json();
  }

  template <typename T>
  Json json(const std::vector<T>& values) const {
    Json::List list;
    for (const T& value : values) list.push_back(json(value));
    return list;
  }

  static Json json(const HostExpr& expression) {
    return expression.as_constant() ? Json(*expression.as_constant()) : Json(to_postfix(expression));
  }

  Json json(const Extent& extent) const {
    return extent.value && extent == Extent(*extent.value) ? Json(*extent.value) : json<Extent>(extent);
  }

  Json::Object object;

 private:
  std::int64_t& stored_bytes_;
};

/// Takes the members of one object.
class Reader {
 public:
  Reader(const Field& object, const graph::Bytes& constants) : object_(object), constants_(constants) {}

  template <typename T>
  Reader& operator()(std::string_view key, T& member) {
    read(object_.at(key), member);
    return *this;
  }

  template <typename T>
  Reader& operator()(std::string_view key, std::optional<T>& member) {
    member.reset();
    if (const auto field = object_.find(key)) read(*field, member.emplace());
    return *this;
  }

  template <typename T>
  Reader& operator()(std::string_view key, std::vector<T>& member) {
    if (const auto field = object_.find(key)) {
      for (const Field& item : field->list()) read(item, member.emplace_back());
    }
    return *this;
  }

  void stored(std::string_view key, std::optional<graph::Bytes>& bytes, std::int64_t size) const {
    const auto field = object_.find(key);
    if (!field) return;
    const std::int64_t offset = field->integer();
    if (offset < 0 || size < 0 || size > std::ssize(constants_.data) - offset)
      field->refuse(fmt::format("the constant lies outside {}.", constants_name));
    bytes = {.data = constants_.data.subspan(offset, size), .owner = constants_.owner};
  }

  template <typename T>
  void read(const Field& field, T& value) const {
    if constexpr (Enum<T>) {
      value = static_cast<T>(field.choice(names_of(value), "choice"));
    } else {
      Reader inner(field, constants_);
      fields(inner, value);
    }
  }

 private:
  static void read(const Field& field, bool& value) { value = field.boolean(); }
  static void read(const Field& field, int& value) { value = static_cast<int>(field.integer(i32)); }
  static void read(const Field& field, std::int64_t& value) { value = field.integer(); }
  static void read(const Field& field, double& value) { value = field.number().real(); }
  static void read(const Field& field, std::string& value) { value = field.text(); }

  static void read(const Field& field, HostExpr& value) {
    if (field.is<Number>()) {
      value = HostExpr::constant(field.integer());
    } else {
      const std::string& text = field.text();
      value = field.blame([&] { return from_postfix(text); });
    }
  }

  void read(const Field& field, Extent& value) const {
    if (field.is<Number>()) {
      value = field.integer();
    } else {
      read<Extent>(field, value);
    }
  }

  Field object_;
  const graph::Bytes& constants_;
};

/// It does not depend on spaces or the order of keys, and leaves out the key that holds it.
void add_content(const Json& json, Checksum& checksum) {
  checksum.add(std::to_string(json.value.index()));
  if (const auto* number = std::get_if<Number>(&json.value)) {
    checksum.add(number->fits(i64) ? std::to_string(number->to_bits(i64)) : to_string(*number));
  } else if (const auto* text = std::get_if<std::string>(&json.value)) {
    checksum.add(*text);
  } else if (const auto* list = std::get_if<Json::List>(&json.value)) {
    for (const Json& item : *list) add_content(item, checksum);
  } else if (const auto* object = std::get_if<Json::Object>(&json.value)) {
    std::map<std::string_view, const Json*> sorted;
    for (const auto& [key, item] : *object) sorted.emplace(key, &item);
    sorted.erase(checksum_key);
    for (const auto& [key, item] : sorted) add_content(*item, checksum.add(key));
  }
  checksum.add(";");
}

Json kernel_json(const Kernel& kernel, const std::vector<KernelForm>& forms, const Writer& writer) {
  Json::List sources;
  for (const KernelForm& form : forms)
    sources.emplace_back(Json::Object{{"file", form.file.name}, {"symbol", form.symbol}});
  Json json = writer.json(kernel);
  auto& object = std::get<Json::Object>(json.value);
  object.emplace(object.begin() + 1, "sources", std::move(sources));
  return json;
}

std::map<std::string, std::string> files_of(const Field& root) {
  if (!root.find("format") || root.at("format").text() != format_name)
    root.refuse("it is not a manifest of ckw.");
  std::map<std::string, std::string> files;
  for (const auto& [name, field] : root.at("files").members()) {
    if (!stays_inside(name) || Path(name).has_parent_path()) field.refuse("this is not the name of a file.");
    files.emplace(name, field.text());
  }
  return files;
}

class Loader {
 public:
  Loader(const JsonFile& file, const ManifestText& options)
      : root_(file), options_(options), files_(files_of(root_)) {}

  Manifest load() {
    root_.check_version(manifest_version);
    if (files_.contains(std::string(constants_name))) {
      const auto text =
          std::make_shared<const std::string>(content(root_.at("files"), std::string(constants_name)));
      constants_ = {.data = std::as_bytes(std::span(*text)), .owner = text};
    }
    Manifest manifest{.has_graph = root_.find("graph").has_value()};
    graph::Plan& plan = manifest.plan;
    Reader(root_, constants_)("target", plan.target);
    for (const Field& field : root_.at("kernels").list()) plan.kernels.push_back(kernel(field, plan.target));
    if (manifest.has_graph) {
      Reader(root_, constants_)("graph", plan);
      root_.at("graph").blame([&] { check_plan(plan, Where::current()); });
    }
    if (root_.at(checksum_key).text() != content_checksum(root_.json()))
      root_.at(checksum_key).refuse("the manifest was edited or damaged. Generate the folder again.");
    return manifest;
  }

 private:
  std::string content(const Field& place, const std::string& name) {
    if (!files_.contains(name)) place.refuse(fmt::format("'{:.80}' is not among the files.", name));
    if (!loaded_.insert(name).second) place.refuse(fmt::format("'{:.80}' is used twice.", name));
    if (!options_.load) place.refuse("there is no folder to read files from.");
    OutputFile file{.name = name, .text = place.blame([&] { return options_.load(name); })};
    if (checksum_of(file) != files_.at(name))
      place.refuse(fmt::format("{} was edited or damaged. Generate the folder again.", name));
    return std::move(file.text);
  }

  Kernel kernel(const Field& field, const Target& target) {
    Kernel kernel{.target = target};
    Reader(field, constants_).read(field, kernel);
    const std::vector<Field> sources = field.at("sources").list();
    if (sources.empty() || sources.size() > 2) field.at("sources").refuse("a kernel has one source or two.");
    for (const Field& source : sources) {
      std::string text = content(source.at("file"), source.at("file").text());
      std::erase(text, '\r');
      const std::string& symbol = source.at("symbol").text();
      (&source == sources.data() ? kernel.source : kernel.wide_source) =
          source.blame([&] { return renamed(text, symbol, kernel.entry, Where::current()); });
    }
    field.blame([&] { check_kernel(kernel, Where::current()); });
    return kernel;
  }

  Field root_;
  const ManifestText& options_;
  std::map<std::string, std::string> files_;
  std::set<std::string> loaded_;
  graph::Bytes constants_;
};

}  // namespace

std::string content_checksum(const Json& json) {
  Checksum checksum;
  add_content(json, checksum);
  return checksum.text();
}

OutputFile manifest_file(const Contents& contents, std::span<const OutputFile> files) {
  std::int64_t stored_bytes = 0;
  Writer root(stored_bytes);
  Json::Object checksums;
  for (const OutputFile& file : files) checksums.emplace_back(file.name, checksum_of(file));
  root("format", format_name)("version", manifest_version)("name", contents.name)("target", contents.target);
  root.object.emplace_back("files", std::move(checksums));

  Json::List kernels;
  for (std::size_t i = 0; i < contents.kernels.size(); ++i)
    kernels.push_back(kernel_json(contents.kernels[i], contents.forms[i], root));
  root.object.emplace_back("kernels", std::move(kernels));
  if (contents.plan != nullptr) {
    HostExpr scratch = HostExpr::constant(0);
    for (const graph::PlanSlot& slot : contents.plan->slots) scratch = slot_end(std::move(scratch), slot);
    root("scratch_bytes", scratch)("graph", *contents.plan);
  }

  Json json = std::move(root.object);
  const std::string checksum = content_checksum(json);
  std::get<Json::Object>(json.value).emplace_back(checksum_key, checksum);
  OutputFile manifest{.name = std::string(manifest_name), .text = print_json(json, contents.where)};
  // Refuses a manifest that is past a limit of the reader.
  static_cast<void>(parse_json(manifest.text, manifest.name, contents.where));
  return manifest;
}

std::map<std::string, std::string> listed_files(std::string_view text, const std::string& name, Where where) {
  return files_of(Field(parse_json(text, name, where)));
}

Manifest parse_manifest(std::string_view text, const ManifestText& options, Where where) {
  return Loader(parse_json(text, options.name, where), options).load();
}

}  // namespace ckw::offline
