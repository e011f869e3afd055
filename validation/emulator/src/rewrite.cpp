#include "rewrite.h"

#include <algorithm>
#include <cctype>

namespace emu {
namespace {

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

size_t quoted_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text.front()) end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

// Names, numbers, literals and single other characters, as views into the source.
std::vector<std::string_view> tokenize(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    size_t length = 1;
    bool keep = std::isspace(static_cast<unsigned char>(text.front())) == 0;
    if (text.starts_with("//")) {
      length = text.find('\n');
      keep = false;
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size()) + 2;
      keep = false;
    } else if (text.front() == '"' || text.front() == '\'') {
      length = quoted_length(text);
    } else if (is_name_character(text.front())) {
      length = std::ranges::find_if_not(text, is_name_character) - text.begin();
    }
    length = std::min(length, text.size());
    if (keep) tokens.push_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return tokens;
}

int constraint_bits(char letter) {
  switch (letter) {
    case 'n': return 0;
    case 'h': return 16;
    case 'r':
    case 'f': return 32;
    case 'l':
    case 'd': return 64;
    default: fail(CUDA_ERROR_INVALID_PTX, "unknown constraint '{}'", letter);
  }
}

class Rewriter {
 public:
  Rewriter(std::string_view cuda, Architecture architecture)
      : cuda_(cuda), tokens_(tokenize(cuda)), architecture_(architecture) {}

  HostSource rewrite() && {
    result_.text = fmt::format("#line 1 \"{}\"\n", kernel_file);
    while (next_ < tokens_.size()) {
      const size_t start = offset();
      try {
        step();
      } catch (const Fault& fault) {
        fail(fault.code, "{}({}): error: {}", kernel_file, 1 + count_lines(0, start), fault.what());
      }
    }
    copy_up_to(cuda_.size());
    result_.text += "\n#line 1 \"entries\"\n" + entries_;
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string_view peek() const { return next_ < tokens_.size() ? tokens_[next_] : ""; }
  [[nodiscard]] size_t offset() const {
    return next_ < tokens_.size() ? tokens_[next_].data() - cuda_.data() : cuda_.size();
  }
  [[nodiscard]] size_t count_lines(size_t from, size_t to) const {
    return std::ranges::count(cuda_.substr(from, to - from), '\n');
  }

  std::string_view take() {
    if (next_ == tokens_.size()) fail(CUDA_ERROR_INVALID_SOURCE, "the source ends too early");
    return tokens_[next_++];
  }

  bool accept(std::string_view token) {
    if (peek() != token) return false;
    ++next_;
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(CUDA_ERROR_INVALID_SOURCE, "expected '{}', not '{}'", token, peek());
  }

  void copy_up_to(size_t end) {
    result_.text += cuda_.substr(copied_, end - copied_);
    copied_ = end;
  }

  // The text inside a pair of parentheses, on one line.
  std::string parenthesised() {
    expect("(");
    std::string text;
    for (int depth = 0; depth > 0 || peek() != ")";) {
      const std::string_view token = take();
      depth += static_cast<int>(token == "(") - static_cast<int>(token == ")");
      text += token;
      if (token.data() + token.size() != peek().data()) text += ' ';
    }
    take();
    return text;
  }

  // Adjacent string literals. The only escapes that PTX has a use for are white space.
  std::string string() {
    std::string text;
    while (peek().starts_with('"')) {
      const std::string_view literal = take();
      for (size_t i = 1; i + 1 < literal.size(); ++i) {
        text += literal[i] == '\\' ? ' ' : literal[i];
        if (literal[i] == '\\') ++i;
      }
    }
    return text;
  }

  void step() {
    const size_t start = offset();
    const std::string_view token = take();
    if (token == "asm" || token == "__asm__") {
      copy_up_to(start);
      result_.text += asm_statement();
      copied_ = offset();
      result_.text.append(count_lines(start, copied_), '\n');
    } else if (token == "__global__") {
      kernel();
    } else if (token == "extern") {
      accept("__shared__");
    } else if (token == "__shared__") {
      fail(CUDA_ERROR_INVALID_SOURCE, "the emulator has only the dynamic shared array ckw_shared");
    } else if (token == ")" && accept("ckw_vec") && peek() == "{") {
      copy_up_to(offset() + 1);
      result_.text +=
          " ckw_vec& operator=(const ckw_vec& from) {"
          " ckw_emu::ckw_emu_copy(this, &from, sizeof(from)); return *this; }";
    }
  }

  void kernel() {
    std::string bounds;
    std::string_view name;
    while (peek() != "(") {
      if (accept("__launch_bounds__")) {
        bounds = parenthesised();
      } else {
        name = take();
      }
    }
    entries_ += fmt::format(
        "extern \"C\" __attribute__((visibility(\"default\"))) const ckw_emu::Entry {0}{1} = "
        "ckw_emu::entry<{1}, decltype({1})>({2});\n",
        entry_prefix, name, bounds);
  }

  struct Operands {
    std::vector<Constraint> constraints;
    std::string checks;
    std::string arguments;
  };

  void operand(bool is_output, Operands& operands) {
    const std::string text = string();
    const std::string value = parenthesised();
    if (is_output ? text.size() != 2 || (text[0] != '=' && text[0] != '+') : text.size() != 1) {
      fail(CUDA_ERROR_INVALID_SOURCE, "\"{}\" is no {} constraint", text, is_output ? "output" : "input");
    }
    const Constraint constraint{
        .bits = constraint_bits(text.back()), .read = text[0] != '=', .written = is_output};
    operands.constraints.push_back(constraint);
    if (text.back() == 'n') {
      operands.arguments += fmt::format(", ckw_emu::constant<({})>", value);
      return;
    }
    operands.checks += fmt::format(
        "static_assert(ckw_emu::fits<__typeof__({}), {}, {}>, \"operand does not fit constraint {}\"); ",
        value, constraint.bits / 8, text.back() == 'f' || text.back() == 'd', text);
    operands.arguments +=
        fmt::format(", {}({})", is_output ? "(ckw_emu::u64)&" : "ckw_emu::pun<ckw_emu::u64>", value);
  }

  std::string asm_statement() {
    if (!accept("volatile")) accept("__volatile__");
    expect("(");
    const std::string ptx = string();
    Operands operands;
    for (const bool is_output : {true, false}) {
      if (!accept(":")) break;
      while (peek().starts_with('"')) {
        operand(is_output, operands);
        accept(",");
      }
    }
    if (accept(":")) string();
    expect(")");
    result_.statements.push_back(parse_ptx(ptx, std::move(operands.constraints), architecture_));
    return fmt::format("({{ {}ckw_emu::ckw_emu_asm({}{}); }})", operands.checks,
                       result_.statements.size() - 1, operands.arguments);
  }

  std::string_view cuda_;
  std::vector<std::string_view> tokens_;
  Architecture architecture_;
  size_t next_ = 0;
  size_t copied_ = 0;
  std::string entries_;
  HostSource result_;
};

}  // namespace

HostSource rewrite(std::string_view cuda, Architecture architecture) {
  return Rewriter(cuda, architecture).rewrite();
}

}  // namespace emu
