// The interpreter for inline PTX: one asm statement is parsed once into a list of actions.
//
// Operands, local registers and literals all live in numbered slots of the executing thread.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "devices.h"
#include "fault.h"

namespace emu {

struct Thread;
using Action = std::function<void(Thread&)>;

struct Slot {
  int index = 0;
  int bits = 0;  // 1 for a predicate; 0 for a constant or the sink "_", which fit any size.
  bool writable = false;
};

struct Address {
  Slot base;
  std::optional<Slot> offset;
};

// One instruction as written. A decoder takes each modifier and operand that it understands, and whatever
// is left over is an error.
class Instruction {
 public:
  struct Operand {
    std::vector<Slot> slots;  // Several for {a, b}, a|b and [map, {x, y}].
    bool is_address = false;
    bool is_vector = false;
    std::optional<Slot> offset;
  };

  Instruction(std::string_view mnemonic, std::vector<Operand> operands, Architecture architecture);

  // Takes the dot-separated words `words` if they come next at the start of the mnemonic.
  bool is(std::string_view words);
  // Takes a modifier from anywhere in the mnemonic.
  bool has(std::string_view modifier);
  // Takes the first modifier that is one of `choices`; empty if there is none.
  std::string_view maybe(std::initializer_list<std::string_view> choices);
  std::string_view one_of(std::initializer_list<std::string_view> choices);
  void expect(std::string_view modifier) { one_of({modifier}); }
  // Takes mMnNkK.
  std::array<int, 3> shape();

  void needs(int capability) const;
  void needs_sm90a() const;

  // The operands, in order. 0 bits accepts any size.
  [[nodiscard]] const Operand* peek() const { return next_ < operands_.size() ? &operands_[next_] : nullptr; }
  Slot input(int bits) { return inputs(1, bits).front(); }
  Slot output(int bits) { return outputs(1, bits).front(); }
  std::vector<Slot> inputs(size_t count, int bits);
  std::vector<Slot> outputs(size_t count, int bits);
  Slot constant();
  Address address();
  // [map, {coordinates}]: the map comes first.
  std::vector<Slot> tensor(size_t rank);

  void finish() const;
  [[noreturn]] void refuse(const std::string& why) const;

 private:
  const Operand& take(size_t count, bool is_address);

  std::string mnemonic_;
  std::vector<std::string> words_;
  std::vector<Operand> operands_;
  size_t next_ = 0;
  Architecture architecture_;
};

// The size of a type such as "u32".
int bits_of(std::string_view type);

// One for each family of instructions. Each returns no action for an instruction of another family.
Action decode_scalar(Instruction& in);
Action decode_barrier(Instruction& in);
Action decode_copy(Instruction& in);
Action decode_matrix(Instruction& in);
Action decode_wgmma(Instruction& in);

struct Constraint {
  int bits = 0;  // 0 for a constant.
  bool read = true;
  bool written = false;
};

struct Program {
  static constexpr size_t max_slots = 256;

  struct Step {
    std::string mnemonic;
    std::optional<Slot> guard;
    bool guard_value = true;
    Action action;
    uint64_t* executions = nullptr;  // Where the current launch counts.
  };

  std::vector<Constraint> constraints;  // Of the first slots.
  std::vector<uint64_t> initial;        // Of every slot.
  std::vector<Step> steps;
};

Program parse_ptx(std::string_view text, std::vector<Constraint> constraints, Architecture architecture);

}  // namespace emu
