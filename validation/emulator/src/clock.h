// Vector clocks: which accesses a thread is known to come after.
//
// Threads that have met share one immutable snapshot, so a barrier costs time linear in the block's size.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "fault.h"

namespace emu {

// The last epoch of one agent that is known, and the last known to have been followed by a proxy fence.
struct Tick {
  uint32_t seen = 0;
  uint32_t fenced = 0;
};

using Snapshot = std::shared_ptr<const std::vector<Tick>>;

struct Clock {
  [[nodiscard]] Tick of(size_t other) const {
    return known && other < known->size() ? (*known)[other] : Tick{};
  }
  [[nodiscard]] bool follows(Stamp stamp) const {
    return stamp.agent == agent || stamp.epoch <= of(stamp.agent).seen;
  }
  [[nodiscard]] bool follows_fence_after(Stamp stamp) const { return stamp.epoch <= of(stamp.agent).fenced; }
  [[nodiscard]] Stamp stamp(uint16_t site) const { return {epoch, agent, site}; }

  // Makes every write that this thread comes after visible to the async proxy.
  void fence_proxy();

  uint16_t agent = 0;
  uint32_t epoch = 1;
  Snapshot known;
};

// What all of the clocks know.
Snapshot common_knowledge(std::span<const Clock* const> clocks);

// Gathers what the threads that arrive at a barrier know, and hands it to those that pass.
class Exchange {
 public:
  void release(Clock& clock);
  void release(Stamp stamp);
  // Later acquires see the releases so far.
  void publish();
  void acquire(Clock& clock);
  // Quicker, for a thread that has learned nothing since its own release.
  void acquire_own(Clock& clock) const { clock.known = published_; }

 private:
  std::vector<Tick> gathered_;
  Snapshot last_gathered_;
  Snapshot published_;
  // The last acquire, which the next thread is likely to repeat.
  Snapshot before_;
  Snapshot after_;
};

}  // namespace emu
