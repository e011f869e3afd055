// Pieces of C: names, literals, expressions, and the fixed texts of a launcher.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/host_expr.h"

namespace ckw::offline {

[[nodiscard]] bool is_identifier(std::string_view text);
/// The letters and digits of any text. If they do not start with a letter, `otherwise` comes before them.
[[nodiscard]] std::string c_word(std::string_view text, std::string_view otherwise);
/// The same, and no keyword or macro of C or C++.
[[nodiscard]] std::string c_identifier(std::string_view text, std::string_view otherwise);
/// Any text, in ASCII between quotes. It can also end a `//` comment.
[[nodiscard]] std::string c_string(std::string_view text);
/// As `c_string`, cut to a length that every compiler takes.
[[nodiscard]] std::string c_label(std::string_view text);

/// Spells each leaf that is not a constant.
using Leaves = std::function<std::string(const HostExpr::Step&)>;
[[nodiscard]] std::string c_expression(const HostExpr& expression, const Leaves& leaves);
/// As the inside of an initialiser, which in C cannot be empty.
[[nodiscard]] std::string c_list(const std::vector<HostExpr>& expressions, const Leaves& leaves);

/// A file of the folder `launcher`, which the build embeds.
[[nodiscard]] std::string_view launcher_text(std::string_view name);

using Blanks = std::map<std::string_view, std::string>;
/// That file, with each @KEY@ filled in.
[[nodiscard]] std::string filled(std::string_view name, const Blanks& blanks);

template <typename... Args>
void line(std::string& out, fmt::format_string<Args...> format, Args&&... args) {
  fmt::format_to(std::back_inserter(out), format, std::forward<Args>(args)...);
  out += '\n';
}

}  // namespace ckw::offline
