#include "support/allocations.h"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

thread_local unsigned allocations = 0;

}  // namespace

// The library's array forms call these. A sanitizer brings array forms of its own, which pair with each
// other.

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(std::max<std::size_t>(size, 1));
}

void* operator new(std::size_t size) {
  void* const memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace ckw::test {

int count_allocations(const std::function<void()>& action) {
  const unsigned before = allocations;
  action();
  return static_cast<int>(allocations - before);
}

}  // namespace ckw::test
