// Finding things by name, and the nearest to a misspelt one.
#include <algorithm>

#include "core/ascii.h"
#include "core/fail.h"
#include "graph/net.h"

namespace ckw::graph {
namespace {

/// Edits of one letter and swaps of two, whatever the case.
int distance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return ascii::to_lower(a[i - 1]) == ascii::to_lower(b[j - 1]);
  };
  std::vector<int> row = counting(static_cast<int>(b.size()) + 1);
  std::vector<int> last = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<int> before_last = std::exchange(last, row);
    row[0] = static_cast<int>(i);
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        row[j] = std::min(row[j], before_last[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view name, const std::vector<std::string_view>& candidates) {
  constexpr std::size_t longest = 128;
  int least = 2 + static_cast<int>(name.size() / 3);
  std::string text;
  for (const std::string_view candidate : candidates) {
    if (std::max(name.size(), candidate.size()) > longest) continue;
    if (const int edits = distance(name, candidate); edits < least) {
      least = edits;
      text = fmt::format(" Did you mean '{}'?", candidate);
    }
  }
  return text;
}

DType dtype_named(std::string_view name, Where where) {
  std::vector<std::string_view> names;
  for (const int code : counting(static_cast<int>(idx))) {
    if (names.emplace_back(to_string(static_cast<DType>(code))) == name) return static_cast<DType>(code);
  }
  // NumPy's "float32" and "uint8" are nearest to their first letter and their digits.
  const std::size_t digits = name.find_first_of("123456789");
  const std::string brief =
      digits == std::string_view::npos || digits < 3
          ? std::string(name)
          : fmt::format("{}{}", name.substr(0, name.starts_with("bf") ? 2 : 1), name.substr(digits));
  fail(where, "there is no dtype '{}'.{}", name, suggestion(brief, names));
}

}  // namespace ckw::graph
