// Device allocations. A device pointer is a host pointer, and unused space lies between allocations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace emu {

// What undefined memory and registers hold: NaN in every float format, and -1.
inline constexpr int poison = 0xff;

struct Range {
  [[nodiscard]] bool holds(uint64_t address, uint64_t bytes) const {
    return address - begin <= size && bytes <= size - (address - begin);
  }

  uint64_t begin = 0;
  uint64_t size = 0;
};

inline std::byte* to_pointer(uint64_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

// Address space that takes memory only once it is touched.
class Mapping {
 public:
  explicit Mapping(size_t bytes);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  std::byte* data_;
  size_t size_;
};

class GlobalMemory {
 public:
  static constexpr size_t capacity = size_t{16} << 30;

  uint64_t allocate(size_t bytes);
  void free(uint64_t address);

  // Page-locked host memory, which kernels reach at the host's own addresses.
  void register_host(Range range);
  void unregister_host(uint64_t address);
  [[nodiscard]] bool is_registered(uint64_t address, uint64_t bytes) const;

  // Whether the bytes lie within one allocation.
  bool holds(uint64_t address, uint64_t bytes);
  // The bytes, after checking bounds and alignment. `what` names the access in a fault.
  std::byte* checked(uint64_t address, uint64_t bytes, uint64_t alignment, const char* what);
  // Where an address lies, relative to the nearest allocation.
  [[nodiscard]] std::string locate(uint64_t address) const;

 private:
  [[nodiscard]] Range nearest(uint64_t address) const;

  std::map<uint64_t, std::unique_ptr<Mapping>> mappings_;  // By the address handed out.
  std::vector<Range> registered_;
  Range last_;
  size_t used_ = 0;
};

}  // namespace emu
