// The table of operators in docs/graphs.md comes from `operators()`. `CKW_UPDATE_GOLDEN=1` rewrites it.
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "ckw/graph/operators.h"

namespace ckw::graph::test {
namespace {

struct Spell {
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(double real) const { return fmt::format("{:g}", real); }
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(const auto& dims) const { return to_string(dims); }
};

std::string attributes_of(const OperatorInfo& info) {
  std::vector<std::string> texts;
  for (const AttributeInfo& attribute : info.attributes) {
    const std::string usual = attribute.usual ? std::visit(Spell(), attribute.usual->value) : "";
    std::vector<std::string_view> others = attribute.choices;
    std::erase(others, usual);
    texts.push_back(fmt::format("`{}{}{}`", attribute.name, usual.empty() ? "" : "=", usual));
    if (!others.empty()) texts.back() += fmt::format(" (or {})", fmt::join(others, ", "));
  }
  return fmt::format("{}", fmt::join(texts, ", "));
}

/// Operators that differ only in name share a row.
std::string table() {
  std::vector<std::pair<std::string, std::string>> rows;
  for (const OperatorInfo& info : operators()) {
    const std::string meaning = info.summary.empty()
                                    ? fmt::format("({}): the tile function of that name.",
                                                  std::string("a, b, c", (info.least_inputs * 3) - 2))
                                    : std::string(info.summary);
    const std::string rest = fmt::format("{} | {}", meaning, attributes_of(info));
    const auto same = std::ranges::find(rows, rest, [](const auto& row) { return row.second; });
    (same != rows.end() ? *same : rows.emplace_back("", rest)).first += fmt::format(" `{}`", info.name);
  }
  std::string text = "| Operator | Inputs and result | Attributes |\n|---|---|---|\n";
  for (const auto& [names, rest] : rows) text += fmt::format("|{} | {} |\n", names, rest);
  return text;
}

TEST(OperatorList, IsInTheManual) {
  const std::string manual = (std::ostringstream() << std::ifstream(CKW_GRAPH_MANUAL).rdbuf()).str();
  const std::size_t start = manual.find("| Operator | Inputs and result |");
  ASSERT_NE(start, std::string::npos);
  if (std::getenv("CKW_UPDATE_GOLDEN") != nullptr) {
    std::ofstream(CKW_GRAPH_MANUAL) << manual.substr(0, start) << table();
  } else {
    EXPECT_EQ(manual.substr(start), table());
  }
}

}  // namespace
}  // namespace ckw::graph::test
