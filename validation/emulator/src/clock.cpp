#include "clock.h"

#include <algorithm>

namespace emu {
namespace {

Tick& grown_to(std::vector<Tick>& ticks, size_t agent) {
  if (ticks.size() <= agent) ticks.resize(agent + 1);
  return ticks[agent];
}

void merge(std::vector<Tick>& ticks, const Snapshot& other) {
  if (!other) return;
  ticks.resize(std::max(ticks.size(), other->size()));
  for (size_t i = 0; i < other->size(); ++i) {
    ticks[i] = {std::max(ticks[i].seen, (*other)[i].seen), std::max(ticks[i].fenced, (*other)[i].fenced)};
  }
}

Snapshot freeze(std::vector<Tick> ticks) { return std::make_shared<std::vector<Tick>>(std::move(ticks)); }

}  // namespace

void Clock::fence_proxy() {
  std::vector<Tick> ticks = known ? *known : std::vector<Tick>();
  grown_to(ticks, agent).seen = epoch++;
  for (Tick& tick : ticks) tick.fenced = tick.seen;
  known = freeze(std::move(ticks));
}

Snapshot common_knowledge(std::span<const Clock* const> clocks) {
  const Clock* last = clocks.front();
  std::vector<Tick> ticks = last->known ? *last->known : std::vector<Tick>();
  for (const Clock* clock : clocks) {
    if (clock->known == last->known) continue;
    last = clock;
    for (size_t i = 0; i < ticks.size(); ++i) {
      const Tick other = clock->of(i);
      ticks[i] = {std::min(ticks[i].seen, other.seen), std::min(ticks[i].fenced, other.fenced)};
    }
  }
  return freeze(std::move(ticks));
}

void Exchange::release(Clock& clock) {
  if (clock.known != last_gathered_) {
    merge(gathered_, clock.known);
    last_gathered_ = clock.known;
  }
  release(clock.stamp(0));
  ++clock.epoch;
}

void Exchange::release(Stamp stamp) { grown_to(gathered_, stamp.agent).seen = stamp.epoch; }

void Exchange::publish() {
  published_ = freeze(gathered_);
  before_ = last_gathered_;
  after_ = published_;
}

void Exchange::acquire(Clock& clock) {
  if (!published_ || clock.known == after_) return;
  if (clock.known != before_) {
    std::vector<Tick> ticks = *published_;
    merge(ticks, clock.known);
    before_ = clock.known;
    after_ = freeze(std::move(ticks));
  }
  clock.known = after_;
}

}  // namespace emu
