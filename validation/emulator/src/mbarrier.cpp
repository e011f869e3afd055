#include "mbarrier.h"

#include "block.h"

namespace emu {
namespace {

constexpr uint32_t max_count = (1 << 20) - 1;

}  // namespace

Mbarrier::Mbarrier(uint16_t agent, uint32_t count) : agent_(agent), count_(count), pending_(count) {
  if (count == 0 || count > max_count)
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "an mbarrier cannot count {}", count);
}

void Mbarrier::expect_bytes(uint32_t bytes) {
  bytes_ += bytes;
  if (bytes_ > max_count) fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "an mbarrier cannot expect {} bytes", bytes_);
}

void Mbarrier::arrive(Thread& thread, uint32_t count) {
  if (count > pending_) fail(CUDA_ERROR_LAUNCH_FAILED, "too many arrivals on an mbarrier {}", describe());
  pending_ -= count;
  exchange_.release(thread.clock);
  if (pending_ == 0) wake_waiters();
  advance();
}

void Mbarrier::add_copy(Copy copy) {
  copies_.push_back(std::move(copy));
  if (pending_ == 0) wake_waiters();
}

bool Mbarrier::try_wait(Thread& thread, uint32_t parity) {
  if (parity > 1) fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "an mbarrier's parity cannot be {}", parity);
  if (phase_ % 2 != parity) {
    exchange_.acquire(thread.clock);
    return true;
  }
  while (pending_ == 0 && !copies_.empty()) {
    const Stamp stamp{.epoch = phase_ + 1, .agent = agent_};
    bytes_ -= copies_.front()(stamp);
    copies_.erase(copies_.begin());
    exchange_.release(stamp);
    advance();
  }
  if (phase_ % 2 == parity) {
    waiters_.push_back(&thread);
    Block::suspend(thread, "an mbarrier");
  }
  return false;
}

void Mbarrier::advance() {
  if (pending_ != 0 || bytes_ != 0) return;
  ++phase_;
  pending_ = count_;
  exchange_.publish();
  wake_waiters();
}

void Mbarrier::wake_waiters() {
  for (Thread* waiter : waiters_) waiter->block->wake(*waiter);
  waiters_.clear();
}

std::string Mbarrier::describe() const {
  return fmt::format("in phase {}, which lacks {} of {} arrivals and {} bytes", phase_, pending_, count_,
                     bytes_);
}

}  // namespace emu
