#include "offline/expression_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/fail.h"

namespace ckw::offline {
namespace {

using Op = HostExpr::Op;

constexpr auto op_names = std::to_array<std::string_view>(
    {"constant", "dim",           "stride", "offset", "address",    "elements", "dense",
     "scalar",   "compute_units", "add",    "sub",    "mul",        "div",      "mod",
     "min",      "max",           "equal",  "less",   "less_equal", "both",     "either"});
static_assert(op_names.size() == static_cast<std::size_t>(Op::either) + 1);

std::string to_word(const HostExpr::Step& step) {
  if (step.op == Op::constant) return std::to_string(step.value);
  if (step.op <= Op::stride) return fmt::format("{}({},{})", name_of(step.op), step.parameter, step.value);
  if (step.op <= Op::scalar) return fmt::format("{}({})", name_of(step.op), step.parameter);
  return std::string(name_of(step.op));
}

/// Reads what it can, and then checks that the step prints as the word.
HostExpr::Step from_word(std::string_view word) {
  const auto number_after = [&](std::size_t mark, auto& number) {
    if (mark != std::string_view::npos) std::from_chars(word.begin() + mark + 1, word.end(), number);
  };
  HostExpr::Step step;
  const auto* const name = std::ranges::find(op_names, word.substr(0, word.find('(')));
  if (name == op_names.end()) {
    std::from_chars(word.begin(), word.end(), step.value);
  } else {
    step.op = static_cast<Op>(name - op_names.begin());
    number_after(word.find('('), step.parameter);
    number_after(word.find(','), step.value);
  }
  if (to_word(step) != word) fail(Where::current(), "'{:.40}' is not a word of an expression.", word);
  return step;
}

}  // namespace

std::string_view name_of(Op op) { return op_names.at(static_cast<std::size_t>(op)); }

std::string to_postfix(const HostExpr& expression) {
  std::string text;
  for (const HostExpr::Step& step : expression.steps) text += (text.empty() ? "" : " ") + to_word(step);
  return text;
}

HostExpr from_postfix(std::string_view text) {
  HostExpr expression;
  int depth = 0;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    depth += expression.steps.emplace_back(from_word(word)).op < Op::add ? 1 : -1;
    if (depth < 1) fail(Where::current(), "'{}' lacks an operand.", word);
    if (depth > HostExpr::max_depth) fail(Where::current(), "the expression is nested too deeply.");
  }
  if (depth != 1) fail(Where::current(), "the expression gives {} values, not 1.", depth);
  return expression;
}

}  // namespace ckw::offline
