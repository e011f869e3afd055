#include <algorithm>
#include <cstdio>

#include "ptx.h"

namespace emu {
namespace {

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char c : text) {
    if (c == '.') {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  return words;
}

}  // namespace

int bits_of(std::string_view type) {
  if (type == "pred") return 1;
  const int bits = std::stoi(std::string(type.substr(type.find_first_of("123456789"))));
  return type.ends_with("x2") ? 2 * bits : bits;
}

Instruction::Instruction(std::string_view mnemonic, std::vector<Operand> operands, Architecture architecture)
    : mnemonic_(mnemonic),
      words_(split_words(mnemonic)),
      operands_(std::move(operands)),
      architecture_(architecture) {}

void Instruction::refuse(const std::string& why) const {
  fail(CUDA_ERROR_INVALID_PTX, "{}: {}", mnemonic_, why);
}

bool Instruction::is(std::string_view words) {
  const std::vector<std::string> wanted = split_words(words);
  const auto [rest, unmatched] = std::ranges::mismatch(words_, wanted);
  if (unmatched != wanted.end()) return false;
  words_.erase(words_.begin(), rest);
  return true;
}

bool Instruction::has(std::string_view modifier) { return !maybe({modifier}).empty(); }

std::string_view Instruction::maybe(std::initializer_list<std::string_view> choices) {
  const auto word = std::ranges::find_first_of(words_, choices);
  if (word == words_.end()) return {};
  const std::string_view choice = *std::ranges::find(choices, *word);
  words_.erase(word);
  return choice;
}

std::string_view Instruction::one_of(std::initializer_list<std::string_view> choices) {
  const std::string_view choice = maybe(choices);
  if (!choice.empty()) return choice;
  std::string list;
  for (const std::string_view wanted : choices)
    list += fmt::format("{}.{}", list.empty() ? "" : " or ", wanted);
  refuse("expected " + list);
}

std::array<int, 3> Instruction::shape() {
  for (const std::string& word : words_) {
    int m = 0;
    int n = 0;
    int k = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): three digits cannot overflow.
    if (std::sscanf(word.c_str(), "m%3dn%3dk%3d", &m, &n, &k) != 3) continue;
    expect(fmt::format("m{}n{}k{}", m, n, k));
    return {m, n, k};
  }
  refuse("expected a shape");
}

void Instruction::needs(int capability) const {
  if (architecture_.capability < capability) {
    refuse(fmt::format("needs sm_{}, but the target is sm_{}", capability, architecture_.capability));
  }
}

void Instruction::needs_sm90a() const {
  if (architecture_.capability != 90 || !architecture_.specific) refuse("needs sm_90a");
}

const Instruction::Operand& Instruction::take(size_t count, bool is_address) {
  if (peek() == nullptr) refuse("too few operands");
  const Operand& operand = operands_[next_++];
  if (operand.is_address != is_address) {
    refuse(fmt::format("operand {} must {}be an address", next_, is_address ? "" : "not "));
  }
  if (operand.slots.size() != count) {
    refuse(fmt::format("operand {} has {} elements, not {}", next_, operand.slots.size(), count));
  }
  return operand;
}

std::vector<Slot> Instruction::inputs(size_t count, int bits) {
  const Operand& operand = take(count, false);
  for (const Slot slot : operand.slots) {
    if (bits != 0 && slot.bits != 0 && slot.bits != bits) {
      refuse(fmt::format("operand {} has {} bits, not {}", next_, slot.bits, bits));
    }
  }
  return operand.slots;
}

std::vector<Slot> Instruction::outputs(size_t count, int bits) {
  std::vector<Slot> slots = inputs(count, bits);
  if (!std::ranges::all_of(slots, &Slot::writable)) {
    refuse(fmt::format("operand {} is written, but is not an output", next_));
  }
  return slots;
}

Slot Instruction::constant() {
  const Slot slot = input(0);
  if (slot.bits != 0) refuse(fmt::format("operand {} must be a constant", next_));
  return slot;
}

Address Instruction::address() {
  const Operand& operand = take(1, true);
  return {operand.slots.front(), operand.offset};
}

std::vector<Slot> Instruction::tensor(size_t rank) { return take(1 + rank, true).slots; }

void Instruction::finish() const {
  if (!words_.empty()) refuse(fmt::format("the emulator does not know .{} here", words_.front()));
  if (peek() != nullptr) refuse("too many operands");
}

}  // namespace emu
