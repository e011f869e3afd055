// A hash that is the same on every host.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace ckw {

/// 64-bit FNV-1a, which a generated C launcher can compute too. It finds accidents, not forgeries.
class Checksum {
 public:
  Checksum& add(std::string_view bytes) {
    for (const char c : bytes) value_ = (value_ ^ static_cast<unsigned char>(c)) * 0x100000001B3U;
    return *this;
  }
  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", value_); }

 private:
  std::uint64_t value_ = 0xCBF29CE484222325U;
};

}  // namespace ckw
