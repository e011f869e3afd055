// JSON values that keep their line and the order of their keys, and reading them with errors that name the
// place. nlohmann's own values have no lines, and its ordered objects take quadratic time.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ckw/number.h"
#include "core/fail.h"

namespace ckw::offline {

struct Json {
  using List = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  template <std::convertible_to<Number> T>
  Json(T number) : value(Number(number)) {}
  Json(const char* text) : value(std::string(text)) {}
  Json(std::string_view text) : value(std::string(text)) {}
  Json(std::string text) : value(std::move(text)) {}
  Json(List list) : value(std::move(list)) {}
  Json(Object object) : value(std::move(object)) {}

  std::variant<std::monostate, Number, std::string, List, Object> value;
  int line = 0;
};

/// A value is on one line if it fits. Floats that JSON lacks become "NaN", "Infinity" and "-Infinity".
[[nodiscard]] std::string print_json(const Json& json, Where where = Where::current());

struct JsonFile {
  std::string name;
  Where where;
  Json root{};
};

/// Takes UTF-8 or UTF-16, and Python's bare NaN and Infinity. Refuses repeated keys, and a file past a limit.
[[nodiscard]] JsonFile parse_json(std::string_view text, const std::string& name, Where where);

/// A value in a file, which outlives it. Each reader refuses a value of another kind.
class Field {
 public:
  explicit Field(const JsonFile& file) : file_(&file), json_(&file.root) {}

  template <typename Kind>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Kind>(json_->value);
  }
  [[nodiscard]] const Json& json() const { return *json_; }

  [[nodiscard]] bool boolean() const;
  /// It may be a boolean.
  [[nodiscard]] Number number() const;
  [[nodiscard]] std::int64_t integer(DType range = i64) const;
  [[nodiscard]] const std::string& text() const;
  /// The place of this text among `names`.
  [[nodiscard]] std::size_t choice(const std::vector<std::string_view>& names, std::string_view what) const;
  [[nodiscard]] std::vector<Field> list() const;
  [[nodiscard]] std::vector<std::pair<std::string_view, Field>> members() const;

  [[nodiscard]] std::optional<Field> find(std::string_view key) const;
  [[nodiscard]] Field at(std::string_view key) const;
  void allow_only(const std::vector<std::string_view>& keys) const;
  /// Refuses an object whose "version" is not this one.
  void check_version(int version) const;

  [[noreturn]] void refuse(std::string_view cause, ErrorKind kind = ErrorKind::usage) const;
  [[noreturn]] void expected(std::string_view what) const;

  /// Gives this place to the errors of `action`.
  template <typename Action>
  auto blame(const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      refuse(message_of(error), error.kind());
    }
  }

 private:
  Field(const JsonFile* file, const Json& json) : file_(file), json_(&json) {}

  template <typename Kind>
  const Kind& as(std::string_view what) const;

  const JsonFile* file_;
  const Json* json_;
};

}  // namespace ckw::offline
