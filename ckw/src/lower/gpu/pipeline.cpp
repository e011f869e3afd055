// A loop that fetches its dots' operands ahead, into a ring of S slots, with one barrier an iteration:
//
//     before:       start copies for iterations 0 to S - 2; load iteration 0 into registers
//     iteration i:  write the registers to slot i; wait for the copies into slot i; barrier
//                   start copies for i + S - 1; load i + 1 into registers; compute from slot i
//
// A stage goes by cp.async if it can and through registers if not. The barrier of iteration i comes after
// every read of slot i - 1, which the new copies then overwrite.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lower/arithmetic.h"
#include "lower/gpu/gpu.h"
#include "lower/gpu/ptx.h"

namespace ckw::lower {
namespace {

/// Of all the stages that wait in a thread's registers.
constexpr int most_waiting_elements = 32;

class Pipeline {
 public:
  Pipeline(Lowering& l, Id loop)
      : l_(l),
        loop_(loop),
        batch_(l.plan.batches[l.plan[loop].batch]),
        slots_(l.plan.ring_slots[batch_.ring]),
        block_(l.program[loop].blocks[0]),
        counter_(l.program.blocks[block_].parameters[0]),
        begin_(scalar(l, l.program[loop].operands[0])),
        end_(scalar(l, l.program[loop].operands[1])),
        step_(scalar(l, l.program[loop].operands[2])) {}

  bool run() {
    if (slots_ > 1) choose_members();
    if (members_.empty()) return false;
    if (!any(true)) slots_ = 2;
    declare();
    if (any(true)) {
      l_.b.for_("ahead", l_.b.index(0), l_.b.index(slots_ - 1), l_.b.index(1), 1,
                [&](Expr slot) { start_copies(begin_ + slot * step_, slot); });
    }
    load_registers(begin_);
    const kir::Variable turn = l_.b.variable("turn", l_.b.index(0));
    lower_counted_loop(l_, loop_, [&](Expr counter) { iteration(counter, turn); });
    return true;
  }

 private:
  struct Member {
    Id stage;
    bool async;
    kir::Buffer ring{};
    Piece waiting{};
  };

  [[nodiscard]] bool any(bool async) const { return std::ranges::count(members_, async, &Member::async) > 0; }

  /// Builds `body` with the stages' ingredients as they are when the counter is `value`.
  void as_of(Expr value, const kir::Builder::Body& body) {
    const Expr counter = std::exchange(l_.slots[counter_].scalar, value);
    const int now = l_.now;
    for (const Id id : batch_.recipe) lower_op(l_, id);
    body();
    for (const Id id : batch_.recipe) l_.slots[id] = {.access = l_.slots[id].access};
    l_.slots[counter_].scalar = counter;
    l_.now = now;
  }

  void choose_members() {
    int waiting = 0;
    const auto choose = [&] {
      for (const Id stage : batch_.stages) {
        const bool async = can_copy_async(l_, stage);
        const TileLayout& layout = l_.plan[stage].layout;
        const int elements = async ? 0 : layout[0].registers() * layout[1].registers();
        if (waiting + elements > most_waiting_elements) continue;
        waiting += elements;
        members_.push_back({.stage = stage, .async = async});
      }
    };
    // This loop gives the counter its facts. It stays empty, so it is not printed.
    l_.b.for_("", begin_, end_, step_, 0, [&](Expr counter) { as_of(counter, choose); });
  }

  [[nodiscard]] std::int64_t slot_size(const Member& member) const {
    return l_.plan[member.stage].arrangement.size(l_.program[member.stage].type);
  }

  void declare() {
    std::vector<MemoryUse> writes;
    for (Member& member : members_) {
      tir::Type type = l_.program[member.stage].type;
      const std::string name = name_of(l_, member.stage);
      member.ring = l_.shared.acquire(name + "s", type.dtype, slot_size(member) * slots_, l_.plan[loop_].time,
                                      l_.plan[loop_].end_time);
      writes.push_back({.buffer = member.ring, .mode = MemoryUse::Mode::write});
      l_.slots[member.stage].fetched = true;
      if (member.async) continue;
      report_staging_by_threads(l_, member.stage);
      // Converting a value would wait for its load.
      type.dtype = l_.program[l_.program[member.stage].operands[0]].type.dtype;
      member.waiting = declare_piece(l_, "next_" + name, type, l_.plan[member.stage].layout);
    }
    l_.shared.before(writes);
  }

  [[nodiscard]] kir::Buffer slot_of(const Member& member, Expr slot) const {
    return l_.b.pointer(name_of(l_, member.stage), member.ring, slot * slot_size(member));
  }

  void if_reached(Expr counter, const kir::Builder::Body& body) {
    l_.b.if_(counter < end_, [&] { as_of(counter, body); });
  }

  void start_copies(Expr counter, Expr slot) {
    if_reached(counter, [&] {
      for (const Member& member : members_) {
        if (member.async) copy_async(l_, member.stage, slot_of(member, slot));
      }
    });
    // Even an empty group, so that the waits can count.
    ptx::commit_copies(l_.b);
  }

  void load_registers(Expr counter) {
    if (!any(false)) return;
    if_reached(counter, [&] {
      for (const Member& member : members_) {
        if (member.async) continue;
        const Nest nest = nest_of(l_, member.stage);
        const DType dtype = l_.program[l_.program[member.stage].operands[0]].type.dtype;
        for_each_at_edge(l_, nest, [&](const Point& position) {
          write_piece(l_, member.waiting, position.registers, l_.b.constant(dtype, 0));
        });
        for_each(l_, nest, [&](const Point& position) {
          write_piece(l_, member.waiting, position.registers,
                      evaluate_operand(l_, member.stage, 0, position));
        });
      }
    });
  }

  void write_registers(const Member& member) {
    const tir::Type& type = l_.program[member.stage].type;
    Nest nest = nest_of(l_, member.stage);
    nest.type.bounds.fill(none);
    for_each(l_, nest, [&](const Point& position) {
      const Expr value = convert(l_.b, read_piece(l_, member.waiting, position.registers), type.dtype);
      l_.b.store(l_.slots[member.stage].buffer,
                 l_.plan[member.stage].arrangement.index(type, position.coordinates), value);
    });
  }

  void iteration(Expr counter, kir::Variable turn) {
    const Expr slot = l_.b.let("slot", l_.b.read(turn), {.min = 0, .max = slots_ - 1});
    for (const Member& member : members_) {
      l_.slots[member.stage].buffer = slot_of(member, slot);
      if (!member.async) write_registers(member);
    }
    if (any(true)) ptx::wait_copies(l_.b, slots_ - 2);
    l_.shared.barrier(false);
    if (any(true)) start_copies(counter + step_ * (slots_ - 1), select(slot > 0, slot - 1, slots_ - 1));
    load_registers(counter + step_);
    lower_block(l_, block_);
    // The ring is safe within the loop. This is for whatever takes its memory next.
    for (const Member& member : members_) l_.shared.before({.buffer = member.ring});
    l_.b.assign(turn, select(slot < slots_ - 1, slot + 1, 0));
  }

  Lowering& l_;
  Id loop_;
  const Batch& batch_;
  int slots_;
  int block_;
  Id counter_;
  Expr begin_;
  Expr end_;
  Expr step_;
  std::vector<Member> members_;
};

}  // namespace

bool lower_pipelined_loop(Lowering& l, Id loop) { return l.plan[loop].batch >= 0 && Pipeline(l, loop).run(); }

}  // namespace ckw::lower
