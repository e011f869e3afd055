#include "offline/json.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ckw/graph/operators.h"

namespace ckw::offline {
namespace {

/// As in ".nodes[2].op". Only an error needs it, so it is found by a search.
std::optional<std::string> path_to(const Json& wanted, const Json& from) {
  if (&from == &wanted) return "";
  if (const auto* list = std::get_if<Json::List>(&from.value)) {
    for (const Json& item : *list) {
      if (const auto rest = path_to(wanted, item)) return fmt::format("[{}]{}", &item - list->data(), *rest);
    }
  } else if (const auto* object = std::get_if<Json::Object>(&from.value)) {
    for (const auto& [key, item] : *object) {
      if (const auto rest = path_to(wanted, item)) return fmt::format(".{:.80}{}", key, *rest);
    }
  }
  return std::nullopt;
}

std::string describe(const Json& json) {
  if (const auto* number = std::get_if<Number>(&json.value)) return to_string(*number);
  if (const auto* text = std::get_if<std::string>(&json.value))
    return fmt::format("the text \"{:.80}\"", *text);
  if (std::holds_alternative<Json::List>(json.value)) return "a list";
  return std::holds_alternative<Json::Object>(json.value) ? "an object" : "null";
}

}  // namespace

void Field::refuse(std::string_view cause, ErrorKind kind) const {
  const std::string path = path_to(*json_, file_->root).value();
  fail(kind, file_->where, "{}:{}: {}{}{}", file_->name, json_->line,
       path.substr(path.starts_with('.') ? 1 : 0), path.empty() ? "" : ": ", cause);
}

void Field::expected(std::string_view what) const {
  refuse(fmt::format("expected {}, but got {}.", what, describe(*json_)));
}

template <typename Kind>
const Kind& Field::as(std::string_view what) const {
  if (!is<Kind>()) expected(what);
  return std::get<Kind>(json_->value);
}

bool Field::boolean() const {
  const Number value = as<Number>("true or false");
  if (value.type() != DType::boolean) expected("true or false");
  return value.integer() != 0;
}

Number Field::number() const {
  using Limits = std::numeric_limits<double>;
  if (const auto* text = std::get_if<std::string>(&json_->value)) {
    if (*text == "NaN") return Limits::quiet_NaN();
    if (*text == "Infinity") return Limits::infinity();
    if (*text == "-Infinity") return -Limits::infinity();
  }
  const Number value = as<Number>("a number");
  return value.type() == u64 && value.fits(i64) ? Number(value.integer()) : value;
}

std::int64_t Field::integer(DType range) const {
  const Number value = as<Number>("an integer");
  if (value.type() == DType::boolean || !value.fits(range))
    expected(fmt::format("an integer of up to {} bits", bit_size(range)));
  return static_cast<std::int64_t>(value.to_bits(i64));
}

const std::string& Field::text() const { return as<std::string>("a text"); }

std::size_t Field::choice(const std::vector<std::string_view>& names, std::string_view what) const {
  constexpr std::size_t most_listed = 24;
  const auto found = std::ranges::find(names, text());
  if (found != names.end()) return found - names.begin();
  const std::string nearest = graph::suggestion(text(), names);
  const bool listed = nearest.empty() && names.size() <= most_listed;
  refuse(fmt::format("there is no {} '{:.80}'.{}", what, text(),
                     listed ? fmt::format(" The choices are {}.", fmt::join(names, ", ")) : nearest));
}

std::vector<Field> Field::list() const {
  const auto& items = as<Json::List>("a list");
  std::vector<Field> fields;
  fields.reserve(items.size());
  for (const Json& item : items) fields.push_back({file_, item});
  return fields;
}

std::vector<std::pair<std::string_view, Field>> Field::members() const {
  std::vector<std::pair<std::string_view, Field>> fields;
  for (const auto& [key, item] : as<Json::Object>("an object")) fields.emplace_back(key, Field(file_, item));
  return fields;
}

std::optional<Field> Field::find(std::string_view key) const {
  for (const auto& [name, item] : as<Json::Object>("an object")) {
    if (name == key) return Field(file_, item);
  }
  return std::nullopt;
}

Field Field::at(std::string_view key) const {
  const std::optional<Field> field = find(key);
  if (!field) refuse(fmt::format("the key '{}' is missing.", key));
  return *field;
}

void Field::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, item] : as<Json::Object>("an object")) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    const std::string nearest = graph::suggestion(key, keys);
    Field(file_, item)
        .refuse(
            fmt::format("there is no key '{:.80}' here.{}", key,
                        nearest.empty() ? fmt::format(" The keys are {}.", fmt::join(keys, ", ")) : nearest));
  }
}

void Field::check_version(int version) const {
  const Field field = at("version");
  const std::int64_t given = field.integer();
  if (given == version) return;
  field.refuse(fmt::format("the file has version {}, but this ckw reads version {}.{}", given, version,
                           given > version ? " Upgrade ckw." : ""));
}

}  // namespace ckw::offline
