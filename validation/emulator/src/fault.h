// The one exception of the emulator. The exported functions turn it into an error code and its text.
#pragma once

#include <cuda.h>
#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace emu {

// Who touched memory, when and from where. Agents are the threads of a block, then its asynchronous units.
struct Stamp {
  uint32_t epoch = 0;  // 0: nobody has.
  uint16_t agent = 0;
  uint16_t site = 0;
};

struct Fault : std::runtime_error {
  Fault(CUresult result, const std::string& text, std::optional<Stamp> earlier = {})
      : std::runtime_error(text), code(result), other(earlier) {}

  CUresult code;
  std::optional<Stamp> other;  // The other party to a conflict.
};

template <typename... Args>
[[noreturn]] void fail(CUresult code, fmt::format_string<Args...> format, Args&&... args) {
  throw Fault(code, fmt::format(format, std::forward<Args>(args)...));
}

// For an argument of an exported function.
inline void require(bool condition, const char* rule) {
  if (!condition) throw Fault(CUDA_ERROR_INVALID_VALUE, rule);
}

}  // namespace emu
