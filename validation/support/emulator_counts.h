// What the emulator counted during the last launch on it.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>

#include "emulator/emulator.h"

namespace ckw::test {

/// The runtime loads the emulator, so its counters are found in the same way.
class EmulatorCounts {
 public:
  explicit EmulatorCounts(const std::string& path) : library_(dlopen(path.c_str(), RTLD_NOW), dlclose) {}

  [[nodiscard]] std::uint64_t instructions(const char* prefix) const {
    return find<decltype(ckw_emulator_instructions)>("ckw_emulator_instructions")(prefix);
  }
  [[nodiscard]] std::uint64_t global_accesses(CkwEmulatorAccess kind, int bytes) const {
    return find<decltype(ckw_emulator_global_accesses)>("ckw_emulator_global_accesses")(kind, bytes);
  }
  /// Of all kinds of access.
  [[nodiscard]] std::uint64_t bank_conflicts() const {
    std::uint64_t total = 0;
    for (const CkwEmulatorAccess kind :
         {ckw_emulator_load, ckw_emulator_store, ckw_emulator_cp_async, ckw_emulator_ldmatrix}) {
      total += find<decltype(ckw_emulator_bank_conflicts)>("ckw_emulator_bank_conflicts")(kind);
    }
    return total;
  }
  /// The bytes that threads asked for, over those of the sectors that their warps touched. It passes 1 where
  /// lanes share an element.
  [[nodiscard]] double sector_use(std::initializer_list<CkwEmulatorAccess> kinds) const {
    std::uint64_t asked = 0;
    std::uint64_t touched = 0;
    for (const CkwEmulatorAccess kind : kinds) {
      for (const int bytes : {1, 2, 4, 8, 16}) asked += global_accesses(kind, bytes) * bytes;
      touched += find<decltype(ckw_emulator_sectors)>("ckw_emulator_sectors")(kind) * 32;
    }
    return touched == 0 ? 1 : static_cast<double>(asked) / static_cast<double>(touched);
  }

 private:
  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library_.get(), name));
  }

  std::unique_ptr<void, int (*)(void*)> library_;
};

}  // namespace ckw::test
