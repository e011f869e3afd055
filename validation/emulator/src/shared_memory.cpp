#include "shared_memory.h"

#include <algorithm>
#include <cstring>

#include "global_memory.h"

alignas(1024) std::array<std::byte, emu::max_shared> ckw_shared;

namespace emu {

// The rules, applied to one cell of one access.
class SharedMemory::Checker {
 public:
  Checker(const Access& access, uint64_t address, uint32_t bytes)
      : access_(access), address_(address), bytes_(bytes) {}

  [[noreturn]] void refuse(CUresult code, const char* kind, const std::string& why,
                           std::optional<Stamp> other = {}) const {
    throw Fault(code,
                fmt::format("{}: {} of {} bytes at offset {} of shared memory {}", kind, access_.what, bytes_,
                            static_cast<int64_t>(address_ - base), why),
                other);
  }

  void initialised(const Cell& cell) const {
    if (cell.content == Content::nothing) {
      refuse(CUDA_ERROR_LAUNCH_FAILED, "uninitialised", "comes before any write");
    }
  }

  void after_write(const Cell& cell) const {
    if (cell.write_in_flight) {
      refuse(CUDA_ERROR_LAUNCH_FAILED, "race", "meets a copy that no wait has covered", cell.write);
    }
    if (!access_.clock.follows(cell.write)) {
      refuse(CUDA_ERROR_LAUNCH_FAILED, "race", "has no barrier after a write", cell.write);
    }
  }

  void after_reads(const Cell& cell) const {
    if (cell.reads_in_flight != 0) {
      refuse(CUDA_ERROR_LAUNCH_FAILED, "race", "meets an asynchronous read that no wait has covered",
             cell.async_read);
    }
    for (const Stamp read : {cell.read, cell.other_read}) {
      if (!access_.clock.follows(read)) {
        refuse(CUDA_ERROR_LAUNCH_FAILED, "race", "has no barrier after a read", read);
      }
    }
  }

  void after_proxy_fence(const Cell& cell) const {
    const bool generic = cell.content == Content::generic || cell.content == Content::atomic;
    if (generic && !access_.clock.follows_fence_after(cell.write)) {
      refuse(CUDA_ERROR_LAUNCH_FAILED, "unfenced", "has no fence.proxy.async after a write", cell.write);
    }
  }

 private:
  const Access& access_;
  uint64_t address_;
  uint32_t bytes_;
};

SharedMemory::SharedMemory(uint32_t bytes) : bytes_(bytes), cell_bytes_((bytes + chunk - 1) / chunk) {}

void SharedMemory::reset() {
  std::ranges::fill(cell_bytes_, chunk);
  cells_[0].assign(cell_bytes_.size(), Cell{});
}

template <typename Visit>
void SharedMemory::visit(uint64_t address, uint32_t bytes, Visit action) {
  const size_t index = (address - base) / chunk;
  uint8_t& step = cell_bytes_[index];
  if (bytes < step) {
    for (uint32_t byte = 0; byte < chunk; byte += bytes) {
      cells_[byte].resize(cell_bytes_.size());
      cells_[byte][index] = cells_[byte - byte % step][index];
    }
    step = static_cast<uint8_t>(bytes);
  }
  const uint32_t first = address % chunk;
  for (uint32_t byte = first; byte < first + bytes; byte += step) action(cells_[byte][index]);
}

template <typename Visit>
void SharedMemory::check(const Access& access, uint64_t address, uint32_t bytes, Visit action) {
  const Checker checker(access, address, bytes);
  if (!Range{base, bytes_}.holds(address, bytes)) {
    checker.refuse(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds", fmt::format("of {} bytes", bytes_));
  }
  if ((address & (bytes - 1)) != 0) {
    checker.refuse(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned", "is not at a multiple of its size");
  }
  visit(address, bytes, [&](Cell& cell) { action(checker, cell); });
}

// Keeps the last reader, and the earlier one that a later write is least likely to come after.
void SharedMemory::note_read(Cell& cell, const Clock& clock, uint16_t site) {
  const auto in_my_warp = [&](Stamp stamp) { return stamp.agent / warp_size == clock.agent / warp_size; };
  if (!clock.follows(cell.read) &&
      (!in_my_warp(cell.read) || in_my_warp(cell.other_read) || clock.follows(cell.other_read))) {
    cell.other_read = cell.read;
  }
  cell.read = clock.stamp(site);
}

void SharedMemory::read(const Access& access, uint64_t address, uint32_t bytes) {
  check(access, address, bytes, [&](const Checker& checker, Cell& cell) {
    checker.initialised(cell);
    checker.after_write(cell);
    note_read(cell, access.clock, access.site);
  });
}

void SharedMemory::write(const Access& access, uint64_t address, uint32_t bytes, Content content) {
  check(access, address, bytes, [&](const Checker& checker, Cell& cell) {
    checker.after_write(cell);
    checker.after_reads(cell);
    if (content == Content::async) checker.after_proxy_fence(cell);
    cell = {};
    cell.write = access.clock.stamp(access.site);
    cell.content = content;
  });
}

void SharedMemory::update_atomically(const Access& access, uint64_t address, uint32_t bytes) {
  check(access, address, bytes, [&](const Checker& checker, Cell& cell) {
    checker.initialised(cell);
    if (cell.content != Content::atomic) checker.after_write(cell);
    checker.after_reads(cell);
    cell.write = access.clock.stamp(access.site);
    cell.content = Content::atomic;
  });
}

void SharedMemory::use_mbarrier(const Access& access, uint64_t address) {
  check(access, address, sizeof(uint64_t), [&](const Checker& checker, const Cell& cell) {
    if (cell.content != Content::mbarrier) {
      checker.refuse(CUDA_ERROR_LAUNCH_FAILED, "uninitialised", "finds no mbarrier there");
    }
    checker.after_write(cell);
  });
}

void SharedMemory::begin_write(const Access& access, uint64_t address, uint32_t bytes, Content content,
                               int swizzle) {
  write(access, address, bytes, content);
  visit(address, bytes, [&](Cell& cell) {
    cell.write_in_flight = true;
    cell.swizzle = static_cast<uint8_t>(swizzle);
  });
  std::memset(data(address), poison, bytes);
}

void SharedMemory::end_write(Stamp stamp, uint64_t address, uint32_t bytes) {
  visit(address, bytes, [&](Cell& cell) {
    cell.write_in_flight = false;
    cell.write = stamp;
  });
}

void SharedMemory::begin_read(const Access& access, uint64_t address, int swizzle) {
  check(access, address, chunk, [&](const Checker& checker, Cell& cell) {
    checker.initialised(cell);
    checker.after_write(cell);
    checker.after_proxy_fence(cell);
    if (cell.content == Content::async && cell.swizzle != swizzle) {
      checker.refuse(CUDA_ERROR_LAUNCH_FAILED, "wrong swizzle",
                     fmt::format("uses a swizzle of {} bytes on data written with {}", swizzle, cell.swizzle),
                     cell.write);
    }
    ++cell.reads_in_flight;
    cell.async_read = access.clock.stamp(access.site);
  });
}

void SharedMemory::end_read(const Clock& clock, uint16_t site, uint64_t address) {
  visit(address, chunk, [&](Cell& cell) {
    --cell.reads_in_flight;
    note_read(cell, clock, site);
  });
}

}  // namespace emu
