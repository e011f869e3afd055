// The operators that a graph's nodes can name, and their attributes.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ckw/dtype.h"
#include "ckw/graph/dim.h"

namespace ckw::graph {

/// A setting of a node. An integer also serves as a real or a dim, and a text as a named dim.
struct Attribute {
  template <std::same_as<bool> T>
  Attribute(T flag) : value(flag) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Attribute(T integer) : value(Dim(integer)) {}
  template <std::floating_point T>
  Attribute(T real) : value(static_cast<double>(real)) {}
  Attribute(const char* text) : value(std::string(text)) {}
  Attribute(std::string text) : value(std::move(text)) {}
  Attribute(DType type) : value(std::string(to_string(type))) {}
  Attribute(Dim dim) : value(std::move(dim)) {}
  Attribute(Dims list) : value(std::move(list)) {}
  template <std::integral T>
  Attribute(const std::vector<T>& list) : value(Dims(list.begin(), list.end())) {}

  std::variant<bool, double, std::string, Dim, Dims> value;

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

struct AttributeInfo {
  enum class Kind : std::uint8_t { boolean, integer, real, text, dtype, dim, integers, dims };

  std::string_view name;
  Kind kind = Kind::integer;
  /// Unset if the attribute must be given.
  std::optional<Attribute> usual{};
  /// For a text: all that it may be, or empty for any.
  std::vector<std::string_view> choices{};
};

struct OperatorInfo {
  std::string_view name;
  int least_inputs = 1;
  int most_inputs = 1;
  std::vector<AttributeInfo> attributes{};
  /// Its inputs and what it gives, in a sentence or two. Empty for the tile function of the same name.
  std::string_view summary{};
  bool has_several_results = false;
};

/// In the order of their names.
[[nodiscard]] const std::vector<OperatorInfo>& operators();

/// The type that `to_string` spells so, other than `idx`. The error suggests the nearest name.
[[nodiscard]] DType dtype_named(std::string_view name, Where where = Where::current());

/// " Did you mean 'x'?" with the candidate that is nearest to a misspelt name, or nothing if none is near.
[[nodiscard]] std::string suggestion(std::string_view name, const std::vector<std::string_view>& candidates);

}  // namespace ckw::graph
