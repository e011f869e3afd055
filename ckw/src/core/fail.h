// Throwing ckw's errors with formatted messages.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "ckw/error.h"

namespace ckw {

template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, Where where, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...), where);
}

/// The caller's mistake.
template <typename... Args>
[[noreturn]] void fail(Where where, fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::usage, where, format, std::forward<Args>(args)...);
}

/// An error's text without its file and line, to quote in another error.
[[nodiscard]] std::string_view message_of(const Error& error);

/// Checks one of ckw's own invariants, in every build type.
inline void ensure(bool holds, const char* what, Where where = Where::current()) {
  if (!holds) fail(ErrorKind::internal, where, "internal error, please report it: {}", what);
}

}  // namespace ckw
