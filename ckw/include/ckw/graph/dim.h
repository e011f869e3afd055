// A size in a graph: a constant, a named run-time value, or arithmetic on those.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ckw/error.h"

namespace ckw::graph {

/// A value for each of some named dims.
using DimValues = std::map<std::string, std::int64_t>;

/// It is kept as a polynomial, so that `n * 12 * 32 == 384 * n`. A named dim is never negative. Arithmetic
/// that overflows 64 bits, or grows past `max_dim_terms`, is an error.
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T constant) : constant_(static_cast<std::int64_t>(constant)) {}
  Dim(const char* name) : Dim(std::string(name)) {}
  Dim(std::string name);

  /// One level of the expression.
  struct Form {
    enum class Op : std::uint8_t { constant, name, add, mul, div, min, max };
    Op op = Op::constant;
    std::int64_t constant = 0;
    std::string name{};
    /// Two, for an op from `add` on.
    std::vector<Dim> operands{};
  };
  [[nodiscard]] Form form() const;

  [[nodiscard]] std::optional<std::int64_t> as_constant() const {
    return terms_ ? std::nullopt : std::optional(constant_);
  }
  /// With `replace(name)` in place of each name.
  [[nodiscard]] Dim substitute(const std::function<Dim(const std::string&)>& replace) const;
  /// Names that have no value stay.
  [[nodiscard]] Dim substitute(const DimValues& values) const;
  /// A number that always divides it; 0 for the constant 0.
  [[nodiscard]] std::int64_t known_factor() const;
  /// Whether it can be seen never to be negative.
  [[nodiscard]] bool is_natural() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  /// Truncates, and gives 0 for a divisor of 0, except that an exact factor cancels: `n * m / n` is `m`.
  friend Dim operator/(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);

  /// These compare forms: dims that differ may still be equal at run time.
  friend std::strong_ordering operator<=>(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b) { return std::is_eq(a <=> b); }

 private:
  struct Terms;

  std::int64_t constant_ = 0;
  /// The part that is not constant, or null.
  std::shared_ptr<const Terms> terms_;
};

/// The most names and operations in one dim.
inline constexpr int max_dim_terms = 256;
/// In bytes.
inline constexpr int max_dim_name_length = 256;

using Dims = std::vector<Dim>;

[[nodiscard]] Dim product(const Dims& dims);
[[nodiscard]] std::string to_string(const Dim& dim);
/// As in "[batch, 384]".
[[nodiscard]] std::string to_string(const Dims& dims);

}  // namespace ckw::graph
