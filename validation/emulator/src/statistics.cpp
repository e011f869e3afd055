#include "statistics.h"

#include <algorithm>

namespace emu {

// There are 32 banks of 4 bytes. Lanes are served 128 bytes' worth at a time, and those that want the same
// word share one pass. Aligned accesses of one size overlap wholly or not at all, so first words suffice.
int bank_conflicts(std::span<const uint32_t> addresses, uint32_t bytes) {
  constexpr uint32_t banks = 32;
  const size_t lanes = banks * 4 / std::max(bytes, 4U);
  int conflicts = 0;
  for (size_t first = 0; first < addresses.size(); first += lanes) {
    std::array<std::array<uint32_t, warp_size>, banks> words;  // `depth` bounds reads.
    std::array<int, banks> depth{};
    int passes = 1;
    for (const uint32_t address : addresses.subspan(first, lanes)) {
      const uint32_t word = address / 4;
      auto& queue = words[word % banks];
      int& length = depth[word % banks];
      if (address == 0 || std::count(queue.begin(), queue.begin() + length, word) != 0) continue;
      queue[length++] = word;
      passes = std::max(passes, length);
    }
    conflicts += passes - 1;
  }
  return conflicts;
}

void BankCounter::add(int thread, uint16_t site, CkwEmulatorAccess kind, uint32_t address, uint32_t bytes) {
  std::vector<Series>& warp = series_[thread / warp_size];
  if (warp.size() <= site) warp.resize(site + 1);
  Series& series = warp[site];
  series.kind = kind;
  series.bytes = bytes;
  const uint32_t nth = series.made[thread % warp_size]++;
  if (series.accesses.size() == nth) series.accesses.emplace_back();
  series.accesses[nth][thread % warp_size] = address;
}

void BankCounter::flush() {
  for (std::vector<Series>& warp : series_) {
    for (Series& series : warp) {
      if (series.accesses.empty()) continue;
      for (const auto& access : series.accesses) {
        statistics_.bank_conflicts[series.kind] += bank_conflicts(access, series.bytes);
      }
      series.accesses.clear();
      series.made = {};
    }
  }
}

}  // namespace emu
