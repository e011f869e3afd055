// An mbarrier: it counts arrivals and bytes, and completes a phase when neither is outstanding.
#pragma once

#include <functional>
#include <vector>

#include "clock.h"

namespace emu {

struct Thread;

class Mbarrier {
 public:
  // Writes a copy's data under the given stamp, and returns how many bytes that was.
  using Copy = std::function<uint32_t(Stamp)>;

  // `agent` is the name under which its copies write.
  Mbarrier(uint16_t agent, uint32_t count);

  void expect_bytes(uint32_t bytes);
  void arrive(Thread& thread, uint32_t count);
  // The copy lands only when a thread waits and nothing else holds the phase open.
  void add_copy(Copy copy);
  // A failed try suspends the thread until another is worth making.
  bool try_wait(Thread& thread, uint32_t parity);

  [[nodiscard]] bool has_copies() const { return !copies_.empty(); }
  [[nodiscard]] bool has_waiters() const { return !waiters_.empty(); }
  [[nodiscard]] std::string describe() const;

 private:
  void advance();
  void wake_waiters();

  uint16_t agent_;
  uint32_t count_;
  uint32_t pending_;
  int64_t bytes_ = 0;
  uint32_t phase_ = 0;
  Exchange exchange_;
  std::vector<Copy> copies_;
  std::vector<Thread*> waiters_;
};

}  // namespace emu
