#include "ptx.h"

#include <cctype>
#include <cstdlib>
#include <map>

namespace emu {
namespace {

constexpr uint64_t undefined = ~uint64_t{0};

class Parser {
 public:
  Parser(std::string_view text, std::vector<Constraint> constraints, Architecture architecture)
      : text_(text), architecture_(architecture) {
    program_.initial.assign(constraints.size(), undefined);
    program_.constraints = std::move(constraints);
  }

  Program parse() && {
    while (skip_space(), !text_.empty()) {
      if (accept('{') || accept('}') || accept(';')) continue;
      if (text_.starts_with(".reg")) {
        declaration();
      } else {
        instruction();
      }
      expect(';');
    }
    if (program_.initial.size() > Program::max_slots) refuse("too many operands");
    return std::move(program_);
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    fail(CUDA_ERROR_INVALID_PTX, "{}, before \"{}\"", why, text_.substr(0, 40));
  }

  void skip_space() {
    while (!text_.empty() && std::isspace(text_.front()) != 0) text_.remove_prefix(1);
  }

  bool accept(char c) {
    skip_space();
    if (!text_.starts_with(c)) return false;
    text_.remove_prefix(1);
    return true;
  }

  void expect(char c) {
    if (!accept(c)) refuse(fmt::format("expected '{}'", c));
  }

  std::string word() {
    skip_space();
    const std::string_view result = text_.substr(0, text_.find_first_of(" \t\n,;{}[]|+"));
    if (result.empty()) refuse("expected a name");
    text_.remove_prefix(result.size());
    return std::string(result);
  }

  Slot new_slot(uint64_t value, int bits, bool writable) {
    program_.initial.push_back(value);
    return {static_cast<int>(program_.initial.size() - 1), bits, writable};
  }

  [[nodiscard]] uint64_t number(const std::string& text) const {
    const bool float_bits = text.starts_with("0f") || text.starts_with("0F") || text.starts_with("0d");
    char* end = nullptr;
    const uint64_t value = std::strtoull(text.c_str() + (float_bits ? 2 : 0), &end, float_bits ? 16 : 0);
    if (end == text.c_str() || *end != '\0') refuse(fmt::format("unknown name {}", text));
    return value;
  }

  Slot value() {
    const std::string name = word();
    if (const auto local = locals_.find(name); local != locals_.end()) return local->second;
    if (name == "_") return new_slot(undefined, 0, true);
    if (!name.starts_with('%')) return new_slot(number(name), 0, false);
    const uint64_t index = number(name.substr(1));
    if (index >= program_.constraints.size()) refuse(fmt::format("there is no operand {}", name));
    const Constraint constraint = program_.constraints[index];
    return {static_cast<int>(index), constraint.bits, constraint.written};
  }

  void vector_tail(std::vector<Slot>& slots) {
    slots.push_back(value());
    while (accept(',')) slots.push_back(value());
    expect('}');
  }

  Instruction::Operand operand() {
    Instruction::Operand result;
    if (accept('{')) {
      result.is_vector = true;
      vector_tail(result.slots);
      return result;
    }
    result.is_address = accept('[');
    result.slots.push_back(value());
    if (accept('|')) result.slots.push_back(value());
    if (!result.is_address) return result;
    if (accept('+')) result.offset = value();
    if (accept(',')) {
      expect('{');
      vector_tail(result.slots);
    }
    expect(']');
    return result;
  }

  void declaration() {
    std::string type = word().substr(std::string_view(".reg").size());
    if (type.empty()) type = word();
    if (type != ".pred" && type.find_first_of("123456789") == std::string::npos)
      refuse("unknown type " + type);
    const int bits = bits_of(type.substr(1));
    locals_[word()] = new_slot(undefined, bits, true);
    while (accept(',')) locals_[word()] = new_slot(undefined, bits, true);
  }

  void instruction() {
    Program::Step step;
    if (accept('@')) {
      step.guard_value = !accept('!');
      step.guard = value();
      if (step.guard->bits != 1) refuse("a guard must be a predicate");
    }
    step.mnemonic = word();
    std::vector<Instruction::Operand> operands;
    skip_space();
    if (!text_.starts_with(';')) operands.push_back(operand());
    while (accept(',')) operands.push_back(operand());

    Instruction in(step.mnemonic, std::move(operands), architecture_);
    for (const auto decode : {decode_scalar, decode_barrier, decode_copy, decode_matrix, decode_wgmma}) {
      if (!step.action) step.action = decode(in);
    }
    if (!step.action) in.refuse("the emulator does not know this instruction");
    in.finish();
    program_.steps.push_back(std::move(step));
  }

  std::string_view text_;
  Architecture architecture_;
  Program program_;
  std::map<std::string, Slot> locals_;
};

}  // namespace

Program parse_ptx(std::string_view text, std::vector<Constraint> constraints, Architecture architecture) {
  return Parser(text, std::move(constraints), architecture).parse();
}

}  // namespace emu
