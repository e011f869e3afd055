// Changes to text that go by words and numbers, where libFuzzer's own go by bytes.
#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include "ckw/dtype.h"
#include "ckw/graph/operators.h"
#include "parsers/parsers.h"

namespace ckw::parsers {
namespace {

using Pieces = std::vector<std::string_view>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// Each run that starts with a `first` character, and goes on with those and digits.
Pieces runs(std::string_view text, bool (*first)(char)) {
  Pieces found;
  for (const char* at = text.begin(); (at = std::find_if(at, text.end(), first)) != text.end();) {
    const char* const end = std::find_if(at, text.end(), [&](char c) { return !first(c) && !is_digit(c); });
    found.emplace_back(at, end);
    at = end;
  }
  return found;
}

/// Of a word or number that stands several times, as a size does, changes one or all.
std::string replaced(std::string_view text, const Pieces& pieces, std::string_view old,
                     std::string_view fresh, Random& random) {
  const bool everywhere = random() % 2 == 0;
  std::string result;
  const char* done = text.begin();
  for (const std::string_view piece : pieces) {
    if (everywhere ? piece != old : piece.data() != old.data()) continue;
    result.append(done, piece.begin()).append(fresh);
    done = piece.end();
  }
  return result.append(done, text.end());
}

bool is_dtype(std::string_view word) {
  for (int code = 0; code <= static_cast<int>(idx); ++code) {
    if (word == to_string(static_cast<DType>(code))) return true;
  }
  return false;
}

std::string_view word_like(std::string_view word, const Pieces& words, Random& random) {
  if (is_dtype(word)) return to_string(static_cast<DType>(random() % (static_cast<int>(idx) + 1)));
  if (std::ranges::count(graph::operators(), word, &graph::OperatorInfo::name) > 0)
    return pick(graph::operators(), random).name;
  if (word == "true" || word == "false") return word == "true" ? "false" : "true";
  return pick(words, random);
}

std::string other_value(Random& random) {
  constexpr std::array values{
      "\"n\"", "\"n\"", R"({"mul": ["n", 2]})", R"({"sub": [1, "n"]})", "1e300", "0.5", "NaN",
      "[]",    "1, 1",  "18446744073709551615"};
  return random() % 4 == 0 ? pick(values, random) : std::to_string(awkward_integer(random));
}

/// Drops or repeats what lies from one comma to a later one.
std::string spliced(std::string_view text, Random& random) {
  const std::size_t begin = text.find(',', random() % text.size());
  if (begin == std::string_view::npos) return std::string(text);
  std::size_t end = begin + 1;
  for (int depth = 0; end < text.size() && (depth > 0 || text[end] != ','); ++end) {
    if (text[end] == '[' || text[end] == '{') ++depth;
    if ((text[end] == ']' || text[end] == '}') && --depth < 0) break;
  }
  const bool repeats = random() % 2 == 0;
  return std::string(text.substr(0, repeats ? end : begin)).append(text.substr(repeats ? begin : end));
}

}  // namespace

std::int64_t awkward_integer(Random& random) {
  if (random() % 2 == 0) return static_cast<std::int64_t>(random() % 8) - 2;
  constexpr std::array powers{4, 8, 16, 20, 30, 31, 31, 32, 40, 60, 62, 63, 63};
  const std::uint64_t edge = std::uint64_t{1} << pick(powers, random);
  const std::uint64_t near = edge - random() % 2;
  return static_cast<std::int64_t>(random() % 4 == 0 ? 0 - near : near);
}

std::string mutate_text(std::string_view bytes, Random& random) {
  const Pieces words = runs(bytes, is_letter);
  Pieces numbers = runs(bytes, is_digit);
  // Those in quotes are the bits of a dtype, or parts of names.
  std::erase_if(numbers,
                [&](std::string_view number) { return number.end() != bytes.end() && *number.end() == '"'; });
  const auto choice = random() % 8;
  if (choice < 5 && !numbers.empty()) {
    const std::string_view old = pick(numbers, random);
    const std::string fresh = other_value(random);
    return replaced(bytes, numbers, old, fresh, random);
  }
  if (words.empty()) return std::string(bytes);
  if (choice == 7) return spliced(bytes, random);
  // A changed key is refused at once.
  std::string_view old = pick(words, random);
  for (int tries = 0; tries < 4 && std::string_view(old.end(), bytes.end()).starts_with("\":"); ++tries)
    old = pick(words, random);
  const std::string_view fresh = word_like(old, words, random);
  return replaced(bytes, words, old, fresh, random);
}

}  // namespace ckw::parsers
