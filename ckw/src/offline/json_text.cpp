// Between JSON values and text. nlohmann's header is slow to compile, so this layer has it only here.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <nlohmann/json.hpp>

#include "ckw/offline/limits.h"
#include "offline/json.h"

namespace ckw::offline {
namespace {

/// The line of the last character that the parser took, not counting the line break that ends a number.
struct Lines {
  int current = 1;
  int next = 1;
};

struct Cursor {
  // NOLINTBEGIN(readability-identifier-naming): the standard library fixes these names.
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;
  // NOLINTEND(readability-identifier-naming)

  const char* at;
  Lines* lines;

  reference operator*() const { return *at; }
  Cursor& operator++() {
    lines->current = lines->next;
    if (*at++ == '\n') ++lines->next;
    return *this;
  }
  bool operator==(const Cursor&) const = default;
};

/// Takes the events of nlohmann's parser.
class Builder {
 public:
  Builder(JsonFile& file, const Lines& lines) : file_(file), lines_(lines) {}

  bool null() { return add({}); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string&) { return add(value); }
  bool string(std::string& text) { return add(text); }
  static bool binary(nlohmann::json::binary_t&) { return false; }
  bool start_array(std::size_t) { return open(Json::List()); }
  bool start_object(std::size_t) { return open(Json::Object()); }

  bool key(std::string& text) {
    std::get<Json::Object>(open_.back()->value).emplace_back(text, Json());
    return true;
  }

  bool end_array() {
    open_.pop_back();
    return true;
  }

  bool end_object() {
    std::vector<std::pair<std::string_view, int>> keys;
    for (const auto& [name, value] : std::get<Json::Object>(open_.back()->value))
      keys.emplace_back(name, value.line);
    std::ranges::sort(keys);
    const auto first = std::ranges::adjacent_find(keys, {}, [](const auto& named) { return named.first; });
    if (first != keys.end()) {
      refuse(first[1].second, fmt::format("the key '{}' is also on line {}", first->first, first->second));
    }
    return end_array();
  }

  bool parse_error(std::size_t, const std::string&, const nlohmann::json::exception& error) {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);
    if (const std::size_t at = cause.find("column"); cause.starts_with("parse error at"))
      cause.remove_prefix(at);
    refuse(lines_.current, fmt::format("it is not valid JSON: {:.300}", cause));
  }

 private:
  [[noreturn]] void refuse(int line, std::string_view cause) const {
    fail(file_.where, "{}:{}: {}", file_.name, line, cause);
  }

  Json& place(Json json) {
    if (++values_ > max_json_values)
      refuse(lines_.current, fmt::format("the file is past the limit max_json_values, {}", max_json_values));
    json.line = lines_.current;
    if (open_.empty()) return file_.root = std::move(json);
    if (auto* list = std::get_if<Json::List>(&open_.back()->value))
      return list->emplace_back(std::move(json));
    return std::get<Json::Object>(open_.back()->value).back().second = std::move(json);
  }

  bool add(Json json) {
    place(std::move(json));
    return true;
  }

  bool open(Json json) {
    if (std::ssize(open_) == max_json_nesting)
      refuse(lines_.current,
             fmt::format("the file is past the limit max_json_nesting, {}", max_json_nesting));
    open_.push_back(&place(std::move(json)));
    return true;
  }

  JsonFile& file_;
  const Lines& lines_;
  /// Each is the last item of the one before, so none moves while it is open.
  std::vector<Json*> open_;
  std::int64_t values_ = 0;
};

/// Windows PowerShell and Notepad save UTF-16, after a byte-order mark.
std::string from_utf16(std::string_view text, const JsonFile& file) {
  const std::size_t high = text.starts_with("\xFE\xFF") ? 0 : 1;
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  std::u16string units;
  for (std::size_t at = 2; at + 1 < text.size(); at += 2)
    units += static_cast<char16_t>((byte(at + high) << 8) | byte(at + 1 - high));
  try {
    return std::filesystem::path(units).string();
  } catch (const std::filesystem::filesystem_error&) {
    fail(file.where, "{}: it starts as UTF-16, but is not valid UTF-16", file.name);
  }
}

std::string quote_non_finite(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  bool quoted = false;
  while (!text.empty()) {
    std::size_t size = quoted && text[0] == '\\' ? 2 : 1;
    std::string_view mark;
    if (text[0] == '"') quoted = !quoted;
    if (!quoted && (text[0] == 'N' || text[0] == 'I' || text[0] == '-')) {
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (!text.starts_with(word)) continue;
        size = word.size();
        mark = "\"";
      }
    }
    result.append(mark).append(text.substr(0, size)).append(mark);
    text.remove_prefix(std::min(size, text.size()));
  }
  return result;
}

class Printer {
 public:
  explicit Printer(Where where) : where_(where) {}

  std::string print(const Json& json) {
    value(json, 0);
    return std::move(out_) + '\n';
  }

 private:
  static constexpr std::size_t columns = 110;

  static bool is_scalar(const Json& json) {
    return !std::holds_alternative<Json::List>(json.value) &&
           !std::holds_alternative<Json::Object>(json.value);
  }

  void text(const std::string& text) {
    try {
      out_ += nlohmann::json(text).dump();
    } catch (const nlohmann::json::type_error&) {
      fail(where_, "JSON cannot hold the text {:?}, which is not UTF-8", text);
    }
  }

  void number(Number number) {
    const double real = number.real();
    if (number.type() == boolean) {
      out_ += real != 0 ? "true" : "false";
    } else if (number.type() != f64) {
      out_ += to_string(number);
    } else if (std::isfinite(real)) {
      out_ += fmt::format(real == 0 ? fmt::runtime("{:.1f}") : fmt::runtime("{}"), real);
    } else {
      text(std::isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity");
    }
  }

  void scalar(const Json& json) {
    if (const auto* figure = std::get_if<Number>(&json.value)) {
      number(*figure);
    } else if (const auto* words = std::get_if<std::string>(&json.value)) {
      text(*words);
    } else {
      out_ += "null";
    }
  }

  /// Calls `before(first)` and then `item(json)` for each item, until that gives false.
  template <typename Before, typename Item>
  bool items(const Json& json, const Before& before, const Item& item) {
    if (const auto* list = std::get_if<Json::List>(&json.value)) {
      return std::ranges::all_of(*list, [&](const Json& each) {
        before(&each == list->data());
        return item(each);
      });
    }
    const auto& object = std::get<Json::Object>(json.value);
    return std::ranges::all_of(object, [&](const auto& member) {
      before(&member == object.data());
      text(member.first);
      out_ += ": ";
      return item(member.second);
    });
  }

  static std::string_view brackets(const Json& json) {
    return std::holds_alternative<Json::List>(json.value) ? "[]" : "{}";
  }

  bool fits() const { return out_.size() - line_start_ < columns; }

  /// Gives up at the end of the line.
  bool on_one_line(const Json& json) {
    if (is_scalar(json)) {
      scalar(json);
      return fits();
    }
    out_ += brackets(json)[0];
    const bool whole = items(
        json, [&](bool first) { out_ += first ? "" : ", "; },
        [&](const Json& item) { return on_one_line(item); });
    out_ += brackets(json)[1];
    return whole && fits();
  }

  void new_line(int depth) {
    out_ += '\n';
    line_start_ = out_.size();
    out_.append(2 * static_cast<std::size_t>(depth), ' ');
  }

  bool value(const Json& json, int depth) {
    const std::size_t start = out_.size();
    if (on_one_line(json) || is_scalar(json)) return true;
    out_.resize(start);
    const auto* list = std::get_if<Json::List>(&json.value);
    const bool fills_lines = list != nullptr && std::ranges::all_of(*list, is_scalar);
    const auto before = [&](bool first) {
      if (!first) out_ += ',';
      if (!first && fills_lines && out_.size() - line_start_ < columns - 24) {
        out_ += ' ';
      } else {
        new_line(depth + 1);
      }
    };
    out_ += brackets(json)[0];
    items(json, before, [&](const Json& item) { return value(item, depth + 1); });
    new_line(depth);
    out_ += brackets(json)[1];
    return true;
  }

  Where where_;
  std::string out_;
  std::size_t line_start_ = 0;
};

}  // namespace

std::string print_json(const Json& json, Where where) { return Printer(where).print(json); }

JsonFile parse_json(std::string_view text, const std::string& name, Where where) {
  if (std::ssize(text) > max_json_bytes)
    fail(where, "{}: the file is past the limit max_json_bytes, {}", name, max_json_bytes);
  JsonFile file{.name = name, .where = where};
  const bool utf16 = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  const std::string plain = utf16 ? quote_non_finite(from_utf16(text, file)) : quote_non_finite(text);
  Lines lines;
  Builder builder(file, lines);
  nlohmann::json::sax_parse(Cursor{plain.data(), &lines}, Cursor{plain.data() + plain.size(), &lines},
                            &builder);
  return file;
}

}  // namespace ckw::offline
