// Source text under construction: indented lines that wrap, and text from users that must stay text.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace ckw::printing {

class SourceText {
 public:
  static constexpr std::size_t columns = 110;

  explicit SourceText(std::size_t capacity) : buffer_(capacity, '\0') {}

  SourceText& operator<<(std::string_view text) {
    text.copy(extend(text.size()), text.size());
    return *this;
  }
  SourceText& operator<<(char c) {
    *extend(1) = c;
    return *this;
  }
  /// In any locale, and for a float the shortest digits that give it back.
  template <typename T>
    requires(std::floating_point<T> || (std::integral<T> && sizeof(T) > 1))
  SourceText& operator<<(T value) {
    char* const start = extend(max_number);
    size_ -=
        static_cast<std::size_t>(start + max_number - std::to_chars(start, start + max_number, value).ptr);
    return *this;
  }
  void hexadecimal(std::uint64_t value);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string_view view(std::size_t from = 0) const {
    return {buffer_.data() + from, size_ - from};
  }
  void insert(std::size_t at, std::string_view text);
  void truncate(std::size_t size) { size_ = size; }

  void indent(int levels) { depth_ += levels; }
  void begin_line();
  /// Breaks a long line at its loosest operators, or between its arguments.
  void end_line(std::string_view tail = "");

  /// Any text, as whole lines of `//` comments.
  void comment(std::string_view text);
  /// Any text, as part of a printf format between quotes.
  void format_text(std::string_view text);

 private:
  static constexpr std::size_t max_number = 32;

  char* extend(std::size_t count) {
    if (size_ + count > buffer_.size()) buffer_.resize(2 * (size_ + count));
    size_ += count;
    return buffer_.data() + size_ - count;
  }
  void comment_line(std::string_view text);

  std::string buffer_;
  std::size_t size_ = 0;
  std::size_t line_start_ = 0;
  int depth_ = 0;
};

}  // namespace ckw::printing
