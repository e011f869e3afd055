// One launch: what its blocks have in common. Blocks run one after another, on the calling thread.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "module.h"
#include "shared_memory.h"
#include "statistics.h"

namespace emu {

// A stack for every thread of a block, each above a guard page.
class Stacks {
 public:
  Stacks();
  [[nodiscard]] Range of(int thread) const;

 private:
  Mapping mapping_;
};

// Numbers the chains of calls that lead from a kernel into the emulator.
class Sites {
 public:
  explicit Sites(const Module& module) : module_(module) {}

  uint16_t at(const void* frame);
  [[nodiscard]] std::string describe(uint16_t site) const { return module_.describe(chains_[site]); }

 private:
  const Module& module_;
  std::unordered_map<uint64_t, uint16_t> by_hash_;
  std::vector<std::vector<uint32_t>> chains_;
};

// Priorities: the scheduler always runs the first thread that can run, so some warps get far ahead.
struct Order {
  std::vector<uint16_t> threads;
  std::vector<uint16_t> ranks;  // The inverse.
};

struct LaunchRequest {
  const Function& function;
  uint32_t blocks;
  uint32_t threads;
  uint32_t shared_bytes;
  void** arguments;
};

struct Launch {
  const LaunchRequest& request;
  GlobalMemory& global;
  const Stacks& stacks;
  Statistics& statistics;
  SharedMemory shared;
  WarpCounter warps;
  Sites sites;
  std::vector<Order> orders;
  uint64_t& block_syncs = statistics.instructions["bar.sync"];
  uint64_t& shuffles = statistics.instructions["shfl.sync"];
};

void launch(const LaunchRequest& request, GlobalMemory& global, const Stacks& stacks, Statistics& statistics);

}  // namespace emu
