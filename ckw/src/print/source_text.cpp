#include "print/source_text.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace ckw::printing {
namespace {

/// A break must leave at least this much on the line.
constexpr std::size_t least_kept = 32;

/// How tightly the operator before the space at `at` binds; 0 if there is no break there.
int tightness(std::string_view line, std::size_t at) {
  switch (line[at - 1]) {
    case ';':
    case ',': return 1;
    case '?':
    case ':': return 2;
    case '|':
    case '&': return 3;
    case '=': return 4;
    case '+':
    case '-': return 5;
    case '*':
    case '/': return line[at - 2] == ' ' ? 6 : 0;
    default: return 0;
  }
}

/// The space at which to break a line of which `room` characters fit, or 0.
std::size_t best_break(std::string_view line, std::size_t room) {
  std::size_t best = 0;
  int best_score = std::numeric_limits<int>::max();
  int depth = 0;
  for (std::size_t at = 0; at < line.size() && (at <= room || best == 0); ++at) {
    const char c = line[at];
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') --depth;
    // The comma in a template's arguments is no place to break.
    if (c == '<' && at > 0 && line[at - 1] == 'c') at = line.find('>', at);
    if (c != ' ' || at < least_kept) continue;
    const int binding = tightness(line, at);
    if (binding == 0 || depth * 8 + binding > best_score) continue;
    best = at;
    best_score = depth * 8 + binding;
  }
  return best;
}

bool is_printable(char c) { return c >= ' ' && c <= '~'; }

}  // namespace

void SourceText::hexadecimal(std::uint64_t value) {
  *this << "0x";
  char* const start = extend(max_number);
  size_ -=
      static_cast<std::size_t>(start + max_number - std::to_chars(start, start + max_number, value, 16).ptr);
}

void SourceText::insert(std::size_t at, std::string_view text) {
  const std::size_t moved = size_ - at;
  extend(text.size());
  std::memmove(buffer_.data() + at + text.size(), buffer_.data() + at, moved);
  std::ranges::copy(text, buffer_.data() + at);
}

void SourceText::begin_line() {
  const auto spaces = 2 * static_cast<std::size_t>(depth_);
  std::memset(extend(spaces), ' ', spaces);
  line_start_ = size_;
}

void SourceText::end_line(std::string_view tail) {
  *this << tail;
  const auto margin = 2 * static_cast<std::size_t>(depth_);
  const std::size_t room = std::max(columns - std::min(margin, columns), 2 * least_kept);
  if (size_ - line_start_ > room) {
    const std::string line(view(line_start_));
    size_ = line_start_;
    std::string_view rest = line;
    for (std::size_t fits = room; rest.size() > fits; fits = room - 4) {
      const std::size_t at = best_break(rest, fits);
      if (at == 0) break;
      *this << rest.substr(0, at) << '\n';
      std::memset(extend(margin + 4), ' ', margin + 4);
      rest.remove_prefix(at + 1);
    }
    *this << rest;
  }
  *this << '\n';
}

void SourceText::comment_line(std::string_view text) {
  begin_line();
  *this << "// ";
  for (const char c : text) {
    // "??/" is a backslash in C. Compilers disagree on bytes outside ASCII, some of which end or reorder a
    // line.
    if (c == '?' && view().back() == '?') *this << ' ';
    const bool continues_character = (static_cast<unsigned char>(c) & 0xC0U) == 0x80U;
    if (is_printable(c)) {
      *this << c;
    } else if (!continues_character) {
      *this << (static_cast<unsigned char>(c) < 0x80U ? ' ' : '_');
    }
  }
  while (view().back() == ' ') --size_;
  // A backslash would join the next line to the comment.
  if (view().back() == '\\') *this << '.';
  *this << '\n';
}

void SourceText::comment(std::string_view text) {
  const std::size_t room = std::max(columns - std::min<std::size_t>(2 * depth_ + 3, columns), least_kept);
  while (!text.empty()) {
    std::size_t end = std::min(text.find('\n'), text.size());
    if (end > room) end = std::min(text.rfind(' ', room), end);
    comment_line(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

void SourceText::format_text(std::string_view text) {
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '%') {
      *this << "%%";
    } else if (c == '"' || c == '\\' || c == '?') {
      *this << '\\' << c;
    } else if (is_printable(c)) {
      *this << c;
    } else if (c != '\0') {
      *this << '\\' << (byte / 64) << (byte / 8 % 8) << (byte % 8);
    }
  }
}

}  // namespace ckw::printing
