// The command's errors, which name the user's files and not ckw's own source.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "ckw/error.h"

namespace ckw::cli {

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorKind::usage, fmt::format(format, std::forward<Args>(args)...), Where::current());
}

/// Without the line of C++ that it starts with.
[[nodiscard]] inline std::string_view cause_of(const Error& error) {
  const std::string_view text = error.what();
  return text.substr(text.find(": ") + 2);
}

/// Puts the name of a file before the errors of `action`.
template <typename Action>
auto about(std::string_view file, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    refuse("{}: {}", file, cause_of(error));
  }
}

}  // namespace ckw::cli
