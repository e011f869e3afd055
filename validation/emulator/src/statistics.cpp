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

WarpCounter::Series& WarpCounter::add(Table& table, int thread, uint16_t site, uint32_t place) {
  std::vector<Series>& warp = table[thread / warp_size];
  if (warp.size() <= site) warp.resize(site + 1);
  Series& series = warp[site];
  const uint32_t nth = series.made[thread % warp_size]++;
  if (series.accesses.size() == nth) series.accesses.emplace_back();
  series.accesses[nth][thread % warp_size] = place;
  return series;
}

void WarpCounter::add_shared(int thread, uint16_t site, CkwEmulatorAccess kind, uint32_t address,
                             uint32_t bytes) {
  Series& series = add(shared_, thread, site, address);
  series.kind = kind;
  series.bytes = bytes;
}

void WarpCounter::add_global(int thread, uint16_t site, CkwEmulatorAccess kind, uint64_t address,
                             uint32_t bytes) {
  constexpr uint32_t sector_bytes = 32;
  ++statistics_.global_accesses[kind][bytes];
  // The low bit tells it from an inactive lane.
  add(global_, thread, site, static_cast<uint32_t>(address / sector_bytes) * 2 + 1).kind = kind;
}

template <typename Count>
void WarpCounter::drain(Table& table, Count count) {
  for (std::vector<Series>& warp : table) {
    for (Series& series : warp) {
      if (series.accesses.empty()) continue;
      for (auto& access : series.accesses) count(series, std::span(access));
      series.accesses.clear();
      series.made = {};
    }
  }
}

void WarpCounter::flush() {
  drain(shared_, [&](const Series& series, std::span<uint32_t> addresses) {
    statistics_.bank_conflicts[series.kind] += bank_conflicts(addresses, series.bytes);
  });
  drain(global_, [&](const Series& series, std::span<uint32_t> sectors) {
    std::ranges::sort(sectors);
    const auto end = std::ranges::unique(sectors).begin();
    statistics_.sectors[series.kind] += end - sectors.begin() - (sectors[0] == 0 ? 1 : 0);
  });
}

}  // namespace emu
