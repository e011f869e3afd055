// A block's shared memory, with the history of each byte.
//
// Two accesses conflict unless a barrier orders them, whatever order the threads happened to run in. Only two
// readers are remembered for each byte, so a write that races with a third alone can go unnoticed.
// Addresses are in the shared window, as PTX has them. An access is a power of two up to 16 bytes.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "clock.h"
#include "devices.h"

extern "C" std::array<std::byte, emu::max_shared> ckw_shared;

namespace emu {

class SharedMemory {
 public:
  // The hardware keeps the first KiB of the window for itself.
  static constexpr uint32_t base = 1024;
  static constexpr uint32_t chunk = 16;

  enum class Content : uint8_t { nothing, generic, atomic, async, mbarrier };

  // A thread at a call site. `what` names the access in a fault.
  struct Access {
    const Clock& clock;
    uint16_t site;
    const char* what;
  };

  explicit SharedMemory(uint32_t bytes);
  // Forgets everything, for the next block.
  void reset();
  static std::byte* data(uint64_t address) { return ckw_shared.data() + (address - base); }

  void read(const Access& access, uint64_t address, uint32_t bytes);
  void write(const Access& access, uint64_t address, uint32_t bytes, Content content = Content::generic);
  void update_atomically(const Access& access, uint64_t address, uint32_t bytes);
  void use_mbarrier(const Access& access, uint64_t address);

  // Between the two calls the bytes are poisoned, and any access to them is a fault. `content` is generic
  // for cp.async and async for TMA; `swizzle` is TMA's, in bytes.
  void begin_write(const Access& access, uint64_t address, uint32_t bytes, Content content, int swizzle = 0);
  void end_write(Stamp stamp, uint64_t address, uint32_t bytes);

  // A read of one chunk through the async proxy. Between the two calls a write to it is a fault.
  void begin_read(const Access& access, uint64_t address, int swizzle);
  void end_read(const Clock& clock, uint16_t site, uint64_t address);

 private:
  struct Cell {
    Stamp write;
    Stamp read;
    Stamp other_read;
    Stamp async_read;
    uint16_t reads_in_flight = 0;
    bool write_in_flight = false;
    Content content = Content::nothing;
    uint8_t swizzle = 0;
  };
  class Checker;

  template <typename Visit>
  void visit(uint64_t address, uint32_t bytes, Visit action);
  template <typename Visit>
  void check(const Access& access, uint64_t address, uint32_t bytes, Visit action);
  static void note_read(Cell& cell, const Clock& clock, uint16_t site);

  uint32_t bytes_;
  // A chunk starts with one cell, and splits into more when it is accessed in smaller pieces.
  std::vector<uint8_t> cell_bytes_;
  std::array<std::vector<Cell>, chunk> cells_;  // By byte within the chunk, then by chunk.
};

}  // namespace emu
