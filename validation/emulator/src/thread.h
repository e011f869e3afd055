// One CUDA thread, and what it has in flight.
#pragma once

#include <boost/context/fiber.hpp>
#include <functional>
#include <vector>

#include "clock.h"
#include "global_memory.h"
#include "ptx.h"
#include "shared_memory.h"

namespace emu {

class Block;

// Asynchronous operations in commit groups. Nothing happens until a wait covers it.
class AsyncQueue {
 public:
  void add(std::function<void()> operation) { pending_.push_back({committed_, std::move(operation)}); }
  void commit() { ++committed_; }
  // Completes all but the newest `groups` of the committed groups.
  void wait(uint64_t groups);
  void drain() {
    commit();
    wait(0);
  }
  [[nodiscard]] bool empty() const { return pending_.empty(); }

 private:
  struct Pending {
    uint64_t group;
    std::function<void()> complete;
  };

  std::vector<Pending> pending_;
  uint64_t committed_ = 0;
};

// The rules that wgmma sets for its accumulators, which here are words of a thread's stack.
class AccumulatorWatch {
 public:
  [[nodiscard]] bool active() const { return fences_ != 0; }
  void fence() { ++fences_; }
  // `depth` is the distance from the top of the stack.
  void touch(uint64_t depth, uint64_t bytes, bool is_write);
  void begin_wgmma(uint64_t depth);
  void end_wgmma(uint64_t depth) { --word(depth).in_flight; }

 private:
  struct Word {
    uint32_t written_after_fence = 0;
    uint32_t in_flight = 0;
  };

  Word& word(uint64_t depth);

  std::vector<Word> words_;
  uint32_t fences_ = 0;
};

struct Thread {
  [[nodiscard]] int lane() const { return id % warp_size; }
  [[nodiscard]] uint64_t depth(uint64_t address) const { return stack.begin + stack.size - address; }

  [[nodiscard]] SharedMemory::Access access(const char* what) const { return {clock, site, what}; }

  // The slots of the asm statement that the thread is in.
  uint64_t& operator[](Slot slot) const { return slots[slot.index]; }
  [[nodiscard]] uint32_t u32(Slot slot) const { return static_cast<uint32_t>(slots[slot.index]); }
  [[nodiscard]] uint64_t at(const Address& address) const {
    const uint64_t sum = (*this)[address.base] + (address.offset ? (*this)[*address.offset] : 0);
    return address.base.bits == 32 ? static_cast<uint32_t>(sum) : sum;
  }

  Block* block = nullptr;
  int id = 0;
  Clock clock;
  Range stack;

  uint16_t site = 0;  // From where the kernel last called the emulator.
  uint64_t* slots = nullptr;
  std::span<const uint64_t> outputs;  // The addresses of the statement's output variables, by slot.
  const char* waiting_for = nullptr;
  bool exited = false;

  AsyncQueue copies;
  AsyncQueue bulk_reads;
  AsyncQueue bulk_writes;
  AccumulatorWatch accumulators;

  boost::context::fiber fiber;
  boost::context::fiber* scheduler = nullptr;
};

}  // namespace emu
