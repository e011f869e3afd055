#include "offline/c_text.h"

#include <algorithm>
#include <limits>

#include "core/ascii.h"
#include "core/fail.h"
#include "core/identifiers.h"
#include "offline/expression_text.h"

namespace ckw::offline {
namespace {

using Op = HostExpr::Op;

std::string c_integer(std::int64_t value) {
  return value == std::numeric_limits<std::int64_t>::min() ? "INT64_MIN" : std::to_string(value);
}

}  // namespace

bool is_identifier(std::string_view text) {
  const auto fits = [](char c) { return ascii::is_digit(c) || c == '_' || ascii::is_letter(c); };
  return !text.empty() && !ascii::is_digit(text[0]) && std::ranges::all_of(text, fits);
}

std::string c_word(std::string_view text, std::string_view otherwise) {
  std::string word;
  append_identifier(word, text);
  if (word.empty()) return std::string(otherwise);
  return ascii::is_digit(word[0]) ? fmt::format("{}_{}", otherwise, word) : word;
}

std::string c_identifier(std::string_view text, std::string_view otherwise) {
  const std::string word = c_word(text, otherwise);
  return is_reserved(word) ? word + "_" : word;
}

std::string c_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '\n') {
      out += "\\n";
    } else if (c < ' ' || c > '~') {
      out += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    } else {
      // Two question marks may start a trigraph.
      if (c == '"' || c == '\\' || (c == '?' && out.back() == '?')) out += '\\';
      out += c;
    }
  }
  return out + '"';
}

std::string c_label(std::string_view text) { return c_string(text.substr(0, 500)); }

std::string c_expression(const HostExpr& expression, const Leaves& leaves) {
  std::vector<std::string> stack;
  for (const HostExpr::Step& step : expression.steps) {
    if (step.op < Op::add) {
      stack.push_back(step.op == Op::constant ? c_integer(step.value) : leaves(step));
      continue;
    }
    ensure(stack.size() >= 2, "a host expression lacks an operand");
    const std::string right = std::move(stack.back());
    stack.pop_back();
    stack.back() = fmt::format("ckw_{}({}, {})", name_of(step.op), stack.back(), right);
  }
  ensure(stack.size() == 1, "a host expression does not give one value");
  return stack[0];
}

std::string c_list(const std::vector<HostExpr>& expressions, const Leaves& leaves) {
  std::string out;
  for (const HostExpr& expression : expressions)
    out += (out.empty() ? "" : ", ") + c_expression(expression, leaves);
  return out.empty() ? "0" : out;
}

std::string filled(std::string_view name, const Blanks& blanks) {
  std::string out;
  std::string_view rest = launcher_text(name);
  for (std::size_t open = rest.find('@'); open != std::string_view::npos; open = rest.find('@')) {
    const std::size_t close = rest.find('@', open + 1);
    out += rest.substr(0, open);
    out += blanks.at(rest.substr(open + 1, close - open - 1));
    rest.remove_prefix(close + 1);
  }
  return out += rest;
}

}  // namespace ckw::offline
