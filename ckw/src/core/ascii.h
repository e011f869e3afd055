// Classes and cases of letters. Unlike <cctype>, these do not depend on the locale.
#pragma once

#include <string>

namespace ckw::ascii {

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
[[nodiscard]] constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
[[nodiscard]] constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
[[nodiscard]] constexpr bool is_letter(char c) { return is_lower(c) || is_upper(c); }

[[nodiscard]] constexpr char to_lower(char c) { return is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c; }
[[nodiscard]] constexpr char to_upper(char c) { return is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c; }

[[nodiscard]] inline std::string lower_case(std::string text) {
  for (char& c : text) c = to_lower(c);
  return text;
}

[[nodiscard]] inline std::string upper_case(std::string text) {
  for (char& c : text) c = to_upper(c);
  return text;
}

}  // namespace ckw::ascii
