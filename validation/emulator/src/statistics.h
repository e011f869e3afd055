// The counts behind emulator.h, and the models of shared-memory banks and of global memory's sectors.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "devices.h"
#include "emulator.h"

namespace emu {

struct Statistics {
  static constexpr int kinds = ckw_emulator_stmatrix + 1;
  static constexpr int widest = 16;

  std::map<std::string, uint64_t> instructions;
  std::array<std::array<uint64_t, widest + 1>, kinds> global_accesses{};
  std::array<uint64_t, kinds> bank_conflicts{};
  std::array<uint64_t, kinds> sectors{};
};

// The conflicts of one warp's access of `bytes` a lane. Address 0 stands for an inactive lane.
int bank_conflicts(std::span<const uint32_t> addresses, uint32_t bytes);

// Threads run one after another, so a warp's access has to be put together again: it is taken to be each
// lane's n-th access from one call site since the last __syncthreads.
class WarpCounter {
 public:
  explicit WarpCounter(Statistics& statistics) : statistics_(statistics) {}

  void add_shared(int thread, uint16_t site, CkwEmulatorAccess kind, uint32_t address, uint32_t bytes);
  void add_global(int thread, uint16_t site, CkwEmulatorAccess kind, uint64_t address, uint32_t bytes);
  void flush();

 private:
  struct Series {
    CkwEmulatorAccess kind = ckw_emulator_load;
    uint32_t bytes = 0;
    std::array<uint32_t, warp_size> made{};
    std::vector<std::array<uint32_t, warp_size>> accesses;
  };

  using Table = std::array<std::vector<Series>, max_threads / warp_size>;  // By warp, then by site.

  static Series& add(Table& table, int thread, uint16_t site, uint32_t place);
  template <typename Count>
  static void drain(Table& table, Count count);

  Statistics& statistics_;
  Table shared_;
  Table global_;
};

}  // namespace emu
