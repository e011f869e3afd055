#include "thread.h"

namespace emu {

void AsyncQueue::wait(uint64_t groups) {
  auto next = pending_.begin();
  for (; next != pending_.end() && next->group + groups < committed_; ++next) next->complete();
  pending_.erase(pending_.begin(), next);
}

AccumulatorWatch::Word& AccumulatorWatch::word(uint64_t depth) {
  const uint64_t index = (depth - 1) / 4;
  if (words_.size() <= index) words_.resize(index + 1);
  return words_[index];
}

void AccumulatorWatch::touch(uint64_t depth, uint64_t bytes, bool is_write) {
  for (uint64_t offset = 0; offset < bytes; offset += 4) {
    Word& touched = word(depth - offset);
    if (touched.in_flight != 0) {
      fail(CUDA_ERROR_LAUNCH_FAILED,
           "race: an accumulator is used before a wgmma.wait_group covers its wgmma");
    }
    if (is_write) touched.written_after_fence = fences_;
  }
}

void AccumulatorWatch::begin_wgmma(uint64_t depth) {
  Word& accumulator = word(depth);
  if (accumulator.written_after_fence == fences_) {
    fail(CUDA_ERROR_LAUNCH_FAILED, "unfenced: no wgmma.fence between writing an accumulator and its wgmma");
  }
  ++accumulator.in_flight;
}

}  // namespace emu
