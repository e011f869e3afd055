#include "global_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "fault.h"

namespace emu {
namespace {

// The space on each side of an allocation. It leaves just the 256-byte alignment that the driver promises.
constexpr size_t margin = (1 << 20) + 256;
// Poisoning more would make huge, sparsely used buffers slow.
constexpr size_t max_poisoned = 16 << 20;

size_t usable(const Mapping& mapping) { return mapping.size() - 2 * margin; }

}  // namespace

Mapping::Mapping(size_t bytes) : size_(bytes) {
  void* data =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) fail(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot map {} bytes", bytes);
  data_ = static_cast<std::byte*>(data);
}

Mapping::~Mapping() { munmap(data_, size_); }

uint64_t GlobalMemory::allocate(size_t bytes) {
  require(bytes != 0, "an allocation cannot be empty");
  if (bytes > capacity - used_) fail(CUDA_ERROR_OUT_OF_MEMORY, "out of memory: {} bytes asked for", bytes);
  auto mapping = std::make_unique<Mapping>(bytes + 2 * margin);
  std::byte* data = mapping->data() + margin;
  std::memset(data, poison, std::min(bytes, max_poisoned));
  mappings_[address_of(data)] = std::move(mapping);
  used_ += bytes;
  return address_of(data);
}

void GlobalMemory::free(uint64_t address) {
  const auto found = mappings_.find(address);
  require(found != mappings_.end(), "the pointer is not the start of an allocation");
  used_ -= usable(*found->second);
  mappings_.erase(found);
  last_ = {};
}

void GlobalMemory::register_host(Range range) {
  require(range.begin != 0 && range.size != 0, "a registered range cannot be null or empty");
  for (const Range& other : registered_) {
    if (range.begin < other.begin + other.size && other.begin < range.begin + range.size) {
      fail(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "part of the range is registered already");
    }
  }
  registered_.push_back(range);
}

void GlobalMemory::unregister_host(uint64_t address) {
  if (std::erase_if(registered_, [&](const Range& range) { return range.begin == address; }) == 0) {
    fail(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the pointer is not the start of a registered range");
  }
}

bool GlobalMemory::is_registered(uint64_t address, uint64_t bytes) const {
  return std::ranges::any_of(registered_, [&](const Range& range) { return range.holds(address, bytes); });
}

Range GlobalMemory::nearest(uint64_t address) const {
  auto next = mappings_.upper_bound(address + margin);
  if (next == mappings_.begin()) return {};
  --next;
  return {next->first, usable(*next->second)};
}

bool GlobalMemory::holds(uint64_t address, uint64_t bytes) {
  if (last_.holds(address, bytes)) return true;
  last_ = nearest(address);
  return last_.holds(address, bytes) || is_registered(address, bytes);
}

std::string GlobalMemory::locate(uint64_t address) const {
  const Range range = nearest(address);
  if (range.size == 0 || address > range.begin + range.size + margin) {
    return fmt::format("address {:#x}, which is near no allocation", address);
  }
  return fmt::format("address {:#x}, offset {} of a global buffer of {} bytes", address,
                     static_cast<int64_t>(address - range.begin), range.size);
}

std::byte* GlobalMemory::checked(uint64_t address, uint64_t bytes, uint64_t alignment, const char* what) {
  if (!holds(address, bytes)) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: {} of {} bytes at {}", what, bytes, locate(address));
  }
  if ((address & (alignment - 1)) != 0) {
    fail(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: {} of {} bytes at {}", what, bytes, locate(address));
  }
  return to_pointer(address);
}

}  // namespace emu
